"""Runs the node command on many nodes through ClusterShell, and tries again where that may help."""

from __future__ import annotations

import heapq
import random
import resource
import shlex
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ClusterShell.Event import EventHandler
from ClusterShell.Task import task_self

from modproof.base import clock
from modproof.base.progress import Progress
from modproof.base.text import some
from modproof.fleet import wire
from modproof.fleet.attempt import Attempt
from modproof.fleet.known_nodes import KnownNodes
from modproof.fleet.release import difference, own_release
from modproof.fleet.routes import Route, SshRouter
from modproof.fleet.store_writer import StoreWriter
from modproof.results.causes import NOT_UP, Cause
from modproof.results.check_ids import Check
from modproof.results.report import NodeReport
from modproof.results.result import Result, Status
from modproof.results.stack_results import StackResults
from modproof.system.orphans import no_orphans
from modproof.system.workers import Budget

_MAX_RECONNECTS = 8
_TIMER_INTERVAL = 0.1
_START_GRACE = 5.0  # The seconds that a node gets to send `hello`, beyond the queue time and --timeout.
_RUN_GRACE = 30.0  # The seconds that a node gets to report, beyond its own deadline.


@dataclass(frozen=True)
class SweepSettings:
    """How many nodes are checked at once, and how long they get. Times are in seconds."""

    fanout: int
    run_time: float
    ssh_config: Path | None = None
    wait: float = 0.0  # For how long a node that does not answer or is not ready is tried again.

    @property
    def retry_interval(self) -> float:
        """The pause before a node that is not ready is tried again."""
        return min(15.0, self.wait / 20)


@dataclass(frozen=True)
class Answers:
    """What one round of a sweep found."""

    reports: dict[str, NodeReport]  # One for every node that was asked for, by name.
    finished: tuple[str, ...]  # The nodes whose report was final before the round ended.


class Sweep:
    """Checks nodes in one or more rounds. Stack results that it already has are not sent to it again."""

    def __init__(
        self,
        router: SshRouter,
        nodes: KnownNodes,
        settings: SweepSettings,
        cluster: str | None,
        budget: Budget,
        progress: Progress,
    ) -> None:
        self.router = router
        self.nodes = nodes
        self.settings = settings
        self.cluster = cluster
        self.budget = budget
        self.progress = progress
        self.stacks: dict[str, StackResults] = {}  # By digest.

    def run(self, nodes: Sequence[str], request: wire.Request, writer: StoreWriter | None = None) -> Answers:
        """Runs one round. The writer gets each node's report as soon as it is final."""
        return _Round(self, nodes, request, writer).run()


@dataclass(frozen=True, order=True)
class _Waiting:
    """A node in the queue. Nodes start in order of `due`, and then of their position in the list of nodes."""

    due: float
    position: int
    node: str


class _Round(EventHandler):  # type: ignore[misc]
    """The state of one round, which a ClusterShell timer drives."""

    def __init__(
        self, sweep: Sweep, nodes: Sequence[str], request: wire.Request, writer: StoreWriter | None
    ) -> None:
        self._sweep = sweep
        self._nodes = nodes
        self._request = request
        self._writer = writer
        self._task = task_self()
        self._fanout = _usable_fanout(sweep.settings.fanout)
        self._retry_until = time.monotonic() + sweep.settings.wait
        self._waiting = [_Waiting(0.0, position, node) for position, node in enumerate(nodes)]  # A heap.
        self._running: dict[Attempt, Route] = {}
        self._reconnects: Counter[str] = Counter()
        self._addresses: dict[str, str] = {}  # For nodes whose name ssh cannot resolve.
        self._latest: dict[str, NodeReport] = {}
        self._finished: list[str] = []

    def run(self) -> Answers:
        """Checks the nodes. Returns once every node has a final report, or the sweep has been stopped."""
        self._configure_task()
        self._sweep.progress.begin("checking nodes", len(self._nodes))
        with no_orphans():
            try:
                self._task.timer(0, self, interval=_TIMER_INTERVAL)
                self._task.run()
            finally:
                self._sweep.router.abandon()
        if self._writer:
            self._writer.save()
        stopped = f"the sweep ended first ({self._sweep.budget.stop_reason()})"
        reports = {}
        for node in self._nodes:
            reports[node] = self._latest.get(node) or self._placeholder(node, Cause.NO_ANSWER, stopped)
        return Answers(reports, tuple(self._finished))

    def ev_timer(self, timer: Any) -> None:
        """Ends late attempts, starts new ones and saves reports. ClusterShell's timer calls this."""
        if self._sweep.budget.stop_reason():
            self._waiting.clear()
            for attempt in list(self._running):
                attempt.give_up()
        else:
            self._end_late_attempts()
        self._start_due_attempts()
        self._save_if_due()
        if not self._waiting and not self._running:
            timer.invalidate()

    def _configure_task(self) -> None:
        # -T turns the terminal off, even if the admin's ssh configuration asks for one. A terminal would echo
        # and damage the frames.
        options = ["-T", "-oServerAliveInterval=10", "-oServerAliveCountMax=3"]
        if self._sweep.settings.ssh_config:
            options += ["-F", str(self._sweep.settings.ssh_config)]
        self._task.set_info("ssh_options", shlex.join(options))
        self._task.set_info("connect_timeout", max(1, min(30, round(self._request.options.timeout))))
        self._task.set_info("fanout", 2 * self._fanout)
        self._task.set_default("stdout_msgtree", False)
        self._task.set_default("stderr_msgtree", False)

    def _end_late_attempts(self) -> None:
        late = [attempt for attempt in self._running if time.monotonic() > attempt.deadline]
        for attempt in late:
            attempt.give_up()
            self._sweep.router.abandon(attempt.node)

    def _save_if_due(self) -> None:
        if self._writer:
            with self._deadlines_paused():
                self._writer.save_if_due()

    @contextmanager
    def _deadlines_paused(self) -> Iterator[None]:
        """Extends the deadline of every running attempt by the time that the block takes.

        No node's output is read during that time.
        """
        began = time.monotonic()
        yield
        spent = time.monotonic() - began
        for attempt in self._running:
            attempt.deadline += spent

    def _start_due_attempts(self) -> None:
        while self._waiting and len(self._running) < self._fanout:
            if self._waiting[0].due > time.monotonic():
                return
            self._start(heapq.heappop(self._waiting).node)

    def _start(self, node: str) -> None:
        """Starts an attempt at the node, unless the node is powered down, rebooting or cannot be reached."""
        state = self._sweep.nodes.states.of(node)
        if state and state.is_asleep:
            asleep = f"Slurm has it powered down ({state.state}), so it was not checked"
            self._finish(self._placeholder(node, Cause.NODE_ASLEEP, asleep), save=False)
            return
        is_between_boots = state and (state.reboot_pending or state.is_rebooting or state.is_waking)
        if is_between_boots and self._has_time_to_retry():
            self._retry_later(node)
            return
        route = self._sweep.router.route(state)
        if route.command is None:
            self._finish(self._placeholder(node, Cause.NO_ANSWER, route.note))
        else:
            self._send_request(node, route, route.command)

    def _send_request(self, node: str, route: Route, command: str) -> None:
        attempt = Attempt(
            node,
            self._request.mark,
            self._sweep.stacks,
            start_timeout=route.queue_time + self._request.options.timeout + _START_GRACE,
            run_timeout=self._sweep.settings.run_time + _RUN_GRACE,
            on_hello=self._on_hello,
            on_end=self._on_attempt_end,
        )
        self._running[attempt] = route
        if not route.over_ssh:
            command = command.replace("%", "%%")  # ClusterShell expands %h and the like in a local command.
        attempt.worker = self._task.shell(
            command,
            nodes=self._addresses.get(node, node),
            handler=attempt,
            remote=route.over_ssh,
            tree=False,
            stderr=True,
            stdin=True,
        )
        request = self._sweep.nodes.request_for(node, self._request, route.run_time)
        attempt.worker.write(wire.pack_request(request))

    def _on_hello(self, attempt: Attempt) -> None:
        if self._is_from_another_machine(attempt, self._running.get(attempt)):
            # The timer then ends the attempt, before the check uses the GPUs of the wrong machine.
            attempt.deadline = 0.0

    def _is_from_another_machine(self, attempt: Attempt, route: Route | None) -> bool:
        has_named_itself = route is not None and route.over_ssh and bool(attempt.identity.names)
        return has_named_itself and self._sweep.nodes.is_refuted(attempt.node, attempt.identity)

    def _on_attempt_end(self, attempt: Attempt) -> None:
        """Takes the attempt's outcome as the node's final report, or queues the node for another attempt."""
        route = self._running.pop(attempt, None)
        if route is None:
            return  # An attempt that we ended comes here a second time when its connection closes.
        if attempt.report is None and self._sweep.budget.stop_reason():
            return  # We interrupted the attempt, so the missing report is not the node's fault.

        node = attempt.node
        if self._is_from_another_machine(attempt, route):
            self._finish(
                self._placeholder(node, Cause.WRONG_NODE, f"ssh leads to {some(attempt.identity.names)}")
            )
            return
        report = self._report_of(attempt, route)
        self._latest[node] = report

        address = self._sweep.nodes.address_of(node)
        if attempt.has_no_address and address and node not in self._addresses:
            self._addresses[node] = address
            self._retry(node, 0)
        elif attempt.report is None and attempt.was_dropped and self._reconnects[node] < _MAX_RECONNECTS:
            self._reconnects[node] += 1
            self._retry(node, random.uniform(0.2, 0.5 + self._reconnects[node]))
        elif _may_recover(report) and self._has_time_to_retry():
            self._retry_later(node)
        else:
            self._finish(report)

    def _report_of(self, attempt: Attempt, route: Route) -> NodeReport:
        """Returns the attempt's report or a placeholder, with notes on how the node was reached."""
        node, identity = attempt.node, attempt.identity
        report = attempt.report or self._placeholder_for(attempt, route)
        if route.note:
            note = Result.of(
                Check.SCHEDULER, Status.NOT_APPLICABLE, Cause.NODE_DRAINED, route.note, remedy=""
            )
            report = report.adding(note)
        if attempt.report and route.over_ssh and not self._sweep.nodes.is_confirmed(node, identity):
            name = f"the machine that answered calls itself {some(identity.names)}"
            report = report.adding(
                Result.of(Check.ANSWER, Status.NOT_APPLICABLE, Cause.WRONG_NODE, name, remedy="")
            )
        return report

    def _placeholder_for(self, attempt: Attempt, route: Route) -> NodeReport:
        """Returns a placeholder report that says why the attempt brought no report."""
        node = attempt.node
        if other := attempt.other_release:
            report = self._placeholder(node, Cause.MODPROOF_DIFFERS, difference(other, own_release()))
            return replace(report, modproof=other.version)
        if attempt.was_left_in_the_queue and not route.over_ssh:
            with self._deadlines_paused():
                state = self._sweep.nodes.states.if_busy(node)
            if state:
                why = f"it is busy with other jobs, so Slurm did not start ours within {route.queue_time:g} s"
                return replace(
                    self._placeholder(node, Cause.GPU_BUSY, why), booted=_boot_stamp(state.boot_time)
                )
        return self._placeholder(node, Cause.NO_ANSWER, attempt.why_no_report)

    def _retry_later(self, node: str) -> None:
        self._retry(node, min(self._sweep.settings.retry_interval, self._retry_until - time.monotonic()))

    def _has_time_to_retry(self) -> bool:
        return time.monotonic() < self._retry_until and not self._sweep.budget.stop_reason()

    def _retry(self, node: str, pause: float) -> None:
        heapq.heappush(self._waiting, _Waiting(time.monotonic() + pause, 0, node))

    def _finish(self, report: NodeReport, *, save: bool = True) -> None:
        """Takes this report as the node's final one, and queues it for the store if `save` is set."""
        self._latest[report.node] = report
        self._finished.append(report.node)
        if self._writer and save:
            self._writer.add(report)
        self._sweep.progress.advance()

    def _placeholder(self, node: str, cause: Cause, why: str) -> NodeReport:
        """Returns a report for a node that was not checked."""
        return NodeReport.unchecked(node, self._sweep.cluster, Check.ANSWER, cause, why)


def _boot_stamp(boot_time: int | None) -> str | None:
    """Returns Slurm's BootTime as reports write a time."""
    if boot_time is None:
        return None
    return clock.stamp(datetime.fromtimestamp(boot_time, timezone.utc))


def _usable_fanout(asked: int) -> int:
    """Returns as much of the fanout as the limit on open files allows."""
    open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    # Each node takes three descriptors, and some are kept spare.
    return max(1, min(asked, (open_files - 32) // 4))


def _may_recover(node: NodeReport) -> bool:
    """Returns whether the node has an error, or a failure that may go away once it has finished starting."""
    for result in node.own:
        if result.status is Status.ERROR:
            return True
        if result.status is Status.FAIL and result.cause in NOT_UP:
            return True
    return False
