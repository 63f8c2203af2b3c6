"""Turns reports into text, with one file for each format. Nothing here inspects the node."""
