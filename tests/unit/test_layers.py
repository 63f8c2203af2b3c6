"""Imports run one way."""

import re

from lab import REPOSITORY

LAYERS = [
    "base",
    "results",
    "config",
    "observe",
    "history",
    "timing",
    "render",
    "docs",
    "engine",
    "fleet",
    "cli",
]


def test_a_package_imports_only_those_before_it():
    upward = [
        (str(path), used)
        for path in REPOSITORY.glob("modproof/*/**/*.py")
        for used in re.findall(r"(?m)^\s*(?:from|import) modproof\.(\w+)", path.read_text())
        if LAYERS.index(used) > LAYERS.index(path.relative_to(REPOSITORY).parts[1])
    ]
    assert upward == []
