"""Chooses one node of each type, on which a sweep also runs the software."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from modproof.base.versions import natural_key
from modproof.compliance.open_faults.ledger import Ledger
from modproof.config.site import Site
from modproof.fleet.plan import SweepPlan
from modproof.history.names import NodeName
from modproof.history.store import Store
from modproof.results.check_ids import DEEP_CHECKS, Check
from modproof.schedulers.slurm_nodes import SlurmNode
from modproof.system.workers import Pool, Unknown, sign_of_life


@dataclass(frozen=True)
class LastSeen:
    """What the store knows about one node."""

    os: str = ""
    gpu_models: tuple[str, ...] = ()
    is_silent: bool = False
    has_a_deep_fault: bool = False  # Only another deep run on this node can show that it is fixed.


def one_of_each_type(names: Sequence[str], states: Mapping[str, SlurmNode], plan: SweepPlan) -> set[str]:
    """Returns one node of each type. A child process reads the store, since the store may hang."""
    stored: dict[str, LastSeen] | Unknown = {}
    if plan.store:
        read = partial(_last_seen, Store(plan.store, plan.site), plan.site, names)
        stored = Pool().one(dict[str, LastSeen], read, plan.options.timeout)
    return choose(names, states, {} if isinstance(stored, Unknown) else stored, plan.site)


def choose(
    names: Sequence[str], states: Mapping[str, SlurmNode], stored: Mapping[str, LastSeen], site: Site
) -> set[str]:
    """Groups the nodes by type, and returns the most suitable node of each group.

    Nodes are of the same type if Slurm, the site file and the store all give them the same hardware and OS.
    """
    by_type = defaultdict(list)
    for name in names:
        state, seen = states.get(name), stored.get(name, LastSeen())
        expected_gpus = tuple(sorted(site.node(name).gpus or ()))
        by_type[state.hardware if state else "", expected_gpus, seen.gpu_models, seen.os].append(name)

    def suitability(name: str) -> tuple[bool, bool, bool]:
        """Prefers a node that will answer, then one with an open fault from --deep, then an idle one."""
        state, seen = states.get(name), stored.get(name, LastSeen())
        will_answer = not seen.is_silent and (state is None or (state.takes_jobs and not state.is_asleep))
        return will_answer, seen.has_a_deep_fault, state is not None and "IDLE" in state.flags

    return {max(sorted(same_type, key=natural_key), key=suitability) for same_type in by_type.values()}


def _last_seen(store: Store, site: Site, names: Sequence[str]) -> dict[str, LastSeen]:
    seen = {}
    for name in names:
        runs = store.history(store.spellings_of(NodeName(site.cluster, name))).runs
        if runs:
            ledger = Ledger(runs, site)
            report = (ledger.last_gpu_count or ledger.latest).report
            # A sweep cannot repeat a check across the nodes of a job.
            checks = {entry.result.check for entry in ledger.faults} - {Check.MPI_JOB}
            seen[name] = LastSeen(
                os=report.os or "",
                gpu_models=tuple(sorted({gpu.model for gpu in report.gpus})),
                is_silent=ledger.latest.report.is_silent,
                has_a_deep_fault=not checks.isdisjoint(DEEP_CHECKS),
            )
        sign_of_life()
    return seen
