"""Asks the dynamic loader whether a file's libraries and symbols resolve, without running their code."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from modproof.base.text import one_line
from modproof.system import process

# The libraries that come with NVIDIA's driver, and not with a toolkit.
DRIVER_LIBRARY = re.compile(r"lib(cuda|cudadebugger|nvcuvid|nvoptix|nvidia-[\w-]+)\.so")
# glibc's loaders, such as ld-linux-x86-64.so.2. In trace mode they only list the libraries. Another loader
# may run the program.
_GLIBC_LOADER = re.compile(r"ld-linux[\w.-]*\.so\.\d|ld64\.so\.\d")
# Every driver has these two, and a toolkit has stubs of them.
CORE_DRIVER_LIBRARIES = ("libcuda.so.1", "libnvidia-ml.so.1")
_STUB_WORDS = re.compile(rb"stub version of|is a stub library")
# The driver's version in a name such as libcuda.so.550.54.15.
_LIBCUDA_VERSION = re.compile(r"libcuda\.so\.(\d{3}(?:\.\d+)+)")
_LARGEST_STUB = 1 << 20
# libz.so.1 => /usr/lib/libz.so.1 (0x00007f...)
_FOUND = re.compile(r"(?m)^[ \t]*(\S+) => (/.*) \(0x")
# A library that is asked for by its path: /apps/lib/libk.so (0x00007f...)
_FOUND_BY_PATH = re.compile(r"(?m)^\t(/.*) \(0x")
# libz.so.1 => not found
_NOT_FOUND = re.compile(r"(?m)^\s*(\S+) => not found")
# /usr/lib/libc.so.6: version `GLIBC_2.38' not found
_VERSION_NOT_FOUND = re.compile(r"(\S+): version `([^']+)' not found")
# undefined symbol: f, version V1	(/apps/bin/app)
_UNDEFINED = re.compile(
    r"(?m)^(?:undefined )?symbol:? ([^\s,]+)(?:,? version (\S+))?(?: not defined .*)?\t\((.*)\)$"
)
_TRIED = re.compile(r"(?m)trying file=(/.*)$")
# `ldd -r` sets the same variables. In this mode the loader calls no IFUNC resolver.
_TRACE = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1"}


@dataclass(frozen=True)
class UndefinedSymbol:
    """A symbol that a file needs, and that none of the loaded libraries defines."""

    name: str
    version: str
    file: str


@dataclass(frozen=True)
class Resolution:
    """Where the loader found a file's libraries, and what was wrong."""

    missing: tuple[str, ...] = ()
    missing_versions: tuple[tuple[str, str], ...] = ()  # A library, and the symbol version that it lacks.
    stubs: tuple[str, ...] = ()
    failure: str = ""
    undefined: tuple[UndefinedSymbol, ...] = ()
    found: dict[str, str] = field(default_factory=dict)  # Each library's path, by its name.
    tried: tuple[str, ...] = ()  # The paths that the loader tried. Filled in only if something is wrong.


def resolve(loader: str, program: str, env: Mapping[str, str], timeout: float) -> Resolution:
    """Asks the loader to list a program's libraries in this environment. Raises TimeoutError on a hang."""
    if not _GLIBC_LOADER.fullmatch(os.path.basename(loader)):
        return Resolution()
    traced = _trace(loader, program, env, timeout)
    if traced.timed_out:
        raise TimeoutError(f"the loader hangs on {program}")
    return parse_trace(traced.output, "" if traced.ok else traced.complaint)


def files_tried(loader: str, program: str, env: Mapping[str, str], timeout: float) -> list[str]:
    """Returns each path that the loader tries for a program's libraries, until it ends or crashes."""
    traced = _trace(loader, program, env, timeout, LD_DEBUG="libs")
    return list(dict.fromkeys(_TRIED.findall(traced.stderr)))


def _trace(
    loader: str, program: str, env: Mapping[str, str], timeout: float, **more: str
) -> process.Completed:
    search = {name: env[name] for name in ("LD_LIBRARY_PATH", "LD_PRELOAD") if name in env}
    return process.run([loader, program], env={**search, **_TRACE, **more}, timeout=timeout)


def parse_trace(text: str, failure: str = "") -> Resolution:
    """Parses the loader's output. `failure` says how the loader ended, if it failed."""
    found = dict(_FOUND.findall(text))
    found.update((path, path) for path in _FOUND_BY_PATH.findall(text) if " => " not in path)
    # This is the fast path, which nearly every file takes.
    if not any(word in text for word in ("not found", "symbol", *CORE_DRIVER_LIBRARIES)):
        return Resolution(failure=one_line(failure), found=found)
    missing = _NOT_FOUND.findall(text)
    versions = _VERSION_NOT_FOUND.findall(text)
    stubs = [path for name, path in found.items() if name in CORE_DRIVER_LIBRARIES and is_stub(path)]
    # If a library is missing, all its symbols are undefined, so they are not worth listing.
    undefined = [] if missing else _UNDEFINED.findall(text)
    return Resolution(
        missing=tuple(dict.fromkeys(missing)),
        missing_versions=tuple(dict.fromkeys(versions)),
        stubs=tuple(stubs),
        failure=one_line(failure),
        undefined=tuple(UndefinedSymbol(*parts) for parts in dict.fromkeys(undefined)),
        found=found,
    )


@cache
def is_stub(path: str) -> bool:
    """Returns whether a driver library is a toolkit's stub, which is only good for linking."""
    if "stubs" in f"{path}/{os.path.realpath(path)}".split("/"):
        return True
    try:
        with open(path, "rb") as file:
            data = file.read(_LARGEST_STUB)
    except OSError:
        return False
    return len(data) < _LARGEST_STUB and bool(_STUB_WORDS.search(data))


@cache
def _exists(path: str) -> bool:
    return os.path.exists(path)


def driver_libraries_on(search_path: list[str]) -> list[str]:
    """Returns the first copy of libcuda and of NVML on a search path. These hide the system's copies."""
    copies = []
    for name in CORE_DRIVER_LIBRARIES:
        for folder in search_path:
            path = f"{folder}/{name}"
            if _exists(path):
                copies.append(path)
                break
    return copies


def compat_driver_among(driver_libraries: list[str]) -> str | None:
    """Returns the version in the file name of a forward-compatibility libcuda, or None."""
    for path in driver_libraries:
        if found := _LIBCUDA_VERSION.search(os.path.realpath(path)):
            return found[1]
    return None
