"""Runs commands, with limits on time and output and without our terminal. No other file runs any."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from modproof.base.accounts import Account
from modproof.base.text import one_line

MAX_OUTPUT = 16 << 20
CANNOT_EXECUTE = (126, 127)  # The exit statuses of a command that could not start.
_POLL = 0.05
_GRACE = 1.0  # Seconds that a process gets to end after a signal.


@dataclass(frozen=True)
class Completed:
    """How a command ended, and what it printed."""

    args: tuple[str, ...]
    status: int  # Negative for a signal; 126 or 127 if it could not start, as in a shell.
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False
    flooded: bool = False  # It printed more than the limit, and was stopped.
    was_stopped: bool = False  # The caller's `must_stop` function stopped it.

    @property
    def ok(self) -> bool:
        """Whether the command exited 0 within its limits."""
        return self.status == 0 and not (self.timed_out or self.flooded or self.was_stopped)

    @property
    def killed_by(self) -> int | None:
        """The number of the signal that ended the command, or None if no signal did."""
        return -self.status if self.status < 0 else None

    @property
    def output(self) -> str:
        """The command's stdout, followed by its stderr."""
        return f"{self.stdout}\n{self.stderr}"

    @property
    def complaint(self) -> str:
        """Why the command failed, in one line that follows its name: "exited 1: no such file"."""
        if self.timed_out:
            return "did not end in time"
        if self.flooded:
            return "printed without end"
        if self.killed_by:
            return f"was killed by {signal_name(self.killed_by)}"
        said = one_line(self.stderr.strip() or self.stdout, 240)
        return f"exited {self.status}: {said}" if said else f"exited {self.status}"


def signal_name(number: int) -> str:
    """Returns a name such as SIGSEGV, or "signal 40" for a signal that has no name."""
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def start(
    args: Sequence[str],
    *,
    env: Mapping[str, str] | None,
    cwd: str = "/",
    account: Account | None = None,
    stdin: int = subprocess.DEVNULL,
    before_exec: Callable[[], None] | None = None,
) -> subprocess.Popen[bytes]:
    """Starts a process in a session of its own, with both outputs piped. End it with `stop`."""
    identity: dict[str, Any] = {}
    if account and account.uid != os.geteuid():
        identity = {"user": account.uid, "group": account.gid, "extra_groups": account.groups}
    pipe = subprocess.PIPE
    return subprocess.Popen(
        args,
        env=env,
        cwd=cwd,
        stdin=stdin,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
        preexec_fn=before_exec,
        **identity,
    )


def run(
    args: Sequence[str],
    *,
    env: Mapping[str, str] | None,
    timeout: float,
    cwd: str = "/",
    account: Account | None = None,
    stdin: int = subprocess.DEVNULL,
    max_output: int = MAX_OUTPUT,
    must_stop: Callable[[], bool] = lambda: False,
    before_exec: Callable[[], None] | None = None,
) -> Completed:
    """Runs a command to its end, then ends any process that is left in its process group.

    `must_stop` is called repeatedly while the command runs. Once it has returned True, it must keep returning
    True.
    """
    try:
        process = start(args, env=env, cwd=cwd, account=account, stdin=stdin, before_exec=before_exec)
    except OSError as error:
        status = 127 if isinstance(error, FileNotFoundError) else 126
        return Completed(tuple(args), status, stderr=f"{error.filename or args[0]}: {error.strerror}")
    try:
        stdout, stderr, ended = _collect(process, time.monotonic() + timeout, max_output, must_stop)
    finally:
        status = stop(process)
    flooded = len(stdout) + len(stderr) > max_output
    was_stopped = not ended and must_stop()
    if flooded:
        del stdout[4096:], stderr[4096:]
    return Completed(
        args=tuple(args),
        status=status,
        stdout=as_text(stdout),
        stderr=as_text(stderr),
        timed_out=not (ended or flooded or was_stopped),
        flooded=flooded,
        was_stopped=was_stopped,
    )


def as_text(data: bytes | bytearray) -> str:
    """Decodes a command's output. Bytes that are not UTF-8 are kept, so that a path in it stays usable."""
    return data.decode("utf-8", "surrogateescape")


def stop(process: subprocess.Popen[bytes]) -> int:
    """Ends the process and its group, and returns its status.

    A process that is stuck in the kernel is abandoned.
    """
    if not has_ended(process):
        _signal_group(process, signal.SIGTERM)  # This lets ncu restore the state of the GPU.
        _wait(process, time.monotonic() + _GRACE)
    _signal_group(process, signal.SIGKILL)
    for stream in (process.stdin, process.stdout, process.stderr):
        if stream:
            with suppress(OSError):
                stream.close()
    try:
        return process.wait(_GRACE)
    except subprocess.TimeoutExpired:
        return -signal.SIGKILL


def _collect(
    process: subprocess.Popen[bytes], deadline: float, limit: int, must_stop: Callable[[], bool]
) -> tuple[bytearray, bytearray, bool]:
    """Reads stdout and stderr. The third value says whether the process ended within the limits."""
    assert process.stdout and process.stderr
    stdout, stderr = bytearray(), bytearray()
    with selectors.PollSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, stdout)
        selector.register(process.stderr, selectors.EVENT_READ, stderr)
        while selector.get_map():
            if time.monotonic() > deadline or len(stdout) + len(stderr) > limit or must_stop():
                return stdout, stderr, False
            ended = has_ended(process)
            ready = selector.select(0 if ended else _POLL)
            if ended and not ready:  # A daemon that the process forked still holds the pipes open.
                break
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 16):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
    return stdout, stderr, _wait(process, deadline, must_stop)


def has_ended(process: subprocess.Popen[bytes]) -> bool:
    """Returns whether the process has ended.

    The process is not reaped, so its id cannot pass to another process before its group is signalled.
    """
    try:
        return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except ChildProcessError:
        return True


def _wait(
    process: subprocess.Popen[bytes], deadline: float, must_stop: Callable[[], bool] = lambda: False
) -> bool:
    """Waits for the process until the deadline, and returns whether it ended."""
    pause = 0.0001
    while not has_ended(process):
        if time.monotonic() > deadline or must_stop():
            return False
        time.sleep(pause)
        pause = min(pause * 2, _POLL)
    return True


def _signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
