"""The options for reaching nodes and for acting on Slurm."""

from __future__ import annotations

import argparse
import re
import shlex
from pathlib import Path

from modproof.base import clock
from modproof.cli.options import positive_integer, positive_number
from modproof.cli.parser import Parser, Topic
from modproof.config.values import cause_named
from modproof.results.causes import Cause


def _timestamp(text: str) -> str:
    if text.lower() == "now":
        return clock.stamp(clock.now())
    try:
        return clock.stamp(clock.parse_time(text, local=True))
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f"'{text}' is neither 'now' nor a time such as 2026-01-05T06:00"
        ) from None


def _causes(text: str) -> list[Cause]:
    try:
        return [cause_named(cause.strip()) for cause in text.split(",") if cause.strip()]
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _feature(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"'{text}' is not a feature's name")
    return text


def _words(text: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} cannot be split into words: {error}") from None


def _seconds_or_zero(text: str) -> float:
    return 0.0 if text == "0" else positive_number(text)


def add_reaching(parser: Parser) -> None:
    """Adds the options that say which nodes a sweep checks, how it reaches them and how long it waits."""
    add = parser.add_argument
    add(
        "--nodes",
        metavar="SET",
        help="a node set or @group (default: the nodes of --partition, else those in the site file)",
    )
    add(
        "--partition",
        metavar="NAME",
        help="check the nodes of this Slurm partition; with --via slurm, submit the jobs to it",
    )
    add(
        "--via",
        type=str.lower,
        choices=("ssh", "slurm"),
        default="ssh",
        help="how to reach the nodes (default: ssh)",
    )
    add = parser.section(Topic.NODES).add_argument
    add("--deep-per-type", action="store_true", help="add --deep on one node of each type")
    add("--ssh-config", type=Path, metavar="FILE", help="the configuration file for ssh")
    add(
        "--remote-command",
        type=_words,
        default=(),
        metavar="COMMAND",
        help="the command that starts modproof on the nodes (default: the same path as here)",
    )
    add(
        "--fanout",
        type=positive_integer,
        default=32,
        metavar="N",
        help="how many nodes are checked at once (default: %(default)s)",
    )
    for name in ("account", "qos", "reservation", "constraint"):
        add(f"--{name}", metavar="NAME", help=f"the {name} of the jobs, with --via slurm")
    add(
        "--gres", metavar="GRES", help="the GRES of the jobs, with --via slurm (default: all the node's GPUs)"
    )
    add(
        "--srun-options",
        type=_words,
        default=(),
        metavar="WORDS",
        help="as in --srun-options='--mem=4G': more options for srun",
    )
    add(
        "--queue-time",
        type=positive_number,
        default=120.0,
        metavar="SECONDS",
        help="how long a job may wait in the queue (default: %(default)g)",
    )
    add(
        "--wait",
        type=positive_number,
        metavar="MINUTES",
        help="for this long, retry nodes that are still rebooting or not ready",
    )
    add(
        "--settle",
        type=_seconds_or_zero,
        metavar="SECONDS",
        help="check a node only when it has been up this long (default: 60 with --wait)",
    )
    add(
        "--booted-after",
        type=_timestamp,
        metavar="TIME",
        help="require that each node has booted after this time, such as 2026-01-05T06:00 or 'now'",
    )
    add(
        "--rerun",
        type=Path,
        metavar="REPORT",
        help="check only the nodes that did not pass in this JSON report or store",
    )


def add_draining(group: argparse._ArgumentGroup) -> None:
    """Adds the options for draining and resuming, which `check` and `sweep` share."""
    add = group.add_argument
    add(
        "--drain",
        action="store_true",
        help="drain a node for a fault of its own, such as a lost GPU or mount",
    )
    add(
        "--drain-on",
        type=_causes,
        action="extend",
        default=[],
        metavar="CAUSE[,CAUSE]",
        help="also drain for these causes, which only stop profiling",
    )
    add("--resume", action="store_true", help="resume nodes that modproof drained, once they pass")
    add("--dry-run", action="store_true", help="say what would be drained or resumed, and change nothing")


def add_acting(group: argparse._ArgumentGroup) -> None:
    """Adds the options for all that a sweep can do in Slurm: draining, resuming and features."""
    add_draining(group)
    add = group.add_argument
    add(
        "--max-drain",
        type=positive_number,
        default=25.0,
        metavar="PERCENT",
        help="drain no node if more than this share would be drained (default: %(default)g)",
    )
    add(
        "--resume-matching",
        metavar="REGEX",
        help="like --resume, and also for nodes whose reason in Slurm matches",
    )
    add(
        "--resume-rebooted",
        action="store_true",
        help="like --resume, and also for nodes that Slurm left down after a reboot",
    )
    add(
        "--features",
        type=_feature,
        nargs="?",
        const="ncu",
        metavar="NAME",
        help="print the Slurm settings that give a feature to the nodes where ncu works (default: ncu)",
    )
