"""Measures how large a fault is, so that its waiver no longer covers it when it grows.

A fault's extent counts its parts by name, such as `{"helper": 1}` or `{"missing GPUs": 2}`. A name contains
nothing that varies while the fault stays the same: no error text, no measured figure, no total.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import Any

from modproof.base.text import one_line
from modproof.compliance.site_rules.odd_nodes import ODD_TRAITS
from modproof.results.causes import Cause
from modproof.results.check_ids import Check, is_site_check
from modproof.results.draining import grounds_to_drain
from modproof.results.evidence import Evidence
from modproof.results.parts import declared_parts, file_part
from modproof.results.report import NodeReport
from modproof.results.result import Result
from modproof.results.stack_results import StackResults

Extent = Counter[str]
DRAIN = "drain"  # Every fault that drains its node has this part.
_SEVERAL = "faults"  # Counts the problems of one check that have the same cause and no named parts.
_TREE_CHECKS = (Check.MODULE_TREES, Check.SOFTWARE_TREES)


def extent_of(problem: Result, result_problems: Iterable[Result], node: NodeReport) -> Extent:
    """Returns the extent of a problem. `result_problems` has all problems of its check, without waivers."""
    alike = [other for other in result_problems if other.cause == problem.cause]
    extent: Extent = Counter()
    for name, count in _parts(problem, alike).items():
        extent[one_line(name, 200)] += count
    if grounds_to_drain(replace(node, own=(problem,), stack=StackResults()), ()):
        extent[DRAIN] = 1
    return +extent


def parts_beyond(extent: Extent, accepted: Mapping[str, int]) -> list[str]:
    """Returns a description of each part whose count is higher than the waiver accepts."""
    more = []
    for name, count in extent.items():
        limit = accepted.get(name, 0)
        if count <= limit:
            continue
        if name == DRAIN:
            more.append("a fault that drains the node")
        else:
            more.append(name if count == 1 else f"{count:,} {name} (it accepts {limit:,})")
    return more


def _parts(problem: Result, alike: list[Result]) -> Extent:
    """Counts the parts of a problem. `alike` has the problems of its check that have the same cause."""
    if problem.check == Check.DEFAULTS:  # Each default is a fault of its own, which its message names.
        return Counter()
    if not is_site_check(problem.check):
        if measure := _MEASURES.get(problem.cause_or_check):
            # An earlier run's problem may still be open too. The highest count of each part is used.
            return reduce(or_, map(measure, alike))
        if problem.check in _TREE_CHECKS:
            return _trees(problem, alike)
        if named := declared_parts(problem) or _listed(problem):
            return Counter(named)
    count = sum(other.status is problem.status for other in alike)
    return Counter({_SEVERAL: count} if count > 1 else {})


def _listed(problem: Result) -> list[str]:
    """Returns the parts that the evidence lists, for a check that declares none."""
    evidence = problem.evidence
    if problem.description and (keys := problem.description.parts_in):
        return [str(item) for key in keys for item in _items(evidence.get(key))]
    files = [*_items(evidence.get(Evidence.PROGRAMS)), *_items(evidence.get(Evidence.LIBRARIES))]
    failed = list(map(str, _items(evidence.get(Evidence.FAILED))))
    if problem.check == Check.PLUG_INS:
        files, failed = failed, []
    return [*(file_part(str(path)) for path in files), *failed]


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple, dict)) else []


def _trees(problem: Result, alike: list[Result]) -> Extent:
    """Counts the folders that are unusable, and those that could not be read to the end."""
    folders = {*_listed(problem), *declared_parts(problem)}
    if not folders:  # Then only the messages tell the problems apart, as for listings that timed out.
        return Counter(other.message for other in alike)
    extent = Counter(sorted(folders))
    if len(alike) > len(folders):  # Some problem has no folder.
        extent[_SEVERAL] = len(alike)
    return extent


def _count_in(key: str, name: str, problem: Result) -> Extent:
    """Returns a count from the evidence. A run of an earlier release has no count, so 1 is assumed."""
    count = problem.evidence.get(key)
    return Counter({name: count if isinstance(count, int) else 1})


def _slow_figures(problem: Result) -> Extent:
    figures = _items(problem.evidence.get(Evidence.MISSED_LIMITS))
    return Counter({f"{each.get('name')}, {each.get('cell')}" for each in figures if isinstance(each, dict)})


def _degraded_links(problem: Result) -> Extent:
    links = problem.evidence.get("links")
    extent: Extent = Counter()
    for address, link in links.items() if isinstance(links, dict) else ():
        for trait in ("width", "generation"):
            if isinstance(link, dict) and link.get(trait, 0) < link.get(f"max_{trait}", 0):
                extent[f"the link {trait} of {address}"] = 1
    return extent


def _odd_traits(problem: Result) -> Extent:
    """Counts each trait in which an odd node differs. The values are left out, since updates change them."""
    return Counter(map(str, _items(problem.evidence.get(ODD_TRAITS))))


# The causes whose parts are not simply a list in the evidence.
_MEASURES: dict[Cause, Callable[[Result], Extent]] = {
    Cause.BENCH_SLOW: _slow_figures,
    Cause.GPU_ECC_ERRORS: partial(_count_in, Evidence.ECC_ERRORS, "ECC errors"),
    Cause.GPU_MISSING: partial(_count_in, Evidence.MISSING_GPUS, "missing GPUs"),
    Cause.LINK_DEGRADED: _degraded_links,
    Cause.ODD_NODE: _odd_traits,
}
