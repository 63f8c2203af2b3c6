"""Knows which files an install should hold, and finds what it has lost."""
