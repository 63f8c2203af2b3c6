"""The list of every visible module, as a section and as data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from modproof.base.versions import natural_key
from modproof.compliance.summary.module_table import ModuleRow, State
from modproof.config.site import Site
from modproof.render.docs.blocks import Block, Span, Spans, code, headed, paragraph, spans, table
from modproof.render.docs.phrases import Clusters, titled
from modproof.render.module_cells import gpus_text, load_line, state_text

_MEANINGS = {
    State.RUNS: "its own software was run",
    State.LINKS: "its programs find their libraries, but were not run",
    State.RESTRICTED: "only some users may load it",
}


def section(clusters: Clusters, site: Site) -> Iterator[Block]:
    """Yields a table with a row for each version. Only a package's newest version shows the description."""
    for cluster in clusters:
        rows: list[list[Spans]] = []
        for package, versions in _by_package(cluster.catalogue):
            description = next(filter(None, (row.record.description for row in versions)), "")
            for row in versions:
                rows.append(
                    [spans(package), *_cells(row, site), spans(description if row is versions[0] else "")]
                )
        columns = ("Software", "Version", "Load with", "State", "GPUs", "Description")
        body = table(columns, rows)
        if body:
            body.insert(0, _legend(cluster.catalogue, cluster.stale_since))
        yield from headed(titled("Software", cluster, clusters), body)


def catalogue_data(rows: Sequence[ModuleRow]) -> list[dict[str, Any]]:
    """Returns the modules as JSON data."""
    entries = []
    for row in rows:
        record = row.record
        entry = {
            "module": record.name,
            "parents": list(record.parents),
            "default": record.default,
            "load": load_line(record),
            "launch": row.launch_lines,
            "state": row.state.value,
            "broken_only_on": sorted(row.broken_only_on, key=natural_key),
            "gpus": dict(sorted(row.gpus.items())),
            "description": record.description,
        }
        entries.append(entry)
    return entries


def _by_package(rows: Sequence[ModuleRow]) -> list[tuple[str, list[ModuleRow]]]:
    """Returns each package with its versions, the newest first."""
    versions = defaultdict(list)
    for row in reversed(rows):
        versions[row.record.package].append(row)
    return [(package, versions[package]) for package in sorted(versions, key=natural_key)]


def _cells(row: ModuleRow, site: Site) -> list[Spans]:
    record = row.record
    version = record.name.removeprefix(record.package).lstrip("/")
    note = site.module(record.name).known_bad
    return [
        spans(version, "(default)" if record.default and version else ""),
        spans(code(load_line(record)), *_launch_words(row)),
        spans(state_text(row), note and f"(known problem: {note})"),
        spans(gpus_text(row)),
    ]


def _launch_words(row: ModuleRow) -> list[str | Span]:
    """Returns the words on starting an MPI, as in: and start it with `srun --mpi=pmix` or `mpirun`."""
    words: list[str | Span] = []
    for line in row.launch_lines:
        words += ["or" if words else "and start it with", code(line)]
    return words


def _legend(rows: Sequence[ModuleRow], stale_since: str) -> Block:
    """Returns the paragraph that explains the table's states and its column of GPUs."""
    states = {row.state for row in rows}
    meanings = [
        f'"{state.value.capitalize()}": {text}.' for state, text in _MEANINGS.items() if state in states
    ]
    gpus = ""
    if any(row.gpus for row in rows):
        gpus = "The GPUs column lists this cluster's models that the software has code for."
    when = f", which was on {stale_since}" if stale_since else ""
    return paragraph(f"Each state is from the last check as an ordinary user{when}.", *meanings, gpus)
