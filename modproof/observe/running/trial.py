"""One command that should succeed with a module loaded, and running it inside the fence."""

from __future__ import annotations

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from modproof.observe.installs.programs import Bearing
from modproof.observe.running.failures import Failure, explain, is_the_fences
from modproof.system import process
from modproof.system.fence import namespaces
from modproof.system.fence.fence import MAX_MEMORY, Fence
from modproof.system.process import Completed
from modproof.system.workers import sign_of_life

_MAX_OUTPUT = 4 << 20
_OF_THE_LOADER = ("LD_LIBRARY_PATH", "LD_PRELOAD", "LD_DEBUG")
_SETTINGS = {
    "LC_ALL": "C.UTF-8",
    "CUDA_VISIBLE_DEVICES": "",
    "ROCR_VISIBLE_DEVICES": "",
    "PYTHONDONTWRITEBYTECODE": "1",
    # Maths libraries start a thread, with its buffers, for each core.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Trial:
    """A shell command, to be run in an empty folder."""

    check: str
    name: str  # As a message calls it.
    command: str
    then: str = ""  # Runs what the command has built.
    bearing: Bearing = Bearing.ESSENTIAL  # What its failure means for the module.
    same_for: str = ""  # Modules whose trials agree in this share one run.
    time_limit: float = 0.0  # Seconds, if fewer than --timeout will do.
    left_out: str = ""  # Why it cannot be run.


@dataclass(frozen=True)
class Outcome:
    """How a trial ended."""

    trial: Trial
    failure: Failure | None = None
    not_judged: str = ""  # Why it shows nothing, either way.
    timed_out: bool = False
    was_built: bool = False  # The command succeeded, so any failure is that of `then`.

    @property
    def passed(self) -> bool:
        """Whether it ran and succeeded."""
        return not (self.failure or self.not_judged or self.timed_out)


@dataclass(frozen=True)
class Runner:
    """Runs commands in a worker that is inside this fence."""

    fence: Fence
    timeout: float

    def attempt(self, trial: Trial, env: Mapping[str, str]) -> Outcome:
        """Runs a trial."""
        with self.empty_folder() as folder:
            outcome = self._step(trial, trial.command, env, folder)
            if outcome.passed and trial.then:
                return replace(self._step(trial, trial.then, env, folder), was_built=True)
            return outcome

    def run(self, command: str, env: Mapping[str, str], folder: str, time_limit: float = 0.0) -> Completed:
        """Runs a command in bash, as EasyBuild does, with this folder's HOME and TMPDIR."""
        sign_of_life()
        kept = {name: value for name, value in env.items() if name not in ("DISPLAY", "BASH_ENV")}
        # A user's shell is running before the load, so the module's libraries must not reach ours.
        late = [f"export {name}={shlex.quote(kept.pop(name))}; " for name in _OF_THE_LOADER if name in kept]
        return process.run(
            ["/bin/bash", "--norc", "-c", "".join([*late, command])],
            env={**kept, **_SETTINGS, "HOME": f"{folder}/h", "TMPDIR": f"{folder}/t"},
            timeout=min(self.timeout, time_limit or self.timeout),
            cwd=f"{folder}/w",
            max_output=_MAX_OUTPUT,
            max_memory=MAX_MEMORY,
        )

    @contextmanager
    def empty_folder(self) -> Iterator[str]:
        """Its names are short, since a socket's path in it must fit in 108 bytes."""
        folder = tempfile.mkdtemp(prefix="", dir=self.fence.writable)
        try:
            for name in "htw":
                os.mkdir(f"{folder}/{name}")
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _step(self, trial: Trial, command: str, env: Mapping[str, str], folder: str) -> Outcome:
        before = self._failed_connections()
        done = self.run(command, env, folder, trial.time_limit)
        if done.ok:
            return Outcome(trial)
        has_tried_the_network = self._failed_connections() > before
        if why := is_the_fences(done, self.fence, has_tried_the_network=has_tried_the_network):
            return Outcome(trial, not_judged=why)
        if done.timed_out:
            return Outcome(trial, timed_out=True)
        failure = explain(done)
        return Outcome(trial, replace(failure, text=failure.text.replace(folder, "<scratch>")))

    def _failed_connections(self) -> int:
        return namespaces.failed_connections() if self.fence.network_namespace else 0
