"""Processes, workers, signals and scratch folders."""
