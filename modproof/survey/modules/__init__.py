"""Finds every module of the stack, loads it, and works out what it needs."""
