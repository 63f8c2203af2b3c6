"""Puts what the observers saw together into facts. Nothing here judges them, or imports pytest."""
