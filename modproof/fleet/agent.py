"""The node's side of a sweep: reads the request, checks the node and sends the report."""

from __future__ import annotations

import base64
import dataclasses
import os
import select
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from modproof.base import clock, watchdog
from modproof.base.errors import InputError
from modproof.base.progress import Progress
from modproof.base.records import from_data, to_data
from modproof.config.plan import Plan
from modproof.config.site import Site, load_site, parse_site
from modproof.engine.run import check_node
from modproof.fleet import wire
from modproof.fleet.identity import own_identity
from modproof.fleet.release import own_release
from modproof.observe import host
from modproof.results.jsonform import brief_data
from modproof.results.report import NodeReport
from modproof.system import temporary
from modproof.system.workers import Budget

_READ_TIMEOUT = 120.0
_LATE_REPORT = 30.0  # For how many seconds past the deadline a sweep still accepts a report.


def answer_sweep(budget: Budget) -> NodeReport | None:
    """Answers the request on standard input. Returns the report, or None if the node was not checked."""
    envelope = _read_envelope()
    _send(envelope.mark, "release", to_data(own_release()))
    if envelope.release != own_release():
        return None  # The sweep sees the difference in the frame above, and reports `modproof-differs`.

    request = from_data(wire.Request, envelope.request)
    if request.unfit_for_root and os.geteuid() == 0:
        raise InputError(request.unfit_for_root)
    if reason := _why_not_ready(request):
        _send(request.mark, "early", reason)
        return None

    _send(request.mark, "hello", to_data(own_identity(request.asked_as)))
    # ssh leaves a command running when its client dies, so the run stops when standard input closes.
    budget.lifeline = sys.stdin.fileno()
    if request.options.deadline:
        watchdog.set_deadline(request.options.deadline + _LATE_REPORT)
    site = _site_of(request)
    with _unpacked_checks(request.checks) as folders:
        plan = Plan.make(dataclasses.replace(request.options, checks=folders), site)
        node = check_node(plan, budget, Progress())
    watchdog.set_deadline(None)

    _send(request.mark, "brief", brief_data(node))
    if _read_line() == wire.SEND:
        _send(request.mark, "stack", to_data(node.stack.results))
    return node


def _read_envelope() -> wire.Envelope:
    try:
        return from_data(wire.Envelope, wire.unpack(_read_line()))
    except ValueError as error:
        raise InputError(
            f"cannot read the sweep's request: {error}; do both sides run the same modproof?"
        ) from None


def _read_line() -> bytes:
    """Returns the sweep's next line, or as much of it as came before a timeout or the end of input."""
    line = b""
    while not line.endswith(b"\n"):
        readable, _, _ = select.select([sys.stdin], [], [], _READ_TIMEOUT)
        if not readable:
            break
        chunk = os.read(sys.stdin.fileno(), 1 << 20)
        if not chunk:
            break
        line += chunk
    return line


def _send(mark: str, kind: str, data: Any) -> None:
    sys.stdout.buffer.write(wire.frame(mark, kind, data))
    sys.stdout.buffer.flush()


def _why_not_ready(request: wire.Request) -> str | None:
    """Returns why the node must not be checked yet, such as a boot that is too recent, or None."""
    booted = host.booted()
    if booted is None:
        if request.booted_after:
            return "it cannot tell when it booted"
        return None
    if request.booted_after and booted <= request.booted_after:
        return f"it has not rebooted since {request.booted_after}; it booted at {booted}"
    uptime = clock.now() - clock.parse_time(booted)
    if uptime.total_seconds() < request.settle:
        return f"it booted less than {request.settle:g} s ago"
    return None


def _site_of(request: wire.Request) -> Site:
    """Returns the site file that the sweep sent, or else this node's own."""
    if not request.site:
        with watchdog.waiting_for("the node's site file"):
            return load_site()
    # The check folders in the site file are on the admin's machine. Their files came with the request.
    return dataclasses.replace(parse_site(request.site, "the site file"), checks=())


@contextmanager
def _unpacked_checks(files: dict[str, str]) -> Iterator[tuple[Path, ...]]:
    """Writes the site's checks to a temporary folder, and yields the check folders in it."""
    if not files:
        yield ()
        return
    with watchdog.waiting_for("the temporary folder"):
        parent = tempfile.gettempdir()
        temporary.remove_abandoned(parent)
        top = temporary.make_folder(parent)
    with temporary.in_use(top):
        old_umask = os.umask(0o022)  # A check may run one of these files as the checking user.
        for name, content in files.items():
            path = Path(top, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(base64.b64decode(content))
            path.chmod(0o755)
        os.umask(old_umask)
        yield tuple(sorted(path for path in Path(top).iterdir() if path.is_dir()))
