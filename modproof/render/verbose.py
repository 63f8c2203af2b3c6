"""What -v adds to the text: what was checked for each module, and the commands that repeat it."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from modproof.base import nodesets
from modproof.base.text import counted
from modproof.render.brevity import INDENT, Brevity
from modproof.results.causes import Cause
from modproof.results.check_ids import DEEP_CHECKS, TRAITS, Check
from modproof.results.evidence import Evidence
from modproof.results.module_id import NO_MODULE, ModuleId
from modproof.results.report import NodeReport, Report
from modproof.results.result import Result, Status

_NOUNS = {"programs": "program", "libraries": "library file", "sanity_paths": "sanity path", "files": "file"}
_LONGEST_COMMAND = 4000
_RUN_ORDER = {check: position for position, check in enumerate(TRAITS)}


def details(report: Report, brevity: Brevity) -> list[str]:
    """Returns the lines that -v adds. Nodes with the same checks, statuses and commands are shown once."""
    alike: dict[object, list[NodeReport]] = defaultdict(list)
    for node in report.nodes:
        outline = tuple((result.key, result.status, *_texts(result, Evidence.RAN)) for result in node.own)
        alike[id(node.stack), outline].append(node)
    lines = []
    for nodes in alike.values():
        if len(report.nodes) > 1:
            lines.append(brevity.line(f"on {nodesets.fold(node.node for node in nodes)}:"))
        lines += _checks_and_commands(nodes[0], brevity)
        reasons = (
            *_why_plain_loads(nodes[0]),
            *_why_not_reused(nodes[0], brevity),
            *_what_did_not_run(nodes[0]),
            *_notes(nodes[0]),
        )
        lines += map(brevity.line, reasons)
    return lines


def _checks_and_commands(node: NodeReport, brevity: Brevity) -> Iterator[str]:
    """Yields, for the node and for each module, the outcome of its checks and the commands to repeat them."""
    by_module: dict[ModuleId, list[Result]] = {NO_MODULE: []}
    for result in sorted(node.results, key=_position_in_a_run):
        by_module.setdefault(result.module_id, []).append(result)
    for module, results in by_module.items():
        subject = module.label if module != NO_MODULE else "the node"
        yield brevity.line(f"{subject}: {_outcomes(results)}", _LONGEST_COMMAND)
        for command in dict.fromkeys(command for result in results for command in _commands(result)):
            yield from _as_pasted(command, brevity)


def _as_pasted(command: str, brevity: Brevity) -> Iterator[str]:
    """Yields the lines of a command. Later lines keep their own indentation, so that they can be pasted."""
    first, *others = command.split("\n")
    yield INDENT + brevity.line(first, _LONGEST_COMMAND)
    for line in others:
        yield " " * (len(line) - len(line.lstrip(" "))) + brevity.line(line, _LONGEST_COMMAND)


def _position_in_a_run(result: Result) -> int:
    """Returns the position of the result's check in a run. A site's checks come last.

    Commands are shown in this order because one may need an earlier one, as the kernel needs nvcc.
    """
    return _RUN_ORDER.get(result.check, len(TRAITS))


def _outcomes(results: Sequence[Result]) -> str:
    """Returns a summary such as 'pass: load, paths; fail: programs; looked at 3 programs'."""
    checks: dict[Status, list[str]] = defaultdict(list)
    counts = []
    for result in results:
        checks[result.status].append(result.check if result.gpu is None else f"{result.check}@{result.gpu}")
        numbers = _mapping(result, Evidence.COUNTED)
        for name, noun in _NOUNS.items():
            if isinstance(number := numbers.get(name), int) and number:
                counts.append(counted(number, noun))
    parts = [f"{status.value}: {', '.join(names)}" for status, names in checks.items()]
    return "; ".join([*parts, f"looked at {', '.join(counts)}"] if counts else parts)


def _commands(result: Result) -> list[str]:
    """Returns the shell commands that repeat one check by hand."""
    if result.check == Check.LOAD and result.module and result.cause != Cause.SKIPPED:
        order = _texts(result, Evidence.LOADS) or (*result.parents, result.module)
        purge = [] if result.evidence.get("after_login") else ["module purge"]
        loads = " && ".join([*purge, *(f"module load {shlex.quote(name)}" for name in order)])
        return [" ".join([loads, *map(shlex.quote, _texts(result, Evidence.VARIANTS))])]
    broken = [*_mapping(result, Evidence.PROGRAMS), *_mapping(result, Evidence.LIBRARIES)]
    broken = [path for path in broken if path.startswith("/")]  # Others name functions and variables.
    if broken and result.check in (Check.PATHS, Check.PROGRAMS):
        tool = "ls -lL" if result.check == Check.PATHS else "ldd -r"
        return [f"{tool} {shlex.quote(path)}" for path in broken]
    on_gpu = "" if result.gpu is None else f"CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES={result.gpu} "
    return [on_gpu + command for command in _texts(result, Evidence.RAN)]


def _texts(result: Result, key: str) -> list[str]:
    """Returns the list under an evidence key. A site's check or a saved report may hold anything there."""
    value = result.evidence.get(key)
    return list(map(str, value)) if isinstance(value, list) else []


def _mapping(result: Result, key: str) -> Mapping[str, Any]:
    value = result.evidence.get(key)
    return value if isinstance(value, dict) else {}


def _why_plain_loads(node: NodeReport) -> list[str]:
    """Returns a line that says why the run used plain loads and not the fast ones, if it did."""
    for result in node.own:
        if result.check == Check.MODULE_SYSTEM and (why := result.evidence.get(Evidence.PLAIN_LOADS_BECAUSE)):
            return [f"used plain loads: {why}"]
    return []


def _why_not_reused(node: NodeReport, brevity: Brevity) -> list[str]:
    modules_by_reason = defaultdict(list)
    for result in node.stack.results:
        if result.check == Check.LOAD and (why := result.evidence.get(Evidence.NOT_REUSED)):
            modules_by_reason[str(why)].append(result.module or "")
    return [f"not reused: {brevity.some(modules)}: {why}" for why, modules in modules_by_reason.items()]


def _notes(node: NodeReport) -> list[str]:
    """Returns notes on problems that are no fault, and on modules that had nothing to inspect.

    An example is a broken package that was only installed as a dependency.
    """
    lines = []
    for result in node.stack.results:
        if result.check in TRAITS:
            lines += [
                f"note: {result.module}: {name} {text}"
                for name, text in _mapping(result, Evidence.NOTES).items()
            ]
        if Evidence.NOTHING_TO_LOOK_AT in result.evidence:
            lines.append(f"note: {result.module}: the module names no program, library or file to check")
    return lines


def _what_did_not_run(node: NodeReport) -> list[str]:
    lines = []
    for result in node.stack.results:
        if result.check in DEEP_CHECKS:
            for command in _texts(result, Evidence.NOT_REPLAYED):
                lines.append(f"not replayed: {result.module}: {command}")
            for name, why in _mapping(result, Evidence.NOT_JUDGED).items():
                lines.append(f"not judged: {result.module}: {name}: {why}")
    return lines
