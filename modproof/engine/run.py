"""Does one run on one node, from the plan to the report."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence

from modproof import __version__
from modproof.base import clock
from modproof.base.errors import InputError
from modproof.base.progress import Progress
from modproof.config.check_files import CheckFolder
from modproof.config.plan import Plan
from modproof.engine.blame import trace_root_causes
from modproof.engine.process_limit import with_process_limit
from modproof.engine.sealed import run_built_in_checks, run_site_checks
from modproof.observe import host
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.redacted import Redactor
from modproof.results.report import NodeReport
from modproof.results.result import Result
from modproof.results.stack_results import split
from modproof.survey.coverage import coverage_of
from modproof.survey.known_secrets import secrets_of_run
from modproof.survey.modules.previews import with_given_paths
from modproof.survey.modules.stack import Stack
from modproof.survey.survey import survey_node
from modproof.system.scratch import NoScratch
from modproof.system.workers import Budget, Unknown

# Seconds reserved before a deadline, to end commands gently, evaluate the checks and write the report.
_SECONDS_TO_FINISH = 4.0


def check_node(plan: Plan, budget: Budget, progress: Progress) -> NodeReport:
    """Runs the built-in checks and the site's, and returns the node's report."""
    started, began, options = clock.now(), time.monotonic(), plan.options
    uptime = host.uptime()
    if options.deadline:
        budget.deadline = began + options.deadline - min(_SECONDS_TO_FINISH, options.deadline / 2)
    site_files = []
    for folder in plan.check_folders:
        site_files += CheckFolder.read(folder, plan.site.trust).check_files
    if site_files and sys.flags.optimize:
        raise InputError("Python is set to ignore assertions, which checks rely on; unset PYTHONOPTIMIZE")
    try:
        with survey_node(plan, budget, progress) as survey:
            findings = run_built_in_checks(survey)
            gpus, toolkits, in_slurm = survey.gpus, survey.toolkits, survey.in_slurm
            findings += run_site_checks(survey, site_files)
            findings = with_process_limit(findings, plan.account)
    except NoScratch as problem:
        return NodeReport.unchecked(
            plan.node, plan.site.cluster, Check.SCRATCH, Cause.NO_SCRATCH, str(problem)
        )
    results = _asked_for(plan, survey.stack, trace_root_causes(findings))
    results = with_given_paths(results, survey.context.preview)
    redactor = Redactor(secrets_of_run(survey.context, survey.stack))
    own, stack = split(map(redactor.result, results))
    was_interrupted = any(result.cause == Cause.NOT_REACHED for result in results)
    return NodeReport(
        node=plan.node,
        started=clock.stamp(started),
        cluster=plan.site.cluster,
        boot_id=host.boot_id(),
        booted=host.booted(),
        uptime=uptime,
        seconds=round(time.monotonic() - began, 2),
        user=plan.account.name,
        driver=gpus.driver_version,
        os=host.os_name(),
        module_system=survey.session.version or None,
        modproof=__version__,
        complete=not (options.patterns or options.bench_only or options.node_only or was_interrupted),
        patterns=options.patterns,
        bench_only=options.bench_only,
        node_only=options.node_only,
        quick=options.quick,
        deep=plan.is_deep,
        looked_at=coverage_of(survey, site_files),
        features=None if isinstance(in_slurm, Unknown) else in_slurm.features,
        planned=len(results),
        gpus=tuple(gpu.record() for gpu in gpus.all),
        toolkits=tuple(toolkit.record() for toolkit in toolkits),
        own=own,
        stack=stack,
    )


def _asked_for(plan: Plan, stack: Stack, results: Sequence[Result]) -> list[Result]:
    """Returns the results for the modules that the patterns select, and for the node.

    The result of any other dependency is kept only if it blocks one of those results.
    """
    if not plan.options.patterns:
        return list(results)

    def selected(result: Result) -> bool:
        if result.module is None or result.check == Check.REQUIRED or plan.selects(result.module):
            return True
        module = stack.by_id.get(result.module_id)
        return module is not None and module.selected

    to_blame = {result.blocked_by for result in results if selected(result)}
    return [result for result in results if selected(result) or result.key in to_blame]
