"""Converts reports to and from their published JSON form."""

from __future__ import annotations

import dataclasses
import json
import marshal
import os
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from modproof.base import watchdog
from modproof.base.clock import parse_time, stamp
from modproof.base.errors import InputError
from modproof.base.memory import DoesNotFit, usable_memory
from modproof.base.records import RecordError, from_data, to_data, to_json
from modproof.base.text import read_text
from modproof.results.report import NodeReport, Report
from modproof.results.result import Result
from modproof.results.stack_results import StackResults, split
from modproof.results.upgrade import upgraded_node

SCHEMA = 1
MAX_BYTES = 2 << 30
_KNOWN_RESULTS: dict[bytes, Result] = {}


def header_data(node: NodeReport) -> dict[str, Any]:
    """Returns everything about a node except its results, as JSON data."""
    names = (field.name for field in dataclasses.fields(node) if field.name not in ("own", "stack"))
    return {name: to_data(getattr(node, name)) for name in names}


def read_header(data: Any) -> NodeReport:
    """Returns the node that `header_data` wrote, without results. Raises RecordError."""
    if isinstance(data, dict):
        data = {key: value for key, value in data.items() if key not in ("own", "stack")}
    node = from_data(NodeReport, data)
    try:
        return dataclasses.replace(node, started=stamp(parse_time(node.started)))
    except (ValueError, OverflowError):
        raise RecordError(f"started: {node.started!r} is not a time such as 2026-01-05T06:00:00Z") from None


def brief_data(node: NodeReport) -> dict[str, Any]:
    """Returns a node as JSON data, with only a digest in place of its stack results.

    The store keeps nodes in this form, and a sweep transfers them in it.
    """
    return {**header_data(node), "own": to_data(node.own), "stack": node.stack.digest}


def read_brief(data: Any) -> tuple[NodeReport, str]:
    """Reads what `brief_data` wrote. Raises RecordError.

    Returns the node without its stack results, and the digest of those results.
    """
    node, digest = read_header(data), from_data(str, data.get("stack"))
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise RecordError("stack: not a digest")
    return upgraded_node(dataclasses.replace(node, own=read_results(data.get("own")))), digest


def read_results(data: Any) -> tuple[Result, ...]:
    """Reads a list of results. Equal results become one shared object. Raises RecordError."""
    return tuple(map(_shared_result, from_data(list, data)))


def _shared_result(data: Any) -> Result:
    """Returns the result for this data, from a cache if the same data was read before.

    Most results are the same on other nodes and days, and a look-up costs less than validating the data.
    """
    try:
        # marshal is several times as fast as repr. Version 2 of its format is used, because later
        # versions may encode equal values differently.
        key_bytes = marshal.dumps(data, 2)
    except ValueError:
        raise RecordError("a result is nested too deeply") from None
    if key_bytes not in _KNOWN_RESULTS:
        _KNOWN_RESULTS[key_bytes] = from_data(Result, data)
    return _KNOWN_RESULTS[key_bytes]


def report_json(report: Report, more: Mapping[str, Any]) -> Iterator[str]:
    """Yields the JSON report in pieces, one result a line, so that a large one is never all in memory."""
    yield _without_closing_brace({"schema": SCHEMA, **more}) + ', "nodes": ['
    stack, stack_lines = None, []
    for index, node in enumerate(report.nodes):
        if node.stack is not stack:
            stack, stack_lines = node.stack, list(map(to_json, node.stack.results))
        yield ",\n" if index else "\n"
        yield _without_closing_brace(header_data(node)) + ', "results": [\n'
        yield ",\n".join([*map(to_json, node.own), *stack_lines])
        yield "\n]}"
    yield "]}\n"


def _without_closing_brace(data: Mapping[str, Any]) -> str:
    """Returns a JSON object without its closing brace, so that more keys can follow."""
    return json.dumps(data).removesuffix("}")


def _shared_object(known: dict[bytes, dict[str, Any]], data: dict[str, Any]) -> dict[str, Any]:
    """Keeps only one copy of each result while a report is parsed.

    Without this, the parsed data would take several times the size of the report.
    """
    return known.setdefault(marshal.dumps(data, 2), data) if "check" in data else data


def parse_report(text: str, source: object) -> Report:
    """Reads a JSON report. Raises InputError, which names `source`."""
    try:
        data = json.loads(text, object_hook=partial(_shared_object, {}))
    except json.JSONDecodeError as error:
        raise InputError(f"{source}:{error.lineno}: not a complete JSON report: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{source}: nested too deeply, or a number too long, for a report") from None
    if not isinstance(data, dict) or "schema" not in data or not isinstance(data.get("nodes"), list):
        raise InputError(f"{source}: not a modproof report: it needs 'schema' and 'nodes'")
    if data["schema"] != SCHEMA:
        raise InputError(
            f"{source}: format {data['schema']!r} is not known to this modproof, which reads {SCHEMA}"
        )
    stacks: dict[StackResults, StackResults] = {}
    nodes = []
    for number, entry in enumerate(data["nodes"], 1):
        try:
            header = read_header(entry)
            own, stack = split(read_results(entry.get("results")))
        except RecordError as error:
            raise InputError(f"{source}: node {number}: {error}") from None
        node = dataclasses.replace(header, own=own, stack=stacks.setdefault(stack, stack))
        nodes.append(upgraded_node(node))
    return Report(tuple(nodes))


def read_report(path: Path) -> Report:
    """Reads a saved JSON report. Raises InputError."""
    with watchdog.waiting_for(f"the report {path}"):
        os.path.exists(path)  # If the mount hangs, it hangs here, where there is a time limit.
    # Reading has no time limit: the file may be large, or a pipe from a sweep that is still running.
    with watchdog.waiting_for(f"the report {path}", limited=False):
        try:
            # For a moment, both the bytes and the text of the file are in memory.
            return parse_report(read_text(path, min(MAX_BYTES, usable_memory() // 3)), path)
        except MemoryError:
            pass  # Raise after this block. Until it ends, the error keeps all that was read in memory.
    raise InputError(f"{path}: {DoesNotFit()}")
