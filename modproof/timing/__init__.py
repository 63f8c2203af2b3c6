"""Reads kernel times from the output of ncu and nsys, and compares them."""
