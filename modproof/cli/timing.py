"""modproof timing"""

from __future__ import annotations

import argparse
from pathlib import Path

from modproof.base.errors import InputError
from modproof.base.memory import usable_memory
from modproof.base.text import read_text, some
from modproof.cli.deliver import add_text_or_json, write
from modproof.cli.parser import Parser
from modproof.config.site import Site
from modproof.render.timing import timing_json, timing_text, timing_warnings
from modproof.timing.compare import compare
from modproof.timing.ncu_export import read_ncu
from modproof.timing.nsys_export import read_nsys

MAX_BYTES = 512 << 20


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof timing`."""
    add = parser.add_argument
    add("ncu_file", type=Path, metavar="NCU_FILE", help="what ncu printed, as CSV or text")
    add("nsys_file", type=Path, metavar="NSYS_FILE", help="what `nsys stats` printed, as CSV or text")
    add(
        "--decimal-mark",
        choices=(".", ","),
        metavar="MARK",
        help="the decimal mark ('.' or ','), if a number such as 1,234 is ambiguous",
    )
    add_text_or_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Writes the comparison of the two profilers' kernel times, and returns the exit code."""
    ncu = read_ncu(_read_export(arguments.ncu_file), arguments.ncu_file, arguments.decimal_mark)
    nsys = read_nsys(_read_export(arguments.nsys_file), arguments.nsys_file, arguments.decimal_mark)
    kernels = compare(ncu, nsys)
    if not any(kernel.ncu and kernel.nsys for kernel in kernels):
        in_ncu = some([kernel.kernel for kernel in kernels if kernel.ncu])
        in_nsys = some([kernel.kernel for kernel in kernels if kernel.nsys])
        raise InputError(f"no kernel is in both files: ncu has {in_ncu}; nsys has {in_nsys}")
    metric = ncu[0].metric
    warnings = timing_warnings(kernels, metric)
    if arguments.format == "json":
        text = timing_json(kernels, warnings, metric)
    else:
        text = timing_text(kernels, warnings)
    write([text], arguments.output, Site())
    return 0


def _read_export(path: Path) -> str:
    if path.suffix in (".ncu-rep", ".nsys-rep", ".qdrep", ".sqlite"):
        raise InputError(f"{path} is a binary report; export it with 'ncu --csv --import' or 'nsys stats'")
    # Its bytes, its text and its lines are all in memory at some point.
    return read_text(path, min(MAX_BYTES, usable_memory() // 6))
