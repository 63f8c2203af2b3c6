"""Makes any number of real ELF programs and shared libraries, without compiling each one."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

MOST_LIBRARIES = 6
_NAME_WIDTH = 80
_PLACEHOLDERS = [f"lib{number}".ljust(_NAME_WIDTH - 3, "x") + ".so" for number in range(MOST_LIBRARIES)]
_LIBRARY = "int f(void) { return 0; }"
_PROGRAM = '#include <stdio.h>\nint f(void);\nint main(void) { puts("1.0"); return f(); }'


class Binaries:
    """Compiles a few binaries once, with placeholder names. Each copy then gets its real library names."""

    def __init__(self) -> None:
        with tempfile.TemporaryDirectory() as build:
            libraries = [
                _compile(build, _LIBRARY, name, "-shared", "-fPIC", f"-Wl,-soname,{name}")
                for name in _PLACEHOLDERS
            ]
            self._library = libraries[0]
            self._programs = {
                count: _compile(build, _PROGRAM, "program", "-Wl,--no-as-needed", *_PLACEHOLDERS[:count])
                for count in range(1, MOST_LIBRARIES + 1)
            }

    def library(self, soname: str) -> bytes:
        """Returns a shared library with this soname."""
        return _named(self._library, [soname])

    def program(self, libraries: Sequence[str]) -> bytes:
        """Returns a program that starts only if the loader finds all of these libraries."""
        return _named(self._programs[len(libraries)], libraries)


def _compile(build: str, source: str, output: str, *options: str) -> bytes:
    Path(build, "source.c").write_text(source)
    subprocess.run(["cc", "-s", "source.c", *options, "-o", output], cwd=build, check=True)
    return Path(build, output).read_bytes()


def _named(binary: bytes, names: Sequence[str]) -> bytes:
    """Returns the binary with its placeholders replaced by these library names."""
    for placeholder, name in zip(_PLACEHOLDERS, names):
        if len(name) > _NAME_WIDTH:
            raise ValueError(f"{name} is longer than {_NAME_WIDTH} characters")
        binary = binary.replace(placeholder.encode(), name.encode().ljust(_NAME_WIDTH, b"\0"))
    return binary
