"""Finds the programs, libraries and headers that a module itself installs. The trials depend on these."""

from __future__ import annotations

import fnmatch
import glob
import os
from collections.abc import Iterable, Mapping
from functools import cached_property

from modproof.observe.installs.contents.ownership import Ownership
from modproof.observe.installs.footprint import Footprint
from modproof.observe.installs.library_folders import is_system_folder
from modproof.observe.search_path import folders, names_in, which

# The folders in an install that may have `include` and `lib`. All but the first are for CUDA and NVHPC.
_PREFIXES = ("", "/targets/*", "/extras/CUPTI", "/math_libs", "/cuda", "/cuda/extras/CUPTI")


class OwnFiles:
    """The files of one loaded module, without those that were installed as dependencies."""

    def __init__(
        self, own: Footprint, ownership: Ownership, env: Mapping[str, str], before: Mapping[str, str]
    ) -> None:
        """Takes `env`, the environment with the module loaded, and `before`, the environment without it."""
        self.footprint = own
        self.ownership = ownership
        self.env = env
        self._search_path = folders(env, "PATH")
        self._added_path = [folder for folder in self._search_path if folder not in folders(before, "PATH")]

    def loaded(self, *names: str) -> str:
        """Returns the first of these programs that the load adds to PATH, or an empty string.

        The module's own programs are preferred to those of its dependencies.
        """
        search_paths = (self.program_folders, self._added_path)
        return next((name for search_path in search_paths for name in names if which(name, search_path)), "")

    def on_path(self, *names: str) -> str:
        """Returns the first of these names that is on PATH, from any source, or an empty string."""
        return next((name for name in names if which(name, self._search_path)), "")

    def program(self, name: str) -> str:
        """Returns the path that users get for this name if it is the module's own, or an empty string."""
        path = which(name, self._search_path) or ""
        return self._first_own([path]) if os.path.dirname(path) in self.program_folders else ""

    def library(self, patterns: str) -> str:
        """Returns the path of the module's first library that matches, or an empty string.

        `patterns` is a list of globs, such as `libz.so*|libz.a`.
        """
        return self._first_own(
            f"{folder}/{name}"
            for pattern in patterns.split("|")
            for folder in self.library_folders
            for name in sorted(fnmatch.filter(names_in(folder), pattern))
        )

    def header(self, names: str) -> str:
        """Returns the path of the first of these headers that the module has, or an empty string.

        `names` is a list such as `gsl/gsl_math.h|gsl/gsl_sf.h`.
        """
        paths = (f"{folder}/{name}" for name in names.split("|") for folder in self.include_folders)
        return self._first_own(filter(os.path.lexists, paths))

    @cached_property
    def program_folders(self) -> list[str]:
        """The module's folders on PATH."""
        return [folder for folder in self.footprint.path if not is_system_folder(os.path.dirname(folder))]

    @cached_property
    def include_folders(self) -> list[str]:
        """The folders of the module's headers."""
        return self._folders_named("include")

    @cached_property
    def library_folders(self) -> list[str]:
        """The folders of the module's libraries."""
        usual = self._folders_named("lib64", "lib", f"lib/{os.uname().machine}-linux-gnu")
        roots = tuple(f"{root}/" for root in self.footprint.claimed_roots)
        named = [folder for folder in self.footprint.library_path if folder.startswith(roots)]
        seen = set(map(os.path.realpath, usual))
        return [*usual, *(folder for folder in named if os.path.realpath(folder) not in seen)]

    def _folders_named(self, *names: str) -> list[str]:
        by_real_path: dict[str, str] = {}
        for root in self.footprint.claimed_roots:
            for prefix in _PREFIXES:
                for name in names:
                    for folder in sorted(glob.glob(f"{glob.escape(root)}{prefix}/{name}")):
                        by_real_path.setdefault(os.path.realpath(folder), folder)
        return list(by_real_path.values())

    def _first_own(self, paths: Iterable[str]) -> str:
        return next((path for path in paths if not self.ownership.is_of_a_dependency(path)), "")
