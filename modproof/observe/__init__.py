"""Gathers facts about this node. Nothing here judges them."""
