"""Combines earlier runs with fresh ones, before a node is resumed or gets Slurm's feature for profiling."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path

from modproof.base import clock
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.merged_report import carried
from modproof.compliance.profiling.where_ncu_works import NcuState, NodeProfiling, profiling_of
from modproof.compliance.site_rules.current_report import store_damage
from modproof.compliance.waivers.applying import waived
from modproof.config.plan import Options
from modproof.config.site import Site
from modproof.fleet.rerun import read_source
from modproof.history.runs import History, Run
from modproof.results.causes import Scope
from modproof.results.check_ids import traits_of
from modproof.results.report import NodeReport
from modproof.results.result import Result, Status, unwaived
from modproof.system.workers import Pool, Unknown


@dataclass(frozen=True)
class EarlierRuns:
    """The runs in some stores and saved reports. A child process reads them, since a store may hang."""

    sources: tuple[Path, ...]
    site: Site
    options: Options

    def with_open_faults(self, fresh: Sequence[NodeReport]) -> list[NodeReport]:
        """Returns the fresh reports, with the earlier faults added that no run has checked again."""
        if not (fresh and self.sources):
            return list(fresh)
        work = partial(self._open_faults, fresh)
        faults = Pool().one(dict[str, tuple[Result, ...]], work, self.options.timeout)
        if isinstance(faults, Unknown):
            store_error = store_damage(faults.message)
            return [node.adding(store_error) for node in fresh]
        return list(waived([node.adding(*faults.get(node.node, ())) for node in fresh], self.site).nodes)

    def profiling(self, fresh: Sequence[NodeReport]) -> list[NodeProfiling]:
        """Returns whether ncu works on each of these nodes, or an empty list if the store gives no answer."""
        states = Pool().one(dict[str, NcuState], partial(self._ncu_states, fresh), self.options.timeout)
        if isinstance(states, Unknown):
            return []
        return [NodeProfiling(name, self.site.cluster, state) for name, state in states.items()]

    def _ncu_states(self, fresh: Sequence[NodeReport]) -> dict[str, NcuState]:
        histories = {node.node: History(node.cluster, node.node, [Run(node)]) for node in fresh}
        for source in self.sources[:1]:
            histories.update(self._histories(source, fresh))
        max_age = timedelta(hours=self.site.report.max_age_hours)
        return {
            name: profiling_of(history, self.site, clock.now(), max_age).state
            for name, history in histories.items()
        }

    def _open_faults(self, fresh: Sequence[NodeReport]) -> dict[str, tuple[Result, ...]]:
        """Returns each node's open faults from earlier runs, and an error for each unreadable run."""
        fresh_ids = set(map(id, fresh))
        faults: dict[str, tuple[Result, ...]] = {}
        for source in self.sources:
            for name, history in self._histories(source, fresh):
                found = [store_damage(damage) for damage in history.lost.values()]
                for entry in Ledger(history.runs, self.site).faults:
                    if self._holds_the_node(entry.result) and id(entry.coverage.report) not in fresh_ids:
                        found.append(unwaived(carried(entry.result, entry.measured)))
                faults[name] = (*faults.get(name, ()), *found)
        return faults

    def _histories(self, source: Path, fresh: Sequence[NodeReport]) -> Iterator[tuple[str, History]]:
        """Yields the name and the history of each fresh node, with its fresh run in it."""
        names = {id(node): node.node for node in fresh}
        for history in read_source(source, self.site, also=fresh):
            for run in history.runs:
                if id(run.report) in names:
                    yield names[id(run.report)], history

    def _holds_the_node(self, fault: Result) -> bool:
        """Returns whether an open fault counts in the decision to resume its node.

        Only a fault of the node counts. With --node-only, an old error about a module, such as a load that
        timed out, does not count either.
        """
        traits = traits_of(fault.check)
        is_left_out = traits is not None and traits.scope is Scope.STACK
        if self.options.node_only and is_left_out and unwaived(fault).status is Status.ERROR:
            return False
        return fault.scope is Scope.NODE
