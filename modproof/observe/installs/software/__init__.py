"""Checks that a module's programs could start and its libraries could load, without running them."""
