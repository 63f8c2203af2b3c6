"""Lets plain pytest collect the checks in this folder. `modproof check` reads no conftest.py."""

from modproof.engine.built_in import pytest_pycollect_makeitem

__all__ = ["pytest_pycollect_makeitem"]
