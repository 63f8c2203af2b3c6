"""Runs the one-node check on many nodes, and acts on the answers."""
