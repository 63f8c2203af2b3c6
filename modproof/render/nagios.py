"""The report as one line with performance data, for Nagios, Icinga and NHC."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from modproof.base.text import counted, one_line, some
from modproof.compliance.summary.module_table import State, count_states
from modproof.compliance.summary.overview import Overview
from modproof.render.remarks import remarks
from modproof.render.wording import by_verdict, instance_line
from modproof.results.findings import findings
from modproof.results.report import Report
from modproof.results.result import FAULTS, Status
from modproof.results.verdict import verdict

_STATES = {Status.PASS: "OK", Status.WARN: "WARNING", Status.FAIL: "CRITICAL", Status.ERROR: "UNKNOWN"}


def render(overview: Overview) -> Iterator[str]:
    """Yields the one line: the state, a summary, and the counts of nodes, results and modules."""
    state = _STATES[verdict(overview.report)]
    states = count_states(overview.report.nodes)
    # Nagios would read a bar in the summary as the start of the performance data.
    summary = one_line(_summary(overview, states), 300).replace("|", "/")
    yield f"MODPROOF {state} - {summary} | {_performance_data(overview.report, states)}\n"


def _summary(overview: Overview, states: Counter[State]) -> str:
    """Returns the worst fault and the other causes or, with no fault, the counts and the first remark."""
    report = overview.report
    faults = [finding for finding in findings(report) if finding.status in FAULTS]
    if not faults:
        checked = f"{counted(len(report.nodes), 'node')} checked"
        if states:
            checked += (
                f", {counted(states[State.RUNS], 'module')} ran, {states[State.LINKS]:,} only load and link"
            )
        return "; ".join([checked, *remarks(overview)[:1]])
    worst = faults[0]
    summary = one_line(f"{worst.cause}: {instance_line(worst.instances[0], overview)}", 160)
    causes = list(dict.fromkeys(str(finding.cause) for finding in faults))
    if len(causes) > 1:
        summary += f"; also {some(causes[1:], 2)}"
    return summary


def _performance_data(report: Report, states: Counter[State]) -> str:
    groups = by_verdict(report)
    results: Counter[Status] = Counter()
    for node in report.nodes:
        results.update(node.counts)
    data = [f"nodes_{status.value}={len(groups.get(status, ()))}" for status in _STATES]
    data += [f"{status.value}={results[status]}" for status in (*_STATES, Status.BLOCKED, Status.WAIVED)]
    data += [f"modules_ran={states[State.RUNS]}", f"modules_only_linked={states[State.LINKS]}"]
    return " ".join(data)
