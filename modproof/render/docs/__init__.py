"""Builds a site's documentation page for its users, from reports and the inventory."""
