"""One line with performance data, for Nagios, Icinga and NHC."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from modproof.base.text import counted, one_line, some
from modproof.compliance.standing import Overview
from modproof.render.wording import by_verdict, instance_line, remarks
from modproof.results.findings import findings
from modproof.results.model import FAULTS, Status
from modproof.results.verdict import verdict

_STATES = {Status.PASS: "OK", Status.WARN: "WARNING", Status.FAIL: "CRITICAL", Status.ERROR: "UNKNOWN"}


def render(overview: Overview) -> Iterator[str]:
    report = overview.report
    faults = [finding for finding in findings(report) if finding.status in FAULTS]
    if faults:
        others = list(dict.fromkeys(finding.cause for finding in faults))[1:]
        summary = one_line(f"{faults[0].cause}: {instance_line(faults[0].instances[0], overview)}", 160)
        summary += f"; also {some(others, 2)}" * bool(others)
    else:
        summary = "; ".join([f"{counted(len(report.nodes), 'node')} checked", *remarks(report)[:1]])
    groups, results = by_verdict(report), sum((node.counts for node in report.nodes), Counter[Status]())
    data = [f"nodes_{status.value}={len(groups.get(status, ()))}" for status in _STATES]
    data += [f"{status.value}={results[status]}" for status in (*_STATES, Status.BLOCKED, Status.WAIVED)]
    summary = one_line(summary, 300).replace("|", "/")
    yield f"MODPROOF {_STATES[verdict(report)]} - {summary} | {' '.join(data)}\n"
