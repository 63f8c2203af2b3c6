"""Reuses loads from the store under --quick, if nothing that they read has changed."""
