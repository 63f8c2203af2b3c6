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
        help="a node set or @group (default: --partition's nodes, else the site file's)",
    )
    add("--partition", metavar="NAME", help="this Slurm partition's nodes, and the one for the jobs")
    add("--via", type=str.lower, choices=("ssh", "slurm"), default="ssh", help="default: ssh")
    add = parser.section(Topic.NODES).add_argument
    add("--deep-per-type", action="store_true", help="add --deep on one node of each type")
    add("--ssh-config", type=Path, metavar="FILE", help="handed to ssh")
    add(
        "--remote-command",
        type=_words,
        default=(),
        metavar="COMMAND",
        help="modproof on the nodes (default: the same path as here)",
    )
    add(
        "--fanout",
        type=positive_integer,
        default=32,
        metavar="N",
        help="nodes at once (default: %(default)s)",
    )
    for name in ("account", "qos", "reservation", "constraint"):
        add(f"--{name}", metavar="NAME", help="for the Slurm jobs")
    add("--gres", metavar="GRES", help="for the Slurm jobs (default: all the node's GPUs)")
    add("--srun-options", type=_words, default=(), metavar="WORDS", help="more, as --srun-options='--mem=4G'")
    add(
        "--queue-time",
        type=positive_number,
        default=120.0,
        metavar="SECONDS",
        help="limit in the queue (default: %(default)g)",
    )
    add(
        "--wait",
        type=positive_number,
        metavar="MINUTES",
        help="keep trying nodes that are not back or not ready",
    )
    add(
        "--settle",
        type=_seconds_or_zero,
        metavar="SECONDS",
        help="uptime that a node needs first (default: 60 with --wait)",
    )
    add(
        "--booted-after",
        type=_timestamp,
        metavar="TIME",
        help="require a later boot: a local time, one with a zone, or 'now'",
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
    add("--drain", action="store_true", help="drain nodes that are themselves at fault")
    add(
        "--drain-on",
        type=_causes,
        action="extend",
        default=[],
        metavar="CAUSE[,CAUSE]",
        help="also for these profiling causes",
    )
    add("--resume", action="store_true", help="resume nodes that modproof drained, once they pass")
    add("--dry-run", action="store_true", help="say what would be done, and do nothing")


def add_acting(group: argparse._ArgumentGroup) -> None:
    """Adds the options for all that a sweep can do in Slurm: draining, resuming and features."""
    add_draining(group)
    add = group.add_argument
    add(
        "--max-drain",
        type=positive_number,
        default=25.0,
        metavar="PERCENT",
        help="drain nothing above this share (default: %(default)g)",
    )
    add("--resume-matching", metavar="REGEX", help="also those whose reason matches")
    add("--resume-rebooted", action="store_true", help="also those that Slurm left down after a reboot")
    add(
        "--features",
        type=_feature,
        nargs="?",
        const="ncu",
        metavar="NAME",
        help="print Slurm settings for a feature (default: ncu)",
    )
