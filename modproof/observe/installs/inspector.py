"""Inspects an install or reuses its last inspection, and adds the facts that the store keeps."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from modproof.base.mounts import Mounts
from modproof.config.inventory import ToolkitLibrary
from modproof.observe.installs.contents.installers import last_installation, python_distributions
from modproof.observe.installs.contents.listing import Files, files_among, packed, sample_of
from modproof.observe.installs.contents.manifests import CONDA_HISTORY, site_packages_of
from modproof.observe.installs.contents.ownership import Ownership
from modproof.observe.installs.easybuild.sanity_paths import SanityPath
from modproof.observe.installs.fingerprints import Fingerprint, loader_cache_digest, state_of_folders
from modproof.observe.installs.footprint import Footprint, root_gap_of
from modproof.observe.installs.inspection import InstallInspection
from modproof.observe.installs.install import Commands, Install
from modproof.observe.installs.library_folders import is_system_folder
from modproof.observe.installs.software.linking import Linker
from modproof.observe.search_path import folders, names_in

_mounts = cache(Mounts.read)


@dataclass(frozen=True)
class Inspector:
    """Inspects installs, with the settings that are the same for every install of a run."""

    has_driver: bool
    timeout: float
    toolkit_libraries: Mapping[str, ToolkitLibrary]
    wants_notes: bool = False
    has_store: bool = False
    # The sanity paths of compressed logs that were read before, by `SanityRecord.stamp`.
    packed_logs: Mapping[str, tuple[SanityPath, ...]] = field(default_factory=dict)

    def inspect(self, package: str, own: Footprint, env: Mapping[str, str], kept: Fingerprint) -> Install:
        """Examines a module's files.

        `kept` is the fingerprint from the last run. If the files still match it, this returns an empty
        Install that is marked `reused`, and the caller takes the stored one.
        """
        circumstances = self._circumstances(own, env) if self.has_store else ""
        if kept.still_matches(circumstances):
            return Install(reused=True)
        began, own = time.time_ns(), own.without_false_root()
        if root_gap := root_gap_of(own):
            return Install(root=own.root, root_gap=root_gap, roots=tuple(own.claimed_roots))
        inspection = InstallInspection(
            package, own, Linker(env, self.has_driver, self.timeout), self.packed_logs
        )
        install = inspection.install(self.toolkit_libraries)
        if self.wants_notes:
            install = inspection.with_notes(install)
        return (
            _with_facts_for_the_store(inspection, install, circumstances, began)
            if self.has_store
            else install
        )

    def _circumstances(self, own: Footprint, env: Mapping[str, str]) -> str:
        """Returns a text with all that an inspection depends on, apart from the files in its fingerprint."""
        searched = state_of_folders([*folders(env, "PATH"), *folders(env, "LD_LIBRARY_PATH")])
        noexec = list(map(_is_mounted_noexec, own.path))
        return ascii([own, env, self.has_driver, self.wants_notes, loader_cache_digest(), searched, noexec])


def _with_facts_for_the_store(
    inspection: InstallInspection, install: Install, circumstances: str, began: int
) -> Install:
    """Adds the facts that later runs need. Only an inspection that found nothing wrong may be reused."""
    mounts = _mounts()
    commands = _commands_of(inspection, install)
    named = (*install.named.folders, *install.named.files, *install.named.started)
    if install.troubles or install.path_gaps or install.missing_sanity_paths or install.lost:
        fingerprint = Fingerprint()
    else:
        files, others = _files_to_fingerprint(inspection), _other_paths_to_fingerprint(inspection)
        fingerprint = Fingerprint.of(files, others, circumstances, began)
    return replace(
        install,
        is_local=not all(map(mounts.is_shared, inspection.roots or named)),
        commands=commands,
        packed_log=inspection.sanity if inspection.sanity.stamp else None,
        stamp=fingerprint,
    )


def _commands_of(inspection: InstallInspection, install: Install) -> Commands:
    """Returns the state of the module's commands, for a later run to compare with."""
    own, all_manifests = inspection.own, inspection.ownership.manifests
    distributions: set[str] = set()
    for root in inspection.roots:
        distributions.update(python_distributions(root, own.python_path))
    broken = {problem.program for problem in (*install.troubles, *install.notes)} - inspection.of_dependencies
    own_folders = tuple(folder for folder in own.path if not is_system_folder(os.path.dirname(folder)))
    paths = [path for path in inspection.files if os.path.dirname(path) in own_folders]
    files = _with_packages(files_among([*paths, *install.named.files]), inspection.ownership)
    sample = sample_of(own.claimed_roots[0], own_folders) if own.claimed_roots else {}
    packages = [package for manifests in all_manifests for package in manifests.packages]
    return Commands(
        folders=own_folders,
        files=packed(files),
        sample=packed(sample),
        packages=tuple(package.name for package in packages if not package.is_by_pip),
        flawed=tuple(sorted(broken.intersection(inspection.files))),
        installation=" ".join(filter(None, map(last_installation, inspection.roots))),
        is_conda=any(manifests.is_conda for manifests in all_manifests),
        distributions=" ".join(sorted(distributions)),
    )


def _with_packages(files: Files, ownership: Ownership) -> Files:
    """Returns the same files, each with the package that lists it."""
    marked = dict(files)
    for path, file in files.items():
        if ownership.is_by_pip(path):
            marked[path] = file._replace(package=Commands.BY_PIP)
        elif package := ownership.package_of(path):
            marked[path] = file._replace(package=package.name)
    return marked


def _files_to_fingerprint(inspection: InstallInspection) -> list[str]:
    """Returns the files that the inspection depends on. A change in their folders counts too."""
    files = [*inspection.files, *inspection.linker.used, *inspection.extensions, *inspection.sanity.sources]
    # conda replaces a file and never writes into one, so for a dependency's files the folder is enough.
    files += [
        file.path
        for file in inspection.shared_objects
        if not inspection.ownership.is_of_a_dependency(file.path)
    ]
    for manifests in inspection.ownership.manifests:
        files += [f"{manifests.root}/{package.manifest}" for package in manifests.packages]
        files += [f"{manifests.root}/{CONDA_HISTORY}"] if manifests.is_conda else []
    files += [
        f"{inspection.own.root}/{choice}" for path in inspection.sanity.paths for choice in path.choices
    ]
    return files


def _other_paths_to_fingerprint(inspection: InstallInspection) -> list[str]:
    """Returns the folders and other paths that the inspection depends on, for `Fingerprint.of`."""
    own = inspection.own
    seen = [*inspection.linker.searched, *own.path, *own.library_path, *own.python_path]
    seen += [os.path.dirname(file.path) for file in inspection.shared_objects]
    for root in {*own.likely_roots, *own.claimed_roots}:
        parts = {"lib", "lib64", "include", "easybuild"} & names_in(root)
        seen += [root, *(f"{root}/{part}" for part in parts), *site_packages_of(root)]
    return [*(f"{folder}/" for folder in seen), *inspection.linker.variable_paths, own.modulefile]


def _is_mounted_noexec(folder: str) -> bool:
    with suppress(OSError):
        return bool(os.statvfs(folder).f_flag & os.ST_NOEXEC)
    return False
