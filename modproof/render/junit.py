"""JUnit XML: a suite per node, a case per result."""

from __future__ import annotations

from collections.abc import Iterator

from modproof.compliance.standing import Overview
from modproof.render.escape import markup
from modproof.results.model import NodeReport, Result, Status
from modproof.results.verdict import node_verdict

_ELEMENTS = {Status.FAIL: "failure", Status.ERROR: "error", Status.WARN: "system-out", Status.PASS: ""}


def render(overview: Overview) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="modproof">\n'
    for node in overview.report.nodes or [NodeReport("none", "")]:
        if node_verdict(node) is Status.ERROR and not node.counts[Status.ERROR]:
            node = node.adding(Result.of("complete", Status.ERROR, "not-reached", "the report is incomplete"))
        counts = node.counts
        skipped = sum(count for status, count in counts.items() if status not in _ELEMENTS)
        yield (
            f'<testsuite name="{markup(node.node)}" tests="{sum(counts.values())}" '
            f'failures="{counts[Status.FAIL]}" errors="{counts[Status.ERROR]}" skipped="{skipped}">\n'
        )
        yield from (_case(node, result) for result in node.results)
        yield "</testsuite>\n"
    yield "</testsuites>\n"


def _case(node: NodeReport, result: Result) -> str:
    subjects = (
        result.check,
        *result.parents,
        result.module,
        None if result.gpu is None else f"GPU {result.gpu}",
    )
    opening = f'<testcase classname="{markup(node.node)}" name="{markup(" ".join(filter(None, subjects)))}"'
    element = _ELEMENTS.get(result.status, "skipped")
    if not element:
        return f"{opening}/>\n"
    message = markup(f"{result.status.value}: {result.cause}: {result.message}")
    if result.status is Status.WARN:
        return f"{opening}><{element}>{message}</{element}></testcase>\n"
    return f'{opening}><{element} message="{message}">{markup(result.remedy)}</{element}></testcase>\n'
