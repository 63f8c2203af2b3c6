"""Defines the input of the renderers: a report, with its history and its changes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from modproof.compliance.changes.comparison import Comparison
from modproof.compliance.profiling.where_ncu_works import NodeProfiling, profiling_in
from modproof.compliance.waivers.applying import WaiverNote
from modproof.history.memory import Memory, fingerprint_of
from modproof.history.names import NodeName, identity
from modproof.results.report import NodeReport, Report
from modproof.results.result import Result


@dataclass(frozen=True)
class Overview:
    """A report, each node's memory, what has changed, and the waivers that need attention."""

    report: Report
    memories: Mapping[str, Memory] = field(default_factory=dict)  # By the node's identity.
    # The changes since the previous run, or since the last use of --changes-only.
    comparison: Comparison = field(default_factory=Comparison)
    waivers: Sequence[WaiverNote] = ()
    verbose: bool = False  # Whether the text also says how the results came about.
    show_all: bool = False  # Whether the text shows every list in full.
    changes_only: bool = False  # Whether the text gives the changes, and only sums up the rest.
    week: Comparison | None = None  # The changes in the last week, if there is a store.
    profiling: Mapping[str, NodeProfiling] | None = None  # By the node's identity, from its history.

    def profiling_by_node(self) -> Mapping[str, NodeProfiling]:
        """Returns whether ncu works on each node. Without a history, the report's own runs decide."""
        return profiling_in(self.report) if self.profiling is None else self.profiling

    def began(self, nodes: Iterable[NodeReport | NodeName], result: Result) -> str | None:
        """Returns the earliest time since which any of these nodes has had this result."""
        fingerprint = fingerprint_of(result)
        times = []
        for node in nodes:
            if memory := self.memories.get(identity(node)):
                times += [time for time, fingerprints in memory.since.items() if fingerprint in fingerprints]
        return min(times, default=result.carried_from)
