"""Confines a worker, and all that it starts, so that other people's software can do no harm."""
