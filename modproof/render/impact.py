"""The prediction of `modproof impact`, as text and as JSON."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator

from modproof.base import nodesets
from modproof.base.records import to_data
from modproof.base.text import counted
from modproof.compliance.impact.prediction import Outlook, Prediction
from modproof.render.brevity import Brevity
from modproof.results.jsonform import SCHEMA
from modproof.results.module_id import ModuleId

_PLURALS = {
    "site-entry": "Entries of the site file",
    "gpu": "GPUs",
    "toolkit": "Toolkits",
    "profiler": "Profilers",
    "application": "Applications",
    "module": "Modules",
    "default": "Defaults",
    "alias": "Aliases",
}
_WORDS = {
    Outlook.BREAKS: "would break",
    Outlook.MAY_BREAK: "may break",
    Outlook.MOVES: "would move",
    Outlook.NOT_JUDGED: "were not judged",
    Outlook.ALREADY_BROKEN: "need it too, and are broken already",
    Outlook.REMOVED: "would be removed",
    Outlook.GAINS: "would gain",
}
_WORDS_FOR_A_GPU = {
    ("toolkit", Outlook.WORKS): "could build for it",
    ("toolkit", Outlook.BY_JIT): "could build for it only by JIT",
    ("toolkit", Outlook.BREAKS): "could not build for it",
    ("profiler", Outlook.WORKS): "could profile on it",
    ("profiler", Outlook.BREAKS): "could not profile on it",
    ("application", Outlook.WORKS): "would run natively",
    ("application", Outlook.BY_JIT): "would run by JIT",
    ("application", Outlook.BREAKS): "would not run",
}
_MAX_LINES = 40


def as_text(question: dict[str, object], prediction: Prediction, brevity: Brevity) -> Iterator[str]:
    """Yields the lines of the prediction. `question` is the option that was given, as {"gpu": "B200"}."""
    ((option, value),) = question.items()
    subject = " ".join(value) if isinstance(value, list) else value
    dates = " to ".join(dict.fromkeys([prediction.dates[0], prediction.dates[-1]]))
    basis = f"{counted(len(prediction.nodes), 'node')}, checked {dates}"
    yield brevity.line(f"A prediction for --{option} {subject}, from {basis}. Nothing was tried.")
    for (outlook, kind), lines in _sections(prediction, brevity).items():
        words = _WORDS_FOR_A_GPU.get((kind, outlook)) if option == "gpu" else None
        yield f"\n{_PLURALS[kind]} that {words or _WORDS[outlook]} ({len(lines):,}):"
        yield from brevity.lines(lines, _MAX_LINES)
    if gaps := _gaps(prediction):
        yield ""
        yield from map(brevity.line, gaps)
    elif not prediction.breaks_something:
        yield "\nNothing that was judged would break."


def as_json(question: dict[str, object], prediction: Prediction) -> str:
    """Returns the prediction as JSON. docs/reference/changes.md describes the keys."""
    effects = [{**to_data(effect), "nodes": nodes} for effect, nodes in prediction.effects.items()]
    data = {
        "schema": SCHEMA,
        "prediction": question,
        "nodes": prediction.nodes,
        "too_old": prediction.too_old,
        "unseen": prediction.unseen,
        "effects": effects,
    }
    return json.dumps(data)


def _sections(prediction: Prediction, brevity: Brevity) -> dict[tuple[Outlook, str], list[str]]:
    """Returns a line for each effect, grouped by the outlook and by the kind of thing affected."""
    sections = defaultdict(list)
    for effect, nodes in prediction.effects.items():
        line = ": ".join(filter(None, (ModuleId(effect.name, effect.parents).label, effect.reason)))
        if len(nodes) < len(prediction.nodes):
            line += f" (on {nodesets.fold(nodes)})"
        sections[effect.outlook, effect.kind].append(f"  {brevity.line(line)}")
    return sections


def _gaps(prediction: Prediction) -> list[str]:
    """Returns the lines about nodes for which the prediction is incomplete or missing."""
    lines = []
    if prediction.too_old:
        lines.append(
            f"{nodesets.fold(prediction.too_old)}: the report is too old to answer in full, since it records "
            "neither dependencies nor GPU code; check the node again"
        )
    if prediction.unseen:
        lines.append(f"{nodesets.fold(prediction.unseen)}: left out, since no full run saw the modules")
    return lines
