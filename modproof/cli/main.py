"""Runs one command. Any error exits with 3, so that the exit codes 0, 1 and 2 are always a verdict."""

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

# Each command has a module of its name, with `add_arguments(parser)` and `run(arguments) -> exit code`.
COMMANDS = {
    "check": "check the modules and GPUs of this node",
    "doctor": "say why ncu, or a GPU program, does not work in your own shell",
    "sweep": "check many nodes over ssh or Slurm",
    "bench": "run the GPU health benchmarks on this node",
    "report": "report on the cluster from a store or from saved reports",
    "waive": "print waivers that accept exactly today's faults",
    "diff": "say what changed between two reports, or two dates",
    "impact": "predict what a removal, a new GPU or a new driver would break",
    "retire": "end stored faults that no run will check again, or accept files that you removed",
    "docs": "write the CUDA page and the module catalogue for the site's documentation",
    "timing": "compare kernel times from ncu and nsys",
    "init": "print a draft of the site file, from this node or from a store",
    "list": "list the CUDA releases, with their ncu versions and GPU architectures",
    "explain": "say what a cause or an error message means, and how to fix it",
    "completion": "print a shell completion script",
}
_EPILOG = (
    "Start with 'modproof check' on a node. 'modproof COMMAND --help' lists the options of a command. "
    "A check exits with 0 for a pass, 1 for a warning, 2 for a failure, and 3 if it could not find out."
)


def build_parser(names: Sequence[str] = tuple(COMMANDS)) -> Parser:
    """Returns the parser. Only the named commands get their arguments, since each import takes time."""
    description = "Proves that a cluster's modules and GPU profiling work for an ordinary user."
    parser = Parser(prog="modproof", description=description, epilog=_EPILOG)
    parser.add_argument("--version", action="version", version=f"modproof {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in names:
            module = importlib.import_module(f"modproof.cli.{name}")
            module.add_arguments(command)
            command.shorten_usage()
            command.set_defaults(run=module.run, build_full_parser=build_parser)
    return parser


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise Interrupted(f"stopped by {signal.Signals(number).name}")


def _time_limits(arguments: argparse.Namespace) -> contextlib.AbstractContextManager[None]:
    """Arms the watchdog, if the command has --timeout and --deadline."""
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
    # The garbage collector runs seldom, because a run makes many lasting objects and few cycles. Each of
    # its passes would also copy the memory pages that the workers share.
    gc.set_threshold(100_000)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # Keep ignoring it, as under nohup.
            signal.signal(number, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Under cron there is no locale to give the encoding.
            stream.reconfigure(encoding="utf-8", errors="replace")
    code = dispatch(sys.argv[1:])
    gc.freeze()  # Otherwise Python scans every object several times while it exits.
    sys.exit(code)
