"""Asks srun which PMI it offers and, inside a job, starts each MPI across the job's nodes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import partial

from modproof.observe.running.mpi import Mpi
from modproof.observe.running.mpi_job import JobLauncher
from modproof.observe.running.trial import Outcome, Trial
from modproof.results.check_ids import Check
from modproof.schedulers.job_steps import SlurmJob, Srun, find_srun
from modproof.survey.context import Context
from modproof.system.workers import Unknown


def srun_of_this_node(context: Context) -> Srun | None:
    """Returns the facts about srun. None if the node is not in a Slurm cluster, or srun gives no answer."""
    found = context.privileged(tuple[Srun, ...], lambda: tuple(filter(None, [find_srun()])))
    return found[0] if found and not isinstance(found, Unknown) else None


def launch_in_the_job(
    context: Context, job: SlurmJob | None, srun: Srun, mpi: Mpi, env: Mapping[str, str], *, was_built: bool
) -> tuple[Outcome, ...] | Unknown:
    """Starts the MPI across the job's nodes, and returns an outcome for each launcher.

    `was_built` means that the MPI's test program was built, and has loaded, inside the sandbox.
    """
    if job is None:
        why = "modproof does not run inside a Slurm job"
    elif context.plan.account.uid != os.geteuid():
        why = "this job is root's; submit it as an ordinary user"
    elif not was_built:
        why = "no MPI program was built"
    else:
        launcher = JobLauncher(
            job, srun, os.path.dirname(context.session.scratch.top), context.session.timeout
        )
        return context.one(tuple[Outcome, ...], partial(launcher.try_launchers, mpi, env))
    return (Outcome(Trial(Check.MPI_JOB, "srun", ""), not_judged=why),)
