"""Finds the Python packages of an install from their metadata, for installs whose log does not name them."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from modproof.base.files import contents
from modproof.observe.installs.contents.manifests import distribution_name
from modproof.observe.installs.contents.ownership import Ownership
from modproof.observe.installs.footprint import Footprint
from modproof.observe.installs.library_folders import is_system_folder
from modproof.observe.installs.software.programs import Importance
from modproof.observe.running.distributions import Distribution, distributions_in
from modproof.observe.running.own_files import OwnFiles
from modproof.observe.running.trial import Trial
from modproof.observe.search_path import folders, names_in, which
from modproof.results.check_ids import Check

_METADATA = re.compile(r"([\w.]+?)(-.*)?\.(dist|egg)-info")
_PACKAGE_IN_A_RECORD = re.compile(r"(?ma)^([A-Za-z]\w*(?:/[A-Za-z]\w*){0,2})/__init__\.py,")
_VERSION_IN_A_PATH = re.compile(r"/(python\d\.\d+)t?/(?:site|dist)-packages$")
# Private names, and what packaging leaves behind by mistake.
_NOT_FOR_IMPORT = re.compile(
    r"_.*|tests?|testing|docs?|examples?|benchmarks?|scripts|bin|build|tools|setup|conftest|(site|user)customize"
)


def import_trial(python: str, name: str) -> Trial:
    """Returns a trial that imports one Python module.

    Each import gets its own process, because one import can hide a missing dependency of another.
    """
    return Trial(Check.IMPORTS, f"import {name}", f"{python} -c 'import {name}'")


def python_in(env: Mapping[str, str]) -> str:
    """Returns the command that starts Python in this environment: python or python3."""
    for folder in folders(env, "PATH"):
        for name in ("python", "python3"):
            if which(name, [folder]):
                return name
    return "python"


@dataclass(frozen=True)
class PythonFolder:
    """A folder of the module's Python packages."""

    path: str
    python: str  # The command for its Python. Empty if users must load the right Python themselves.
    ownership: Ownership

    def bearing_of(self, package: str) -> Importance | None:
        """Returns what a problem in a package such as numpy means for the module. None if it is not here."""
        is_here = any(name.startswith("__init__.") for name in names_in(f"{self.path}/{package}"))
        return _bearing_of(f"{self.path}/{package}", self.ownership) if is_here else None

    def own_distributions(self) -> list[Distribution]:
        """Returns the distributions in this folder, except those that were installed as dependencies."""
        found = distributions_in(self.path).values()
        return [each for each in found if not self.ownership.is_of_a_dependency(each.metadata_file)]


def package_folders(files: OwnFiles, own_path: list[str]) -> list[PythonFolder]:
    """Returns the folders of the module's Python packages: `own_path`, and those of its own Python."""
    paths = map(os.path.realpath, [*own_path, *_site_folders(files.footprint, files.env)])
    return [
        PythonFolder(path, _python_for(path, files.env), files.ownership) for path in dict.fromkeys(paths)
    ]


def installed_imports(packages: Sequence[PythonFolder]) -> list[Trial]:
    """Returns an import trial for each package in these folders."""
    trials: dict[str, Trial] = {}
    for folder in packages:
        python = folder.python
        left_out = "" if python else "the module loads no Python of the version that it is installed for"
        for name, is_the_main_one in _names_to_import(folder.path).items():
            bearing = _bearing_of(f"{folder.path}/{name.replace('.', '/')}", folder.ownership)
            if bearing is Importance.ESSENTIAL and not is_the_main_one:
                bearing = Importance.UNDECIDED
            is_own = bearing is not Importance.INCIDENTAL
            if python or name not in trials:
                trials[name] = replace(
                    import_trial(python, name), bearing=bearing, is_own=is_own, left_out=left_out
                )
    return list(trials.values())


def _bearing_of(module: str, ownership: Ownership) -> Importance:
    """Returns what a problem in the Python module at this path means for the environment module.

    It depends on who installed the file that Python would read.
    """
    folder, name = os.path.split(module)
    files = [f"{module}/{file}" for file in names_in(module) if file.startswith("__init__.")]
    files += [f"{folder}/{file}" for file in names_in(folder) if file.startswith(f"{name}.")]
    if package := next(filter(None, map(ownership.package_of, files)), None):
        # A single file that no distribution lists may be meant for a program's embedded Python.
        is_a_loose_file = files == [f"{module}.py"] and not any(map(distribution_name, package.sizes))
        return Importance.INCIDENTAL if is_a_loose_file else Importance.ESSENTIAL
    return Importance.INCIDENTAL if any(map(ownership.is_of_a_dependency, files)) else Importance.UNDECIDED


def _recorded_packages(metadata: str) -> list[str]:
    """Returns the outermost packages that a RECORD file lists, such as yaml or google.protobuf."""
    found = _PACKAGE_IN_A_RECORD.findall(contents(f"{metadata}/RECORD"))
    depth = min((path.count("/") for path in found), default=0)
    return [path.replace("/", ".") for path in found if path.count("/") == depth]


def _site_folders(own: Footprint, env: Mapping[str, str]) -> list[str]:
    """Returns the module's site-packages folders that Python finds without PYTHONPATH.

    Other site-packages folders in the install may be private to a program, so they are left out.
    """
    python = which(python_in(env), folders(env, "PATH")) or ""
    found = []
    for root in own.likely_roots:
        is_searched = python.startswith(f"{root}/bin/") or root in folders(env, "EBPYTHONPREFIXES")
        if is_searched and not is_system_folder(root):
            found += sorted(glob.glob(f"{glob.escape(root)}/lib*/python[0-9]*/site-packages"))
    return found


def _python_for(folder: str, env: Mapping[str, str]) -> str:
    """Returns the command for the Python that a folder of packages is installed for.

    It is empty if the module does not load that Python, so that users must load it themselves.
    """
    search_path = folders(env, "PATH")
    usual = python_in(env)
    path = which(usual, search_path)
    built_for = _VERSION_IN_A_PATH.search(folder)
    if not (path and built_for):
        return usual if path else ""
    exact = which(built_for[1], search_path)
    if exact and os.path.dirname(exact) == os.path.dirname(path):
        return usual if os.path.samefile(exact, path) else built_for[1]
    is_loaded = os.path.dirname(path) not in ("/usr/bin", "/bin")
    is_among_several = (
        len(glob.glob(f"{glob.escape(os.path.dirname(os.path.dirname(folder)))}/python*.*")) > 1
    )
    return usual if is_loaded and not is_among_several else ""


def _names_to_import(folder: str) -> dict[str, bool]:
    """Returns the names to import from a folder. Each maps to whether it is a distribution's main name."""
    importable = _importable_in(folder)
    names: dict[str, bool] = {}
    claimed = set()
    for entry in sorted(names_in(folder)):
        if found := _METADATA.fullmatch(entry):
            listed = _top_names(f"{folder}/{entry}")
            claimed |= listed
            offered = sorted((listed or {found[1]}) & importable)
            offered = offered or [name for name in _recorded_packages(f"{folder}/{entry}") if "." in name]
            # The other names of a distribution are often plug-ins for software that need not be there.
            chosen = [name for name in offered if name.lower() == found[1].lower()] or offered
            names.update(dict.fromkeys(chosen, len(chosen) == 1))
    # A single file outside site-packages may well be a script, which an import would run.
    unclaimed = [name for name in importable - claimed if not os.path.isfile(f"{folder}/{name}.py")]
    if _VERSION_IN_A_PATH.search(folder):
        unclaimed = list(importable - claimed)
    return {**names, **{name: False for name in sorted(unclaimed) if name not in names}}


def _importable_in(folder: str) -> set[str]:
    names = set()
    for entry in names_in(folder):
        name, _, ending = entry.partition(".")
        is_package = not ending and any(
            file.startswith("__init__.") for file in names_in(f"{folder}/{entry}")
        )
        is_extension = ending.endswith("so") and (ending != "so" or not name.startswith("lib"))
        is_public = name.isascii() and name.isidentifier() and not _NOT_FOR_IMPORT.fullmatch(name)
        if is_public and (is_package or is_extension or ending == "py"):
            names.add(name)
    return names


def _top_names(metadata: str) -> set[str]:
    paths = contents(f"{metadata}/top_level.txt").split() or contents(f"{metadata}/RECORD").splitlines()
    return {re.split(r"[/.,]", path, maxsplit=1)[0] for path in paths}
