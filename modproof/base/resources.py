"""Finds the data folders, which sit inside an installed package and beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent


def data_folder(name: str) -> Path:
    """The path of checks/, inventory/ or reports/."""
    installed = PACKAGE / name
    return installed if installed.is_dir() else PACKAGE.parent / name
