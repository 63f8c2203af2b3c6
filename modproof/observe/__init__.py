"""Gathers facts about this node. The checks judge these facts; this package does not."""
