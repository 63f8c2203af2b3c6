"""Separates a module's own software from its dependencies, by what the install declares."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from modproof.observe.installs.contents.manifests import Manifests, Package, manifests_in
from modproof.observe.installs.easybuild.sanity_paths import SanityPath
from modproof.observe.installs.library_folders import SHARED_LIBRARY, is_system_folder, real_file, real_folder
from modproof.observe.installs.software.programs import Importance
from modproof.observe.search_path import SYSTEM_PATH, names_in

_SYSTEM_PROGRAMS = (*SYSTEM_PATH.split(":"), "/usr/sbin", "/sbin")


class Ownership:
    """What the manifests and EasyBuild's sanity paths say about the files of one module."""

    def __init__(self, roots: Iterable[str], python_path: Sequence[str], sanity_paths: Sequence[str]) -> None:
        """Reads the manifests. `sanity_paths` are the absolute paths of the files that EasyBuild checked."""
        self.manifests = [manifests_in(root, python_path) for root in dict.fromkeys(map(real_folder, roots))]
        self._by_easybuild = set(map(real_file, sanity_paths))

    @classmethod
    def with_sanity_paths(
        cls, roots: Sequence[str], python_path: Sequence[str], sanity_paths: Sequence[SanityPath]
    ) -> Ownership:
        """Reads the manifests, and takes sanity paths that are relative to the first root."""
        files = [choice for path in sanity_paths if path.kind == "files" for choice in path.choices]
        return cls(roots, python_path, [f"{root}/{file}" for root in roots[:1] for file in files])

    @property
    def has_manifest(self) -> bool:
        """Whether anything lists the install's files."""
        return any(manifests.packages for manifests in self.manifests)

    def is_of_a_dependency(self, path: str) -> bool:
        """Returns whether conda or pip installed this file for a package that nobody asked for."""
        manifests, relative = self._locate(path)
        if manifests is None or not manifests.lists_all_own_files or self.package_of(path):
            return False
        if manifests.is_conda and not relative.startswith("bin/"):
            return True
        return relative in self._programs_of_dependencies or any(
            relative in package.sizes for package in manifests.packages
        )

    def package_of(self, path: str) -> Package | None:
        """Returns the requested package that lists this file, or None."""
        manifests, relative = self._locate(path)
        packages = manifests.packages if manifests else ()
        return next((each for each in packages if each.is_requested and relative in each.sizes), None)

    def is_in_host_runtime(self, path: str) -> bool:
        """Returns whether a file belongs to the Python, R or Perl that only hosts the module's software."""
        folder, name = os.path.split(path)
        if name.startswith(("python", "pip")) and "pyvenv.cfg" in names_in(os.path.dirname(folder)):
            return True
        package = self.package_of(path)
        return bool(package and package.is_host_runtime)

    def importance_of(self, path: str) -> Importance:
        """Returns how much a program or a library matters, by what the install declares."""
        if self.package_of(path) or self.is_sanity_path(path):
            return Importance.ESSENTIAL
        if self.is_of_a_dependency(path) or os.path.dirname(path) in _SYSTEM_PROGRAMS:
            return Importance.INCIDENTAL
        # If an easyconfig names only a static library or a header, that shows nothing about the shared
        # libraries.
        is_library = bool(SHARED_LIBRARY.fullmatch(os.path.basename(path)))
        names_others = self._easybuild_names_libraries if is_library else bool(self._by_easybuild)
        return Importance.INCIDENTAL if names_others else Importance.UNDECIDED

    def is_responsible_for(self, script: str, wanted: str) -> bool:
        """Returns whether the package of a script is responsible for the program that the script needs.

        Packages ship optional scripts for users who have, for example, Ruby, and do not depend on Ruby for
        that.
        """
        package, (manifests, _) = self.package_of(script), self._locate(script)
        if not (package and manifests) or self.is_sanity_path(script):
            return True
        name = os.path.basename(wanted)
        if re.sub(r"[\d.]+$", "", name) in package.needs or wanted.startswith(f"{manifests.root}/"):
            return True
        if "/" not in wanted:
            listed = f"bin/{name}"
            return listed in self._programs_of_dependencies or any(
                listed in other.sizes for other in manifests.packages
            )
        # conda keeps all that it installs in one prefix. pip and Spack name other installs by their paths.
        return not (manifests.is_conda or is_system_folder(os.path.dirname(os.path.dirname(wanted))))

    def lost_from(self, folders: Iterable[str]) -> dict[str, str]:
        """Finds the programs and libraries that requested packages list in these folders, and that are gone.

        Returns the name of the package for each path.
        """
        lost = {}
        for folder in folders:
            manifests, start = self._locate(f"{folder}/")
            for package in manifests.packages if manifests else ():
                for name in _software_in(package, start):
                    if _is_gone(folder, name):
                        lost[f"{folder}/{name}"] = package.name
        return lost

    def is_by_pip(self, path: str) -> bool:
        """Returns whether one of pip's RECORD files lists this file."""
        manifests, relative = self._locate(path)
        packages = manifests.packages if manifests else ()
        return any(package.is_by_pip and relative in package.sizes for package in packages)

    def is_sanity_path(self, path: str) -> bool:
        """Returns whether EasyBuild's sanity check looked for this file."""
        return bool(self._by_easybuild) and real_file(path) in self._by_easybuild

    @cached_property
    def _easybuild_names_libraries(self) -> bool:
        return any(SHARED_LIBRARY.fullmatch(os.path.basename(path)) for path in self._by_easybuild)

    @cached_property
    def _programs_of_dependencies(self) -> set[str]:
        return {path for manifests in self.manifests for path in manifests.programs_of_dependencies()}

    def _locate(self, path: str) -> tuple[Manifests | None, str]:
        """Returns the manifests of the install that holds a path, and the path relative to that install."""
        folder, _, name = path.rpartition("/")
        for manifests in self.manifests:
            if manifests.packages and (real := f"{real_folder(folder)}/").startswith(f"{manifests.root}/"):
                return manifests, real[len(manifests.root) + 1 :] + name
        return None, path


def _software_in(package: Package, start: str) -> Iterator[str]:
    """Yields the programs or libraries that a requested package lists directly in a folder such as bin/."""
    if not package.is_requested:
        return
    for name in (path[len(start) :] for path in package.sizes if path.startswith(start)):
        is_software = not start.startswith("lib") or SHARED_LIBRARY.fullmatch(name)
        is_for_users = "/" not in name and not name.startswith(".")
        if is_software and is_for_users:
            yield name


def _is_gone(folder: str, name: str) -> bool:
    """Returns whether a file is surely missing. A file in a folder that the user cannot enter may exist."""
    if name in names_in(folder):
        return False
    try:
        os.lstat(f"{folder}/{name}")
    except OSError as error:
        return isinstance(error, (FileNotFoundError, NotADirectoryError))
    return False
