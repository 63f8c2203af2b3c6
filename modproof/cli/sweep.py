"""modproof sweep"""

from __future__ import annotations

import argparse
import re
import sys
from functools import partial

from modproof.base import watchdog
from modproof.base.errors import InputError
from modproof.base.text import read_bytes
from modproof.cli import options
from modproof.cli.deliver import add_delivery, add_detail, deliver_report
from modproof.cli.parser import Parser, Topic
from modproof.cli.sweep_options import add_acting, add_reaching
from modproof.config.site import Site
from modproof.fleet.cluster_check import check_cluster
from modproof.fleet.drain_options import DrainOptions
from modproof.fleet.plan import SweepPlan
from modproof.schedulers.slurm_jobs import JobSettings

_MAX_SSH_CONFIG_BYTES = 8 << 20


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof sweep`."""
    add_reaching(parser)
    add_acting(parser.section(Topic.SLURM))
    options.add_checking(parser)
    add_delivery(parser)
    add_detail(parser)
    parser.set_defaults(deadline_is_per_node=True)


def run(arguments: argparse.Namespace) -> int:
    """Checks many nodes, and returns the exit code."""
    site = options.site_from(arguments)
    plan = _plan(arguments, site)
    notice_stream = sys.stdout
    if arguments.format != "text" and not arguments.output:
        notice_stream = sys.stderr  # Standard output holds the report, which a program may parse.
    return check_cluster(plan, partial(deliver_report, arguments, site), notice_stream)


def _plan(arguments: argparse.Namespace, site: Site) -> SweepPlan:
    drain_options = _drain_options(arguments)
    if arguments.deep_per_type and arguments.node_only:
        raise InputError("--node-only leaves the modules out, so it cannot go with --deep-per-type")
    if arguments.ssh_config:
        # Read only so that an unreadable file is refused here, instead of by ssh for every node.
        with watchdog.waiting_for(f"the ssh settings in {arguments.ssh_config}"):
            read_bytes(arguments.ssh_config, _MAX_SSH_CONFIG_BYTES)
    return SweepPlan(
        site=site,
        options=options.options_from(arguments, site),
        fanout=arguments.fanout,
        site_file=arguments.site,
        node_set=arguments.nodes,
        partition=arguments.partition,
        rerun=arguments.rerun,
        deep_per_type=arguments.deep_per_type,
        jobs=_job_settings(arguments),
        ssh_config=arguments.ssh_config,
        remote_command=arguments.remote_command,
        wait=60 * (arguments.wait or 0),
        settle=arguments.settle,
        booted_after=arguments.booted_after,
        store=arguments.store,
        drain_options=drain_options,
        feature=arguments.features,
    )


def _drain_options(arguments: argparse.Namespace) -> DrainOptions:
    resume = arguments.resume or arguments.resume_rebooted or bool(arguments.resume_matching)
    if resume and arguments.patterns:
        raise InputError("--resume needs a complete check, so give no patterns")
    if arguments.drain_on and not (arguments.drain or resume):
        raise InputError("--drain-on needs --drain or --resume")
    return DrainOptions(
        drain=arguments.drain,
        drain_on=tuple(arguments.drain_on),
        max_percent=arguments.max_drain,
        resume=resume,
        resume_matching=_reason_pattern(arguments.resume_matching),
        resume_rebooted=arguments.resume_rebooted,
        dry_run=arguments.dry_run,
    )


def _reason_pattern(text: str | None) -> re.Pattern[str] | None:
    if not text:
        return None
    try:
        return re.compile(text)
    except re.error as error:
        raise InputError(f"--resume-matching is not a regular expression: {error}") from None


def _job_settings(arguments: argparse.Namespace) -> JobSettings | None:
    if arguments.via != "slurm":
        return None
    return JobSettings(
        queue_time=arguments.queue_time,
        partition=arguments.partition,
        account=arguments.account,
        qos=arguments.qos,
        reservation=arguments.reservation,
        gres=arguments.gres,
        cpus=arguments.jobs,
        constraint=arguments.constraint,
        srun_options=arguments.srun_options,
    )
