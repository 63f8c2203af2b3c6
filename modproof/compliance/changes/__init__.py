"""Finds what changed between two moments, for `diff` and for `report --changes-only`."""
