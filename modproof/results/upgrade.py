"""Brings what was saved in format 1 up to date, as it is read. No other file needs to know that format.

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
    """Returns the node with what format 1 did not record. It needs only the node's own results."""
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
    """Returns a stored run with today's keys. A damaged one raises KeyError or AttributeError."""
    # `standing` was the run together with all that was carried over to it.
    run = record.get("standing") or record["run"]
    memory = record["memory"]
    days = {date: _with_health(day) for date, day in (memory.get("days") or {}).items()}
    return {**record, "run": run, "memory": {**memory, "days": days}}


def reach_far_enough_back(runs: Sequence[NodeReport]) -> bool:
    """Whether a node's last runs are enough, if none of them names the runs that stood before it.

    Two runs show what has changed, and one of them must have seen the modules.
    """
    saw_the_modules = any(not run.may_lack_modules for run in runs)
    return (len(runs) > 1 and saw_the_modules) or len(runs) >= _MOST_RUNS_TO_GO_BACK


def _modulepath_of(node: NodeReport) -> tuple[str, ...]:
    for result in node.own:
        folders = result.evidence.get(Evidence.MODULEPATH)
        if result.check == Check.MODULE_TREES and isinstance(folders, list):
            return tuple(map(str, folders))
    return ()


def _with_objection(result: Result) -> Result:
    """Format 1 said only in a sentence why a profile was not expected to work."""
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
    """Format 1 kept one verdict a day. A bad one does not say whether the node or the stack was at fault."""
    if day.get("health"):
        return day
    health = Status.PASS if day.get("verdict") == Status.PASS.value else Status.NOT_APPLICABLE
    return {**day, "health": health.value}
