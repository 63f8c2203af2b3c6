"""Asks the dynamic loader whether a program's libraries resolve. The program never runs."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from modproof.base.text import one_line
from modproof.system import process

DRIVER_LIBRARY = re.compile(r"lib(cuda|cudadebugger|nvcuvid|nvoptix|nvidia-[\w-]+)\.so")
# Only glibc's loaders list instead of running the program when asked to trace.
_GLIBC_LOADER = re.compile(r"ld-linux[\w.-]*\.so\.\d|ld64\.so\.\d")
_STUB_CAPABLE = ("libcuda.so.1", "libnvidia-ml.so.1")
_STUB_WORDS = re.compile(rb"stub version of|is a stub library")
_LARGEST_STUB = 1 << 20


@dataclass(frozen=True)
class Resolution:
    missing: tuple[str, ...] = ()
    missing_versions: tuple[str, ...] = ()
    stubs: tuple[str, ...] = ()
    failure: str = ""


def resolve(loader: str, program: str, env: Mapping[str, str], timeout: float) -> Resolution:
    if not _GLIBC_LOADER.fullmatch(os.path.basename(loader)):
        return Resolution()
    search = {name: env[name] for name in ("LD_LIBRARY_PATH", "LD_PRELOAD") if name in env}
    traced = process.run([loader, program], env={**search, "LD_TRACE_LOADED_OBJECTS": "1"}, timeout=timeout)
    if traced.timed_out:
        raise TimeoutError(f"the loader hangs on {program}")
    return parse_trace(traced.output, "" if traced.ok else traced.complaint)


def parse_trace(text: str, failure: str = "") -> Resolution:
    versions = re.findall(r"(\S+): version `([^']+)' not found", text)
    found = re.findall(r"(?m)^\s*(\S+) => (/.*) \(0x", text)
    return Resolution(
        tuple(dict.fromkeys(re.findall(r"(?m)^\s*(\S+) => not found", text))),
        tuple(dict.fromkeys(f"{version} in {library}" for library, version in versions)),
        tuple(path for name, path in found if name in _STUB_CAPABLE and is_stub(path)),
        one_line(failure),
    )


@cache
def is_stub(path: str) -> bool:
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
    """The copies that would be found before the system's."""
    firsts = (
        next(filter(_exists, (f"{each}/{name}" for each in search_path)), None) for name in _STUB_CAPABLE
    )
    return list(filter(None, firsts))
