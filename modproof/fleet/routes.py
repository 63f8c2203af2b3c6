"""The ways to start the node command: over ssh, or as a Slurm job."""

from __future__ import annotations

import os
import secrets
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from modproof.base.errors import InputError
from modproof.base.resources import ARCHIVE
from modproof.schedulers import slurm_jobs
from modproof.schedulers.slurm_jobs import JobSettings
from modproof.schedulers.slurm_nodes import SlurmNode

NOT_INSTALLED = "modproof-is-not-installed"  # The node command prints this, then the missing program.
_FORWARDED_VARIABLES = ("PYTHONPATH", "LD_LIBRARY_PATH")  # An install that is loaded as a module needs these.
# srun exits with the code in this variable if Slurm accepted the job, but did not start it in time.
_EXIT_VARIABLE = "SLURM_EXIT_IMMEDIATE"
NOT_STARTED_IN_TIME = 113  # Neither modproof nor a shell exits with this code.
_MIN_QUEUE_TIME = 2.0  # With --immediate=1 a job is not queued, so a busy node can look like a refusal.


@dataclass(frozen=True)
class Route:
    """How to reach one node."""

    command: str | None  # A shell command line, or None if the node cannot be reached.
    over_ssh: bool = True  # If false, the command runs in a shell on this machine.
    queue_time: float = 0.0
    run_time: float | None = None  # It is set if the job gets less time than the sweep allows.
    note: str = ""  # Why the node is not reached in the way that was asked for.


def own_command() -> list[str]:
    """Returns the words that start this install of modproof."""
    script = os.path.abspath(sys.argv[0])
    if ARCHIVE:
        return [script] if os.access(script, os.X_OK) else [sys.executable, script]
    if os.path.basename(script) == "modproof":
        return [script]
    return [sys.executable, "-m", "modproof"]


def node_command(program: Sequence[str]) -> list[str]:
    """Returns the words that make `program` answer a sweep on a node."""
    # The script is one line with no `!`, so that a tcsh login shell passes it on unchanged.
    script = (
        f'command -v "$0" >/dev/null || {{ echo {NOT_INSTALLED} "$0" >&2; exit 127; }}; cd /; exec "$0" "$@"'
    )
    words = ["/bin/sh", "-c", script, *program, "check", "--from-sweep"]
    variables = [f"{name}={os.environ[name]}" for name in _FORWARDED_VARIABLES if os.environ.get(name)]
    if variables:
        return ["/usr/bin/env", *variables, *words]
    return words


class SshRouter:
    """Reaches every node over ssh."""

    def __init__(self, program: Sequence[str]) -> None:
        self._node_command = node_command(program)

    def route(self, state: SlurmNode | None) -> Route:
        """Returns the route to a node that has this state in Slurm."""
        return Route(shlex.join(self._node_command))

    def abandon(self, node: str | None = None) -> None:
        """Ends the attempt at one node, or at all nodes. For ssh, closing the connection is enough."""


class SlurmRouter(SshRouter):
    """Starts one Slurm job on each node, and uses ssh for a node that would not take the job."""

    def __init__(
        self, program: Sequence[str], settings: JobSettings, run_time: float, say: Callable[[str], None]
    ) -> None:
        super().__init__(program)
        self._settings = replace(settings, queue_time=max(settings.queue_time, _MIN_QUEUE_TIME))
        self._run_time = run_time
        self._say = say
        self._job_name = f"modproof-{secrets.token_hex(4)}"
        self._announced: set[str] = set()

    def route(self, state: SlurmNode | None) -> Route:
        """Returns the route that suits the node's present state in Slurm."""
        if state is None:
            return Route(None, note="Slurm knows no such node")
        if not state.takes_jobs or (state.is_reserved and not self._settings.reservation):
            return self._fall_back_to_ssh(state)
        run_time = slurm_jobs.fitting_run_time(state, self._settings, self._run_time)
        inherited = os.environ.keys() - {_EXIT_VARIABLE}
        srun = slurm_jobs.srun_prefix(self._job_name, state, self._settings, run_time, inherited)
        exit_setting = f"{_EXIT_VARIABLE}={NOT_STARTED_IN_TIME}"
        command = shlex.join(["exec", "env", exit_setting, *srun, *self._node_command])
        return Route(command, over_ssh=False, queue_time=self._settings.queue_time, run_time=run_time)

    def abandon(self, node: str | None = None) -> None:
        """Cancels the job on one node, or on all, since a killed srun leaves its job in the queue."""
        try:
            slurm_jobs.cancel(self._job_name, node)
        except InputError as problem:
            self._say(f"jobs named {self._job_name} may be left: {problem}")

    def _fall_back_to_ssh(self, state: SlurmNode) -> Route:
        reason = f" ({state.reason})" if state.reason else ""
        note = f"{state.state} in Slurm{reason}, so reached by ssh"
        if state.name not in self._announced:
            self._announced.add(state.name)
            self._say(f"{state.name}: {note}")
        return Route(shlex.join(self._node_command), note=note)
