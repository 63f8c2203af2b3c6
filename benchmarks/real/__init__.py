"""The parts of real_stack.py."""
