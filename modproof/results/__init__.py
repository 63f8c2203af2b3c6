"""Statuses, causes, reports and what follows from them."""
