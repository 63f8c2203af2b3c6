"""A site's documentation page, from reports and the inventory."""
