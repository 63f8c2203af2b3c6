"""Collects the built-in checks when modproof runs from one zip file, in which pytest cannot find files."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import pytest


class _ImportedFile(pytest.Module):
    """A file of checks that Python imports by its name."""

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        self.obj = importlib.import_module(f"modproof.checks.{self.path.stem}")
        return super().collect()


class ArchivedChecks:
    """A pytest plugin that replaces the search for files. It collects the named files, in their order."""

    def __init__(self, file_names: Sequence[str]) -> None:
        self._file_names = file_names

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        """Collects the checks, and calls the hooks that pytest's own search would call."""
        for name in self._file_names:
            session.items += session.genitems(_ImportedFile.from_parent(session, path=Path("/", name)))
        hooks = session.config.hook
        hooks.pytest_collection_modifyitems(session=session, config=session.config, items=session.items)
        hooks.pytest_collection_finish(session=session)
        session.testscollected = len(session.items)
        return True
