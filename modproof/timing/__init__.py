"""Kernel times from what ncu and nsys print, and why they differ."""
