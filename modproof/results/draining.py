"""Which failures take a node out of service, and the reason that Slurm keeps for it.

A drain reason has the released form `modproof: CAUSES: MESSAGE [checks: NAME NAME@GPU NAME@MODULE]`.
The listed checks must pass before the node returns to service.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from modproof.base.text import one_line
from modproof.results.busy import is_busy
from modproof.results.causes import CAUSES, Cause, Scope
from modproof.results.check_ids import Check, traits_of
from modproof.results.depends_on import DependsOn
from modproof.results.evidence import Evidence
from modproof.results.report import NodeReport
from modproof.results.result import Result, Status, unwaived
from modproof.results.verdict import node_verdict

REASON_PREFIX = "modproof:"
# In a reason's list of checks, this word says that the checks found the fault only with a site file.
_SITE_FILE = "site-file"


def grounds_to_drain(node: NodeReport, drain_on: Collection[Cause]) -> list[Result]:
    """Returns the failures of the node that justify draining it.

    A failure that only stops profiling counts only if its cause is in `drain_on`.
    """
    grounds = []
    for result in node.notable:
        if result.status is not Status.FAIL or result.scope is not Scope.NODE:
            continue
        if result.cause in drain_on or not _only_stops_profiling(result):
            grounds.append(result)
    return grounds


def may_be_shared(fault: Result) -> bool:
    """Returns whether all nodes may have this fault at once, through something that they share."""
    return Evidence.MAY_BE_SHARED in fault.evidence


def depends_only_on_the_site_file(fault: Result) -> bool:
    """Returns whether only the site file says that this is a fault, and nothing on the node does."""
    return DependsOn.SITE_FILE_ALONE in fault.depends_on or Evidence.SITE_FILE_ALONE in fault.evidence


def node_may_drain_itself_for(fault: Result) -> bool:
    """Returns whether a node may drain itself for this fault.

    All nodes decide at the same time, so a fault that they may all have would drain the whole cluster.
    """
    return not (may_be_shared(fault) or depends_only_on_the_site_file(fault))


def why_node_may_not_drain_itself(fault: Result) -> str:
    """Returns why a node does not drain itself for this fault."""
    if depends_only_on_the_site_file(fault):
        return f"only the site file says that it has {fault.cause}"
    return f"all nodes may have {fault.cause}"


def hung_gpu_checks(node: NodeReport) -> list[Result]:
    """Returns the errors which show that the driver did not answer."""
    return [
        problem
        for problem in node.own_notable
        if problem.status is Status.ERROR and problem.cause == Cause.DRIVER_HANGS
    ]


def _only_stops_profiling(result: Result) -> bool:
    if result.check == Check.PROFILE:
        return True  # Jobs still run where a profile fails, whatever the cause.
    return result.description is not None and result.description.profiling_only


def is_check_inconclusive(node: NodeReport) -> bool:
    """Returns whether the node's check was incomplete or had an error.

    A waived error counts too. A waiver can excuse a known failure, but not an inconclusive check.
    """
    if not node.covers_the_node or node_verdict(node) is Status.ERROR:
        return True
    return any(unwaived(result).status is Status.ERROR for result in node.notable)


def drain_reason(grounds: Sequence[Result], earlier: str = "") -> str:
    """Returns the drain reason for these failures. It keeps the causes and checks of an `earlier` reason."""
    causes = list(map(str, causes_in(earlier)))
    for result in grounds:
        causes.append(_as_word(str(result.cause_or_check)))

    checks = checks_in(earlier)
    # A check that fails for many modules is listed with only one of them, the last.
    last_failures = {(result.check, result.gpu): result for result in grounds}
    for result in last_failures.values():
        checks.append(_check_label(result))
    if any(Evidence.SITE_FILE_ALONE in result.evidence for result in grounds):
        checks.append(_SITE_FILE)

    cause_list = ",".join(dict.fromkeys(causes))
    check_list = " ".join(dict.fromkeys(checks))
    message = one_line(grounds[0].message, 160).replace('"', "'")
    return f"{REASON_PREFIX} {cause_list}: {message} [checks: {check_list}]"


def as_flapping(reason: str) -> str:
    """Returns our drain reason with the cause `node-flapping` added, so the node cannot resume itself."""
    return reason.replace(f"{REASON_PREFIX} ", f"{REASON_PREFIX} {Cause.NODE_FLAPPING},", 1)


def is_our_reason(reason: str) -> bool:
    """Returns whether a drain reason is as modproof wrote it, with no text from an admin before or after."""
    return bool(re.fullmatch(rf"{REASON_PREFIX} [\w,.-]+: .* \[checks: [\w./@ -]*\]", reason))


def causes_in(reason: str) -> list[Cause]:
    """Returns the causes in our drain reason, even if a health checker has put its own text in front."""
    found = re.search(rf"{REASON_PREFIX} ([\w,.-]+):", reason)
    if not found:
        return []
    return list(map(Cause, found[1].split(",")))


def checks_in(reason: str) -> list[str]:
    """Returns the checks in our drain reason, each as NAME, NAME@GPU or NAME@MODULE."""
    _, _, our_part = reason.partition(REASON_PREFIX)
    lists: list[str] = re.findall(r"\[checks: ([^\]]*)\]", our_part)
    if not lists:
        return []
    return lists[-1].split()  # An earlier match would be part of the message.


def unproven_checks(node: NodeReport, reason: str) -> list[str]:
    """Returns the reason's checks that this run did not clear, such as those that were blocked or skipped."""
    cleared = {_check_label(result) for result in node.results if _clears_the_node(result)}
    return [check for check in checks_in(reason) if check not in cleared and check != _SITE_FILE]


def needs_the_site_file(reason: str) -> bool:
    """Returns whether a check without a site file would pass, although the reason's fault is still there."""
    checks = checks_in(reason)
    declared = [*map(CAUSES.get, causes_in(reason)), *(traits_of(each.partition("@")[0]) for each in checks)]
    return _SITE_FILE in checks or any(
        entry and entry.depends_on is DependsOn.SITE_FILE_ALONE for entry in declared
    )


def _clears_the_node(result: Result) -> bool:
    """Returns whether this result shows that its check no longer needs to keep the node drained."""
    if Evidence.NOT_RULED_OUT in result.evidence:
        return False
    if result.status is Status.FAIL:
        # The node is not to blame for a fault of the stack, but such a fault leaves a GPU without a proof.
        return result.scope is Scope.STACK and result.gpu is None
    if result.cause == Cause.COUNTERS_CLOSED_BY_POLICY:
        return True
    if is_busy(result):  # A waiver for a busy GPU proves nothing.
        return False
    return result.status in (Status.PASS, Status.WARN, Status.WAIVED)


def _check_label(result: Result) -> str:
    """Returns the check in the form that a drain reason lists, such as `kernel@0`.

    The label of a GPU's check names no module, because any toolkit can prove a GPU.
    """
    subject = result.module if result.gpu is None else str(result.gpu)
    return "@".join(_as_word(part) for part in (result.check, subject) if part)


def _as_word(name: str) -> str:
    """Returns the name with a dot in place of any characters that could be read as a reason's separator."""
    return re.sub(r"[^\w./-]+", ".", name, flags=re.ASCII).strip(".")
