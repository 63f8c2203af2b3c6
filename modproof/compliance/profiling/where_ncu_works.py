"""Decides on which nodes ncu works, for the docs page, `doctor`, `--features`, the HTML and the metrics.

ncu works on a node if all of this is true:

- A user's profile passed there, with a toolkit that users can see and that the site's rules allow.
- That proof is still valid (see proof_validity.py), and the toolkit fails on no other GPU of the same model
  on that node.
- No open fault of the node shows that users cannot profile.
- The node still reports, with runs of any kind.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum

from modproof.base import clock
from modproof.compliance.open_faults.ledger import Entry, Ledger
from modproof.compliance.open_faults.run_coverage import RunCoverage
from modproof.compliance.open_faults.run_order import is_later
from modproof.compliance.profiling.installed_toolkits import installed_toolkits
from modproof.compliance.profiling.proof_validity import is_same_toolkit
from modproof.compliance.site_rules.current_report import name_of
from modproof.compliance.waivers.applying import with_site_waivers
from modproof.config.expectations import why_counters_may_be_closed
from modproof.config.inventory import short_model, sm_of
from modproof.config.site import Site
from modproof.config.support import Abilities, rule_objection
from modproof.history.names import NodeName, identity
from modproof.history.runs import History, Run
from modproof.results.causes import STACK_NOT_UP, UNUSABLE_MODULEFILE, Cause, Scope
from modproof.results.check_ids import GPU_CHECKS, PROBE_CHECKS, STACK_ACCESS_CHECKS, Check
from modproof.results.draining import depends_only_on_the_site_file
from modproof.results.evidence import Evidence
from modproof.results.module_id import ModuleId
from modproof.results.report import Gpu, NodeReport, Report, Toolkit
from modproof.results.result import Result, Status, unwaived


class NcuState(str, Enum):
    """Whether users can profile on a node."""

    WORKS = "works"
    UNPROVED = "not yet proved"
    CLOSED = "closed"  # The counters are closed, and the site file allows that.
    FAILS = "does not work"
    NO_GPU = "not applicable"


@dataclass(frozen=True, eq=False)
class Proof:
    """A profile that passed and is still valid."""

    toolkit: ModuleId
    model: str
    gpu: str  # Its PCI address.
    entry: Entry


@dataclass(frozen=True)
class NodeProfiling:
    """What is known about ncu on one node. A fault can keep a node off the list even if it has proofs."""

    node: str
    cluster: str | None
    state: NcuState
    cause: Cause | None = None  # Why ncu does not work.
    proofs: tuple[Proof, ...] = ()
    models: tuple[str, ...] = ()
    features: tuple[str, ...] = ()  # The node's active features in Slurm.

    @property
    def works(self) -> bool:
        """Whether the node belongs on the list of nodes where ncu works."""
        return self.state is NcuState.WORKS

    @property
    def is_disproved(self) -> bool:
        """Whether a run has shown that users cannot profile there."""
        return self.state not in (NcuState.WORKS, NcuState.UNPROVED)

    @property
    def usable_proofs(self) -> tuple[Proof, ...]:
        """The proofs, if the node is on the list."""
        return self.proofs if self.works else ()


def profiling_by_node(
    histories: Sequence[History], site: Site, now: datetime, max_age: timedelta | None
) -> dict[str, NodeProfiling]:
    """Returns the state of ncu on each node, by the node's identity. Without `max_age`, no run is too old."""
    nodes = [profiling_of(history, site, now, max_age) for history in histories if history.runs]
    return {identity(NodeName(node.cluster, node.node)): node for node in nodes}


def profiling_in(report: Report) -> dict[str, NodeProfiling]:
    """Returns the state of ncu on each node of one report, with no history."""
    histories = [History(node.cluster, node.node, [Run(node)]) for node in report.nodes]
    return profiling_by_node(histories, Site(), clock.now(), None)


def profiling_of(history: History, site: Site, now: datetime, max_age: timedelta | None) -> NodeProfiling:
    """Returns the state of ncu on one node."""
    ledger = Ledger(history.runs)
    hardware = ledger.last_gpu_count or ledger.latest
    node = NodeProfiling(
        name_of(history),
        history.cluster,
        NcuState.UNPROVED,
        models=tuple(dict.fromkeys(short_model(gpu.model) for gpu in hardware.report.gpus)),
        features=_features_seen(ledger),
    )
    failures = _failed_profiles(ledger)
    proofs: tuple[Proof, ...] = ()
    # A damaged run may have shown that a proof is no longer valid.
    if still_reports(ledger, now, max_age) and not history.lost:
        failing = {_toolkit_and_model(entry) for entry in failures}
        allowed = _allowed_proofs(ledger, site, max_age)
        proofs = tuple(proof for proof in allowed if (proof.toolkit, proof.model) not in failing)
    node = replace(node, proofs=proofs)

    if obstacle := _obstacle(ledger, node, site, now):
        return replace(node, state=NcuState.FAILS, cause=obstacle)
    if proofs:
        return replace(node, state=NcuState.WORKS)
    if ledger.last_gpu_count and not node.models:
        return replace(node, state=NcuState.NO_GPU)
    return _without_a_proof(node, ledger, failures, site)


def still_reports(ledger: Ledger, now: datetime, max_age: timedelta | None) -> bool:
    """Returns whether the node has recently answered any run, or Slurm has recently shown it as busy."""
    return ledger.last_heard is not None and clock.is_recent(ledger.last_heard.report.started, now, max_age)


def _allowed_proofs(ledger: Ledger, site: Site, max_age: timedelta | None) -> list[Proof]:
    """Returns the valid proofs whose toolkit is installed, visible to users and allowed by the site."""
    installed = installed_toolkits(ledger, max_age)
    proofs = []
    for entry in ledger.observations:
        result, coverage = entry.result, entry.coverage
        if (result.check, result.status) != (Check.PROFILE, Status.PASS) or ledger.used_other_trees(coverage):
            continue
        address = coverage.address_of(result.gpu)
        gpu, toolkit = coverage.gpu_at(address), coverage.toolkit_in(result.module_id)
        if address is None or gpu is None or toolkit is None:
            continue
        if not _is_visible_to_users(toolkit, coverage, installed, ledger):
            continue
        if not (_is_forbidden(toolkit, gpu, site) or _was_tried_against_a_rule(result)):
            proofs.append(Proof(result.module_id, short_model(gpu.model), address, entry))
    return proofs


def _is_visible_to_users(
    toolkit: Toolkit, found_by: RunCoverage, installed: Sequence[Toolkit], ledger: Ledger
) -> bool:
    """Returns whether the toolkit is still installed, and its module is not hidden."""
    listed = next((other for other in installed if is_same_toolkit(other, toolkit)), None)
    if listed is None and _was_listed_after(ledger, found_by):
        return False
    return not (listed or toolkit).hidden


def _is_forbidden(toolkit: Toolkit, gpu: Gpu, site: Site) -> bool:
    """Returns whether there is a site file, and one of its rules forbids this toolkit on this GPU."""
    sm = sm_of(gpu.compute_capability or "")
    return bool(site.text and rule_objection(Abilities(toolkit.cuda, toolkit.ncu), sm, site.rules))


def _was_listed_after(ledger: Ledger, coverage: RunCoverage) -> bool:
    """Returns whether a later run has listed the toolkits. If none has, this run's own list is used."""
    return ledger.last_stack_listing is not None and is_later(ledger.last_stack_listing.run, coverage.run)


def _was_tried_against_a_rule(profile: Result) -> bool:
    objection = profile.evidence.get(Evidence.OBJECTION)
    return isinstance(objection, dict) and objection.get("cause") == Cause.RULE_FORBIDS


def _failed_profiles(ledger: Ledger) -> list[Entry]:
    """Returns the kernels and profiles that failed or were blocked, and that no later run has replaced."""
    failed = []
    for entry in (*ledger.observations, *ledger.faults):
        result = unwaived(entry.result)
        if result.check in PROBE_CHECKS and result.status in (Status.FAIL, Status.BLOCKED):
            failed.append(entry)
    return [entry for entry in failed if not ledger.used_other_trees(entry.coverage)]


def _toolkit_and_model(entry: Entry) -> tuple[ModuleId, str]:
    result = entry.result
    model = "" if result.gpu is None else entry.coverage.report.gpu_models.get(result.gpu, "")
    return result.module_id, short_model(model)


def _obstacle(ledger: Ledger, node: NodeProfiling, site: Site, now: datetime) -> Cause | None:
    """Returns the cause of an open fault that keeps users from profiling on this node, despite any proof."""
    for entry in ledger.faults:
        fault = unwaived(entry.result)
        if fault.status is not Status.FAIL and fault.cause != Cause.DRIVER_HANGS:
            continue
        if fault.check in GPU_CHECKS:
            # A waiver means that the node stays in service with its other GPUs.
            stops_users = not (depends_only_on_the_site_file(fault) or _is_waived(fault, node, site, now))
        elif fault.check in PROBE_CHECKS:
            stops_users = fault.scope is Scope.NODE and not _has_profiled_since(entry, node.proofs)
        else:
            stops_users = _puts_toolkits_out_of_reach(entry, ledger, node.proofs)
        if stops_users:
            return fault.cause_or_check
    return None


def _is_waived(fault: Result, node: NodeProfiling, site: Site, now: datetime) -> bool:
    alone = NodeReport(node.node, clock.stamp(now), node.cluster, own=(fault,))
    return with_site_waivers(Report((alone,)), site, now).nodes[0].own[0].status is Status.WAIVED


def _has_profiled_since(fault: Entry, proofs: Sequence[Proof]) -> bool:
    """Returns whether another toolkit has profiled on the same GPU, in the same run or a later one."""
    gpu = fault.coverage.address_of(fault.result.gpu)
    return any(proof.gpu == gpu and _is_as_new(proof.entry.coverage, fault.coverage) for proof in proofs)


def _is_as_new(coverage: RunCoverage, other: RunCoverage) -> bool:
    return coverage is other or is_later(coverage.run, other.run)


def _puts_toolkits_out_of_reach(entry: Entry, ledger: Ledger, proofs: Sequence[Proof]) -> bool:
    """Returns whether the fault is a missing module system or tree that left the run without any ncu."""
    fault, coverage = entry.result, entry.coverage
    if fault.check not in STACK_ACCESS_CHECKS or fault.cause not in STACK_NOT_UP | UNUSABLE_MODULEFILE:
        return False
    if any(toolkit.ncu for toolkit in coverage.report.toolkits) or ledger.used_other_trees(coverage):
        return False
    if any(_is_as_new(proof.entry.coverage, coverage) for proof in proofs):
        return False
    # If the run searched the wrong folder, as after a typing error in the site file, users may be unaffected.
    if fault.check == Check.MODULE_SYSTEM:
        return not depends_only_on_the_site_file(fault)
    return not proofs or any(proof.entry.coverage.modulepath <= coverage.searched_folders for proof in proofs)


def _without_a_proof(
    node: NodeProfiling, ledger: Ledger, failures: Sequence[Entry], site: Site
) -> NodeProfiling:
    """Returns the state of a node with no proof: ncu fails, the counters are closed, or nothing was tried."""
    for coverage in reversed(ledger.coverages):
        if coverage.counters_are_open is False:
            refusals = [fault for fault in coverage.faults if fault.check == Check.COUNTERS]
            refusals = [fault for fault in refusals if unwaived(fault).status is Status.FAIL]
            if refusals and not why_counters_may_be_closed(site.node(node.node)):
                return replace(node, state=NcuState.FAILS, cause=refusals[0].cause)
            return replace(node, state=NcuState.CLOSED)
        if coverage.counters_are_open:
            break
    no_toolkit = [entry for entry in ledger.faults if entry.result.check == Check.GPU_CAN_BE_PROFILED]
    for entry in (*failures, *no_toolkit):
        if unwaived(entry.result).status in (Status.FAIL, Status.BLOCKED):
            return replace(node, state=NcuState.FAILS, cause=entry.result.cause)
    return node


def _features_seen(ledger: Ledger) -> tuple[str, ...]:
    for coverage in reversed(ledger.coverages):
        if coverage.report.features is not None:
            return coverage.report.features
    return ()
