"""The inventory and the site file, as frozen dataclasses."""
