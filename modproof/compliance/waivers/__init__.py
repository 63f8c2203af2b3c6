"""Applies the site's waivers to faults, and drafts new ones."""
