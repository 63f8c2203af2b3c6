"""Turns reports into text, one format a file. Nothing here probes."""
