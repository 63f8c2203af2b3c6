"""Finds the toolkits in a stack, and runs their nvcc, ncu and nsys. Nothing here uses a GPU."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from modproof.config import inventory
from modproof.observe.installs.toolkits.toolkit_files import ToolkitFiles
from modproof.observe.modules.load import Load
from modproof.observe.nvidia.ncu import Ncu, observe_ncu
from modproof.observe.nvidia.nsys import Nsys, observe_nsys
from modproof.observe.nvidia.nvcc import Nvcc, observe_nvcc
from modproof.results.causes import Cause
from modproof.survey.context import Context
from modproof.survey.gpus.toolkit_facts import ToolkitFacts, is_toolkit
from modproof.survey.modules.bulk_load import plain_load_job
from modproof.survey.modules.defaults import Default
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.workers import NOT_STARTED, Unknown


def survey_toolkits(
    context: Context, stack: Stack, defaults: Sequence[Default], sms: Collection[int] | None
) -> tuple[ToolkitFacts, ...]:
    """Returns each toolkit with the output of its tools.

    Each nvcc also builds the probe kernel for the architectures in `sms`, unless `sms` is None.
    """
    loaded_by_bare_name = {
        default.target.id for default in defaults if default.target and default.name == default.target.package
    }
    toolkits = [
        ToolkitFacts(module, _files_of(module), default=module.id in loaded_by_bare_name)
        for module in stack.wanted
        if is_toolkit(module)
    ]
    return _with_tool_output(context, _with_environments(context, toolkits), sms)


def default_cuda_of(toolkits: Sequence[ToolkitFacts]) -> ToolkitFacts | None:
    """Returns the toolkit that `module load CUDA` gives, or the closest match."""
    candidates = [
        toolkit
        for toolkit in toolkits
        if toolkit.default and toolkit.kind == "cuda" and "cuda" in toolkit.module.package.lower()
    ]
    candidates.sort(key=lambda toolkit: (len(toolkit.module.parents), len(toolkit.module.package)))
    return candidates[0] if candidates else None


def _files_of(module: ModuleFacts) -> ToolkitFiles | None:
    """Returns the toolkit's files, or an empty record if the install has none. None if it is not present."""
    if module.seen_install.toolkit:
        return module.seen_install.toolkit
    if not (module.loaded and module.is_present):
        return None
    kind = "cuda" if module.settings.cuda or inventory.cuda_in_name(module.name) else "nsight-compute"
    return ToolkitFiles(kind, module.loaded.root or module.settings.root or "")


def _with_environments(context: Context, toolkits: Sequence[ToolkitFacts]) -> list[ToolkitFacts]:
    """Loads each toolkit again for its whole environment. The stack's loads keep only the search paths."""
    jobs = {
        toolkit: plain_load_job(context, toolkit.module.working_order, whole_env=True)
        for toolkit in toolkits
        if toolkit.files
    }
    loads = context.run_by_key("loading toolkits", jobs)
    return [_after_load(toolkit, loads.get(toolkit, NOT_STARTED)) for toolkit in toolkits]


def _after_load(toolkit: ToolkitFacts, load: Load | Unknown) -> ToolkitFacts:
    if isinstance(load, Unknown):
        why = load
    elif load.succeeded:
        return replace(toolkit, env=load.env)
    else:
        why = Unknown(Cause.NOT_LOADED, "it loaded once, and not a second time")
    return replace(toolkit, nvcc=why, ncu=why, nsys=why)


def _with_tool_output(
    context: Context, toolkits: Sequence[ToolkitFacts], sms: Collection[int] | None
) -> tuple[ToolkitFacts, ...]:
    """Runs each toolkit's nvcc, ncu and nsys, and returns the toolkits with the results."""
    session, gui = context.session, bool(context.plan.expected.gui)
    if toolkits:
        inventory.ncu_series()  # Read this now, since the workers may not be able to read modproof's files.
    nvcc_jobs, ncu_jobs, nsys_jobs = {}, {}, {}
    for toolkit in toolkits:
        files, env, ncu_path = toolkit.files, toolkit.env, toolkit.module.settings.ncu_path
        if files and env:
            nvcc_jobs[toolkit] = context.job(Nvcc, partial(observe_nvcc, session, env, files.nvcc, sms), 3)
            ncu_jobs[toolkit] = context.job(Ncu, partial(observe_ncu, session, env, files, ncu_path, gui), 3)
            if files.nsys:
                nsys_jobs[toolkit] = context.job(Nsys, partial(observe_nsys, session, env, files.nsys))
    # The compiles take longest, so they start first.
    answers = context.run("running toolkits", [*nvcc_jobs.values(), *ncu_jobs.values(), *nsys_jobs.values()])

    answered = []
    for toolkit in toolkits:
        if toolkit in nvcc_jobs:
            nsys = answers[nsys_jobs[toolkit]] if toolkit in nsys_jobs else NOT_STARTED
            toolkit = replace(
                toolkit, nvcc=answers[nvcc_jobs[toolkit]], ncu=answers[ncu_jobs[toolkit]], nsys=nsys
            )
        answered.append(toolkit)
    return tuple(answered)
