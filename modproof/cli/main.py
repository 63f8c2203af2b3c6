"""Runs the verb. Any trouble exits 3, so that exit codes 0, 1 and 2 are always a verdict."""

from __future__ import annotations

import argparse
import contextlib
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType
from typing import NoReturn

from modproof import __version__
from modproof.base import watchdog
from modproof.base.errors import InputError, Interrupted
from modproof.base.redaction import Secrets
from modproof.base.text import one_line
from modproof.cli.parser import Parser
from modproof.results.verdict import UNKNOWN

# Each verb's module has `add_arguments(parser)` and `run(arguments) -> exit code`.
VERBS = {
    "check": "check this node",
    "doctor": "say why ncu, or a GPU program, does not work in your own shell",
    "sweep": "check many nodes over ssh or Slurm",
    "bench": "run the GPU health benchmarks on this node",
    "report": "merge and render saved reports",
    "waive": "print waivers that accept exactly today's faults",
    "diff": "say what changed between two reports, or two dates",
    "impact": "predict what a removal, a new GPU or a new driver would break",
    "retire": "end stored faults that no run will look at again, or accept a deliberate loss",
    "docs": "write the CUDA page and the module catalogue for the site's documentation",
    "timing": "compare kernel times from ncu and nsys",
    "init": "print a site file drafted from this node, or from a store",
    "list": "print the inventory of CUDA releases",
    "explain": "say what a cause or an error message means, and how to mend it",
    "completion": "print a shell completion script",
}


def build_parser(verbs: Sequence[str] = tuple(VERBS)) -> argparse.ArgumentParser:
    """Returns the parser. Only `verbs` get their arguments, since importing them all slows every start."""
    description = "Proves that a cluster's modules and GPU profiling work for an ordinary user."
    parser = Parser(prog="modproof", description=description)
    parser.add_argument("--version", action="version", version=f"modproof {__version__}")
    commands = parser.add_subparsers(dest="verb", metavar="COMMAND", required=True)
    for name, summary in VERBS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in verbs:
            verb = importlib.import_module(f"modproof.cli.{name}")
            verb.add_arguments(command)
            command.shorten_usage()
            command.set_defaults(run=verb.run, whole_parser=build_parser)
    return parser


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise Interrupted(f"stopped by {signal.Signals(number).name}")


def _time_limits(arguments: argparse.Namespace) -> contextlib.AbstractContextManager[None]:
    """Arms the watchdog, if the verb has --timeout and --deadline."""
    if "deadline" not in arguments:
        return contextlib.nullcontext()
    if "deadline_is_per_node" in arguments:
        return watchdog.armed(arguments.timeout, None)
    return watchdog.armed(arguments.timeout, arguments.deadline)


def dispatch(words: Sequence[str]) -> int:
    """Runs one command line, and returns its exit code."""
    try:
        arguments = build_parser(words[:1]).parse_args(words)
        with _time_limits(arguments):
            code: int = arguments.run(arguments)
            sys.stdout.flush()
        return code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return UNKNOWN
    except (InputError, KeyboardInterrupt) as error:
        problem = str(error) or "interrupted"
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        problem = "out of memory: the input is too large for this machine, or for its 'ulimit -v'"
    except Exception as error:
        if os.environ.get("MODPROOF_TRACEBACK"):
            sys.excepthook(type(error), error, error.__traceback__)
        problem = f"internal error: {type(error).__name__}: {error} (MODPROOF_TRACEBACK=1 shows where)"
    with contextlib.suppress(OSError):
        print(f"modproof: {one_line(Secrets().hide(problem), 1000)}", file=sys.stderr)
    return UNKNOWN


def main() -> NoReturn:
    """Runs the command line of this process, and exits with its code."""
    # A run makes many objects that last, and few cycles. Each pass of the collector also copies the
    # pages that workers share.
    gc.set_threshold(100_000)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # An ignored one stays so, as under nohup.
            signal.signal(number, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Under cron there is no locale to give the encoding.
            stream.reconfigure(encoding="utf-8", errors="replace")
    code = dispatch(sys.argv[1:])
    gc.freeze()  # Or Python would go through every object, several times, on its way out.
    sys.exit(code)
