"""Reads ELF files and their GPU code, and asks the dynamic loader about them."""
