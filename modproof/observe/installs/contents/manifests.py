"""Reads the lists of files that conda, pip and Spack leave in an install."""

from __future__ import annotations

import csv
import json
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from modproof.base.files import contents, open_without_waiting
from modproof.observe.installs.contents.python_metadata import is_package_manager, newest_by_name
from modproof.observe.installs.library_folders import real_folder
from modproof.observe.search_path import names_in

SPACK_MANIFEST = ".spack/install_manifest.json"
CONDA_HISTORY = "conda-meta/history"
_CONDA_RECORD = re.compile(r"(.+)-([^-]+)-[^-]+\.json")  # The package's name, version and build.
# As in: # update specs: ["conda-forge::python=3.11", "pip"]
_SPECS = re.compile(r"(?m)^# *(update|install|create|remove|uninstall) specs: *(.*)")
_NAME_IN_A_SPEC = re.compile(r"""(?:^\[?|, *)u?["']?(?:[^\s"']*::)?([A-Za-z_][\w.+-]*)""")
_CONDA_PROGRAM = re.compile(rb'"(bin/[^"]+)"')
_DISTRIBUTION = re.compile(r"(?:.*/)?([\w.]+?)-[^/]*\.(?:dist|egg)-info(?:/.*)?")
_SITE_PACKAGES = re.compile(r".*/lib(64)?/python[^/]+/(site|dist)-packages")
_IN_A_RUNTIME = re.compile(r"lib/[^/]+/(site-packages|library|vendor_perl|site_perl)/")
_INVALID_IN_FILE_NAME = re.compile(
    "[\0\ud800-\udc7f\udd00-\udfff]"
)  # No file name can have these characters.
_MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class Package:
    """What one manifest lists. Paths are relative to the install's root."""

    name: str
    manifest: str  # The manifest's path. It holds the version, so it changes with an update.
    sizes: dict[str, int | None]  # None where the installer changed the file, or gives no size.
    is_requested: bool = True  # The admin asked for this package. It is not just a dependency.
    needs: frozenset[str] = frozenset()  # The names of the packages that it depends on.
    files_with_prefix: tuple[str, ...] = ()  # The files into which the installer wrote the install's path.
    prefix: str = ""  # The path that it was installed for, if the manifest has it.
    # The package is only the Python, R or Perl that a requested package is installed into.
    is_host_runtime: bool = False
    is_readable: bool = True  # False if the manifest is damaged or unreadable. Then `sizes` is empty.

    @property
    def is_by_pip(self) -> bool:
        """Whether the manifest is a RECORD file, as pip writes it."""
        return self.manifest.endswith("/RECORD")


@dataclass(frozen=True)
class Manifests:
    """The manifests of one install."""

    root: str  # With links followed.
    packages: tuple[Package, ...] = ()
    is_conda: bool = False
    unread: tuple[str, ...] = ()  # The manifests of conda packages that were not requested, and not read yet.
    replaced: tuple[str, ...] = ()  # The manifests of conda packages that pip has replaced.

    @property
    def lists_all_own_files(self) -> bool:
        """Whether the manifest of each requested package could be read."""
        return all(package.is_readable for package in self.packages if package.is_requested)

    def with_all_packages(self) -> Manifests:
        """Also reads the packages that conda installed as dependencies, which takes most of the time."""
        others = [_conda_package(self.root, name, is_requested=False) for name in self.unread]
        return _without_replaced(replace(self, packages=(*self.packages, *others), unread=()))

    def programs_of_dependencies(self) -> set[str]:
        """Returns the files in bin that the unread manifests list. A search is much faster than parsing."""
        found = (
            _CONDA_PROGRAM.findall(read_regular_file(f"{self.root}/{manifest}")) for manifest in self.unread
        )
        return {os.fsdecode(path) for paths in found for path in paths}


def manifests_in(root: str, python_path: Sequence[str] = ()) -> Manifests:
    """Reads the manifests of an install. `python_path` has more folders that may hold Python packages."""
    root = real_folder(root)
    if spack := _spack_package(root):
        return Manifests(root, (spack,))
    records = sorted(filter(_CONDA_RECORD.fullmatch, names_in(f"{root}/conda-meta")))
    requested = _requested_conda_packages(root, records) if records else []
    by_pip = [
        package for folder in site_packages_of(root, python_path) for package in _pip_packages(root, folder)
    ]
    unread = {f"conda-meta/{name}" for name in records} - {package.manifest for package in requested}
    return _without_replaced(Manifests(root, (*requested, *by_pip), bool(records), tuple(sorted(unread))))


def site_packages_of(root: str, python_path: Sequence[str] = ()) -> list[str]:
    """Returns the folders of Python packages in an install, with links followed."""
    folders = list(python_path)
    for lib in {"lib", "lib64"} & names_in(root):
        for name in names_in(f"{root}/{lib}"):
            if name.startswith("python") and "site-packages" in names_in(f"{root}/{lib}/{name}"):
                folders.append(f"{root}/{lib}/{name}/site-packages")
    inside = f"{real_folder(root)}/"
    return sorted({folder for folder in map(real_folder, folders) if f"{folder}/".startswith(inside)})


def distribution_name(path: str) -> str | None:
    """Returns the normalised name of the Python distribution whose metadata folder holds this path.

    For example, it returns foo_bar for site-packages/Foo.Bar-1.0.dist-info/RECORD, and None for a path
    outside any metadata folder.
    """
    top = path.rpartition("-packages/")[2].partition("/")[0]  # A package may hold copies of others.
    found = _DISTRIBUTION.fullmatch(top if "-packages/" in path else path) if "-info" in path else None
    return re.sub(r"[_.]+", "_", found[1]).lower() if found else None


def read_regular_file(path: str, limit: int = _MAX_BYTES) -> bytes:
    """Returns up to `limit` bytes of a file, or no bytes if the file cannot be read."""
    with suppress(OSError), open_without_waiting(path) as file:
        return file.read(min(os.fstat(file.fileno()).st_size, limit)) or b""
    return b""


def _json_object(path: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(read_regular_file(path)), dict):
            return data
    return {}


def _without_ignored_paths(sizes: dict[str, int | None]) -> dict[str, int | None]:
    """Leaves out compiled Python, which is a cache, and any path that leads out of the install."""
    return {
        path: size
        for path, size in sizes.items()
        if not (
            path.endswith(".pyc")
            or path.startswith(("/", "../"))
            or "/../" in path
            or _INVALID_IN_FILE_NAME.search(path)
        )
    }


def _requested_conda_packages(root: str, records: Sequence[str]) -> list[Package]:
    """Returns the conda packages that the admin asked for, and the packages that are parts of them.

    A dependency is a part in three cases. It has the same version, as when a recipe is split into several
    packages. Or the package has no files, and is only a list of others. Or it is the runtime, such as Python
    or R, that the package is installed into.
    """
    matches = filter(None, map(_CONDA_RECORD.fullmatch, records))
    installed = {found[1]: (found[2], f"conda-meta/{found[0]}") for found in matches}
    waiting = sorted(_names_in_history(contents(f"{root}/{CONDA_HISTORY}")) & installed.keys())
    # The history does not help, as after an install from a list of every package. Then the packages that no
    # other one needs count as requested.
    if len(waiting) in (0, len(installed)):
        everything = [
            _conda_package(root, manifest, is_requested=False) for _, manifest in installed.values()
        ]
        waiting = sorted(installed.keys() - {name for each in everything for name in each.needs})
    packages, hosts = [], set()
    for name in waiting:  # The list grows as it is read.
        version, manifest = installed[name]
        package = _conda_package(root, manifest, is_requested=True)
        packages.append(replace(package, is_host_runtime=name in hosts))
        around = _runtime_files_pattern(package)
        for needed in sorted(package.needs & installed.keys() - set(waiting)):
            its_version, its_manifest = installed[needed]
            is_a_part = its_version == version or not package.sizes
            if is_a_part or (around and around.search(read_regular_file(f"{root}/{its_manifest}"))):
                waiting.append(needed)
                if name in hosts or not is_a_part:
                    hosts.add(needed)
    return packages


def _runtime_files_pattern(package: Package) -> re.Pattern[bytes] | None:
    """Returns a pattern that finds, in a manifest, the files of the runtime that a package is installed into.

    For a package in lib/R/library, these are the files in lib/R that are not in lib/R/library.
    """
    places = {tuple(path.split("/", 3)[1:3]) for path in package.sizes if _IN_A_RUNTIME.match(path)}
    patterns = [f'"lib/{re.escape(runtime)}/(?!{re.escape(folder)}/)' for runtime, folder in sorted(places)]
    return re.compile(os.fsencode("|".join(patterns))) if patterns else None


def _names_in_history(history: str) -> set[str]:
    """Returns the names of the packages that conda's history shows as requested, and not removed since."""
    names: set[str] = set()
    for action, specs in _SPECS.findall(history):
        named = set(_NAME_IN_A_SPEC.findall(specs))
        names = names - named if action in ("remove", "uninstall") else names | named
    return names


def _conda_package(root: str, manifest: str, *, is_requested: bool) -> Package:
    """Reads one JSON file in conda-meta. A damaged file gives a package that is marked as not readable."""
    record = _json_object(f"{root}/{manifest}")
    name = os.path.basename(manifest).rsplit("-", 2)[0]
    try:
        sizes: dict[str, int | None] = dict.fromkeys(record["files"])
        files_with_prefix = []
        for file in record.get("paths_data", {}).get("paths", ()):
            path, kind = file["_path"], file.get("path_type", "hardlink")
            if path not in sizes or kind not in ("hardlink", "unix_python_entry_point"):
                continue
            is_as_shipped = file.get("sha256") == (file.get("sha256_in_prefix") or file.get("sha256"))
            if kind == "hardlink" and is_as_shipped and not file.get("prefix_placeholder"):
                sizes[path] = int(file.get("size_in_bytes") or 0) or None
            else:
                files_with_prefix.append(path)
        needs = frozenset(re.split(r"[\s=<>!\[]", spec)[0] for spec in record.get("depends", ()))
        return Package(
            name, manifest, _without_ignored_paths(sizes), is_requested, needs, tuple(files_with_prefix)
        )
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
        return Package(name, manifest, {}, is_requested, is_readable=False)


def _pip_packages(root: str, folder: str) -> list[Package]:
    """Returns the packages that pip, or a similar tool, installed in a folder of Python packages."""
    is_conda = "conda-meta" in names_in(root)
    if is_conda and _is_for_an_earlier_python(folder, root):
        return []
    newest = newest_by_name(_records_by_pip(folder, is_conda=is_conda), file_of=lambda record: record)
    requested = {name for name, record in newest.items() if "REQUESTED" in names_in(os.path.dirname(record))}
    packages = []
    for name, record in sorted(newest.items()):
        is_requested = name in requested or not requested  # An old pip marks no package as requested.
        manifest = record.removeprefix(f"{root}/")
        if sizes := _sizes_in_record(record, root):
            packages.append(Package(name, manifest, sizes, is_requested, frozenset(["python"])))
        # A missing RECORD is no damage, because an installer need not write one.
        elif "RECORD" in names_in(os.path.dirname(record)):
            packages.append(Package(name, manifest, {}, is_requested, is_readable=False))
    return packages


def _is_for_an_earlier_python(folder: str, root: str) -> bool:
    """Returns whether conda has changed to another Python version, and left this folder behind."""
    pythons = {name for name in names_in(f"{root}/bin") if re.fullmatch(r"python\d\.\d+t?", name)}
    return bool(pythons) and os.path.basename(os.path.dirname(folder)) not in pythons


def _records_by_pip(folder: str, *, is_conda: bool) -> Iterator[tuple[str, str]]:
    """Yields the name and the path of RECORD for each distribution that no package manager installed.

    Package managers have lists of their own, and leave out files that RECORD still names.
    """
    for metadata in sorted(name for name in names_in(folder) if name.endswith(".dist-info")):
        record = f"{folder}/{metadata}/RECORD"
        name, installer = distribution_name(record), contents(f"{folder}/{metadata}/INSTALLER")
        if name and not is_package_manager(installer, is_in_conda=is_conda):
            yield name, record


def _sizes_in_record(record: str, root: str) -> dict[str, int | None]:
    """Returns the size of each file that a RECORD lists, by its path relative to the root."""
    folder = os.path.dirname(os.path.dirname(record))
    start = f"{folder}/".removeprefix(f"{root}/")
    # With --target, pip moves the scripts after it has written their paths.
    is_a_prefix = bool(_SITE_PACKAGES.fullmatch(folder))
    sizes: dict[str, int | None] = {}
    with suppress(csv.Error):
        for row in csv.reader(os.fsdecode(read_regular_file(record)).splitlines()):
            if len(row) != 3 or not row[0]:
                continue
            path, _, size = row
            if not path.startswith(("../", "/")):
                sizes[start + path] = int(size) if size.isdecimal() else None
            elif is_a_prefix:
                place = os.path.normpath(os.path.join(folder, path)).removeprefix(f"{root}/")
                sizes[place] = int(size) if size.isdecimal() else None
    return _without_ignored_paths(sizes)


def _without_replaced(manifests: Manifests) -> Manifests:
    """Leaves out each conda package that pip has replaced. conda's own records do not show that."""
    by_pip = {package.name for package in manifests.packages if package.is_by_pip}
    kept, replaced = [], list(manifests.replaced)
    for package in manifests.packages:
        is_from_conda = package.manifest.startswith("conda-meta/")
        if by_pip and is_from_conda and not by_pip.isdisjoint(map(distribution_name, package.sizes)):
            replaced.append(package.manifest)
        else:
            kept.append(package)
    return replace(manifests, packages=tuple(kept), replaced=tuple(replaced))


def _spack_package(root: str) -> Package | None:
    """Reads Spack's manifest. Returns None if the install has none."""
    if ".spack" not in names_in(root) or not os.path.lexists(f"{root}/{SPACK_MANIFEST}"):
        return None
    entries = _json_object(f"{root}/{SPACK_MANIFEST}")
    if not entries:
        return Package(os.path.basename(root), SPACK_MANIFEST, {}, is_readable=False)
    # The paths are absolute. Spack also lists the prefix, and its own folder .spack inside the prefix.
    with_spacks_folder = [path.partition("/.spack")[0] for path in entries if "/.spack/" in f"{path}/"]
    prefix = with_spacks_folder[0] if with_spacks_folder else _spelling_of(root, next(iter(entries)))
    sizes: dict[str, int | None] = {}
    for path, entry in entries.items():
        is_an_entry = path.startswith("/") and isinstance(entry, dict)
        if is_an_entry and entry.get("type") != "dir" and not _is_a_folder(entry.get("mode")):
            size = entry.get("size")
            sizes[path.removeprefix(f"{prefix}/")] = size if isinstance(size, int) else None
    sizes = {path: size for path, size in sizes.items() if not path.startswith(".spack/")}
    return Package(os.path.basename(prefix), SPACK_MANIFEST, _without_ignored_paths(sizes), prefix=prefix)


def _is_a_folder(mode: object) -> bool:
    return isinstance(mode, int) and stat.S_ISDIR(mode)


def _spelling_of(root: str, path: str) -> str:
    """Returns the start of `path` that leads to the root, or else the root itself."""
    while path not in ("/", "") and real_folder(path) != root:
        path = os.path.dirname(path)
    return root if path in ("/", "") else path
