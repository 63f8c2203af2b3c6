"""Runs the checks under pytest and turns their outcomes into results."""
