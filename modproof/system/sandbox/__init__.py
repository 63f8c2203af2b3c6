"""Confines a worker and every process that it starts, so that the software under test can do no damage."""
