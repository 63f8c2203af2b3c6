"""Runs the node command on many nodes through ClusterShell, and tries again where that may help."""

from __future__ import annotations

import dataclasses
import heapq
import random
import resource
import shlex
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ClusterShell.Event import EventHandler
from ClusterShell.Task import task_self

from modproof.base.progress import Progress
from modproof.base.records import to_data
from modproof.fleet import wire
from modproof.fleet.attempt import Attempt
from modproof.fleet.routes import Route, SshRouter
from modproof.fleet.store_writer import StoreWriter
from modproof.results.model import NodeReport, Result, StackResults, Status
from modproof.system.orphans import no_orphans
from modproof.system.workers import Budget

_REDIALS = 8
_TICK = 0.1
_GRACE = 30.0  # Beyond the node's own deadline.
# A node that is still starting up shows these.
_TRANSIENT = (
    "driver-not-loaded",
    "fabric-not-ready",
    "device-files-missing",
    "gpu-missing",
    "tree-missing",
    "module-system-missing",
    "login-broken",
)


@dataclass(frozen=True)
class SweepSettings:
    fanout: int
    run_time: float
    ssh_config: Path | None = None
    wait: float = 0.0
    retry_every: float = 15.0


class Sweep(EventHandler):  # type: ignore[misc]
    def __init__(
        self,
        router: SshRouter,
        settings: SweepSettings,
        cluster: str | None,
        budget: Budget,
        progress: Progress,
    ) -> None:
        self.router, self.settings, self.cluster, self.budget, self.progress = (
            router,
            settings,
            cluster,
            budget,
            progress,
        )
        self.stacks: dict[str, StackResults] = {}
        self.task = task_self()
        # Three descriptors a node, and some to spare.
        self.fanout = max(1, min(settings.fanout, (resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 32) // 4))

    def run(self, nodes: Sequence[str], request: wire.Request, writer: StoreWriter) -> dict[str, NodeReport]:
        """Every node is in the answer. The writer gets each as soon as it is final."""
        self.request, self.writer = request, writer
        self.answers: dict[str, NodeReport] = {}
        self.waiting = [(0.0, position, node) for position, node in enumerate(nodes)]
        self.running: dict[Attempt, Route] = {}
        self.redials: Counter[str] = Counter()
        self.patient_until = time.monotonic() + self.settings.wait
        self._configure()
        self.progress.begin("checking nodes", len(nodes))
        with no_orphans():
            try:
                self.task.timer(0, self, interval=_TICK)
                self.task.run()
            finally:
                self.router.abandon()
        writer.save()
        stopped = f"the sweep ended first ({self.budget.why_over()})"
        return {node: self.answers.get(node) or self._silent(node, stopped) for node in nodes}

    def ev_timer(self, timer: Any) -> None:
        over = self.budget.why_over()
        if over:
            self.waiting.clear()
        for attempt in [each for each in self.running if over or time.monotonic() > each.deadline]:
            attempt.give_up("it did not finish in time" if attempt.greeted else "it did not answer in time")
            if not over:
                self.router.abandon(attempt.node)
        self._start_those_due()
        began = time.monotonic()
        self.writer.save_if_due()
        for attempt in self.running:  # Nobody was listening to them meanwhile.
            attempt.deadline += time.monotonic() - began
        if not (self.waiting or self.running):
            timer.invalidate()

    def _configure(self) -> None:
        # No terminal, even where the admin's configuration asks for one: it would echo and mangle the frames.
        options = ["-T", "-oServerAliveInterval=10", "-oServerAliveCountMax=3"]
        options += ["-F", str(self.settings.ssh_config)] if self.settings.ssh_config else []
        self.task.set_info("ssh_options", shlex.join(options))
        self.task.set_info("connect_timeout", max(1, min(30, round(self.request.options.timeout))))
        self.task.set_info("fanout", 2 * self.fanout)
        for stream in ("stdout", "stderr"):
            self.task.set_default(f"{stream}_msgtree", False)

    def _start_those_due(self) -> None:
        while self.waiting and self.waiting[0][0] <= time.monotonic() and len(self.running) < self.fanout:
            node = heapq.heappop(self.waiting)[2]
            route = self.router.route(node)
            if not route.command:
                self._settle(self._silent(node, route.note))
                continue
            attempt = Attempt(
                node, self.request.mark, self.stacks, self.settings.run_time + _GRACE, self._ended
            )
            attempt.deadline = time.monotonic() + route.queue_time + self.request.options.timeout + 5
            self.running[attempt] = route
            command = route.command if route.over_ssh else route.command.replace("%", "%%")
            attempt.worker = self.task.shell(
                command,
                nodes=node,
                handler=attempt,
                remote=route.over_ssh,
                tree=False,
                stderr=True,
                stdin=True,
            )
            options = dataclasses.replace(self.request.options, node_name=node)
            attempt.worker.write(wire.pack(to_data(dataclasses.replace(self.request, options=options))))

    def _ended(self, attempt: Attempt) -> None:
        route, node = self.running.pop(attempt, None), attempt.node
        if route is None or (self.budget.why_over() and not attempt.report):
            return
        answer = attempt.report or self._silent(node, attempt.silence)
        if route.note:
            answer = answer.adding(
                Result.of("scheduler", Status.NOT_APPLICABLE, "node-drained", route.note, remedy="")
            )
        self.answers[node] = answer
        if not attempt.report and attempt.was_dropped and self.redials[node] < _REDIALS:
            self.redials[node] += 1
            self._again(node, random.uniform(0.2, 0.5 + self.redials[node]))
        elif (
            _may_mend_itself(answer) and time.monotonic() < self.patient_until and not self.budget.why_over()
        ):
            self._again(node, min(self.settings.retry_every, self.patient_until - time.monotonic()))
        else:
            self._settle(answer)

    def _again(self, node: str, pause: float) -> None:
        heapq.heappush(self.waiting, (time.monotonic() + pause, 0, node))

    def _settle(self, answer: NodeReport) -> None:
        self.answers[answer.node] = answer
        self.writer.add(answer)
        self.progress.advance()

    def _silent(self, node: str, why: str) -> NodeReport:
        return NodeReport.unchecked(node, self.cluster, "answer", "no-answer", why)


def _may_mend_itself(node: NodeReport) -> bool:
    return any(
        each.status is Status.ERROR or (each.status is Status.FAIL and each.cause in _TRANSIENT)
        for each in node.own
    )
