"""The subjects of built-in checks. A check with an argument such as `module` runs once for each module."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from modproof.observe.nvidia.bench import nvbandwidth
from modproof.results.check_ids import Check
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.survey import Survey


@dataclass(frozen=True)
class Subject:
    """The value that a check gets, and the module, GPU or variant that its result is about."""

    value: object = None
    module: str | None = None
    parents: tuple[str, ...] = ()
    gpu: int | None = None
    variant: str | None = None  # It is added to the check's id, as in bench_nccl[all_reduce].

    @classmethod
    def about(cls, module: ModuleFacts, value: object, gpu: int | None = None) -> Subject:
        """Returns a subject whose result is about this module."""
        return cls(value, module.name, module.parents, gpu)


def _modules(survey: Survey) -> Iterator[Subject]:
    for module in survey.stack.wanted:
        yield Subject.about(module, module)


def _modules_including_skipped(survey: Survey) -> Iterator[Subject]:
    for module in (*survey.stack.wanted, *survey.stack.skipped, *survey.stack.parts):
        yield Subject.about(module, module)


def _modules_with_a_record(survey: Survey) -> Iterator[Subject]:
    """Yields the modules that declare their contents, and those with a loss or a failed comparison.

    A complete run ends an earlier loss without a result. Any other run needs a pass to end it. So with a
    store, a run with patterns or --deep yields every module that is present.
    """
    plan, module_history = survey.plan, survey.module_history
    is_for_all = plan.options.store and (plan.options.patterns or plan.is_deep)
    for module in survey.stack.wanted:
        install = module.seen_install
        declares_it = install.has_manifest or install.toolkit
        if module.is_present and (
            declares_it or is_for_all or module_history.has_something_to_report(module)
        ):
            yield Subject.about(module, module)


def _walked_modules(survey: Survey) -> Iterator[Subject]:
    for module in survey.stack.wanted:
        if module.selected and module.settings.deep is not False and survey.walks.of(module):
            yield Subject.about(module, module)


def _modules_with_commands(survey: Survey) -> Iterator[Subject]:
    for runs in survey.command_runs:
        yield Subject.about(runs.module, runs)


def _gpu_fits(survey: Survey) -> Iterator[Subject]:
    for fits in survey.gpu_fits:
        yield Subject.about(fits.module, fits)


def _tried(check: str, survey: Survey) -> Iterator[Subject]:
    for tried in survey.deep.tried.get(check, {}).values():
        yield Subject.about(tried.module, tried)


def _plug_ins(survey: Survey) -> Iterator[Subject]:
    for plug_ins in survey.deep.plug_ins:
        yield Subject.about(plug_ins.module, plug_ins)


def _system_tools(survey: Survey) -> Iterator[Subject]:
    for tools in survey.deep.system_tools:
        yield Subject.about(tools.module, tools)


def _sandboxes(survey: Survey) -> Iterator[Subject]:
    if survey.deep.sandbox:
        yield Subject(survey.deep.sandbox)


def _required_names(survey: Survey) -> Iterator[Subject]:
    for name in survey.plan.site.required_modules():
        is_being_removed = survey.plan.options.dependents and survey.context.preview.removes(name)
        if (survey.plan.selects(name) or is_being_removed) and not survey.plan.why_module_is_skipped(name):
            yield Subject(name, module=name)


def _toolkits(survey: Survey) -> Iterator[Subject]:
    for toolkit in survey.toolkits:
        yield Subject.about(toolkit.module, toolkit)


def _gpus(survey: Survey) -> Iterator[Subject]:
    for gpu in survey.gpus.all:
        yield Subject(gpu, gpu=gpu.index)


def _probes(survey: Survey) -> Iterator[Subject]:
    for probe in survey.probes:
        gpu = probe.gpu.index if probe.gpu else None
        yield Subject.about(probe.toolkit.module, probe, gpu) if probe.toolkit else Subject(probe, gpu=gpu)


def _nvbandwidth_figures(survey: Survey) -> Iterator[Subject]:
    for figure in nvbandwidth.CASES:
        yield Subject(figure, variant=figure)


def _collectives(survey: Survey) -> Iterator[Subject]:
    for collective in survey.plan.site.bench.nccl.collectives:
        yield Subject(collective.value, variant=collective.value)


def _perftests(survey: Survey) -> Iterator[Subject]:
    for perftest in survey.plan.site.bench.nvshmem.tests:
        yield Subject(perftest, variant=perftest)


# The function that lists the subjects, by the name of the check's argument.
SUBJECTS: dict[str, Callable[[Survey], Iterator[Subject]]] = {
    "module": _modules,
    "any_module": _modules_including_skipped,
    "module_with_a_record": _modules_with_a_record,
    "walked_module": _walked_modules,
    "module_with_commands": _modules_with_commands,
    "gpu_code": _gpu_fits,
    "replayed": partial(_tried, Check.SANITY_COMMANDS),
    "imported": partial(_tried, Check.IMPORTS),
    "built": partial(_tried, Check.TINY_BUILD),
    "compiled": partial(_tried, Check.CUDA_COMPILER),
    "started": partial(_tried, Check.MAIN_PROGRAM),
    "used": partial(_tried, Check.KNOWN_ANSWER),
    "used_on_a_gpu": partial(_tried, Check.GPU_USE),
    "tls_clients": partial(_tried, Check.TLS_CERTIFICATES),
    "containers": partial(_tried, Check.CONTAINER_IMAGES),
    "entry_points": partial(_tried, Check.ENTRY_POINTS),
    "requirements": partial(_tried, Check.PYTHON_REQUIREMENTS),
    "ranks": partial(_tried, Check.MPI_RANKS),
    "launched": partial(_tried, Check.MPI_JOB),
    "plug_ins": _plug_ins,
    "system_tools": _system_tools,
    "sandbox": _sandboxes,
    "required_name": _required_names,
    "toolkit": _toolkits,
    "gpu": _gpus,
    "probe": _probes,
    "figure": _nvbandwidth_figures,
    "collective": _collectives,
    "perftest": _perftests,
}
