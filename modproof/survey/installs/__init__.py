"""Inspects the files of each module, and compares them with what the store remembers."""
