"""Whether the libraries and symbols of an ELF file are there, in one module's environment."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from modproof.observe.installs import dynamic_linker, elf
from modproof.observe.installs.dynamic_linker import Resolution
from modproof.observe.installs.programs import Trouble
from modproof.observe.installs.symbols import defined_symbols, needed_symbols
from modproof.observe.search_path import folders, names_in
from modproof.results.causes import Cause
from modproof.system.workers import sign_of_life

_RUNTIME = re.compile(r"lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|gfortran|gomp|quadmath|atomic)\.so")
_SYMBOL_PREFIX = re.compile(rb"_Z[A-Z]*\d+[A-Za-z]{1,4}|_*[A-Za-z0-9]{2,6}_(?=.)|_*\w{1,3}")
_MAX_ROUNDS = 8
_TRACES_BETWEEN_SIGNS = 50


@dataclass(frozen=True)
class Linker:
    """Asks the loader once for all files of a folder that have the same libraries."""

    env: Mapping[str, str]
    has_driver: bool
    timeout: float
    sound_libraries: set[str] = field(default_factory=set)  # Those that a sound file loads.
    interpreters: dict[str, Trouble | None] = field(default_factory=dict)  # Those seen so far, by path.
    wrapped: list[str] = field(default_factory=list)  # The install's programs behind wrapper scripts.
    used: set[str] = field(default_factory=set)  # The files that programs and libraries load, start or seek.
    _resolutions: dict[object, Resolution] = field(default_factory=dict)

    def resolve(self, loader: str, path: str, binary: elf.Elf, also_in: Sequence[str] = ()) -> Resolution:
        """`also_in` are folders that whoever starts or opens the file may search as well."""
        path = os.path.realpath(path) if os.path.islink(path) else path
        added: list[str] = []
        for _ in range(_MAX_ROUNDS):
            resolution = self._resolve(loader, path, binary, added)
            holders = [folder for folder in also_in if not names_in(folder).isdisjoint(resolution.missing)]
            if set(holders) <= set(added):
                break
            added += holders
        return resolution

    def trouble(self, resolution: Resolution, binary: elf.Elf) -> Trouble | None:
        """What in a resolution keeps the file from loading."""
        # A missing driver library is a fault only on a node with a driver, and only if every driver has it.
        expected = ("libcuda.so.1", "libnvidia-ml.so.1") if self.has_driver else ()
        for name in resolution.missing:
            if name in expected or not dynamic_linker.DRIVER_LIBRARY.match(name):
                text = f"needs {name}, which is not found{_dead_run_path(binary)}"
                return Trouble(Cause.LIBRARY_MISSING, text, library=name)
        if resolution.missing_versions:
            return Trouble(Cause.SYMBOL_VERSION_MISSING, f"needs {resolution.missing_versions[0]}")
        if resolution.stubs:
            return Trouble(Cause.STUB_LIBRARY, f"would load the stub {resolution.stubs[0]}")
        if resolution.failure and not resolution.missing:
            return Trouble(Cause.PROGRAM_CORRUPT, f"cannot be loaded: the loader {resolution.failure}")
        if resolution.undefined:
            return _symbol_trouble(resolution)
        return None

    def _resolve(self, loader: str, path: str, binary: elf.Elf, added: Sequence[str]) -> Resolution:
        # The folder is in the key because a search path may be relative to it, through $ORIGIN.
        key = (os.path.dirname(path), binary, tuple(added))
        known = self._resolutions.get(key)
        if known and (known.missing or (not known.undefined and _has_its_symbols(path, binary, known))):
            return known
        if len(self._resolutions) % _TRACES_BETWEEN_SIGNS == _TRACES_BETWEEN_SIGNS - 1:
            sign_of_life()
        env = self.env
        if added:
            env = {**env, "LD_LIBRARY_PATH": ":".join([*folders(env, "LD_LIBRARY_PATH"), *added])}
        real_path = os.path.realpath(path)
        resolution = dynamic_linker.resolve(loader, real_path, env, self.timeout)
        self.used.update(resolution.found.values(), (loader, real_path))
        if resolution.missing:
            self.used.update(f"{folder}/{resolution.missing[0]}" for folder in binary.run_paths)
        if resolution == Resolution(found=resolution.found):
            self.sound_libraries.update(resolution.found.values())
        self._resolutions[key] = resolution
        return resolution


def as_a_library(resolution: Resolution, path: str, binary: elf.Elf) -> Resolution:
    """A library may leave symbols to its host, or to a library that the user picks, as GSL does with BLAS.

    So a symbol counts only if it has a version, or looks as if one of the file's own libraries has lost it.
    """
    if not resolution.undefined:
        return resolution
    names = [name for name in binary.libraries if name in resolution.found and not _RUNTIME.match(name)]
    supplies = [defined_symbols(resolution.found[name]) for name in names]
    families = {_family_of(symbol) for supplied in supplies for symbol in supplied}
    needed = needed_symbols(path)
    supplies_nothing = bool(supplies) and all(needed.isdisjoint(supplied) for supplied in supplies)
    lost = []
    for symbol in resolution.undefined:
        name = os.fsencode(symbol.name)
        is_its_own = name in needed and not name.startswith((b"Py", b"_Py"))
        if symbol.version or (is_its_own and (supplies_nothing or _family_of(name) in families)):
            lost.append(symbol)
    return replace(resolution, undefined=tuple(lost))


def _family_of(symbol: bytes) -> bytes:
    """How it begins: SSL_ for SSL_new, H5F for H5Fopen, and the namespace of a C++ name."""
    found = _SYMBOL_PREFIX.match(symbol)
    return found[0] if found else symbol


def _has_its_symbols(path: str, binary: elf.Elf, like: Resolution) -> bool:
    """Whether the libraries that a like file got surely serve this one too."""
    needed = needed_symbols(path)
    for name in binary.libraries:
        if needed and name in like.found:
            needed = needed - defined_symbols(like.found[name])
    return not needed


def _symbol_trouble(resolution: Resolution) -> Trouble:
    symbol = resolution.undefined[0]
    name = f"{symbol.name}@{symbol.version}" if symbol.version else symbol.name
    if symbol.file in resolution.found.values():
        return Trouble(Cause.SYMBOL_MISSING, f"loads {symbol.file}, whose symbol {name} no library defines")
    return Trouble(Cause.SYMBOL_MISSING, f"needs the symbol {name}, which none of its libraries defines")


def _dead_run_path(binary: elf.Elf) -> str:
    for folder in binary.run_paths:
        if folder.startswith("/") and "$" not in folder and not os.path.exists(folder):
            return f"; its RPATH names {folder}, which does not exist"
    return ""
