"""Inspects the software on disk that a module gives its users."""
