"""Which failures take a node out of service."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from modproof.base.text import one_line
from modproof.results.causes import CAUSES, Scope
from modproof.results.model import NodeReport, Result, Status

OURS = "modproof:"


def grounds_to_drain(node: NodeReport, drain_on: Collection[str]) -> list[Result]:
    def counts(result: Result) -> bool:
        known = CAUSES.get(result.cause or "")
        # A profile that fails takes no jobs with it, whatever its cause.
        mild = result.check == "profile" or bool(known and known.profiling_only)
        return result.cause in drain_on or not mild

    return [
        each
        for each in node.notable
        if each.status is Status.FAIL and each.scope is Scope.NODE and counts(each)
    ]


def drain_reason(grounds: Sequence[Result]) -> str:
    causes = ",".join(dict.fromkeys(each.cause or each.check for each in grounds))
    return one_line(f"{OURS} {causes}: {grounds[0].message}", 200).replace('"', "'")


def causes_in(reason: str) -> list[str]:
    """Those that one of our reasons names."""
    return reason.removeprefix(OURS).partition(":")[0].strip().split(",") if reason.startswith(OURS) else []
