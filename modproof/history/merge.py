"""Puts a node's new run together with what stood before it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from modproof.base import clock
from modproof.results.causes import Scope
from modproof.results.model import FAULTS, NodeReport, Result, StackResults, Status, split

_FAILED = (Status.FAIL, Status.WAIVED)
_MEASURED = (Status.PASS, Status.WARN, *_FAILED)


def merge(before: NodeReport | None, run: NodeReport, last_heard: NodeReport | None = None) -> NodeReport:
    """A full run replaces what stood. A run of some modules, or of benchmarks, only amends it.

    `last_heard` is what stood before the node fell silent, if it has.
    """
    if before is None:
        return run
    if _is_overtaken(run, before):
        newer = {each.key for each in before.own if _is_later(_measured_at(each, before), run)}
        benchmarks = tuple(each for each in run.own if each.is_benchmark and each.key not in newer)
        run = dataclasses.replace(run, own=benchmarks, stack=StackResults(), toolkits=(), planned=0)
        return _amended(before, run, _past_unmeasured_benchmarks(before, benchmarks))
    proofs = last_heard or before
    own = _past_busy_gpus(proofs, run) if _is_same_boot(proofs, run) else run.own
    own = _past_unmeasured_benchmarks(before, own)
    if run.is_partial:
        return _amended(before, run, own)
    if not any(result.is_benchmark for result in run.own):
        # A fault that a benchmark found stands until a benchmark clears it; a pass lasts one boot.
        lasting = _MEASURED if _is_same_boot(before, run) else _FAILED
        own += [_carried(each, before) for each in before.own if each.is_benchmark and each.status in lasting]
    if own != list(run.own):
        run = dataclasses.replace(run, own=tuple(own), planned=run.planned + len(own) - len(run.own))
    # A partial run may have found a fault after this one had started.
    failures = (each for each in before.notable if each.status in _FAILED)
    later = [each for each in failures if _is_later(_measured_at(each, before), run)]
    return _overlaid(run, later) if later else run


def _measured_at(result: Result, node: NodeReport) -> str:
    return str(result.evidence.get("carried_from", node.started))


def _is_later(time: str, run: NodeReport) -> bool:
    """A time in the future comes from a wrong clock, and outranks nothing."""
    return run.started < time <= clock.stamp(clock.now() + clock.SLACK)


def _is_same_boot(before: NodeReport, run: NodeReport) -> bool:
    return bool(run.boot_id) and run.boot_id == before.boot_id


def _is_overtaken(run: NodeReport, before: NodeReport) -> bool:
    """By a full run that started later and was saved first."""
    return not before.is_partial and _is_later(before.started, run)


def _amended(before: NodeReport, run: NodeReport, own: Sequence[Result]) -> NodeReport:
    stood = {each.key: each for each in before.own}
    news = [
        _carried(each, run) if each.status in _FAILED else each
        for each in (*own, *run.stack.results)
        if before.is_partial or _may_replace(each, stood.get(each.key))
    ]
    toolkits = {(each.module, each.parents): each for each in (*before.toolkits, *run.toolkits)}
    node = _overlaid(before, news)
    # The header stays the full run's, so that a small run cannot make a stale node look fresh.
    return dataclasses.replace(
        run if before.is_partial else before,
        own=node.own,
        stack=node.stack,
        toolkits=tuple(toolkits.values()),
        planned=node.planned + _lacking(run),
    )


def _may_replace(partial: Result, stood: Result | None) -> bool:
    """From some modules, a fault of the whole node or stack can be seen, but not its absence."""
    if partial.module or partial.is_benchmark or stood is None or partial.status in _FAILED:
        return True
    about_the_patterns = partial.check == "modules_found"
    return partial.status in FAULTS and stood.status not in _FAILED and not about_the_patterns


def _overlaid(node: NodeReport, results: Sequence[Result]) -> NodeReport:
    by_key = {each.key: each for each in (*node.results, *results)}
    own, stack = split(_without_loose_ends(list(by_key.values())))
    return dataclasses.replace(node, own=own, stack=stack, planned=len(by_key) + _lacking(node))


def _lacking(node: NodeReport) -> int:
    return max(0, node.planned - len(node.own) - len(node.stack.results))


def _past_unmeasured_benchmarks(before: NodeReport, own: Sequence[Result]) -> list[Result]:
    """Only a measurement clears what a benchmark found wrong with the node."""
    faults = {
        each.key: each
        for each in before.own
        if each.is_benchmark and each.status in _FAILED and each.scope is Scope.NODE
    }

    def measured(result: Result) -> bool:
        return result.status in _MEASURED and (result.status not in _FAILED or result.scope is Scope.NODE)

    return [
        _carried(faults[each.key], before) if each.key in faults and not measured(each) else each
        for each in own
    ]


def _past_busy_gpus(before: NodeReport, run: NodeReport) -> list[Result]:
    """For a busy GPU, this boot's last measurement stands if the toolkit is unchanged."""
    if not any(result.cause == "gpu-busy" for result in run.own):
        return list(run.own)
    earlier = {result.key: result for result in before.own if result.status in _MEASURED}
    unchanged = {None, *(each.module for each in run.toolkits if each in before.toolkits)}
    carried = [
        _carried(earlier[each.key], before)
        if each.cause == "gpu-busy" and each.key in earlier and each.module in unchanged
        else each
        for each in run.own
    ]
    return _without_loose_ends(carried, run.stack.notable)


def _carried(result: Result, source: NodeReport) -> Result:
    return dataclasses.replace(result, evidence={"carried_from": source.started, **result.evidence})


def _without_loose_ends(results: Sequence[Result], beside: Sequence[Result] = ()) -> list[Result]:
    """What was blocked by a fault that has since gone is not known to work."""
    standing = {each.key for each in (*results, *beside) if each.status in (*FAULTS, Status.WAIVED)}

    def unknown(result: Result) -> Result:
        where = {"module": result.module, "gpu": result.gpu, "parents": result.parents}
        if result.cause == "gpu-busy":
            return dataclasses.replace(result, status=Status.ERROR, blocked_by=None)
        return Result.of(
            result.check, Status.ERROR, "not-reached", "not checked since what blocked it was mended", **where
        )

    return [
        unknown(each) if each.status is Status.BLOCKED and each.blocked_by not in standing else each
        for each in results
    ]
