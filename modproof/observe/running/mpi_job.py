"""Starts an MPI across the nodes of the Slurm job that modproof runs in, with srun and with mpirun.

Slurm starts the ranks, so they are outside the sandbox and inside the job.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace

from modproof.observe.running.failures import Failure, explain, wrong_answer
from modproof.observe.running.mpi import BUILD, SHARING_CORES, TIME_LIMIT, Mpi, answer_of
from modproof.observe.running.runner import in_bash
from modproof.observe.running.trial import Outcome, Trial
from modproof.results.check_ids import Check
from modproof.schedulers.job_steps import SlurmJob, Srun
from modproof.system import process
from modproof.system.orphans import no_orphans
from modproof.system.process import Completed
from modproof.system.workers import sign_of_life

# A node may have its own /tmp or share ours. These scripts change only a folder that the job's user owns.
_RECEIVE = """mkdir -m 700 "$1" 2>/dev/null
[ -O "$1" ] && cd "$1" && { [ -x ranks ] || { cat >ranks && chmod 700 ranks; }; }"""
_REMOVE = '[ ! -O "$1" ] || rm -rf "$1" 2>/dev/null || :'
# Slurm's lines report only that a rank has ended. The reason is in the rank's own output.
_SLURM_STATUS_LINE = re.compile(r"(?m)^(srun: .*(tasks? \d|[Jj]ob step|StepId=)|slurmstepd\S*: ).*")
_STEP_SETTINGS = {
    "SLURM_OVERLAP": "1",  # modproof's own step may hold the job's CPUs.
    "SLURM_OVERCOMMIT": "1",
    "SLURM_KILL_BAD_EXIT": "1",
    "SLURM_EXPORT_ENV": "ALL",
    "SLURM_CPU_BIND": "none",
    "CUDA_VISIBLE_DEVICES": "",
    "LC_ALL": "C",
}


@dataclass(frozen=True)
class JobLauncher:
    """Starts ranks in one job. It runs in a worker, as the job's user."""

    job: SlurmJob
    srun: Srun
    temporary_folder: str  # Such as /tmp. Every node must have it.
    timeout: float

    @property
    def ranks(self) -> int:
        """The number of ranks to start: one for each node, and at least two."""
        return max(2, self.job.nodes)

    def try_launchers(self, mpi: Mpi, env: Mapping[str, str]) -> tuple[Outcome, ...]:
        """Tries srun and the MPI's own launcher, and returns an outcome for each launch line that it tried.

        The name of each outcome's trial is that line.
        """
        folder = tempfile.mkdtemp(prefix="modproof-mpi-", dir=self.temporary_folder)
        try:
            if problem := self._put_on_every_node(self._environment(env, folder), folder):
                return (Outcome(Trial(Check.MPI_JOB, "srun", BUILD), not_judged=problem),)
            outcomes = []
            for line in self._srun_lines(mpi):
                outcomes.append(self._launch(line, f"-N {self.job.nodes} -n {self.ranks}", env, folder))
                if outcomes[-1].passed:
                    break
            if mpi.launcher:
                outcomes.append(self._launch(mpi.launcher, f"-n {self.ranks}", env, folder))
            return tuple(outcomes)
        finally:
            self._on_every_node(_REMOVE, folder, "/dev/null")
            shutil.rmtree(folder, ignore_errors=True)

    def _srun_lines(self, mpi: Mpi) -> list[str]:
        """Returns the srun lines to try: the site's default, the MPI's known plug-ins, and then the rest."""
        offered = [name for name in self.srun.mpi_plug_ins if name != "none"]
        offered.sort(key=lambda name: name not in mpi.interfaces)
        return ["srun", *(f"srun --mpi={name}" for name in offered)]

    def _environment(self, env: Mapping[str, str], folder: str) -> dict[str, str]:
        layout = f"1(x{self.job.nodes})" if self.job.nodes > 1 else str(self.ranks)
        return {
            **env,
            **self.job.variables,
            **_STEP_SETTINGS,
            **SHARING_CORES,
            # Every kind of mpirun uses one of these three variables to place its ranks.
            "SLURM_TASKS_PER_NODE": layout,
            "OMPI_MCA_rmaps_base_mapping_policy": "node:oversubscribe",
            "PRTE_MCA_rmaps_default_mapping_policy": "node:oversubscribe",
            "PATH": f"{env.get('PATH', '')}:{os.path.dirname(self.srun.path)}",
            "HOME": folder,
            "TMPDIR": folder,
        }

    def _put_on_every_node(self, env: Mapping[str, str], folder: str) -> str:
        """Builds the test program and copies it to every node. Returns the problem, or an empty string."""
        built = self._run(BUILD, env, folder)
        if not built.ok:
            return f"mpicc {built.complaint}"
        copied = self._on_every_node(_RECEIVE, folder, f"{folder}/ranks")
        return "" if copied.ok else f"srun could not copy a program to the job's nodes: it {copied.complaint}"

    def _on_every_node(self, script: str, folder: str, stdin: str) -> Completed:
        """Runs a shell script on every node of the job.

        It runs with no module loaded, so it also shows whether job steps can start at all.
        """
        nodes = str(self.job.nodes)
        srun = [self.srun.path, f"--jobid={self.job.id}", "--mpi=none", "-N", nodes, "-n", nodes]
        command = f"{shlex.join([*srun, '/bin/sh', '-c', script, 'sh', folder])} <{shlex.quote(stdin)}"
        return self._run(command, {**self.job.variables, **_STEP_SETTINGS, "PATH": "/usr/bin:/bin"}, "/")

    def _launch(self, line: str, size: str, env: Mapping[str, str], folder: str) -> Outcome:
        trial = Trial(Check.MPI_JOB, line, BUILD, then=f"{line} {size} ./ranks")
        done = self._run(f"{line} {size} {shlex.quote(folder)}/ranks", self._environment(env, folder), folder)
        failure: Failure | None
        if done.timed_out:
            failure = Failure("did not end in time")
        elif not done.ok:
            rank_errors = _SLURM_STATUS_LINE.sub("", done.stderr).strip()
            failure = explain(replace(done, stderr=rank_errors or done.stderr))
        else:
            failure = wrong_answer(done, answer_of(self.ranks))
            counts_nodes = "nodes 0" not in done.stdout.splitlines()  # Before MPI-3, nodes cannot be counted.
            if counts_nodes and not failure:
                failure = wrong_answer(done, f"nodes {self.job.nodes}")
        return Outcome(trial, failure.scrubbed(folder) if failure else None)

    def _run(self, command: str, env: Mapping[str, str], folder: str) -> Completed:
        sign_of_life()
        words, env = in_bash(command, env)
        with no_orphans():
            return process.run(words, env=env, timeout=min(self.timeout, TIME_LIMIT), cwd=folder)
