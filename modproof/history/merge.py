"""Puts a node's new run together with what stood before it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from modproof.results.model import FAULTS, NodeReport, Result, Status, split

_MEASURED = (Status.PASS, Status.FAIL, Status.WARN, Status.WAIVED)


def merge(before: NodeReport | None, run: NodeReport) -> NodeReport:
    """A full run replaces what stood. A run of some modules, or of benchmarks, only amends it."""
    if before is None:
        return run
    same_boot = bool(run.boot_id) and run.boot_id == before.boot_id
    own = _past_busy_gpus(before, run) if same_boot else list(run.own)
    if run.is_partial:
        amended = {result.key: result for result in (*before.results, *own, *run.stack.results)}
        toolkits = {(each.module, each.parents): each for each in (*before.toolkits, *run.toolkits)}
        own_results, stack = split(_without_loose_ends(list(amended.values())))
        # The header stays the full run's, so that a small run cannot make a stale node look fresh.
        header = run if before.is_partial else before
        planned = len(amended) + max(0, run.planned - len(run.own) - len(run.stack.results))
        planned += max(0, before.planned - len(before.own) - len(before.stack.results))
        return dataclasses.replace(
            header, own=own_results, stack=stack, toolkits=tuple(toolkits.values()), planned=planned
        )
    if not any(result.is_benchmark for result in run.own):
        # A fault that a benchmark found stands until a benchmark clears it; a pass lasts one boot.
        benchmarks = (each for each in before.own if each.is_benchmark)
        lasting = (Status.FAIL, Status.WAIVED, *([Status.PASS, Status.WARN] if same_boot else []))
        own += [_carried(each, before) for each in benchmarks if each.status in lasting]
    if own == list(run.own):
        return run
    return dataclasses.replace(run, own=tuple(own), planned=run.planned + len(own) - len(run.own))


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
