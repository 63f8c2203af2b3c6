"""`modproof doctor`: finds out why ncu does not work in the caller's own environment."""
