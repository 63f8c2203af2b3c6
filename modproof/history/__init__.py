"""Runs over time: the store, how runs combine, what changed, and compliance."""
