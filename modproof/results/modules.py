"""Collects what a report knows about each module from the module's results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from modproof.base.identity import ByIdentity
from modproof.base.records import RecordError, from_data
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.gpu_code import Component
from modproof.results.module_id import ModuleId, Parents
from modproof.results.report import NodeReport
from modproof.results.result import Key, Result, Status, unwaived
from modproof.results.stack_results import StackResults

T = TypeVar("T")
_JUDGED = (Status.PASS, Status.WARN, Status.FAIL)


@dataclass(frozen=True)
class _LoadEvidence:
    loads: tuple[str, ...] = ()
    description: str = ""
    hidden: bool = False
    default: bool = False
    dependencies: dict[str, tuple[str, ...]] | None = None
    linked: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unpinned: tuple[str, ...] = ()


@dataclass(frozen=True)
class GpuEvidence:
    """A module's GPU code, and whether that code runs on each GPU model of the node."""

    components: tuple[Component, ...] = ()
    compat_driver: str | None = None
    runs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ModuleRecord:
    """What one run found out about one module."""

    name: str
    parents: tuple[str, ...]
    load_order: tuple[str, ...]
    description: str
    hidden: bool
    default: bool
    dependencies: tuple[ModuleId, ...] | None  # None if the run did not record them.
    unpinned: tuple[str, ...]
    linked: tuple[ModuleId, ...]
    root: str | None
    system_libraries: tuple[str, ...]
    were_files_read: bool
    gpu_code: GpuEvidence
    launch_lines: tuple[str, ...]  # The commands that started its MPI across the nodes of a job.
    problems: tuple[Result, ...]  # Every result that is not a pass, as it was reported.

    @property
    def module_id(self) -> ModuleId:
        """Its name and parents."""
        return ModuleId(self.name, self.parents)

    @property
    def package(self) -> str:
        """Its name without the version."""
        return package_of(self.name)

    @property
    def is_broken(self) -> bool:
        """Whether a check of the module failed, waived or not, or is blocked."""
        return any(unwaived(problem).status in (Status.FAIL, Status.BLOCKED) for problem in self.problems)

    @property
    def was_skipped(self) -> bool:
        """Whether the run skipped the module on request."""
        return any(map(is_a_skipped_load, self.problems))


def package_of(module: str) -> str:
    """Returns a module's name without its version, such as `GCC` for `GCC/13.3.0`."""
    return module.rpartition("/")[0] or module


def distinct_stacks(nodes: Iterable[NodeReport]) -> list[StackResults]:
    """Returns the stack results of each node. Those that several nodes share are returned once."""
    return list({id(node.stack): node.stack for node in nodes}.values())


def records_of(stack: StackResults) -> Mapping[ModuleId, ModuleRecord]:
    """Returns a record for every module of a run. Nodes that share their stack results share the records."""
    return _records(ByIdentity(stack))


def skipped_modules(stack: StackResults) -> set[ModuleId]:
    """Returns the modules that the run skipped on request."""
    return {result.module_id for result in stack.notable if is_a_skipped_load(result)}


def is_a_skipped_load(result: Result) -> bool:
    """Returns whether the result says that its module was skipped, by --exclude or the site file."""
    return (result.check, result.cause) == (Check.LOAD, Cause.SKIPPED)


def were_links_checked(node: NodeReport) -> bool:
    """Returns whether the run inspected the modules' files. If not, it only loaded the modules."""
    skipped = node.looked_at.skipped_checks if node.looked_at else ()
    return Check.PATHS not in skipped and Check.PROGRAMS not in skipped


def aliases_of(node: NodeReport) -> dict[str, str] | None:
    """Returns the module that each alias loaded, or None if the run did not try the aliases."""
    for result in node.own:
        if result.check == Check.DEFAULTS and Evidence.RESOLVED in result.evidence:
            resolved: dict[str, str] = _read(dict[str, str], result.evidence[Evidence.RESOLVED], {})
            return {name: target for name, target in resolved.items() if name != package_of(target)}
    return None


@lru_cache(maxsize=32)
def _records(shared: ByIdentity[StackResults]) -> dict[ModuleId, ModuleRecord]:
    stack = shared.value
    problems = defaultdict(list)
    for problem in stack.notable:
        problems[problem.module_id].append(problem)
    records = {}
    for load in stack.results:
        if load.check != Check.LOAD or load.module is None:
            continue
        seen = _read(_LoadEvidence, load.evidence, _LoadEvidence())
        gpu = stack.by_key.get(Key(Check.GPU_CODE, load.module, None, load.parents))
        paths = stack.by_key.get(Key(Check.PATHS, load.module, None, load.parents))
        programs = stack.by_key.get(Key(Check.PROGRAMS, load.module, None, load.parents))
        job = stack.by_key.get(Key(Check.MPI_JOB, load.module, None, load.parents))
        root = paths and (paths.evidence.get(Evidence.REAL_ROOT) or paths.evidence.get(Evidence.ROOT))
        records[load.module_id] = ModuleRecord(
            name=load.module,
            parents=load.parents,
            load_order=seen.loads or (*load.parents, load.module),
            description=seen.description,
            hidden=seen.hidden or "/." in f"/{load.module}",
            default=seen.default,
            dependencies=None if seen.dependencies is None else _module_ids(seen.dependencies),
            unpinned=seen.unpinned,
            linked=_module_ids(seen.linked),
            root=root if isinstance(root, str) else None,
            system_libraries=_read(
                tuple[str, ...], programs and programs.evidence.get(Evidence.SYSTEM_LIBRARIES), ()
            ),
            were_files_read=paths is not None and unwaived(paths).status in _JUDGED,
            gpu_code=_read(GpuEvidence, gpu.evidence, GpuEvidence()) if gpu else GpuEvidence(),
            launch_lines=_read(tuple[str, ...], job and job.evidence.get(Evidence.LAUNCH), ()),
            problems=tuple(problems[load.module_id]),
        )
    return records


def _module_ids(parents_by_name: Mapping[str, Parents]) -> tuple[ModuleId, ...]:
    return tuple(ModuleId(name, parents) for name, parents in parents_by_name.items())


def _read(kind: type[T], evidence: Any, otherwise: T) -> T:
    """Returns the evidence as this type, or `otherwise` if it does not fit.

    A saved report may hold anything in its evidence.
    """
    with suppress(RecordError):
        return from_data(kind, evidence)
    return otherwise
