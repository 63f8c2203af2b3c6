"""The report as JUnit XML, with a test suite for each node and a test case for each result."""

from __future__ import annotations

from collections.abc import Iterator

from modproof.compliance.summary.overview import Overview
from modproof.render.escape import markup
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.report import NodeReport
from modproof.results.result import Result, Status
from modproof.results.verdict import node_verdict

_FAILURE_ELEMENTS = {Status.FAIL: "failure", Status.ERROR: "error"}
_SKIPPED = (Status.NOT_APPLICABLE, Status.WAIVED, Status.BLOCKED)


def render(overview: Overview) -> Iterator[str]:
    """Yields the XML in pieces. An incomplete report gets an error case, so that CI cannot pass it."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="modproof">\n'
    for node in overview.report.nodes or [NodeReport("none", "")]:
        if node_verdict(node) is Status.ERROR and not node.counts[Status.ERROR]:
            node = node.adding(
                Result.of(Check.COMPLETE, Status.ERROR, Cause.NOT_REACHED, "the report is incomplete")
            )
        counts = node.counts
        skipped = sum(counts[status] for status in _SKIPPED)
        yield (
            f'<testsuite name="{markup(node.node)}" tests="{sum(counts.values())}" '
            f'failures="{counts[Status.FAIL]}" errors="{counts[Status.ERROR]}" skipped="{skipped}">\n'
        )
        for result in node.results:
            yield _case(node, result)
        yield "</testsuite>\n"
    yield "</testsuites>\n"


def _case(node: NodeReport, result: Result) -> str:
    opening = f'<testcase classname="{markup(node.node)}" name="{markup(_case_name(result))}"'
    if result.status is Status.PASS:
        return f"{opening}/>\n"
    message = markup(f"{result.status.value}: {result.cause}: {result.message}")
    if result.status is Status.WARN:
        return f"{opening}><system-out>{message}</system-out></testcase>\n"
    element = _FAILURE_ELEMENTS.get(result.status, "skipped")
    return f'{opening}><{element} message="{message}">{markup(result.remedy)}</{element}></testcase>\n'


def _case_name(result: Result) -> str:
    words = [result.check, *result.parents, result.module]
    if result.gpu is not None:
        words.append(f"GPU {result.gpu}")
    return " ".join([word for word in words if word])
