"""Upgrades data of format 1 as it is read, so that no other file needs to know that format.

Each function looks at what is missing, and not at a version number. A report or a run of format 2 can
hold results and days that were carried over from format 1.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.report import LookedAt, NodeReport
from modproof.results.result import Result, Status

_SITE_RULE = re.compile(r"site rule: \w+ needs ([^;]+)")
_MOST_RUNS_TO_GO_BACK = 50


def upgraded_node(node: NodeReport) -> NodeReport:
    """Returns the node with the facts that format 1 did not record. Its stack results are not needed."""
    node = replace(node, own=tuple(map(_with_objection, node.own)))
    if node.looked_at or node.is_silent or node.doctor:
        return node
    looked_at = LookedAt(
        modulepath=_modulepath_of(node),
        site_file=bool(node.cluster),  # Only a site file can name the cluster.
        shared_ids=True,
    )
    return replace(node, looked_at=looked_at)


def upgraded_record(record: Any) -> Any:
    """Returns a stored run with the keys of format 2. A damaged run raises KeyError or AttributeError."""
    # In format 1, `standing` held the run together with the results carried over from earlier runs.
    run = record.get("standing") or record["run"]
    memory = record["memory"]
    days = {date: _with_health(day) for date, day in (memory.get("days") or {}).items()}
    return {**record, "run": run, "memory": {**memory, "days": days}}


def are_enough_runs_of_format_1(runs: Sequence[NodeReport]) -> bool:
    """Returns whether these last runs of a node are enough to work out its current state.

    Runs of format 1 do not name the earlier runs that they depend on, so the store reads backwards until it
    has enough. It needs two runs to show what has changed, and one of them must have listed the modules.
    """
    listed_the_modules = any(not run.may_lack_modules for run in runs)
    return (len(runs) > 1 and listed_the_modules) or len(runs) >= _MOST_RUNS_TO_GO_BACK


def _modulepath_of(node: NodeReport) -> tuple[str, ...]:
    for result in node.own:
        folders = result.evidence.get(Evidence.MODULEPATH)
        if result.check == Check.MODULE_TREES and isinstance(folders, list):
            return tuple(map(str, folders))
    return ()


def _with_objection(result: Result) -> Result:
    """Adds the evidence `objection` to a profile of format 1.

    Format 1 said only in a sentence why a profile was not expected to work, so that sentence is parsed.
    """
    if result.check != Check.PROFILE or Evidence.OBJECTION in result.evidence:
        return result
    reason = str(result.evidence.get(Evidence.UNSUPPORTED, result.message))
    if rule := _SITE_RULE.match(reason):
        cause, needs = Cause.RULE_FORBIDS, rule[1]
    elif Evidence.UNSUPPORTED in result.evidence:
        cause = Cause.DRIVER_TOO_OLD if "needs driver" in reason else Cause.ARCHITECTURE_UNSUPPORTED
        needs = None
    else:
        return result
    objection = {"cause": str(cause), "reason": reason, "needs": needs}
    return replace(result, evidence={**result.evidence, Evidence.OBJECTION: objection})


def _with_health(day: Any) -> Any:
    """Adds the node's health to a day of format 1, which has only a verdict.

    A bad verdict does not say whether the node or the stack was at fault, so the health is then `n/a`.
    """
    if day.get("health"):
        return day
    health = Status.PASS if day.get("verdict") == Status.PASS.value else Status.NOT_APPLICABLE
    return {**day, "health": health.value}
