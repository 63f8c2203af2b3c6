"""Checks that the libraries and symbols of an ELF file can be found in one module's environment."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from modproof.observe.installs.binaries import dynamic_linker, elf
from modproof.observe.installs.binaries.dynamic_linker import Resolution
from modproof.observe.installs.binaries.symbols import defined_symbols, needed_symbols
from modproof.observe.installs.library_folders import real_file
from modproof.observe.installs.software.programs import FileProblem
from modproof.observe.search_path import folders, names_in
from modproof.results.causes import Cause
from modproof.system.workers import sign_of_life

_RUNTIME = re.compile(r"lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|gfortran|gomp|quadmath|atomic)\.so")
_SYMBOL_PREFIX = re.compile(rb"_Z[A-Z]*\d+[A-Za-z]{1,4}|_*[A-Za-z0-9]{2,6}_(?=.)|_*\w{1,3}")
_MAX_ROUNDS = 8
_TRACES_PER_SIGN_OF_LIFE = 50


@dataclass(frozen=True)
class _KnownGood:
    """The libraries and symbol versions that the loader found for healthy files with the same search path."""

    found: dict[str, str] = field(default_factory=dict)
    versions: set[tuple[str, bytes]] = field(default_factory=set)

    def add(self, binary: elf.Elf, resolution: Resolution) -> None:
        # The loader does not list itself by name, nor a library that it has loaded under another name.
        for name in binary.libraries:
            self.found[name] = resolution.found.get(name) or self.found.get(name, "")
        self.versions.update(binary.versions)

    def covers(self, path: str, binary: elf.Elf) -> bool:
        """Returns whether the known libraries surely give this file every symbol and version it needs."""
        libraries = binary.libraries
        if not (libraries and self.found.keys() >= set(libraries) and self.versions >= binary.versions):
            return False
        needed = needed_symbols(path)
        for name in libraries:
            if needed:
                needed = needed - defined_symbols(self.found[name])
        return not needed


@dataclass(frozen=True)
class Linker:
    """Resolves files in one environment, and records the paths that they use.

    To save time, it asks the loader only about a file that needs something which the earlier files in the
    same folder did not need.
    """

    env: Mapping[str, str]
    has_driver: bool
    timeout: float
    healthy_libraries: set[str] = field(default_factory=set)  # The libraries that a healthy file loads.
    # The problem of each interpreter that was checked so far, by path.
    interpreters: dict[str, FileProblem | None] = field(default_factory=dict)
    wrapped: list[str] = field(default_factory=list)  # The install's programs behind wrapper scripts.
    # The files that programs and libraries load, start or look for.
    used: set[str] = field(default_factory=set)
    libraries: set[str] = field(default_factory=set)  # The libraries that the loader found.
    searched: set[str] = field(default_factory=set)  # The folders in RPATHs, and in wrapper scripts.
    images: dict[str, str] = field(default_factory=dict)  # The runtime of each container, by its image.
    variable_paths: set[str] = field(default_factory=set)  # The paths in the module's variables.
    _known_good: dict[object, _KnownGood] = field(default_factory=dict)
    _resolutions: dict[object, Resolution] = field(default_factory=dict)

    def resolve(self, loader: str, path: str, binary: elf.Elf, also_in: Sequence[str] = ()) -> Resolution:
        """Returns where the loader finds a file's libraries.

        `also_in` are folders that the program which starts or opens the file may search as well. Such a
        folder is added to the search path only if it holds a missing library.
        """
        path = real_file(path)
        added: list[str] = []
        for _ in range(_MAX_ROUNDS):
            resolution = self._resolve(loader, path, binary, added)
            holders = [folder for folder in also_in if not names_in(folder).isdisjoint(resolution.missing)]
            if set(holders) <= set(added):
                break
            added += holders
        return resolution

    def problem_in(self, resolution: Resolution, binary: elf.Elf) -> FileProblem | None:
        """Returns the problem in a resolution that stops the file from loading, or None."""
        # A missing driver library is a fault only on a node with a driver, and only if every driver has it.
        expected = dynamic_linker.CORE_DRIVER_LIBRARIES if self.has_driver else ()
        for name in resolution.missing:
            if name in expected or not dynamic_linker.DRIVER_LIBRARY.match(name):
                return _missing_library_problem(name, resolution, binary)
        if resolution.missing_versions:
            path, version = resolution.missing_versions[0]
            text = f"needs {version} in {path}"
            return FileProblem(Cause.SYMBOL_VERSION_MISSING, text, library=os.path.basename(path))
        if resolution.stubs:
            return FileProblem(Cause.STUB_LIBRARY, f"would load the stub {resolution.stubs[0]}")
        if resolution.failure and not resolution.missing:
            return _loader_failure_problem(resolution)
        if resolution.undefined:
            return _symbol_problem(resolution)
        return None

    def _resolve(self, loader: str, path: str, binary: elf.Elf, added: Sequence[str]) -> Resolution:
        # The folder is in the key because a search path may be relative to it, through $ORIGIN.
        """Resolves a file with `added` at the end of LD_LIBRARY_PATH, from earlier answers if possible."""
        key = (os.path.dirname(path), binary, tuple(added))
        known = self._resolutions.get(key)
        if known and known.missing:
            return known
        neighbours = (os.path.dirname(path), loader, binary.machine, binary.run_path_entries, tuple(added))
        known_good = self._known_good.setdefault(neighbours, _KnownGood())
        if known_good.covers(path, binary):
            self.used.add(path)
            return Resolution(found={name: known_good.found[name] for name in binary.libraries})
        if len(self._resolutions) % _TRACES_PER_SIGN_OF_LIFE == _TRACES_PER_SIGN_OF_LIFE - 1:
            sign_of_life()
        env = self.env
        if added:
            env = {**env, "LD_LIBRARY_PATH": ":".join([*folders(env, "LD_LIBRARY_PATH"), *added])}
        resolution = dynamic_linker.resolve(loader, path, env, self.timeout)
        if resolution.failure or not all(map(dynamic_linker.DRIVER_LIBRARY.match, resolution.missing)):
            tried = dynamic_linker.files_tried(loader, path, env, self.timeout)
            resolution = replace(resolution, tried=tuple(tried))
        self.used.update(resolution.found.values(), (loader, path))
        self.searched.update(binary.search_path(path))
        self.libraries.update(resolution.found.values())
        if resolution.missing:
            self.used.update(f"{folder}/{resolution.missing[0]}" for folder in binary.run_paths)
        if resolution == Resolution(found=resolution.found):
            self.healthy_libraries.update(resolution.found.values())
            known_good.add(binary, resolution)
        self._resolutions[key] = resolution
        return resolution


def without_host_symbols(resolution: Resolution, path: str, binary: elf.Elf) -> Resolution:
    """Returns the resolution without the undefined symbols that are normal for a library.

    A library may expect symbols from the program that loads it, or from a library that the user picks, as GSL
    does with BLAS. So an undefined symbol counts only if it has a version, or if one of the file's own
    libraries seems to have lost it.
    """
    if not resolution.undefined:
        return resolution
    supplies = _symbols_by_library(resolution, binary)
    prefixes = {_symbol_prefix(symbol) for supplied in supplies for symbol in supplied}
    needed = needed_symbols(path)
    supplies_nothing = bool(supplies) and all(needed.isdisjoint(supplied) for supplied in supplies)
    lost = []
    for symbol in resolution.undefined:
        name = os.fsencode(symbol.name)
        is_its_own = name in needed and not name.startswith((b"Py", b"_Py"))
        if symbol.version or (is_its_own and (supplies_nothing or _symbol_prefix(name) in prefixes)):
            lost.append(symbol)
    return replace(resolution, undefined=tuple(lost))


def _symbols_by_library(resolution: Resolution, binary: elf.Elf) -> list[frozenset[bytes]]:
    """Returns the symbols of each library that the file links directly, apart from runtimes such as libc."""
    names = [name for name in binary.libraries if name in resolution.found and not _RUNTIME.match(name)]
    return [defined_symbols(resolution.found[name]) for name in names]


def _symbol_prefix(symbol: bytes) -> bytes:
    """Returns the prefix of a symbol: SSL_ for SSL_new, H5F for H5Fopen, and the namespace of a C++ name."""
    found = _SYMBOL_PREFIX.match(symbol)
    return found[0] if found else symbol


def _missing_library_problem(name: str, resolution: Resolution, binary: elf.Elf) -> FileProblem:
    """Returns why a library is missing. The loader also says "not found" if it may not open the file."""
    for folder in dict.fromkeys(map(os.path.dirname, resolution.tried)):
        path = os.path.normpath(f"{folder}/{name}")
        if os.path.exists(path) and not os.access(path, os.R_OK):
            real = os.path.realpath(path)
            text = f"needs {real}, which is not readable by ordinary users"
            return FileProblem(Cause.PERMISSION_DENIED, text, library=name, culprit=real)
        if os.path.islink(path) and not os.path.exists(path):
            real = os.path.realpath(path)
            text = f"needs {name}, which is a link to {real}, and that does not exist"
            return FileProblem(Cause.LIBRARY_MISSING, text, library=name, culprit=real)
    return FileProblem(
        Cause.LIBRARY_MISSING,
        f"needs {name}, which is not found{_remark_on_missing_rpath(binary)}",
        library=name,
    )


def _loader_failure_problem(resolution: Resolution) -> FileProblem:
    """Returns the problem that made the loader fail, and names the damaged library if there is one.

    A truncated library kills the loader with SIGBUS, before the loader has named any file.
    """
    for path in filter(os.path.isfile, reversed(resolution.tried)):
        if os.access(path, os.R_OK) and not elf.is_intact(path):
            real = os.path.realpath(path)
            text = f"needs {real}, which is truncated or damaged"
            return FileProblem(Cause.PROGRAM_CORRUPT, text, library=os.path.basename(path), culprit=real)
    return FileProblem(Cause.PROGRAM_CORRUPT, f"cannot be loaded: the loader {resolution.failure}")


def _symbol_problem(resolution: Resolution) -> FileProblem:
    symbol = resolution.undefined[0]
    name = f"{symbol.name}@{symbol.version}" if symbol.version else symbol.name
    if symbol.file in resolution.found.values():
        return FileProblem(
            Cause.SYMBOL_MISSING, f"loads {symbol.file}, whose symbol {name} no library defines"
        )
    return FileProblem(Cause.SYMBOL_MISSING, f"needs the symbol {name}, which none of its libraries defines")


def _remark_on_missing_rpath(binary: elf.Elf) -> str:
    """Returns a remark for the message if the RPATH names a folder that does not exist."""
    for folder in binary.run_paths:
        if folder.startswith("/") and "$" not in folder and not os.path.exists(folder):
            return f"; its RPATH names {folder}, which does not exist"
    return ""
