"""The software on disk behind a module."""
