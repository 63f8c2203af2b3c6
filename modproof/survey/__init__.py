"""Combines what the observers saw into facts. This package does not judge them or import pytest."""
