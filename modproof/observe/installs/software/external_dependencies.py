"""Finds what an install takes from other installs and from the operating system."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from modproof.observe.installs.contents.manifests import site_packages_of
from modproof.observe.installs.footprint import Footprint
from modproof.observe.installs.install import Install
from modproof.observe.installs.library_folders import (
    FOLDERS_OF_THE_NODE,
    is_system_folder,
    real_file,
    real_folder,
    system_libraries,
)
from modproof.observe.installs.software.libraries import libraries_in
from modproof.observe.installs.software.library_files import libraries_needed_by
from modproof.observe.installs.software.linking import Linker
from modproof.observe.search_path import folders, which


def with_external_dependencies(
    install: Install, own: Footprint, extensions: Sequence[str], linker: Linker
) -> Install:
    """Adds the folders of other installs and the system libraries that an install uses.

    Call this after `linker` has resolved the install's programs and libraries.
    """
    needed = libraries_needed_by(extensions, folders(linker.env, "LD_LIBRARY_PATH"))
    found = [path for path in needed.values() if path]
    linker.used.update(found)
    left_to_the_os = {name for name, path in needed.items() if not path}
    of_the_os = left_to_the_os & system_libraries()
    of_the_os.update(os.path.basename(path) for path in (*linker.libraries, *found) if _is_of_the_os(path))
    has_python_packages = any(site_packages_of(root, own.python_path) for root in install.roots)
    if has_python_packages and (python := which("python3", folders(linker.env, "PATH"))):
        linker.used.add(python)
        of_the_os.update(_libraries_of_system_python(real_file(python)))
    return replace(
        install,
        borrowed=_borrowed_folders(own, install.roots, linker),
        system_libraries=tuple(sorted(of_the_os)),
        not_in_the_os=tuple(sorted(left_to_the_os - of_the_os)),
    )


@cache
def _libraries_of_system_python(python: str) -> frozenset[str]:
    """Returns the system libraries that the OS's Python and its extensions need, such as OpenSSL.

    Returns nothing for another Python, because that one is checked with its own module.
    """
    prefix = os.path.dirname(os.path.dirname(python))
    if not is_system_folder(prefix):
        return frozenset()
    places = (f"{prefix}/{lib}/{os.path.basename(python)}/lib-dynload" for lib in ("lib", "lib64"))
    extensions = [path for folder in places for path in libraries_in(folder)]
    return system_libraries().intersection(libraries_needed_by([python, *extensions], ()))


def _is_of_the_os(library: str) -> bool:
    folder, name = os.path.split(library)
    is_on_the_node = f"{real_folder(folder)}/".startswith(FOLDERS_OF_THE_NODE)
    return is_system_folder(folder) or (is_on_the_node and name in system_libraries())


def _borrowed_folders(own: Footprint, roots: tuple[str, ...], linker: Linker) -> tuple[str, ...]:
    """Returns the folders that the module uses outside its install and the OS, if no dependency adds them."""
    named = [path for value in own.settings.values() for path in value.split(":") if path]
    inherited = {*folders(linker.env, "LD_LIBRARY_PATH"), *folders(linker.env, "PATH")}
    inherited -= {*own.library_path, *own.path}
    files = [
        path
        for path in (*linker.used, *own.includes)
        if path.startswith("/") and path.rpartition("/")[0] not in inherited
    ]
    used = {os.path.dirname(spelling) for path in files for spelling in (path, real_file(path))}
    used.update(own.path, own.library_path, own.python_path, named)
    inside = tuple(f"{root}/" for root in roots)
    real = {real_folder(folder or "/") for folder in used}
    return tuple(
        sorted(folder for folder in real if not (is_system_folder(folder) or f"{folder}/".startswith(inside)))
    )
