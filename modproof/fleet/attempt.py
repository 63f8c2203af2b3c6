"""One try at one node. Only a whole report counts, whatever ssh or srun returns."""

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
from modproof.fleet.routes import NOT_INSTALLED
from modproof.results.jsonform import read_brief
from modproof.results.model import NodeReport, Result, StackResults

_DROPPED = re.compile(r"(kex|ssh)_exchange_identification|Connection (closed|reset) by|Session open refused")
_TELLING = re.compile(
    r"(?i)modproof:|ssh:|failed|error|denied|closed|reset|timed out|not responding|not found"
)
_PARTING = 10.0


class Attempt(EventHandler):  # type: ignore[misc]
    def __init__(
        self,
        node: str,
        mark: str,
        stacks: dict[str, StackResults],
        run_time: float,
        on_end: Callable[[Attempt], None],
    ) -> None:
        self.node, self.mark, self.stacks, self.run_time, self.on_end = node, mark, stacks, run_time, on_end
        self.worker: Any = None
        self.deadline = 0.0
        self.greeted = False
        self.report: NodeReport | None = None
        self.problem = ""
        self._brief: tuple[NodeReport, str] | None = None
        self._said: deque[str] = deque(maxlen=6)
        self._status: int | None = None

    @property
    def was_dropped(self) -> bool:
        """By an sshd with too many connections starting, as opposed to one that could not reach the node."""
        said = " ".join(self._said)
        return (
            not self.greeted
            and not self.problem
            and bool(_DROPPED.search(said))
            and "open failed" not in said
        )

    @property
    def silence(self) -> str:
        """Why there is no report, in words that like nodes share."""
        if self.problem:
            return self.problem
        if missing := next((line for line in self._said if NOT_INSTALLED in line), None):
            return f"{missing.partition(NOT_INSTALLED)[2].strip()} is not there; is its filesystem mounted?"
        # Anything else may be a banner.
        said = next(filter(_TELLING.search, self._said), f"exit code {self._status}")
        said = re.sub(rf"\b(host|hostname|on|to) {re.escape(self.node)}(?![\w-])", r"\1 NODE", said)
        said = re.sub(r"\b(job|StepId=) ?[0-9.]+", "job", said)
        return f"it broke off in mid-check ({said})" if self.greeted else f"it gave no report ({said})"

    def give_up(self, why: str) -> None:
        self.problem = self.problem or why
        self.worker.abort()
        self.on_end(self)

    def ev_read(self, worker: Any, node: str, sname: str, msg: bytes) -> None:
        try:
            found = wire.read_frame(self.mark, msg) if sname == "stdout" else None
            if found:
                self._heard(*found)
            elif sname == "stderr" and msg.strip():
                self._said.append(one_line(msg[:2000].decode("utf-8", "replace"), 200))
        except (ValueError, TypeError) as error:
            self.problem = one_line(f"its answer was damaged: {error}")
            self.deadline = 0.0

    def ev_hup(self, worker: Any, node: str, rc: int) -> None:
        self._status = rc

    def ev_close(self, worker: Any, timedout: bool) -> None:
        self.on_end(self)

    def _heard(self, kind: str, data: Any) -> None:
        if kind == "hello":
            self.greeted, self.deadline = True, time.monotonic() + self.run_time
            self._said.clear()
        elif kind == "early":
            self.problem = one_line(str(data))
        elif kind == "brief":
            self._brief = read_brief(data)
            self.worker.write(wire.HAVE if self._brief[1] in self.stacks else wire.SEND)
        elif kind == "stack" and self._brief and self._brief[1] not in self.stacks:
            stack = StackResults(from_data(tuple[Result, ...], data))
            if stack.digest != self._brief[1]:
                raise ValueError("the results do not match their digest")
            self.stacks[stack.digest] = stack
        if self._brief and self._brief[1] in self.stacks and not self.report:
            self.report = dataclasses.replace(
                self._brief[0], node=self.node, stack=self.stacks[self._brief[1]]
            )
            self.deadline = time.monotonic() + _PARTING
