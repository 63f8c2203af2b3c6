"""The entries for faults and waivers in the text report."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from modproof.base.text import counted, one_line, some
from modproof.compliance.summary.overview import Overview
from modproof.compliance.waivers.applying import MATCHES_NOTHING
from modproof.render import wording
from modproof.render.brevity import INDENT, Brevity, more
from modproof.results.causes import CAUSES, Cause
from modproof.results.evidence import Evidence
from modproof.results.findings import Finding, Instance
from modproof.results.result import Status

_COLOURS = {Status.FAIL: "31", Status.ERROR: "35", Status.WARN: "33", Status.WAIVED: "36", Status.PASS: "32"}
_MAX_INSTANCES = 8
_MAX_LISTED_SINGLY = 3
# Under these evidence keys, a check keeps the full list that its message shortens. --all shows them.
_FULL_LISTS = (
    Evidence.PROGRAMS,
    Evidence.LIBRARIES,
    Evidence.FAILED,
    "folders",
    "unusable",
    "missing_modules",
    "missing_sanity_paths",
    "lacking",
    "removed",
    "uncached",
    "lost",
    "denied",
    "missing",
    "differences",
)


def label(status: Status, colour: bool) -> str:
    """Returns the status as it appears at the start of a line, such as `FAIL  `."""
    word = f"{status.value.upper():<6}"
    return f"\x1b[1;{_COLOURS[status]}m{word}\x1b[0m" if colour else word


def fault_lines(found: Sequence[Finding], overview: Overview, colour: bool) -> list[str]:
    """Returns an entry for each cause. Waived faults are already known, so only --all shows them in full."""
    lines: list[str] = []
    waived = []
    for finding in found:
        if finding.status is Status.WAIVED and not overview.show_all:
            waived += [(finding.cause, instance) for instance in finding.instances]
        else:
            lines += _entry(finding, overview, colour)
    return lines + [f"{label(Status.WAIVED, colour)} {line}" for line in _waived_lines(waived, overview)]


def waiver_lines(overview: Overview, shown: int = _MAX_LISTED_SINGLY) -> list[str]:
    """Returns a line for each waiver that needs attention, or one summary if there are more than `shown`."""
    brevity = Brevity(overview.show_all)
    if overview.show_all or len(overview.waivers) <= shown:
        return [
            f"waiver {note.state}: {brevity.line(wording.waiver_line(note, brevity))}"
            for note in overview.waivers
        ]
    days = defaultdict(list)
    for note in overview.waivers:
        days[note.state].append(note.waiver.until)
    parts = []
    for state, until in days.items():
        first = "" if state == MATCHES_NOTHING else f", the first on {min(until)}"
        parts.append(f"{state}: {len(until):,}{first}")
    return [f"waivers: {'; '.join(parts)}; --all lists them"]


def _entry(finding: Finding, overview: Overview, colour: bool) -> Iterator[str]:
    """Yields the heading of one finding, then its instances and their fixes."""
    brevity = Brevity(overview.show_all)
    known = CAUSES.get(finding.cause)
    meaning = f"  {known.meaning}" if known else ""
    yield f"{label(finding.status, colour)} {one_line(str(finding.cause))} ({finding.scope.value}){meaning}"
    shown = brevity.first(finding.instances, _MAX_INSTANCES)
    for _, group in groupby(shown, key=lambda instance: instance.own_remedy):
        alike = list(group)
        for instance in alike:
            yield from (INDENT + brevity.line(line) for line in _instance_lines(instance, overview))
        modules = dict.fromkeys(module for instance in alike for module in instance.modules)
        if remedy := alike[0].remedy_for(brevity.some(list(modules))):
            yield f"{INDENT}fix: {brevity.line(remedy)}"
    if len(finding.instances) > len(shown):
        yield more(len(finding.instances) - len(shown))


def _instance_lines(instance: Instance, overview: Overview) -> Iterator[str]:
    yield wording.instance_line(instance, overview)
    if command := wording.command_line(instance):
        yield command
    if overview.show_all:
        yield from _full_lists(instance)


def _full_lists(instance: Instance) -> Iterator[str]:
    """Yields a line for each item of the lists that the instance's message shortens."""
    for name in _FULL_LISTS:
        items = instance.example.evidence.get(name)
        if isinstance(items, dict):
            items = [f"{subject}: {text}" for subject, text in items.items()]
        if isinstance(items, list) and len(items) > 1:
            yield from (f"- {item}" for item in items)


def _waived_lines(waived: Sequence[tuple[Cause, Instance]], overview: Overview) -> list[str]:
    """Returns a line for each waived fault or, if there are many, one line that counts them."""
    if len(waived) <= _MAX_LISTED_SINGLY:
        return [
            one_line(f"{cause}: {wording.instance_line(instance, overview)}", 900)
            for cause, instance in waived
        ]
    causes = Counter(cause for cause, _ in waived)
    by_cause = some([f"{number} {cause}" for cause, number in causes.most_common()])
    line = f"{counted(len(waived), 'fault')} ({by_cause})"
    if blocked := {module for _, instance in waived for module in instance.blocked}:
        line += f", which block {counted(len(blocked), 'module')}"
    notes = [instance.example.evidence.get(Evidence.WAIVER) for _, instance in waived]
    if days := [str(note.get("until")) for note in notes if isinstance(note, dict)]:
        line += f"; the first waiver ends on {min(days)}"
    return [one_line(f"{line}; --all lists them")]
