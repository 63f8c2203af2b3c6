"""Lists a module's libraries, plug-ins and extensions, each with the component that it belongs to."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from modproof.base.files import open_without_waiting
from modproof.observe.installs.binaries import elf
from modproof.observe.installs.contents.manifests import site_packages_of
from modproof.observe.installs.library_folders import SHARED_LIBRARY, find_file, is_system_folder, real_folder
from modproof.observe.installs.software.libraries import libraries_in
from modproof.observe.search_path import names_in

_NO_CODE_THERE = re.compile(r"__pycache__|include|tests?|.*\.(dist|egg)-info")
_MAX_FOLDERS = 20_000  # In one Python package.


class LibraryFile(NamedTuple):
    """A shared object, with the name of the library folder or the package that it belongs to."""

    component: str
    path: str
    is_loaded_by_name: bool = False  # True for extensions and plug-ins, which no program links to.


def library_files(
    package: str, library_path: Sequence[str], python_path: Sequence[str], roots: Sequence[str]
) -> list[LibraryFile]:
    """Returns the shared objects of a module. `library_path` and `python_path` hold its own folders only."""
    own_roots = [root for root in roots if not is_system_folder(root)]
    folders, site_packages = list(library_path), list(python_path)
    files = []
    for root in own_roots:
        folders += [f"{root}/lib", f"{root}/lib64"]
        inside = {name for lib in folders[-2:] for name in names_in(lib)}
        site_packages += site_packages_of(root)
        if "plugins" in inside:
            files += [LibraryFile("plugins/", path, True) for path in libraries_in(f"{root}/lib/plugins")]
        files += _r_extensions(root)
    for folder in _real_own_folders(site_packages):
        files += _python_extensions(folder)
    main_name = os.path.basename(package).lower()
    for folder in _real_own_folders(folders):
        for path in libraries_in(folder):
            stem = os.path.basename(path).partition(".so")[0].lower()
            is_main = stem in (main_name, f"lib{main_name}")
            files.append(LibraryFile(f"lib{main_name}" if is_main else f"{os.path.basename(folder)}/", path))
    return files


def extensions_of_python_itself(roots: Sequence[str]) -> list[str]:
    """Returns the extensions of Python's standard library, such as _ssl, which uses the system's OpenSSL."""
    folders = (
        f"{os.path.dirname(folder)}/lib-dynload" for root in roots for folder in site_packages_of(root)
    )
    return [path for folder in folders for path in libraries_in(folder)]


def libraries_needed_by(paths: Iterable[str], search_path: Sequence[str]) -> dict[str, str | None]:
    """Returns the libraries that these files need, each with its path if RPATH or the search path has it.

    This reads the files and does not ask the loader, because an install may have thousands of extensions.
    """
    needed: dict[str, str | None] = {}
    for path in paths:
        with suppress(OSError, elf.Damaged), open_without_waiting(path) as opened:
            binary = elf.read_elf(opened.fileno())
            folders = [*map(os.path.normpath, binary.search_path(path)), *search_path]
            for name in binary.libraries:
                if name not in needed:
                    needed[name] = find_file(name, folders)
    return needed


def _real_own_folders(folders: Sequence[str]) -> list[str]:
    """Returns the real paths of these folders, without repeats, system folders and folders of stubs."""
    real = dict.fromkeys(map(real_folder, folders))
    return [folder for folder in real if not (is_system_folder(folder) or folder.endswith("/stubs"))]


def _r_extensions(root: str) -> Iterator[LibraryFile]:
    """Yields the shared objects of a module of R packages, which has no bin and a folder for each package."""
    names = names_in(root)
    if "bin" in names:
        return
    for name in sorted(names):
        for path in libraries_in(f"{root}/{name}/libs"):
            yield LibraryFile(name, path, True)


def _python_extensions(site_packages: str) -> Iterator[LibraryFile]:
    for entry in sorted(names_in(site_packages)):
        name = entry.partition(".")[0]  # numpy.libs belongs to numpy.
        if SHARED_LIBRARY.fullmatch(entry):
            yield LibraryFile(name, f"{site_packages}/{entry}", True)
        elif not (entry.endswith(".py") or _NO_CODE_THERE.fullmatch(entry)):
            for folder, subfolders, files in islice(os.walk(f"{site_packages}/{entry}"), _MAX_FOLDERS):
                subfolders[:] = sorted(below for below in subfolders if not _NO_CODE_THERE.fullmatch(below))
                for file in sorted(
                    file for file in files if ".so" in file and SHARED_LIBRARY.fullmatch(file)
                ):
                    yield LibraryFile(name, f"{folder}/{file}", True)
