"""Options that several commands share."""

from __future__ import annotations

import argparse
import difflib
import math
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from modproof.base import watchdog
from modproof.base.errors import InputError
from modproof.base.nodesets import NODE_NAME
from modproof.base.text import one_line
from modproof.cli.parser import Parser, Topic
from modproof.config.check_files import CheckFolder
from modproof.config.check_names import names_in
from modproof.config.plan import DEFAULT_TIMEOUT, Options
from modproof.config.site import Site, load_site, site_path
from modproof.config.skips import SkippedCheck
from modproof.results.check_ids import TRAITS, is_site_check
from modproof.results.figures import Reference, references_from
from modproof.results.jsonform import read_report


def positive_number(text: str) -> float:
    """Returns an argument as a number above 0 and below ten million."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < 1e7:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0 and below ten million")
    return number


def positive_integer(text: str) -> int:
    """Returns an argument as a whole number above 0."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _node_name(text: str) -> str:
    if not NODE_NAME.match(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a node name")
    return text


def _skipped_checks(text: str) -> list[str]:
    try:
        return [str(SkippedCheck(name)) for name in re.split(r",(?![^\[]*\])", text) if name.strip()]
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_site(parser: Parser) -> None:
    """Adds --site."""
    parser.add_argument(
        "--site",
        type=Path,
        metavar="FILE",
        help="the site file (default: $MODPROOF_SITE, else /etc/modproof/site.yaml)",
    )


def add_node_name(parser: Parser) -> None:
    """Adds --node-name."""
    parser.section(Topic.SETTING).add_argument(
        "--node-name",
        type=_node_name,
        metavar="NAME",
        help="this node's name (default: its name in Slurm, else its hostname)",
    )


def add_observing(parser: Parser) -> None:
    """Adds the options that say which module trees are checked, as which user, and how fast."""
    add_site(parser)
    add = parser.section(Topic.SETTING).add_argument
    add(
        "--modulepath", metavar="DIR[:DIR]", help="the module trees to check (default: the site's MODULEPATH)"
    )
    add("--user", metavar="NAME", help="the user to check as when root starts modproof (default: nobody)")
    parser.section(Topic.LIMITS).add_argument(
        "--jobs",
        type=positive_integer,
        metavar="N",
        help="how many steps run at once on a node (default: its usable CPUs)",
    )
    add_time_limits(parser, "the whole run on one node")


def add_time_limits(parser: Parser, covering: str = "the whole command") -> None:
    """Adds --timeout and --deadline. A command that has them runs under the watchdog."""
    add = parser.section(Topic.LIMITS).add_argument
    add(
        "--timeout",
        type=positive_number,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="time limit for one step, such as one load (default: %(default)g)",
    )
    add("--deadline", type=positive_number, metavar="SECONDS", help=f"time limit for {covering}")


def add_checking(parser: Parser) -> None:
    """Adds the options that say what is checked on a node, and how."""
    add = parser.add_argument
    add(
        "patterns",
        nargs="*",
        metavar="PATTERN",
        help="a module, a name without a version, a glob or a modulefile (default: every module)",
    )
    add("--dependents", action="store_true", help="also check the modules that depend on these")
    add(
        "--node-only",
        action="store_true",
        help="check only the node (GPUs, mounts, profiling), and not each module",
    )
    add("--deep", action="store_true", help="also run each module's software, in a sandbox")
    add(
        "--quick",
        action="store_true",
        help="reuse stored results for modules whose files have not changed; needs --store",
    )
    parser.section(Topic.LIMITS).add_argument(
        "--plain-loads", action="store_true", help="start Lmod again for every load, which is slower"
    )
    add_observing(parser)
    add_checks(parser)
    add = parser.section(Topic.SCOPE).add_argument
    add("--exclude", action="append", default=[], metavar="GLOB", help="skip these modules; can be repeated")
    add(
        "--skip",
        type=_skipped_checks,
        action="extend",
        default=[],
        metavar="CHECK",
        help="skip this check; can be repeated",
    )
    add("--probe-unsupported", action="store_true", help="also try toolkits on GPUs that they do not support")
    add(
        "--probe-busy",
        action="store_true",
        help="also run on GPUs that are in use; this can end a user's profile",
    )
    add("--bench", action="store_true", help="also run the GPU health benchmarks")
    add_baseline(parser)


def add_checks(parser: Parser) -> None:
    """Adds --checks."""
    parser.section(Topic.SCOPE).add_argument(
        "--checks",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="also run your own checks in DIR",
    )


def add_baseline(parser: Parser) -> None:
    """Adds --baseline."""
    parser.section(Topic.SCOPE).add_argument(
        "--baseline",
        type=Path,
        metavar="REPORT",
        help="compare benchmarks with this JSON report of a good run",
    )


def site_from(arguments: argparse.Namespace) -> Site:
    """Reads the site file, within the time limits."""
    with watchdog.waiting_for("the site file"):
        path = site_path(arguments.site)
    with watchdog.waiting_for(f"the site file {path}"):
        return load_site(arguments.site)


def options_from(arguments: argparse.Namespace, site: Site) -> Options:
    """Returns the options for a run on one node. An option that the command lacks keeps its default."""
    given = {name: value for name, value in vars(arguments).items() if name in Options.__dataclass_fields__}
    _refuse_conflicts(given)
    folders = (arguments.modulepath or "").split(":")
    given["modulepath"] = tuple(os.path.abspath(folder) for folder in folders if folder)
    given["patterns"] = tuple(map(_with_its_folder, given.get("patterns", ())))
    given["exclude"] = tuple(given.get("exclude", ()))
    given["skip"] = tuple(given.get("skip", ()))
    given["checks"] = tuple(folder.absolute() for folder in given.get("checks", ()))
    if given.get("store"):
        given["store"] = given["store"].absolute()
    if given.get("bench"):
        baseline = arguments.baseline or site.bench.baseline
        if baseline:
            given["references"] = _read_baseline(baseline)
    options = Options(**given)
    _require_known_checks(options, site)
    return options


def _refuse_conflicts(given: Mapping[str, object]) -> None:
    """Raises InputError for options that exclude each other, or that lack another option."""
    if given.get("dependents") and not given.get("patterns"):
        raise InputError(
            "--dependents needs the names or modulefiles of the modules whose dependents you want"
        )
    if given.get("node_only") and (given.get("patterns") or given.get("bench")):
        raise InputError("--node-only leaves the modules out, so it takes neither patterns nor --bench")
    if given.get("node_only") and given.get("deep"):
        raise InputError("--node-only leaves the modules out, so it cannot be --deep")
    if given.get("quick") and not given.get("store"):
        raise InputError("--quick keeps its state in a store; give --store DIR")


def _with_its_folder(pattern: str) -> str:
    """Makes a short path such as `1.3.lua` absolute, since only its folder tells which module it is."""
    is_short = pattern.count("/") < 2 or pattern.startswith("..")
    return os.path.abspath(pattern) if is_short and os.path.isfile(pattern) else pattern


def _require_known_checks(options: Options, site: Site) -> None:
    """Refuses an unknown check in --skip. One in the site file only warns: it may come with --checks."""
    not_built_in = [name for name in (*options.skip, *site.skip_checks) if is_site_check(name)]
    if not not_built_in:
        return
    known = set(TRAITS)
    for top in (*map(Path, site.checks), *options.checks):
        with watchdog.waiting_for(f"the checks in {top}"):
            for path in CheckFolder.read(top, site.trust).check_files:
                known.update(
                    spelling for name in names_in(path) for spelling in (name, f"{path.stem}.{name}")
                )
    for name in not_built_in:
        if name.partition("[")[0] not in known:
            nearest = difflib.get_close_matches(name, sorted(known), n=1, cutoff=0)[0]
            problem = f"there is no check '{name}' to skip; the nearest is '{nearest}'"
            if name in options.skip:
                raise InputError(problem)
            print(f"modproof: skip_checks: {one_line(problem)}", file=sys.stderr)


def _read_baseline(baseline: Path | str) -> tuple[Reference, ...]:
    with watchdog.waiting_for(f"the baseline {baseline}"):
        report = read_report(Path(baseline))
    references = references_from(report.nodes, "the baseline")
    if not references:
        raise InputError(f"{baseline} holds no benchmark that passed, so it is no baseline")
    return tuple(references)
