"""The catalogue of causes, as `modproof explain` prints it."""

from __future__ import annotations

from modproof.results.causes import TOPICS, Cause, Description, Scope

_INTRODUCTION = """\
# Causes

`modproof explain` prints this page, and `modproof explain CAUSE` one entry.
It also takes a pasted error message. The codes are stable.
The scope is the usual one. A sweep drains for a failure of `node` scope;
for `node, profiling` only with `--drain-on`.
"""


def cause_text(described: Description, advice: str = "") -> str:
    """Returns what `modproof explain CAUSE` prints.

    That is the meaning, then the advice or else the usual scope, and then the fix.
    """
    where = "this node" if described.scope is Scope.NODE else "the shared install"
    jobs = " Jobs still run; only profiling suffers." if described.profiling_only else ""
    if described.cause == Cause.GPU_BUSY:
        advice = advice or "It is no fault of the node."
    middle = advice or f"It usually lies with {where}.{jobs}"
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
