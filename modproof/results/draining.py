"""Which failures take a node out of service, and the reason that Slurm keeps for it.

A reason reads `modproof: CAUSES: MESSAGE [checks: NAME NAME@GPU NAME@MODULE]`. Those checks must
pass before the node returns.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from modproof.base.text import one_line
from modproof.results.causes import CAUSES, Scope
from modproof.results.model import NodeReport, Result, Status, unwaived
from modproof.results.verdict import node_verdict

REASON_PREFIX = "modproof:"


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


def is_in_doubt(node: NodeReport) -> bool:
    """A waiver can excuse a known failure, but not make up for not having looked."""
    errors = any(unwaived(each).status is Status.ERROR for each in node.notable)
    return errors or not node.complete or node_verdict(node) is Status.ERROR


def drain_reason(grounds: Sequence[Result], earlier: str = "") -> str:
    """What an earlier reason of ours names stays in it."""
    causes = dict.fromkeys([*causes_in(earlier), *(_word(each.cause or each.check) for each in grounds)])
    one_module_each = {(each.check, each.gpu): each for each in grounds}
    checks = dict.fromkeys([*checks_in(earlier), *map(_token, one_module_each.values())])
    message = one_line(grounds[0].message, 160).replace('"', "'")
    return f"{REASON_PREFIX} {','.join(causes)}: {message} [checks: {' '.join(checks)}]"


def causes_in(reason: str) -> list[str]:
    """Also where a health checker has put its own words in front."""
    found = re.search(rf"{REASON_PREFIX} ([\w,.-]+):", reason)
    return found[1].split(",") if found else []


def checks_in(reason: str) -> list[str]:
    lists = re.findall(r"\[checks: ([^\]]*)\]", reason.partition(REASON_PREFIX)[2])
    return lists[-1].split() if lists else []


def unproven_checks(node: NodeReport, reason: str) -> list[str]:
    """Those of the reason that this run did not clear, as when they were blocked or left out."""

    def clears(result: Result) -> bool:
        of_the_stack = result.status is Status.FAIL and result.scope is Scope.STACK and result.gpu is None
        return of_the_stack or result.status in (Status.PASS, Status.WARN, Status.WAIVED)

    cleared = {_token(each) for each in node.results if clears(each)}
    return [each for each in checks_in(reason) if each not in cleared]


def _token(result: Result) -> str:
    """Any toolkit can prove a GPU."""
    subject = result.module if result.gpu is None else str(result.gpu)
    return "@".join(map(_word, filter(None, (result.check, subject))))


def _word(name: str) -> str:
    return re.sub(r"[^\w./-]+", ".", name, flags=re.ASCII).strip(".")
