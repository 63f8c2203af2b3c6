"""The catalogue of causes."""

from modproof.results.causes import bench, modules, node, profiling, run, software, toolkits
from modproof.results.causes.cause import Cause
from modproof.results.causes.description import Description, Kind, Scope

__all__ = ["CAUSES", "TOPICS", "Cause", "Description", "Kind", "Scope"]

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
