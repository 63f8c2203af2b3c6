"""Finds out from a failed command's output what went wrong, and whether the sandbox caused it."""

from __future__ import annotations

import os
import re
import signal
import stat
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum

from modproof.base.accounts import user_name
from modproof.base.text import one_line
from modproof.observe.nvidia.gpu_messages import recognise
from modproof.results.causes import Cause
from modproof.system.process import CANNOT_EXECUTE, Completed, signal_name
from modproof.system.sandbox import landlock
from modproof.system.sandbox.sandbox import Sandbox
from modproof.system.sandbox.usage import Excess


class SandboxRefusal(Enum):
    """Why a command cannot succeed in the sandbox. Each value is the text for the report."""

    MEMORY = Excess.MEMORY.value
    PROCESSES = Excess.PROCESSES.value
    SPACE = Excess.SPACE.value
    OUTPUT = "it prints more output than the sandbox allows"
    FILE_SIZE = "it writes a larger file than the sandbox allows"
    WRITES = "it writes outside its own folder"
    RENAMES = "it moves a file to another folder, which this kernel's Landlock refuses"
    MOUNTS = "it starts a container, which Landlock forbids"
    NETWORK = "it needs the network"
    SIGNALS = "it signals another process"
    GPU = "it needs a GPU"
    DISPLAY = "it needs a display"
    SET_UID = "it needs a set-uid program"


REFUSAL_FOR_EXCESS = {
    Excess.MEMORY: SandboxRefusal.MEMORY,
    Excess.PROCESSES: SandboxRefusal.PROCESSES,
    Excess.SPACE: SandboxRefusal.SPACE,
}
# Only these signals count as a crash. A program may send itself any other signal in order to stop.
_CRASHES = (
    signal.SIGSEGV,
    signal.SIGBUS,
    signal.SIGABRT,
    signal.SIGFPE,
    signal.SIGSYS,
    signal.SIGTRAP,
    signal.SIGKILL,
)
# A pattern and its cause. The sandbox never causes these failures.
_CAUSES = (
    (r"^(\S+: line \d+: .*|Fatal Python error: )?Illegal instruction|caught illegal", Cause.CPU_UNSUPPORTED),
    (r"version `[^']+' not found", Cause.SYMBOL_VERSION_MISSING),
    # A program may try several paths in turn. The line with only the library's name is the best to quote.
    (r"(^|\s)lib[^/\s]+: cannot open shared object file: No such", Cause.LIBRARY_MISSING),
    (r"cannot open shared object file: No such", Cause.LIBRARY_MISSING),
    (r"undefined symbol:", Cause.SYMBOL_MISSING),
    (r"invalid ELF header|file too short", Cause.PROGRAM_CORRUPT),
    (r"bad interpreter|required file not found", Cause.INTERPRETER_MISSING),
)
_IS_ABSENT = re.compile(
    r"No module named|command not found|there is no package called|Can't locate \S+ in @INC|cannot find -l"
    r"|ImportError: cannot import name|Error: Cannot find module|cannot load such file"
)
_MISSING_PACKAGE = re.compile(r"No module named '?(\w+)")
_LACKS_A_LANGUAGE = re.compile(r"(?i)not compiled with|fortran support")
_NOT_FOUND = re.compile(r"not found|unable to find")
_NO_DRIVER = re.compile(r"lib(cuda|nvidia-ml)\.so[.\d]*: cannot open")
# What a program prints when the sandbox refuses it something. The first match wins.
_REFUSAL_PATTERNS = {
    SandboxRefusal.SPACE: r"No space left on device",
    SandboxRefusal.PROCESSES: (
        r"fork.*Resource temporarily unavailable|BlockingIOError|pthread_create"
        r"|(create|start new|native) thread|^/bin/bash: Resource temporarily"
    ),
    SandboxRefusal.WRITES: (
        r"Read-only file system|File size limit exceeded|unable to open database|readonly database"
    ),
    SandboxRefusal.NETWORK: (
        r"Network is unreachable|Could not resolve|Temporary failure in name resolution"
        r"|Name or service not known|Connection refused"
    ),
    SandboxRefusal.GPU: (
        r"(?i)no CUDA[- ]capable device|no CUDA GPUs|CUDA_?ERROR_?NO_?DEVICE|no NVIDIA driver|no GPU"
        r"|CUDA driver version is insufficient|communicate with the NVIDIA driver|initialize NVML|cuInit"
        r"|NVML_?Error"
    ),
    SandboxRefusal.MEMORY: (
        r"(?i)MemoryError|Cannot allocate|bad_alloc|out of memory|insufficient memory|failed to map segment"
        r"|Could not reserve enough space|memory exhausted|Unable to allocate"
    ),
    SandboxRefusal.DISPLAY: (
        r"(?i)(open|connect to|no) (an? )?(X )?(\$?display|X server)|X connection|display name"
    ),
    SandboxRefusal.SET_UID: r"no new privileges|effective uid is not 0",
}
_DENIED = re.compile(r"Permission denied|Operation not permitted")
_NO_PROCESS_TO_SIGNAL = re.compile(r"kill\b.*(Operation not permitted|No such process)")
_CONTAINER_OPERATION = re.compile(
    r"(?i)\b(re)?mount(ing)?\b|namespace|propagation|/proc/|[ug]id.map|setgroups"
)
_EXCEPTION = re.compile(r"[\w.]*(Error|Exception)\b")
_WRITE_REFUSED = re.compile(r"Permission denied|Read-only file system")
_MENTIONS_AN_ERROR = re.compile(r"(?i)error|cannot|can't|not found|no such|fail|unable|unsupported")
_MPICH_STACK_LINE = re.compile(r"\w+\(\d+\)\.*: +\S")  # As in: MPID_Init(70)....: the reason
_OPEN_MPI_ERROR_BOX = re.compile(r"(?ms)^-{74}\n(\w.{,300}?[.:])\s")  # The first sentence in the box.
# The last alternative matches TensorFlow's log lines.
_WARNING = re.compile(r"^WARNING|: \w+Warning: |^[\d :.-]+ [IW] \S+:\d+\] ")
_STACK_FRAME = re.compile(r"at \S+ ?\(.*\)")  # A line in a stack trace of Java or Node.js.
_LINES_READ = 200
_MAX_LINE = 1000
_MAX_QUOTE = 200
_KILLED = 128  # A shell adds this to the number of the signal that ended a command.


@dataclass(frozen=True)
class Failure:
    """Why a command failed."""

    text: str  # Follows the command's name: "exited 1: No module named 'x'".
    cause: Cause | None = None  # None unless the output shows a cause.
    never_started: bool = False  # Something that the command always needs is missing.
    crashed: bool = False
    raised: bool = False  # The command ended with a Python exception.
    missing_package: str = ""  # The package that Python did not find.
    is_a_wrong_answer: bool = False
    quote: str = ""  # The command's own error message, with which `text` ends. Empty if it gave none.

    @property
    def is_an_ordinary_error(self) -> bool:
        """Whether the program started, and then chose to exit with an error."""
        return not (self.cause or self.never_started or self.crashed or self.is_a_wrong_answer)

    @property
    def is_about_a_missing_package(self) -> bool:
        """Whether the error message is Python's own error for a package that it did not find.

        It is False if the program caught that error, and then raised its own.
        """
        return "No module named" in self.quote

    @property
    def is_about_a_missing_language(self) -> bool:
        """Whether the error message is that of a compiler wrapper which was built without this language."""
        return bool(_LACKS_A_LANGUAGE.search(self.quote))

    def did_not_find_any(self, names: Iterable[str]) -> bool:
        """Returns whether the error message reports that one of these programs was not found."""
        return bool(_NOT_FOUND.search(self.quote)) and any(name in self.quote for name in names)

    def scrubbed(self, folder: str) -> Failure:
        """Returns a copy with `<scratch>` in place of this temporary folder, whose name is random."""
        text, quote = self.text.replace(folder, "<scratch>"), self.quote.replace(folder, "<scratch>")
        return replace(self, text=text, quote=quote)


def wrong_answer(done: Completed, answer: str) -> Failure | None:
    """Returns a failure if a command that exited 0 did not print the line `answer`, and otherwise None.

    Extra spaces are ignored.
    """
    lines = [" ".join(line.split()) for line in done.stdout.splitlines() if line.strip()]
    if not answer or answer in lines:
        return None
    similar = [line for line in lines if line.split()[0] == answer.split()[0]] or lines
    printed = f"'{_shortened(similar[-1])}'" if similar else "nothing"
    return Failure(f"printed {printed}, and the right answer is '{answer}'", is_a_wrong_answer=True)


def explain(done: Completed) -> Failure:
    """Returns why a command failed: how it ended, and the line of its output that explains that best."""
    number = _signal_of(done)
    ending = f"was killed by {signal_name(number)}" if number else f"exited {done.status}"
    if number == signal.SIGILL:
        return Failure(ending, Cause.CPU_UNSUPPORTED)
    lines = _lines_of(done)
    for pattern, cause in _CAUSES:
        for line in lines:
            if re.search(pattern, line):
                return _with_a_quote(ending, line, cause)
    known = recognise("\n".join(lines))
    if known and known[0] in (Cause.HOST_COMPILER_MISSING, Cause.HOST_COMPILER_UNSUPPORTED):
        return _with_a_quote(ending, known[1], known[0])
    failure = Failure(ending)
    if lines:
        boxed = _OPEN_MPI_ERROR_BOX.search(done.stderr)
        failure = _with_a_quote(ending, boxed[1] if boxed else _best_explanation(lines))
    return replace(
        failure,
        never_started=done.status in CANNOT_EXECUTE or any(map(_IS_ABSENT.search, lines)),
        crashed=number in _CRASHES,
        raised=_is_a_traceback(lines),
        missing_package=next(reversed(_MISSING_PACKAGE.findall("\n".join(lines))), ""),
    )


def _with_a_quote(ending: str, line: str, cause: Cause | None = None) -> Failure:
    """Returns a failure whose text is the ending, such as "exited 1", followed by a line of output."""
    quote = _shortened(line)
    return Failure(f"{ending}: {quote}", cause, quote=quote)


def sandbox_failure_reason(
    done: Completed, sandbox: Sandbox, *, has_tried_the_network: bool
) -> SandboxRefusal | None:
    """Returns what the sandbox refused a failed command, or None if the sandbox did not cause the failure."""
    lines = _lines_of(done)
    text = "\n".join(lines)
    if _NO_DRIVER.search(text) and not sandbox.with_gpus:
        return SandboxRefusal.GPU
    if explain(done).cause or _IS_ABSENT.search(text):
        return None
    if done.flooded:
        return SandboxRefusal.OUTPUT
    if _signal_of(done) == signal.SIGXFSZ:
        return SandboxRefusal.FILE_SIZE
    if sandbox.landlock and any(map(_denies_a_container, lines)):
        return SandboxRefusal.MOUNTS
    lines = _from_the_first_exception(lines)
    if any(map(_is_unwritable_anyway, filter(_WRITE_REFUSED.search, lines))):
        return None
    if refusal := _refusal_by_pattern(lines, sandbox):
        return refusal
    if has_tried_the_network:
        return SandboxRefusal.NETWORK
    return _refusal_by_error_code(lines, sandbox)


def _denies_a_container(line: str) -> bool:
    return bool(_DENIED.search(line) and _CONTAINER_OPERATION.search(line))


def _from_the_first_exception(lines: list[str]) -> list[str]:
    """Drops the lines before Python's first exception, since the program went on after printing those."""
    if _is_a_traceback(lines):
        for position, line in enumerate(lines):
            if _EXCEPTION.match(line):
                return lines[position:]
    return lines


def _refusal_by_pattern(lines: list[str], sandbox: Sandbox) -> SandboxRefusal | None:
    """Returns the first refusal in `_REFUSAL_PATTERNS` that these lines show, or None."""
    text = "\n".join(lines)
    for refusal, pattern in _REFUSAL_PATTERNS.items():
        is_allowed = refusal is SandboxRefusal.GPU and sandbox.with_gpus
        if not is_allowed and re.search(pattern, text):
            return refusal
    return None


def _refusal_by_error_code(lines: list[str], sandbox: Sandbox) -> SandboxRefusal | None:
    """Returns the refusal behind a general error, such as "Permission denied", or None.

    What such an error means depends on the confinements that this sandbox uses.
    """
    refuses_renames = 0 < sandbox.landlock < landlock.WITH_RENAMES
    for line in lines:
        is_filtered = sandbox.signal_filter and "Operation not permitted" in line
        if is_filtered or _NO_PROCESS_TO_SIGNAL.search(line):
            return SandboxRefusal.SIGNALS
        if refuses_renames and "Invalid cross-device link" in line:
            return SandboxRefusal.RENAMES
        # A read-only mount refuses a write before Landlock does, unless the write is to a device.
        if sandbox.landlock and _DENIED.search(line) and (not sandbox.mount_namespace or "/dev/" in line):
            return SandboxRefusal.WRITES
    return None


def _is_unwritable_anyway(line: str) -> bool:
    """Returns whether file modes forbid writing to the last path in this line, even outside the sandbox."""
    paths = re.findall(r"/[^\s'\":\0]+", line)
    # Real users may have a folder with their name, such as /scratch/alice, which the checking user lacks.
    if not paths or user_name(os.geteuid()) in paths[-1].split("/"):
        return False
    path = paths[-1]
    while not os.path.exists(path):
        path = os.path.dirname(path)
    info = os.stat(path)
    if info.st_uid == os.geteuid():
        return not info.st_mode & stat.S_IWUSR
    is_our_group = info.st_gid in (os.getegid(), *os.getgroups())
    return not info.st_mode & (stat.S_IWGRP if is_our_group else stat.S_IWOTH)


def _is_a_traceback(lines: list[str]) -> bool:
    return any(line.startswith("Traceback") for line in lines)


def _signal_of(done: Completed) -> int:
    """Returns the signal that ended the command, or 0. Our own signals at a time or output limit give 0."""
    if done.timed_out or done.flooded:
        return 0
    if done.killed_by:
        return done.killed_by
    return done.status - _KILLED if _KILLED < done.status < _KILLED + signal.SIGSYS else 0


def _lines_of(done: Completed) -> list[str]:
    """Returns the last lines of the command's stderr, or of its stdout if stderr is empty.

    stdout is only the second choice, because help text there may contain any word.
    """
    lines = (done.stderr.strip() or done.stdout).splitlines()[-_LINES_READ:]
    lines = [line[:_MAX_LINE].strip() for line in lines if re.search(r"\w", line)]
    # A traceback shows what stopped Python, so ignore any warnings, such as one about a missing driver.
    return [line for line in lines if not _WARNING.search(line)] if _is_a_traceback(lines) else lines


def _best_explanation(lines: list[str]) -> str:
    """Returns the part of the output that best explains the failure."""
    lines = [line for line in lines if not _STACK_FRAME.fullmatch(line)] or lines
    if _is_a_traceback(lines):
        raised = [line for line in lines if _EXCEPTION.match(line)]
        return (raised or lines)[-1]
    if stack := [line for line in lines if _MPICH_STACK_LINE.match(line)]:
        return stack[-1]
    for pattern in (_IS_ABSENT, _MENTIONS_AN_ERROR):
        for position, line in enumerate(lines):
            if pattern.search(line):
                return " ".join(lines[position : position + 3]) if _is_unfinished_prose(line) else line
    return lines[-1]


def _is_unfinished_prose(line: str) -> bool:
    """Returns whether a line starts like a sentence, and seems to continue on the next line."""
    return line[0].isupper() and not line.endswith(".")


def _shortened(line: str) -> str:
    """Shortens a line for a message.

    It keeps more of the end, which usually names the cause, than of the start, which is often only a path.
    """
    line = one_line(line, _MAX_LINE)
    if len(line) <= _MAX_QUOTE:
        return line
    start = re.match(rf".{{{_MAX_QUOTE // 4}}}\S{{,30}}", line)  # Up to the end of a word.
    end = line[-5 * _MAX_QUOTE // 8 :]
    return f"{start[0] if start else ''} ... {end.partition(' ')[2] or end}"
