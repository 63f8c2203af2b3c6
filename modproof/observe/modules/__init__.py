"""Observes the module system: its settings, its module trees, and what happens when a module is loaded."""
