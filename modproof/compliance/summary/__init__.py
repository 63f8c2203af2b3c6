"""Sums up the runs of many nodes for the renderers."""
