"""Inspects a small sample of the stack, so that --node-only takes seconds on any stack."""
