"""Applies today's site file to stored results, and compares each node with the others."""
