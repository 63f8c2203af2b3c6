"""Runs trials in a worker that is inside the sandbox."""

from __future__ import annotations

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from modproof.base.text import one_line
from modproof.observe.running.failures import (
    REFUSAL_FOR_EXCESS,
    SandboxRefusal,
    explain,
    sandbox_failure_reason,
    wrong_answer,
)
from modproof.observe.running.trial import DOES_NOT_APPLY, Outcome, Trial
from modproof.system import process
from modproof.system.orphans import no_orphans
from modproof.system.process import Completed
from modproof.system.sandbox import namespaces, seccomp
from modproof.system.sandbox.sandbox import Sandbox
from modproof.system.sandbox.usage import Excess, Watch
from modproof.system.workers import sign_of_life

_MAX_OUTPUT = 4 << 20
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "LD_DEBUG")
_SETTINGS = {
    "LC_ALL": "C.UTF-8",
    "ROCR_VISIBLE_DEVICES": "",
    "PYTHONDONTWRITEBYTECODE": "1",
    # Maths libraries start a thread, with its buffers, for each core. Go starts a compiler for each.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "GOMAXPROCS": "2",
}


@dataclass(frozen=True)
class Run:
    """How a command ended inside the sandbox."""

    done: Completed
    stopped_because: SandboxRefusal | None = None  # Why the sandbox kept it from succeeding.
    excess: Excess | None = None  # The limit that the command exceeded, if it was stopped for one.


@dataclass(frozen=True)
class Runner:
    """Runs commands in a worker that is inside this sandbox."""

    sandbox: Sandbox
    timeout: float
    gpu: str = ""  # The GPU to use, as CUDA_VISIBLE_DEVICES names it.

    def attempt(self, trial: Trial, env: Mapping[str, str]) -> Outcome:
        """Runs a trial and returns its outcome.

        If one of the alternatives in `trial.otherwise` succeeds, the outcome's trial has that command.
        """
        if self.sandbox.mount_namespace:
            namespaces.empty_shared_folders()
        with self.empty_folder() as folder:
            if trial.then:
                built = self._step(trial, trial.command, env, folder, is_last=False)
                if not built.passed:
                    return built
            outcome = self._step(trial, trial.then or trial.command, env, folder)
            exited_with_an_error = outcome.failure and outcome.failure.is_an_ordinary_error
            # An MPI that lacks something, such as its fabric, may wait instead of failing.
            is_waiting = outcome.timed_out and trial.needs_loopback
            for other in trial.otherwise if exited_with_an_error or is_waiting else ():
                variant = replace(trial, then=other) if trial.then else replace(trial, command=other)
                second = self._step(variant, other, env, folder)
                if second.passed:
                    outcome = second
                if not second.failure:
                    break
            return replace(outcome, was_built=bool(trial.then))

    def run(self, command: str, env: Mapping[str, str], folder: str, time_limit: float = 0.0) -> Run:
        """Runs a command in bash, as EasyBuild does. `folder` must come from `empty_folder`."""
        sign_of_life()
        private = {"HOME": f"{folder}/h", "TMPDIR": f"{folder}/t", "CUDA_VISIBLE_DEVICES": self.gpu}
        words, env = in_bash(command, {**env, **_SETTINGS, **private})
        watch = Watch(self.sandbox.max_memory, None if self.sandbox.mount_namespace else folder)
        failed_before = self._failed_connections()
        with no_orphans():
            done = process.run(
                words,
                env=env,
                timeout=min(self.timeout, time_limit or self.timeout),
                cwd=f"{folder}/w",
                max_output=_MAX_OUTPUT,
                must_stop=watch.must_stop,
                before_exec=seccomp.refuse_signals if self.sandbox.signal_filter else None,
            )
        if done.ok:
            return Run(done)
        if watch.excess:
            return Run(done, REFUSAL_FOR_EXCESS[watch.excess], watch.excess)
        has_tried_the_network = self._failed_connections() > failed_before
        return Run(
            done, sandbox_failure_reason(done, self.sandbox, has_tried_the_network=has_tried_the_network)
        )

    @contextmanager
    def empty_folder(self) -> Iterator[str]:
        """Yields a new folder with a HOME (h), a TMPDIR (t) and a working folder (w), and then removes it.

        The names are short, because the path of a socket in there must fit in 108 bytes.
        """
        folder = tempfile.mkdtemp(prefix="", dir=self.sandbox.writable)
        try:
            for name in "htw":
                os.mkdir(f"{folder}/{name}")
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _step(
        self, trial: Trial, command: str, env: Mapping[str, str], folder: str, *, is_last: bool = True
    ) -> Outcome:
        run = self.run(command, env, folder, trial.time_limit)
        done = run.done
        if done.ok:
            return Outcome(trial, wrong_answer(done, trial.answer) if is_last else None)
        if trial.answer and done.status == DOES_NOT_APPLY and done.stdout.strip():
            return Outcome(trial, not_judged=one_line(done.stdout.strip().splitlines()[-1]))
        if run.stopped_because:
            return Outcome(
                trial,
                not_judged=run.stopped_because.value,
                needs_mounts=run.stopped_because is SandboxRefusal.MOUNTS,
                starved_others=run.excess is Excess.PROCESSES,
            )
        if done.timed_out:
            return Outcome(trial, timed_out=True)
        failure = explain(done)
        if trial.needs_loopback and self.sandbox.socket_filter and failure.is_an_ordinary_error and is_last:
            return Outcome(trial, not_judged=SandboxRefusal.NETWORK.value)
        return Outcome(trial, failure.scrubbed(folder))

    def _failed_connections(self) -> int:
        return namespaces.failed_connections() if self.sandbox.network_namespace else 0


def in_bash(command: str, env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Returns the arguments that run a command in bash with `env`, and the environment to start bash in.

    A user's shell is already running when the module is loaded, so our bash must not get the module's
    libraries either. The loader's variables are therefore exported only after bash has started.
    """
    kept = {name: value for name, value in env.items() if name not in ("DISPLAY", "BASH_ENV")}
    late = [f"export {name}={shlex.quote(kept.pop(name))}; " for name in _LOADER_VARIABLES if name in kept]
    return ["/bin/bash", "--norc", "-c", "".join([*late, command])], kept
