"""The catalogue of causes, as `modproof explain` prints it."""

from __future__ import annotations

from modproof.results.causes import TOPICS, Cause, Description, Scope

_INTRODUCTION = """\
# Causes

`modproof explain` prints this page, and `modproof explain CAUSE` one entry.
It also takes a pasted error message. The codes are stable.
The table gives each cause's usual scope; a single result may have another.
A sweep drains a node for a failure of scope `node`. If the table says `node, profiling`,
jobs still run, so it drains the node only if `--drain-on` names the cause.
"""


def cause_text(described: Description, advice: str = "") -> str:
    """Returns what `modproof explain CAUSE` prints.

    That is the meaning, then the advice or else the usual scope, and then the fix.
    """
    where = "on the node" if described.scope is Scope.NODE else "in the shared install"
    jobs = " Jobs still run; only profiling is affected." if described.profiling_only else ""
    if described.cause == Cause.GPU_BUSY:
        advice = advice or "This is not a fault of the node."
    middle = advice or f"The cause is usually {where}.{jobs}"
    return f"{described.cause}: {described.meaning}.\n{middle}\nfix: {described.remedy}\n"


def catalogue_page() -> str:
    """Returns a Markdown page of all causes, with a table for each topic."""
    lines = [_INTRODUCTION]
    for topic, descriptions in TOPICS.items():
        lines += [f"## {topic}", "", "| Cause | Scope | Meaning | Fix |", "|---|---|---|---|"]
        for described in descriptions:
            scope = described.scope.value
            if described.profiling_only:
                scope += ", profiling"
            lines.append(f"| `{described.cause}` | {scope} | {described.meaning} | {described.remedy} |")
        lines.append("")
    return "\n".join(lines)
