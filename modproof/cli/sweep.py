"""modproof sweep"""

from __future__ import annotations

import argparse
import base64
import dataclasses
import re
import secrets
import shlex
import sys
from pathlib import Path

from modproof.base import nodesets
from modproof.base.errors import InputError
from modproof.base.progress import Progress, progress_display
from modproof.base.single_instance import single_instance
from modproof.base.text import one_line, read_bytes
from modproof.base.versions import natural_key
from modproof.cli import options
from modproof.cli.deliver import add_delivery, deliver
from modproof.cli.sweep_options import add_acting, add_reaching
from modproof.compliance.peers import with_odd_nodes
from modproof.compliance.standing import Overview, waived
from modproof.config.check_files import check_files, files_under
from modproof.config.site import Site, load_site
from modproof.fleet import actions, decisions, routes, wire
from modproof.fleet.benchmarks import run_with_benchmarks
from modproof.fleet.request import why_unfit_for_root
from modproof.fleet.rerun import read_earlier, still_counts
from modproof.fleet.store_writer import StoreWriter
from modproof.fleet.sweep import Sweep, SweepSettings
from modproof.history.store import Store
from modproof.results.model import NodeReport
from modproof.results.verdict import UNKNOWN
from modproof.schedulers import slurm
from modproof.schedulers.slurm_jobs import JobSettings
from modproof.system.signals import stoppable
from modproof.system.workers import Budget

_NODE_TIME = 1800.0
_MAX_CHECK_BYTES = 8 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reaching(parser.add_argument_group("reaching nodes"))
    add_acting(parser.add_argument_group("acting on Slurm"))
    options.add_checking(parser)
    add_delivery(parser)


def run(arguments: argparse.Namespace) -> int:
    site = load_site(arguments.site)
    orders, request = _orders(arguments), _request(arguments, site)
    # Better to learn now that Slurm is out of reach.
    states = slurm.read_nodes() if orders.drain or orders.resume or arguments.features else {}
    # Only a fresh run may resume a node.
    held = {name for name, state in states.items() if orders.resume and state.out_of_service}
    earlier = read_earlier(arguments.rerun, site) if arguments.rerun else {}
    names = _nodes(arguments, site, list(earlier))
    passed = [
        earlier[name]
        for name in names
        if name in earlier and name not in held and still_counts(earlier[name], request)
    ]
    with single_instance(bool(arguments.store)):
        with stoppable() as budget, progress_display() as progress:
            done = {node.node for node in passed}
            fresh = _sweep(
                [name for name in names if name not in done], request, arguments, site, budget, progress
            )
        everyone = sorted([*passed, *fresh], key=lambda node: natural_key(node.node))
        report = waived(with_odd_nodes(waived(everyone, site), site).nodes, site)
        code = deliver(Overview(report), arguments, site)
        if budget.stopped:
            if orders.drain or orders.resume:
                print("modproof: the sweep was stopped, so nothing was drained or resumed", file=sys.stderr)
            return code or UNKNOWN
        steps = list(
            actions.act([node for node in report.nodes if node.node not in done], orders, len(names))
        )
        if arguments.features:
            steps += [
                decisions.Notice(line)
                for line in decisions.feature_settings(report.nodes, arguments.features, slurm.read_nodes())
            ]
    stream = sys.stdout if arguments.format == "text" or arguments.output else sys.stderr
    for notice in steps:
        print(one_line(notice.text, 100_000), file=stream)
    return code if code == 2 or not any(notice.failed for notice in steps) else UNKNOWN


def _sweep(
    names: list[str],
    request: wire.Request,
    arguments: argparse.Namespace,
    site: Site,
    budget: Budget,
    progress: Progress,
) -> list[NodeReport]:
    run_time = request.options.deadline or _NODE_TIME
    program = shlex.split(arguments.remote_command or "") or routes.own_command()
    router = routes.SshRouter(program)
    if arguments.via == "slurm":
        asked = (
            arguments.partition,
            arguments.account,
            arguments.qos,
            arguments.reservation,
            arguments.gres,
            arguments.jobs,
        )
        router = routes.SlurmRouter(
            program,
            JobSettings(arguments.queue_time, *asked),
            run_time,
            lambda line: progress.say(one_line(line)),
        )
    wait = 60 * (arguments.wait or 0)
    reach = SweepSettings(arguments.fanout, run_time, arguments.ssh_config, wait)
    sweep = Sweep(router, reach, site.cluster, budget, progress)
    writer = StoreWriter(Store(arguments.store, site), arguments.timeout) if arguments.store else None
    if arguments.bench:
        reports = run_with_benchmarks(sweep, names, request, site.bench.tolerance_percent, writer)
    else:
        reports = sweep.run(names, request, writer).reports
    if writer:
        reports = {**reports, **writer.reports}
    return list(reports.values())


def _orders(arguments: argparse.Namespace) -> decisions.Orders:
    resume = arguments.resume or bool(arguments.resume_matching)
    if resume and arguments.patterns:
        raise InputError("--resume needs a complete check, so give no patterns")
    if arguments.drain_on and not (arguments.drain or resume):
        raise InputError("--drain-on needs --drain or --resume")
    try:
        matching = re.compile(arguments.resume_matching) if arguments.resume_matching else None
    except re.error as error:
        raise InputError(f"--resume-matching is not a regular expression: {error}") from None
    drain_on = tuple(arguments.drain_on)
    return decisions.Orders(
        arguments.drain, drain_on, arguments.max_drain, resume, matching, arguments.dry_run
    )


def _request(arguments: argparse.Namespace, site: Site) -> wire.Request:
    if arguments.ssh_config:
        read_bytes(arguments.ssh_config, _MAX_CHECK_BYTES)
    asked = options.options_from(arguments, site)
    folders = list(dict.fromkeys([*map(Path, site.checks), *asked.checks]))
    check_files(folders, site.trust)
    checks = {
        f"{number}/{path.relative_to(folder)}": base64.b64encode(read_bytes(path, _MAX_CHECK_BYTES)).decode()
        for number, folder in enumerate(folders)
        for path in files_under(folder, site.trust)
    }
    settle = arguments.settle if arguments.settle is not None else 60.0 * bool(arguments.wait)
    sent = dataclasses.replace(asked, checks=(), deadline=asked.deadline or _NODE_TIME)
    mark, unfit = f"MODPROOF-{secrets.token_hex(8)}", why_unfit_for_root(arguments.site, folders, site)
    return wire.Request(mark, sent, site.text, checks, arguments.booted_after, settle, unfit)


def _nodes(arguments: argparse.Namespace, site: Site, earlier: list[str]) -> list[str]:
    if arguments.nodes:
        names = list(nodesets.expand(arguments.nodes))
    elif arguments.partition:
        names = [name for name, node in slurm.read_nodes().items() if arguments.partition in node.partitions]
        if not names:
            raise InputError(f"Slurm has no node in a partition '{arguments.partition}'")
    else:
        names = [each for name in earlier for each in nodesets.expand(name)] or site.expected_nodes()
    if not names:
        raise InputError("name the nodes with --nodes or --partition, or list them in the site file")
    return names
