"""The ways to start the node command: ssh, or a Slurm job."""

from __future__ import annotations

import math
import os
import secrets
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from modproof.base.errors import InputError
from modproof.schedulers import slurm
from modproof.schedulers.slurm_jobs import JobSettings

NOT_INSTALLED = "modproof-is-not-installed"
_STATE_LIFE = 5.0


@dataclass(frozen=True)
class Route:
    command: str = ""  # For the node's login shell over ssh, or for a shell here.
    over_ssh: bool = True
    queue_time: float = 0.0
    note: str = ""


def own_command() -> list[str]:
    script = os.path.abspath(sys.argv[0])
    return [script] if os.path.basename(script) == "modproof" else [sys.executable, "-m", "modproof"]


def node_command(program: Sequence[str]) -> list[str]:
    """One line with no `!`, so that a tcsh login passes it on unharmed."""
    script = (
        f'command -v "$0" >/dev/null || {{ echo {NOT_INSTALLED} "$0" >&2; exit 127; }}; cd /; exec "$0" "$@"'
    )
    # An install that is loaded as a module needs these.
    kept = [
        f"{name}={os.environ[name]}" for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if os.environ.get(name)
    ]
    return [
        *(["/usr/bin/env", *kept] if kept else []),
        "/bin/sh",
        "-c",
        script,
        *program,
        "check",
        "--from-sweep",
    ]


class SshRouter:
    def __init__(self, program: Sequence[str]) -> None:
        self.words = node_command(program)

    def route(self, node: str) -> Route:
        return Route(shlex.join(self.words))

    def abandon(self, node: str | None = None) -> None:
        """Ends what is left of one node's attempt, or of all. A closed connection does that for ssh."""


class SlurmRouter(SshRouter):
    """One job a node. A node that cannot run one is reached by ssh."""

    def __init__(self, program: Sequence[str], settings: JobSettings, say: Callable[[str], None]) -> None:
        super().__init__(program)
        self.settings, self.say = settings, say
        self.job_name = f"modproof-{secrets.token_hex(4)}"
        self.nodes, self.read_at = slurm.read_nodes(), time.monotonic()
        self.told: set[str] = set()

    def route(self, node: str) -> Route:
        if time.monotonic() > self.read_at + _STATE_LIFE:
            with suppress(InputError):  # srun will say so.
                self.nodes = slurm.read_nodes()
            self.read_at = time.monotonic()
        known, settings = self.nodes.get(node), self.settings
        if known is None:
            return Route(note="Slurm knows no such node")
        if not known.takes_jobs:
            note = f"{known.state} in Slurm{known.reason and f' ({known.reason})'}, so reached by ssh"
            if node not in self.told:
                self.told.add(node)
                self.say(f"{node}: {note}")
            return Route(shlex.join(self.words), note=note)
        options = {
            "job-name": self.job_name,
            "nodelist": node,
            "nodes": 1,
            "ntasks": 1,
            "cpus-per-task": settings.cpus,
            "partition": settings.partition or known.partitions[0],
            "account": settings.account,
            "qos": settings.qos,
            "reservation": settings.reservation,
            "gres": settings.gres or (f"gpu:{known.gpus}" if known.gpus else None),
            "immediate": math.ceil(settings.queue_time),
            "time": math.ceil(settings.run_time / 60) + 1,
            "export": "NONE",
            "chdir": "/",
        }
        unset = [word for name in os.environ.keys() - slurm.environment().keys() for word in ("-u", name)]
        srun = [
            "env",
            *unset,
            "srun",
            *(f"--{name}={value}" for name, value in options.items() if value),
            *self.words,
        ]
        return Route(f"exec {shlex.join(srun)}", over_ssh=False, queue_time=settings.queue_time)

    def abandon(self, node: str | None = None) -> None:
        """A killed srun leaves its job queued."""
        try:
            slurm.command("scancel", f"--name={self.job_name}", *([f"--nodelist={node}"] if node else []))
        except InputError as problem:
            self.say(f"jobs named {self.job_name} may be left: {problem}")
