"""Metrics for node_exporter's textfile collector. No label holds a module, a path or a message."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from modproof.base.clock import parse_time
from modproof.base.text import one_line
from modproof.compliance.summary.module_table import State, count_states, one_node_per_stack
from modproof.compliance.summary.overview import Overview
from modproof.history.names import identity
from modproof.results.busy import is_busy, only_awaits_proof
from modproof.results.causes import CAUSES
from modproof.results.report import NodeReport
from modproof.results.result import FAULTS, Status
from modproof.results.verdict import EXIT_CODES, exit_code, node_verdict


def render(overview: Overview) -> Iterator[str]:
    """Yields the metrics in Prometheus's text format."""
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"modproof_{name}", meaning, ("cluster", "node", *labels), registry=registry)

    codes = "0 pass, 1 warn, 2 fail, 3 error"
    overall = Gauge("modproof_verdict", f"The report's exit code: {codes}.", registry=registry)
    overall.set(exit_code(overview.report))
    verdicts = gauge("node_verdict", f"The node's exit code: {codes}.")
    started = gauge("last_check_timestamp_seconds", "When the node's last full check started.")
    results = gauge("results", "Results by status.", "status")
    faults = gauge(
        "faults", "Results that fail, err or warn, by cause. A busy GPU is none.", "status", "scope", "cause"
    )
    modules = gauge("modules", "Modules by what was proved. `runs` means that its own software ran.", "state")
    gpus = gauge("gpus", "GPUs in the node.")
    profiled = gauge("gpus_profiled", "GPUs on which a user's profile is proved.")
    works = gauge("ncu_works", "1 if the node is on the list of nodes where ncu works.")
    awaiting = gauge("node_awaits_proof", "1 if the node's verdict is 3 only because its GPUs were busy.")
    profiling_by_node = overview.profiling_by_node()
    states = {id(node.stack): count_states([node]) for node in one_node_per_stack(overview.report.nodes)}
    for node in overview.report.nodes:
        names = (one_line(node.cluster or "", 100), one_line(node.node, 253))
        counts = node.counts
        verdicts.labels(*names).set(EXIT_CODES[node_verdict(node)])
        if not (node.is_silent or node.is_partial):
            started.labels(*names).set(parse_time(node.started).timestamp())
        for status in Status:
            results.labels(*names, status.value).set(counts[status])
        for labels, count in _fault_counts(node).items():
            faults.labels(*names, *labels).set(count)
        for state in State:
            if state is not State.WARNING:
                modules.labels(*names, state.name.lower()).set(states[id(node.stack)][state])
        gpus.labels(*names).set(len(node.gpus))
        profiling = profiling_by_node.get(identity(node))
        proofs = profiling.usable_proofs if profiling else ()
        profiled.labels(*names).set(len({proof.gpu for proof in proofs}))
        works.labels(*names).set(bool(proofs))
        awaiting.labels(*names).set(only_awaits_proof(node))
    yield generate_latest(registry).decode()


def _fault_counts(node: NodeReport) -> Counter[tuple[str, str, str]]:
    """Counts the node's faults by status, scope and cause.

    Unknown causes count as 'other', to keep the number of label values small.
    """
    counts: Counter[tuple[str, str, str]] = Counter()
    for result in node.notable:
        if result.status in FAULTS and not is_busy(result):
            cause = str(result.cause) if result.cause in CAUSES else "other"
            counts[result.status.value, result.scope.value, cause] += 1
    return counts
