"""Records what a node had when it was last checked: its modules, defaults, toolkits, OS, driver and GPUs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from modproof.base.identity import ByIdentity
from modproof.base.patterns import pattern_matches_module
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.run_coverage import RunCoverage
from modproof.config.inventory import short_model
from modproof.results.causes import Cause
from modproof.results.check_ids import LISTING_CHECKS, Check
from modproof.results.evidence import Evidence
from modproof.results.modules import aliases_of
from modproof.results.report import Gpu, NodeReport, Toolkit
from modproof.results.result import Result, Status, unwaived
from modproof.results.stack_results import StackResults

Chain = tuple[str, ...]  # A module's parents, and then its name.


@dataclass(frozen=True)
class Software:
    """A node's modules. Nodes of the same type share one object."""

    modules: tuple[Chain, ...]
    defaults: tuple[Chain, ...]
    # The modules whose load gave no answer. The levels below them are not known.
    undecided: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()  # If the run had patterns, `modules` has only those that match.
    hidden: tuple[Chain, ...] | None = None  # None if the run did not record which modules are hidden.
    faulty: tuple[str, ...] = ()  # The names of the modules that are not known to work.
    # For each blocked module, the module that blocks it.
    blocked: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Snapshot:
    """What one node had. A value is None if no run found it out."""

    software: Software | None = None
    aliases: dict[str, str] | None = None
    tools: dict[str, dict[str, str]] = field(default_factory=dict)  # Each toolkit's versions, by tool.
    module_system: str | None = None
    os: str | None = None
    driver: str | None = None
    gpus: tuple[str, ...] | None = None  # Their models.
    uuids: tuple[str, ...] = ()
    counters_are_open: bool | None = None  # The driver's setting.

    def filled_from(self, earlier: Snapshot) -> Snapshot:
        """Returns this snapshot with its unknown values taken from an earlier one.

        That way a change is still reported if an inconclusive run lies between the old and the new value.
        """
        software = self if self.software else earlier
        hardware = earlier if self.gpus is None else self
        tools = {
            module: {**earlier.tools.get(module, {}), **versions}
            for module, versions in software.tools.items()
        }
        driver = self.driver or earlier.driver
        aliases = earlier.aliases if self.aliases is None else self.aliases
        counters = earlier if self.counters_are_open is None else self
        return replace(
            software,
            aliases=aliases,
            tools=tools,
            os=self.os or earlier.os,
            driver=driver,
            gpus=hardware.gpus,
            uuids=hardware.uuids,
            counters_are_open=counters.counters_are_open,
        )


def snapshot_of(ledger: Ledger) -> Snapshot:
    """Returns a node's snapshot. Each part comes from the last run that recorded it."""
    coverage = ledger.last_gpu_count or ledger.latest
    hardware = coverage.report
    models = tuple(sorted(short_model(gpu.model) for gpu in hardware.gpus))
    is_unknown = hardware.is_silent or Gpu.UNKNOWN_MODEL in models
    gpus = None if is_unknown else models
    uuids = tuple(sorted(gpu.uuid for gpu in hardware.gpus if gpu.uuid))
    of_hardware = Snapshot(
        os=ledger.latest.report.os or hardware.os,
        driver=hardware.driver,
        gpus=gpus,
        uuids=uuids,
        counters_are_open=coverage.counters_are_open_in_driver,
    )
    listing = _last_listing(ledger)
    if listing is None:
        return of_hardware
    node = listing.report
    defaults = tuple((*toolkit.parents, toolkit.module) for toolkit in node.toolkits if toolkit.default)
    software = _software(ByIdentity(node.stack), defaults, node.patterns)
    tools = {toolkit.module: _versions_of(toolkit) for toolkit in node.toolkits}
    return replace(
        of_hardware,
        software=software,
        aliases=_aliases_seen(node),
        tools=tools,
        module_system=node.module_system,
    )


def _last_listing(ledger: Ledger) -> RunCoverage | None:
    """Returns the run from which the snapshot takes its modules.

    A tree that is known to be gone is gone for users too, so such a run counts. A tree that gave no answer
    may still be there, so an earlier run is used.
    """
    latest = ledger.latest
    if _has_listed(latest.report) and not ledger.used_other_trees(latest):
        return latest
    return ledger.last_stack_listing


def _has_listed(node: NodeReport) -> bool:
    for problem in map(unwaived, node.own_notable):
        if (
            problem.check in LISTING_CHECKS
            and problem.status is Status.ERROR
            and problem.cause != Cause.NO_MODULES
        ):
            return False
    return node.complete


def _aliases_seen(node: NodeReport) -> dict[str, str] | None:
    """Returns the target of each alias, or None if the run may have missed some aliases.

    A run on only some modules tries no alias, and an alias that gave no answer is not known to be gone.
    """
    has_errors = any(
        problem.check == Check.DEFAULTS and unwaived(problem).status is Status.ERROR
        for problem in node.own_notable
    )
    is_complete = node.complete and not (node.looked_at and node.looked_at.excluded)
    return aliases_of(node) if is_complete and not has_errors else None


def _versions_of(toolkit: Toolkit) -> dict[str, str]:
    versions = {"nvcc": toolkit.nvcc, "ncu": toolkit.ncu, "nsys": toolkit.nsys}
    return {tool: version for tool, version in versions.items() if version}


@lru_cache(maxsize=256)
def _software(
    shared: ByIdentity[StackResults], default_toolkits: tuple[Chain, ...], patterns: tuple[str, ...]
) -> Software:
    modules, defaults, undecided = [], list(default_toolkits), []
    stack, hidden, records_hidden = shared.value, [], False
    for name, load in _loads(stack, patterns):
        chain = (*load.parents, name)
        modules.append(chain)
        if load.evidence.get(Evidence.DEFAULT) and chain not in default_toolkits:
            defaults.append(chain)
        records_hidden |= Evidence.DEPENDENCIES in load.evidence
        if load.evidence.get(Evidence.HIDDEN):
            hidden.append(chain)
        if unwaived(load).status is Status.ERROR:
            undecided.append(name)
    return Software(
        tuple(modules),
        tuple(defaults),
        tuple(undecided),
        patterns,
        tuple(hidden) if records_hidden else None,
        tuple(sorted({str(name) for name, _ in stack.broken_modules})),
        {name: str(key.module) for key, names in stack.blocked_by.items() for name in names},
    )


def _loads(stack: StackResults, patterns: tuple[str, ...]) -> Iterator[tuple[str, Result]]:
    """Yields the name and the `load` result of each module that the run was asked to check."""
    for load in stack.results:
        if load.check != Check.LOAD or not load.module or load.module.endswith("/*"):
            continue
        if patterns and not any(pattern_matches_module(pattern, load.module) for pattern in patterns):
            continue  # The run includes this module only because it caused another module's fault.
        yield load.module, load
