"""Reads the metadata of installed Python distributions."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from modproof.base.files import contents
from modproof.observe.installs.contents.python_metadata import is_package_manager, newest_by_name
from modproof.observe.search_path import names_in

_METADATA = re.compile(r"([\w.]+?)(?:-([^-]+).*)?\.(?:dist|egg)-info")
_GROUP = re.compile(r"\[(.+)\]")
_ENTRY_POINT = re.compile(r"(?a)(.+?)\s*=\s*([\w.]+)\s*(?::\s*(\w+)[\w.]*)?\s*(\[.*\])?")


@dataclass(frozen=True)
class EntryPoint:
    """One line of entry_points.txt."""

    group: str
    name: str
    module: str
    attribute: str


@dataclass(frozen=True)
class Distribution:
    """One metadata folder, such as numpy-2.1.0.dist-info."""

    name: str  # Normalised as pip does it: foo-bar for Foo_Bar.
    version: str
    path: str

    @property
    def metadata_file(self) -> str:
        """The METADATA or PKG-INFO file. An old .egg-info is no folder, but that file itself."""
        names = sorted(names_in(self.path) & {"METADATA", "PKG-INFO"})
        return f"{self.path}/{names[0]}" if names else self.path

    @property
    def folder(self) -> str:
        """The folder of packages that holds the distribution, such as site-packages."""
        return os.path.dirname(self.path)

    @property
    def is_by_a_package_manager(self) -> bool:
        """Whether conda or the OS installed the distribution. They keep their own lists of requirements."""
        installer = contents(f"{self.path}/INSTALLER").strip()
        is_in_conda = "conda-meta" in names_in(os.path.normpath(f"{self.folder}/../../.."))
        return is_package_manager(installer, is_in_conda=is_in_conda)

    def may_hold(self, package: str) -> bool:
        """Returns False if RECORD shows that a top-level package is not part of this distribution."""
        record = contents(f"{self.path}/RECORD")
        return not record or bool(re.search(rf"(?m)^({re.escape(package)}[/.]|[^,\n]*\.pth,)", record))

    def requirements(self) -> list[Requirement]:
        """Returns all requirements that the distribution declares, including those of its extras."""
        header = contents(self.metadata_file).partition("\n\n")[0]
        lines = re.findall(r"(?mi)^Requires-Dist: *(.+)", header)
        requirements = []
        for line in lines or contents(f"{self.path}/requires.txt").partition("[")[0].splitlines():
            with suppress(InvalidRequirement):
                requirements.append(Requirement(line))
        return requirements

    def entry_points(self) -> list[EntryPoint]:
        """Returns the entry points that need none of the distribution's extras."""
        points, group = [], ""
        for line in map(str.strip, contents(f"{self.path}/entry_points.txt").splitlines()):
            if found := _GROUP.fullmatch(line):
                group = found[1].strip()
            elif (found := _ENTRY_POINT.fullmatch(line)) and not (found[4] or line.startswith(("#", ";"))):
                points.append(EntryPoint(group, found[1], found[2], found[3] or ""))
        return points


def distributions_in(folder: str) -> dict[str, Distribution]:
    """Returns the distributions in a folder of packages by name, each from its newest metadata."""
    candidates = []
    for found in filter(None, map(_METADATA.fullmatch, sorted(names_in(folder)))):
        distribution = Distribution(canonicalize_name(found[1]), found[2] or "", f"{folder}/{found[0]}")
        candidates.append((distribution.name, distribution))
    return newest_by_name(candidates, file_of=lambda distribution: distribution.metadata_file)
