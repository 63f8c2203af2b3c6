"""The node's end of a sweep."""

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

from modproof.base import clock
from modproof.base.errors import InputError
from modproof.base.progress import Progress
from modproof.base.records import from_data, to_data
from modproof.config.plan import Plan
from modproof.config.site import load_site, parse_site
from modproof.engine.run import check_node
from modproof.fleet import wire
from modproof.observe import host
from modproof.results.jsonform import brief_data
from modproof.results.model import NodeReport
from modproof.system.workers import Budget

_PATIENCE = 120.0


def answer_sweep(budget: Budget) -> NodeReport | None:
    """None if the node is not ready to be checked."""
    try:
        request = from_data(wire.Request, wire.unpack(_listen()))
    except ValueError as error:
        raise InputError(f"the sweep's request did not arrive whole: {error}") from None

    def say(kind: str, data: Any) -> None:
        sys.stdout.buffer.write(wire.frame(request.mark, kind, data))
        sys.stdout.buffer.flush()

    if request.unfit_for_root and os.geteuid() == 0:
        raise InputError(request.unfit_for_root)
    if reason := _why_early(request):
        say("early", reason)
        return None
    say("hello", None)
    budget.lifeline = sys.stdin.fileno()  # ssh leaves a command running when its client dies.
    site = (
        dataclasses.replace(parse_site(request.site, "the site file"), checks=())
        if request.site
        else load_site()
    )
    with _unpacked(request.checks) as folders:
        plan = Plan.make(dataclasses.replace(request.options, checks=folders), site)
        node = check_node(plan, budget, Progress())
    say("brief", brief_data(node))
    if _listen() == wire.SEND:
        say("stack", to_data(node.stack.results))
    return node


def _listen() -> bytes:
    line = b""
    while not line.endswith(b"\n") and select.select([sys.stdin], [], [], _PATIENCE)[0]:
        chunk = os.read(sys.stdin.fileno(), 1 << 20)
        if not chunk:
            break
        line += chunk
    return line


def _why_early(request: wire.Request) -> str:
    booted = host.booted()
    if booted is None:
        return "it cannot tell when it booted" * bool(request.booted_after)
    if request.booted_after and booted <= request.booted_after:
        return f"it has not rebooted since {request.booted_after}; it booted at {booted}"
    unsettled = (clock.now() - clock.parse_time(booted)).total_seconds() < request.settle
    return f"it booted less than {request.settle:g} s ago" * unsettled


@contextmanager
def _unpacked(files: dict[str, str]) -> Iterator[tuple[Path, ...]]:
    if not files:
        yield ()
        return
    with tempfile.TemporaryDirectory(prefix="modproof-") as top:
        before = os.umask(0o022)
        os.chmod(top, 0o711)  # A check may run a helper of its own as the user.
        for name, content in files.items():
            path = Path(top, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(base64.b64decode(content))
            path.chmod(0o755)
        os.umask(before)
        yield tuple(sorted(Path(top).iterdir()))
