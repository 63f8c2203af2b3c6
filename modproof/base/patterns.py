"""Matches globs against module names, and compares the ends of paths."""

from __future__ import annotations

import glob
from fnmatch import fnmatchcase
from itertools import takewhile


def matches(text: str, pattern: str) -> bool:
    """Returns whether the text equals the pattern, or matches it as a glob."""
    return text == pattern or fnmatchcase(text, pattern)


def pattern_matches_module(pattern: str, module: str) -> bool:
    """Returns whether a pattern on the command line means this module. `GCC` means every version of GCC."""
    return matches(module, pattern) or module.rpartition("/")[0] == pattern.rstrip("/")


def common_suffix_length(path: str, other: str) -> int:
    """Returns how many parts two paths have in common at their ends: 2 for /a/x/y and /b/x/y."""
    pairs = zip(reversed(path.split("/")), reversed(other.split("/")))
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def literal(text: str) -> str:
    """Returns a glob that matches only this text."""
    return glob.escape(text)
