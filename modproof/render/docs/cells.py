"""The cells of the version table, each for one toolkit on one GPU model.

The cells keep three things apart: what NVIDIA supports, what the site allows, and what was measured.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from modproof.base import nodesets
from modproof.base.versions import natural_key
from modproof.compliance.profiling.where_ncu_works import NcuState, NodeProfiling
from modproof.compliance.summary.overview import Overview
from modproof.config.expectations import why_counters_may_be_closed
from modproof.config.site import Site
from modproof.config.support import Abilities, Objection, is_known_to_support, objection
from modproof.config.values import Profiling
from modproof.history.names import NodeName
from modproof.results.causes import UNSUITABLE_TOOLKIT, Cause, Scope
from modproof.results.evidence import Evidence
from modproof.results.report import NodeReport, Toolkit
from modproof.results.result import Result, Status, unwaived

# These words come before the date of a proof. They are part of the page's released form: `docs --update`
# searches a published page for them, to count its proofs and to keep its dates.
VERIFIED_SINCE = "verified since"


class CellState:
    """The values of `Cell.state`. The page's JSON form and sites' templates see them as they are."""

    VERIFIED = "verified"
    SUPPORTED = "supported"
    UNTESTED = "untested"
    NOT_ALLOWED = "not-allowed"
    UNSUPPORTED = "unsupported"
    CLOSED = "closed"
    FAILS = "fails"
    BROKEN = "broken"


@dataclass(frozen=True)
class Cell:
    """One cell of the table."""

    state: str  # A value of CellState.
    text: str
    since: str | None = None
    nodes: tuple[str, ...] = ()  # The nodes where the toolkit is verified and users can profile now.


class Profile(NamedTuple):
    """A profile's result, and the run that it comes from."""

    node: NodeReport
    result: Result


BROKEN = Cell(CellState.BROKEN, "broken")


def predicted_cell(toolkit: Toolkit, sm: int | None, site: Site) -> Cell:
    """Returns the cell that follows from the inventory and the site's rules, without any measurement."""
    abilities = Abilities(toolkit.cuda, toolkit.ncu)
    if found := objection(abilities, sm, site.rules):
        return refused_cell(found)
    if sm and is_known_to_support(abilities, sm):
        return Cell(CellState.SUPPORTED, "supported, not tested")
    return Cell(CellState.UNTESTED, "not tested")


def measured_cell(
    toolkit: Toolkit,
    model: str,
    sm: int | None,
    profiles: Sequence[Profile],
    nodes: Sequence[NodeProfiling],
    overview: Overview,
    site: Site,
) -> Cell:
    """Returns the cell for what the profiles showed or, if none was tried, for the reason.

    `profiles` holds only those that did not pass. Those that passed are the proofs in `nodes`.
    """
    predicted = predicted_cell(toolkit, sm, site)
    if predicted.state == CellState.NOT_ALLOWED and site.text:
        return predicted
    closed, others = _split_off_closed(profiles, site)
    failures = [profile for profile in others if is_failure(*profile)]
    if verified := _verified(toolkit, model, nodes, failures, overview):
        return verified

    if _some_node_awaits_proof(nodes, model):
        # Profiling may still work on the node that was not yet tried, so only faults of the stack count.
        closed = []
        failures = [profile for profile in failures if profile.result.scope is Scope.STACK]
    return _failed_cell(failures) or _untried_cell(others) or _closed_cell(closed, site) or predicted


def _split_off_closed(profiles: Sequence[Profile], site: Site) -> tuple[list[Profile], list[Profile]]:
    """Returns the profiles that met counters closed by site policy, and the other profiles."""
    closed: list[Profile] = []
    others: list[Profile] = []
    for profile in profiles:
        if _is_closed_by_policy(profile, site):
            closed.append(profile)
        else:
            others.append(profile)
    return closed, others


def _some_node_awaits_proof(nodes: Sequence[NodeProfiling], model: str) -> bool:
    return any(node.state is NcuState.UNPROVED and model in node.models for node in nodes)


def _failed_cell(failures: Sequence[Profile]) -> Cell | None:
    """Returns the cell for profiles that failed, or None if there are none."""
    if not failures:
        return None
    cause = min(profile.result.cause_or_check for profile in failures)
    return Cell(CellState.FAILS, f"does not work ({cause})")


def _untried_cell(profiles: Sequence[Profile]) -> Cell | None:
    """Returns the cell for a toolkit that a run did not expect to work, or None if no run said so."""
    objections = [found for profile in profiles if (found := _objection_in(profile.result))]
    if not objections:
        return None
    return refused_cell(min(objections, key=_site_rule_first))


def _closed_cell(closed: Sequence[Profile], site: Site) -> Cell | None:
    """Returns the cell for profiles that met counters closed by site policy, or None if there are none."""
    if not closed:
        return None
    if any(site.node(profile.node.node).profiling is Profiling.PENDING for profile in closed):
        return Cell(CellState.CLOSED, "not enabled yet")
    return Cell(CellState.CLOSED, "closed by site policy")


def _site_rule_first(found: Objection) -> tuple[bool, Cause, str]:
    """Returns a sort key that picks the reason to show, if nodes skipped a toolkit for different reasons."""
    return found.cause != Cause.RULE_FORBIDS, found.cause, found.reason


def is_failure(node: NodeReport, result: Result) -> bool:
    """Returns whether the result is a failure, waived or not, or is blocked by one. An error is not."""
    if result.status is Status.BLOCKED:
        blockers = [problem for problem in node.notable if problem.key == result.blocked_by]
        return any(unwaived(problem).status is Status.FAIL for problem in blockers)
    return unwaived(result).status is Status.FAIL


def _is_closed_by_policy(profile: Profile, site: Site) -> bool:
    if profile.result.cause == Cause.COUNTERS_CLOSED_BY_POLICY:
        return True
    # A run without the site file reports closed counters as a fault, even where the site allows them.
    is_refused = profile.result.cause in (Cause.COUNTERS_RESTRICTED, Cause.COUNTERS_REBOOT_PENDING)
    return is_refused and bool(why_counters_may_be_closed(site.node(profile.node.node)))


def _verified(
    toolkit: Toolkit,
    model: str,
    nodes: Sequence[NodeProfiling],
    failures: Sequence[Profile],
    overview: Overview,
) -> Cell | None:
    """Returns the cell for a toolkit that has a proof on this model, or None if it has none."""
    days, names = [], set()
    for node in nodes:
        for proof in node.proofs:
            if (proof.toolkit, proof.model) != (toolkit.module_id, model):
                continue
            name = NodeName(node.cluster, node.node)
            days.append((overview.began([name], proof.entry.result) or proof.entry.measured)[:10])
            if node.works:
                names.add(node.node)
    if not days:
        return None
    text = f"{VERIFIED_SINCE} {min(days)}"
    if failures:
        text += f", but not on {nodesets.fold(profile.node.node for profile in failures)}"
    return Cell(CellState.VERIFIED, text, min(days), tuple(sorted(names, key=natural_key)))


def _objection_in(result: Result) -> Objection | None:
    """Returns why the run did not expect this profile to work, or None if it had no such reason."""
    stated = result.evidence.get(Evidence.OBJECTION)
    if isinstance(stated, dict) and Cause(str(stated.get("cause"))) in UNSUITABLE_TOOLKIT:
        return Objection(Cause(stated["cause"]), str(stated.get("reason")), stated.get("needs"))
    if result.cause in UNSUITABLE_TOOLKIT:
        return Objection(result.cause, result.message)
    return None


def refused_cell(found: Objection) -> Cell:
    """Returns the cell for a toolkit that is not expected to work."""
    if found.cause == Cause.RULE_FORBIDS:
        text = f"not allowed here, needs {found.needs}" if found.needs else "not allowed here"
        return Cell(CellState.NOT_ALLOWED, text)
    if found.cause == Cause.DRIVER_TOO_OLD:
        return Cell(CellState.UNSUPPORTED, "not supported by the driver")
    if found.cause == Cause.NCU_MISSING:
        return Cell(CellState.UNSUPPORTED, "not supported: no ncu")
    return Cell(CellState.UNSUPPORTED, "not supported")
