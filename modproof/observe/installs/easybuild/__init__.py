"""Reads the log and the easyconfig that EasyBuild leaves in an install."""
