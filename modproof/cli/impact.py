"""modproof impact"""

from __future__ import annotations

import argparse
import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import partial

from modproof.base import clock, nodesets
from modproof.base.errors import InputError
from modproof.base.text import one_line
from modproof.cli import options
from modproof.cli.deliver import add_all, add_text_or_json, write
from modproof.cli.parser import Parser
from modproof.cli.sources import add_reports, add_store, required_histories
from modproof.compliance.impact.hardware import effects_of_driver, effects_of_gpu
from modproof.compliance.impact.prediction import Effect, Prediction, last_complete_runs, predict
from modproof.compliance.impact.removal import (
    effects_of_removing,
    is_a_library,
    matches_module,
    unused_libraries,
)
from modproof.compliance.site_rules.current_report import why_stale
from modproof.config import inventory
from modproof.config.site import Site
from modproof.render import impact
from modproof.render.brevity import Brevity
from modproof.results.modules import distinct_stacks
from modproof.results.report import NodeReport
from modproof.results.verdict import UNKNOWN


def _driver(text: str) -> str:
    found = re.fullmatch(r"[rRvV]?([0-9]{3,4}(?:\.[0-9]{1,3}){0,2})", text.strip())
    if not found:
        raise argparse.ArgumentTypeError(f"'{text}' is not a driver's version, such as 590 or 590.48.01")
    return found[1]


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof impact`."""
    add_reports(parser)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add(
        "--remove",
        action="append",
        metavar="MODULE",
        help="predict the removal of a module (name, glob or file) or a system library; can be repeated",
    )
    add("--gpu", metavar="MODEL", help="predict a new GPU model, such as B200 or sm_100")
    add("--driver", type=_driver, metavar="VERSION", help="predict a new driver, such as 590")
    add_store(parser)
    add_text_or_json(parser)
    add_all(parser)
    options.add_site(parser)
    options.add_time_limits(parser)


def run(arguments: argparse.Namespace) -> int:
    """Writes the prediction, and returns the exit code."""
    site = options.site_from(arguments)
    histories = required_histories(arguments, site)
    runs, unseen = last_complete_runs(histories)
    if not runs:
        raise InputError("no run saw all the modules of a node, so there is nothing to predict from")
    prediction = predict(runs, unseen, _predictor(arguments, runs, site))
    given = vars(arguments)
    question = {name: given[name] for name in ("remove", "gpu", "driver") if given[name] is not None}
    if arguments.format == "json":
        lines = [impact.as_json(question, prediction)]
    else:
        lines = list(impact.as_text(question, prediction, Brevity(arguments.all)))
        for library, nearest in unused_libraries(arguments.remove or (), runs).items():
            hint = f"; the nearest name that one takes is {nearest}" if nearest else ""
            lines.append(one_line(f"No module is known to take {library} from the OS{hint}."))
        max_age = timedelta(hours=site.report.max_age_hours)
        if stale := [node.node for node in runs if why_stale(node, clock.now(), max_age)]:
            lines.append(
                one_line(
                    f"{nodesets.fold(stale)}: the last full run is old, so the prediction may be out of date"
                )
            )
    write([f"{line}\n" for line in lines], arguments.output, site)
    return _exit_code(prediction)


def _exit_code(prediction: Prediction) -> int:
    """Returns 1 if something would break, 3 if something could not be judged, and otherwise 0."""
    is_any_run_recent = len(prediction.too_old) < len(prediction.nodes)
    breaks_the_site_file = any(effect.kind == "site-entry" for effect in prediction.effects)
    if breaks_the_site_file or (prediction.breaks_something and is_any_run_recent):
        return 1
    return UNKNOWN if prediction.too_old or prediction.unseen or prediction.has_doubts else 0


def _predictor(
    arguments: argparse.Namespace, runs: Sequence[NodeReport], site: Site
) -> Callable[[NodeReport], Iterable[Effect]]:
    if arguments.remove:
        _require_modules(arguments.remove, runs)
        return partial(effects_of_removing, arguments.remove, site)
    if arguments.driver:
        if not any(node.gpus for node in runs):
            raise InputError("no run saw a GPU, so there is no driver to compare with")
        return partial(effects_of_driver, arguments.driver)
    return partial(effects_of_gpu, _sm_of(arguments.gpu, runs), site.rules)


def _require_modules(patterns: Sequence[str], runs: Sequence[NodeReport]) -> None:
    names = {str(name) for stack in distinct_stacks(runs) for name in stack.names}
    for pattern in patterns:
        if not (is_a_library(pattern) or any(matches_module(pattern, name) for name in names)):
            nearest = difflib.get_close_matches(pattern, names, n=1)
            hint = f"; the nearest is '{nearest[0]}'" if nearest else ""
            raise InputError(
                f"no module in the reports matches '{pattern}'{hint}; a new module needs a run first"
            )


def _sm_of(model: str, runs: Sequence[NodeReport]) -> int:
    """Returns the `sm` number of a GPU model. A value that a node reported wins over the inventory."""
    if spelled := re.fullmatch(r"(?i)sm_?([0-9]{2,3})|([0-9]{1,2})\.([0-9])", model.strip()):
        return int("".join(filter(None, spelled.groups())))
    for gpu in {gpu for node in runs for gpu in node.gpus}:
        sm = inventory.sm_of(gpu.compute_capability or "")
        if sm and inventory.model_matches(inventory.short_model(gpu.model), model):
            return sm
    if sm := inventory.sm_of_model(model):
        return sm
    known = [name for facts in inventory.architectures().values() for name in facts.models]
    raise InputError(
        f"the GPU '{model}' is not known; give its sm, such as sm_100, or one of {', '.join(known)}"
    )
