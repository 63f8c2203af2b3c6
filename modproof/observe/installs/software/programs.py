"""Examines the files in a PATH folder: which are programs, and whether each file is intact."""

from __future__ import annotations

import errno
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum

from modproof.observe.installs.binaries import elf
from modproof.observe.search_path import names_in
from modproof.results.causes import Cause

# Files that live in bin folders to be sourced, imported or read: activate, env.sh, libz.so.1.
# A number is no file extension, so python3.11 is a command.
_NOT_A_COMMAND = re.compile(r"(de)?activate.*|.*\.(?!\d+$)\w+|.*\.so(\.\d+)+")
# Hidden files, libraries, and CUDA's debuggers. CUDA ships a cuda-gdb for each Python, and starts the one
# that runs.
_NOT_FOR_USERS = re.compile(r"\..*|.*\.so(\.\d+)*|cuda-gdb-python[\d.]+-tui")
_SCRIPT_NAME = re.compile(r".*\.(sh|bash|csh|py|pl|rb|R)")
WEB_PAGE = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)")
_FOREIGN_FORMATS = (b"\x1f\x8b", b"PK\x03\x04", b"\xcf\xfa\xed\xfe")  # gzip, zip and macOS.
_KERNEL_READS = 256  # Bytes of a script, since Linux 5.1.
_SMALLEST_BINARY = 4096


class Importance(Enum):
    """How much a problem in a file matters for its module."""

    ESSENTIAL = "essential"  # The file is the module's own software.
    UNDECIDED = "undecided"  # Nothing shows whether the file is the module's own software.
    INCIDENTAL = "incidental"  # The file is not the module's own software, but for example a dependency.


@dataclass(frozen=True)
class FileProblem:
    """One problem of a program or a library. The store keeps it, so the fields cannot be renamed."""

    cause: Cause
    text: str  # Follows the program's name: "needs libfoo.so, which is not found".
    program: str = ""
    library: str = ""  # The name of the library that is missing or at fault, if any.
    wanted: str = ""  # The interpreter or the program that a script needs, if that is missing.
    culprit: str = ""  # The path of the library or link target that is at fault.
    bearing: Importance = Importance.ESSENTIAL

    @property
    def is_fatal(self) -> bool:
        """Whether this problem fails the module."""
        return self.bearing is Importance.ESSENTIAL


UNREADABLE_SCRIPT = FileProblem(Cause.PERMISSION_DENIED, "is a script that ordinary users cannot read")


@dataclass(frozen=True)
class Program:
    """A file that users may run: a binary, a script, or a file that is too broken to classify."""

    path: str
    problem: FileProblem | None = None
    binary: elf.Elf | None = None
    shebang: tuple[str, ...] = ()
    is_unreadable: bool = False
    may_be_data: bool = False  # Installs often make data, or programs for other systems, executable too.


def files_for_users(folder: str) -> list[str]:
    """Returns the paths in a PATH folder that may be programs, sorted by name."""
    return [f"{folder}/{name}" for name in sorted(names_in(folder)) if not _NOT_FOR_USERS.fullmatch(name)]


def programs_among(paths: Iterable[str]) -> list[Program]:
    """Examines these files, and returns the ones that are programs."""
    return list(filter(None, map(examine, paths)))


def examine(path: str) -> Program | None:
    """Returns the program at this path, with any problem in the file itself. None if it is not a program."""
    try:
        return _examine(path)
    except elf.Damaged:
        return Program(path, FileProblem(Cause.PROGRAM_CORRUPT, "is truncated or damaged"))
    except OSError as error:
        if error.errno == errno.EACCES:
            if os.access(path, os.X_OK):
                return _unreadable(path)
            problem = FileProblem(Cause.PERMISSION_DENIED, "cannot be run by ordinary users")
        elif error.errno in (errno.ENOENT, errno.ELOOP, errno.ENOTDIR):
            target = os.path.realpath(path)
            problem = FileProblem(
                Cause.LINK_DANGLING, f"is a link to {target}, which does not exist", culprit=target
            )
        else:
            raise
        return Program(path, problem)


def _examine(path: str) -> Program | None:
    mode = os.stat(path).st_mode
    if not stat.S_ISREG(mode):
        return None
    with open(path, "rb", buffering=0) as file:
        head = file.read(_KERNEL_READS)
        binary = elf.read_elf(file.fileno()) if head.startswith(elf.MAGIC) else None
    if os.access(path, os.X_OK):
        return _executable(path, head, binary)
    return _not_executable(path, head, binary, mode)


def _executable(path: str, head: bytes, binary: elf.Elf | None) -> Program | None:
    """Classifies a file that the user may run. `head` is the start of its content."""
    if head.startswith(b"#!"):
        return _script(path, head)
    if binary:
        return Program(path, binary=binary)
    if _is_named_like_a_command(path):
        return _of_no_known_format(path, head)
    is_overwritten = head and (not head.strip(b"\0") or WEB_PAGE.match(head))
    return _of_no_known_format(path, head) if is_overwritten and _SCRIPT_NAME.fullmatch(path) else None


def _not_executable(path: str, head: bytes, binary: elf.Elf | None, mode: int) -> Program | None:
    """Classifies a file that the user may not run. Returns None unless it was meant to be a program."""
    is_script = head.startswith(b"#!")
    someone_may_run_it = mode & (stat.S_IXUSR | stat.S_IXGRP | stat.S_IXOTH)
    if someone_may_run_it and (binary or is_script):
        if mode & stat.S_IXOTH:
            return Program(path, FileProblem(Cause.PERMISSION_DENIED, "is on a filesystem mounted noexec"))
        return Program(path, FileProblem(Cause.PERMISSION_DENIED, "cannot be run by ordinary users"))
    if (binary and binary.is_program) or (is_script and _is_named_like_a_command(path)):
        return Program(path, FileProblem(Cause.NOT_EXECUTABLE, "is not executable"))
    return None


def _is_named_like_a_command(path: str) -> bool:
    return not _NOT_A_COMMAND.fullmatch(os.path.basename(path))


def _unreadable(path: str) -> Program:
    """Classifies a file that users may run but not read.

    That works for a binary. It fails for a script, because the interpreter must read the script.
    """
    if os.path.getsize(path) < _SMALLEST_BINARY or _SCRIPT_NAME.fullmatch(path):
        return Program(path, UNREADABLE_SCRIPT)
    return Program(path, is_unreadable=True)


def _script(path: str, head: bytes) -> Program:
    """Parses the #! line of a script.

    Only spaces and tabs split the line. As in the kernel, a carriage return is part of a word.
    """
    line = head[2:].partition(b"\n")[0]
    words = tuple(word for word in os.fsdecode(line).replace("\t", " ").split(" ") if word)
    is_too_long = len(line) > _KERNEL_READS - 3 and words
    if is_too_long and (len(words) == 1 or os.path.basename(words[0]) == "env"):
        text = f"has a #! line longer than the {_KERNEL_READS - 1} bytes that the kernel reads"
        return Program(path, FileProblem(Cause.SHEBANG_TOO_LONG, text))
    return Program(path, shebang=words)


def _of_no_known_format(path: str, head: bytes) -> Program:
    """Classifies an executable file that is neither an ELF file nor a script with a #! line.

    Plain text is no problem, because a shell runs it as a script.
    """
    if not head:
        return Program(path, FileProblem(Cause.PROGRAM_CORRUPT, "is empty"))
    if not head.strip(b"\0"):
        return Program(path, FileProblem(Cause.PROGRAM_CORRUPT, "begins with nothing but NUL bytes"))
    if WEB_PAGE.match(head):
        return Program(
            path, FileProblem(Cause.PROGRAM_CORRUPT, "is a web page, probably from a failed download")
        )
    if head.startswith(b"version https://git-lfs"):
        return Program(path, FileProblem(Cause.PROGRAM_CORRUPT, "is a Git LFS pointer"))
    if b"\0" in head.partition(b"\n")[0] or head.startswith(_FOREIGN_FORMATS):
        return Program(
            path, FileProblem(Cause.PROGRAM_CORRUPT, "is not a Linux program or script"), may_be_data=True
        )
    return Program(path)


def scripts_among(paths: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the files that begin with #!. Root may call this, since it reveals nothing else of a file."""
    scripts = []
    for path in filter(os.path.isfile, paths):
        with suppress(OSError), open(path, "rb") as file:
            if file.read(2) == b"#!":
                scripts.append(path)
    return tuple(scripts)
