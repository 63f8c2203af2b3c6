"""One attempt to check one node. Only a complete report counts, whatever the exit code of ssh or srun."""

from __future__ import annotations

import dataclasses
import re
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from ClusterShell.Event import EventHandler

from modproof.base.records import from_data
from modproof.base.text import one_line
from modproof.fleet import wire
from modproof.fleet.identity import Identity
from modproof.fleet.release import FIRST_RELEASE, Release, own_release
from modproof.fleet.routes import NOT_INSTALLED, NOT_STARTED_IN_TIME
from modproof.results.jsonform import read_brief
from modproof.results.report import NodeReport
from modproof.results.result import Result
from modproof.results.stack_results import StackResults

_DROPPED = re.compile(r"(kex|ssh)_exchange_identification|Connection (closed|reset) by|Session open refused")
# A line of standard error without any of these may be only a login banner.
_ERROR_LINE = re.compile(
    r"(?i)modproof:|ssh:|failed|error|denied|closed|reset|timed out|not responding|not found"
)
_EXIT_TIMEOUT = 10.0  # How many seconds the command gets to exit after its report has arrived.


class Attempt(EventHandler):  # type: ignore[misc]
    """Reads the output of one run of the node command, and puts the node's report together.

    The node has `start_timeout` seconds to send `hello`, and then `run_timeout` seconds to report. `stacks`
    holds the stack results that the sweep has received so far, by digest. New stack results are added to it.
    """

    def __init__(
        self,
        node: str,
        mark: str,
        stacks: dict[str, StackResults],
        start_timeout: float,
        run_timeout: float,
        on_hello: Callable[[Attempt], None],
        on_end: Callable[[Attempt], None],
    ) -> None:
        self.node = node
        self.deadline = time.monotonic() + start_timeout
        # ClusterShell's worker. The sweep sets it later, because a worker needs its handler first.
        self.worker: Any = None
        self.report: NodeReport | None = None
        self.identity = Identity()
        self._mark = mark
        self._stacks = stacks
        self._run_timeout = run_timeout
        self._on_hello = on_hello
        self._on_end = on_end
        self._release: Release | None = None
        self._said_hello = False
        self._problem = ""
        self._brief: NodeReport | None = None  # The report without its stack results.
        self._stack_digest = ""
        self._stderr: deque[str] = deque(maxlen=6)
        self._exit_code: int | None = None

    @property
    def other_release(self) -> Release | None:
        """The node's release, if it is known and differs from ours."""
        return None if self._release == own_release() else self._release

    @property
    def was_dropped(self) -> bool:
        """Whether an sshd dropped the connection because too many were starting at once."""
        if self._release or self._problem:
            return False
        stderr = " ".join(self._stderr)
        if "open failed" in stderr:  # A jump host could not reach the node.
            return False
        return bool(_DROPPED.search(stderr))

    @property
    def has_no_address(self) -> bool:
        """Whether ssh could not resolve the name."""
        return any("Could not resolve hostname" in line for line in self._stderr)

    @property
    def was_left_in_the_queue(self) -> bool:
        """Whether Slurm accepted the job, and srun gave up before the job started."""
        return self._exit_code == NOT_STARTED_IN_TIME and self._release is None

    @property
    def why_no_report(self) -> str:
        """Why there is no report. The text names no node or job, so equal problems get the same text."""
        if self._problem:
            return self._problem
        for line in self._stderr:
            if NOT_INSTALLED in line:
                program = line.partition(NOT_INSTALLED)[2].strip()
                return f"{program} is not there; is its filesystem mounted?"
        error = self._first_error()
        error = re.sub(rf"\b(host|hostname|on|to) {re.escape(self.node)}(?![\w-])", r"\1 NODE", error)
        error = re.sub(r"\b(job|StepId=) ?[0-9.]+", "job", error)
        if self._said_hello:
            return f"it stopped in the middle of the check ({error})"
        return f"it gave no report ({error})"

    def give_up(self) -> None:
        """Ends the attempt because its time is up."""
        if not self._problem:
            self._problem = "it did not finish in time" if self._said_hello else "it did not answer in time"
        self.worker.abort()
        self._on_end(self)

    def ev_read(self, worker: Any, node: str, sname: str, msg: bytes) -> None:
        """Handles one line of output. ClusterShell calls this, with the stream's name in `sname`."""
        if sname == "stdout":
            self._read_stdout(msg)
        elif sname == "stderr" and msg.strip():
            self._stderr.append(one_line(msg[:2000].decode("utf-8", "replace"), 200))

    def ev_hup(self, worker: Any, node: str, rc: int) -> None:
        """Records the command's exit code. ClusterShell calls this."""
        self._exit_code = rc

    def ev_close(self, worker: Any, timedout: bool) -> None:
        """Ends the attempt. ClusterShell calls this when the connection closes."""
        self._on_end(self)

    def _first_error(self) -> str:
        """Returns the first line of standard error that looks like an error, or else the exit code."""
        for line in self._stderr:
            if _ERROR_LINE.search(line):
                return line
        return f"exit code {self._exit_code}"

    def _read_stdout(self, line: bytes) -> None:
        try:
            frame = wire.read_frame(self._mark, line)
            if frame:
                self._take_frame(*frame)
        except (ValueError, TypeError) as error:
            self._problem = one_line(f"its answer was damaged: {error}")
            self.deadline = 0.0  # The sweep's timer then ends the attempt.

    def _take_frame(self, kind: str, data: Any) -> None:
        """Handles one frame of the node's answer. wire.py lists the kinds of frames."""
        if self._release is None:
            self._release = from_data(Release, data) if kind == "release" else FIRST_RELEASE
        if self.other_release:
            self.deadline = min(self.deadline, time.monotonic() + _EXIT_TIMEOUT)
        elif kind == "hello":
            self._said_hello = True
            self.deadline = time.monotonic() + self._run_timeout
            self._stderr.clear()
            self.identity = from_data(Identity, data)
            self._on_hello(self)
        elif kind == "early":
            self._problem = one_line(str(data))
        elif kind == "brief":
            self._brief, self._stack_digest = read_brief(data)
            self.worker.write(wire.HAVE if self._has_stack() else wire.SEND)
        elif kind == "stack" and self._brief and not self._has_stack():
            self._take_stack(data)

        if self._brief and self._has_stack() and self.report is None:
            stack = self._stacks[self._stack_digest]
            self.report = dataclasses.replace(self._brief, node=self.node, stack=stack)
            self.deadline = time.monotonic() + _EXIT_TIMEOUT

    def _has_stack(self) -> bool:
        return self._stack_digest in self._stacks

    def _take_stack(self, data: Any) -> None:
        stack = StackResults(from_data(tuple[Result, ...], data))
        if stack.digest != self._stack_digest:
            raise ValueError("the results do not match their digest")
        self._stacks[stack.digest] = stack
