"""Reads and writes the store, which keeps each node's runs."""
