"""Runs the checks under pytest and turns what they find into results."""
