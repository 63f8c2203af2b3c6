"""Runs the software of each module: under --deep, and for the commands in the site file."""
