"""Inspects the files of each module, and compares them with the records in the store."""
