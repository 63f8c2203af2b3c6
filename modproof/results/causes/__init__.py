"""The catalogue of causes, and the sets of causes that are derived from it."""

from modproof.results.causes import bench, modules, node, profiling, run, software, toolkits
from modproof.results.causes.cause import Cause
from modproof.results.causes.description import Description, Kind, Scope

__all__ = [
    "CAUSES",
    "EXEMPTIONS",
    "NOT_LOOKED_AT",
    "NOT_UP",
    "POSTPONED",
    "STACK_NOT_UP",
    "TOPICS",
    "UNSUITABLE_TOOLKIT",
    "UNUSABLE_MODULEFILE",
    "UNUSABLE_RUN",
    "Cause",
    "Description",
    "Kind",
    "Scope",
]

TOPICS: dict[str, tuple[Description, ...]] = {
    "Modules": modules.CAUSES,
    "Running software": software.CAUSES,
    "Toolkits": toolkits.CAUSES,
    "The node": node.CAUSES,
    "Profiling": profiling.CAUSES,
    "Benchmarks": bench.CAUSES,
    "The run itself": run.CAUSES,
}
CAUSES = {described.cause: described for topic in TOPICS.values() for described in topic}


def _of_kind(*kinds: Kind) -> frozenset[Cause]:
    return frozenset(cause for cause, described in CAUSES.items() if described.kind in kinds)


# `Kind` says what each of these means.
NOT_UP = _of_kind(Kind.NOT_UP, Kind.STACK_NOT_UP)
STACK_NOT_UP = _of_kind(Kind.STACK_NOT_UP)
UNUSABLE_MODULEFILE = _of_kind(Kind.UNUSABLE_MODULEFILE)
UNSUITABLE_TOOLKIT = _of_kind(Kind.UNSUITABLE_TOOLKIT)
EXEMPTIONS = _of_kind(Kind.EXEMPTION)
NOT_LOOKED_AT = _of_kind(Kind.NOT_LOOKED_AT, Kind.POSTPONED)
POSTPONED = _of_kind(Kind.POSTPONED)
UNUSABLE_RUN = _of_kind(Kind.UNUSABLE_RUN)
