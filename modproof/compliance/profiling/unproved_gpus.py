"""Notes in the store which GPUs of a node still need a proof.

contrib/epilog reads the note after each job. The note is plain text, so that the Epilog need not start
Python.
"""

from __future__ import annotations

from contextlib import suppress

from modproof.base.errors import InputError
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.run_coverage import RunCoverage
from modproof.compliance.profiling.installed_toolkits import installed_toolkits
from modproof.compliance.profiling.proof_validity import has_node_changed
from modproof.history.names import unproved_note
from modproof.history.store import Store
from modproof.results.causes import POSTPONED
from modproof.results.check_ids import PROBE_CHECKS, Check
from modproof.results.module_id import ModuleId


def note_unproved_gpus(store: Store, folder: str, ledger: Ledger) -> None:
    """Writes the note for a node with GPUs. If that fails, the run is still saved."""
    now = ledger.last_gpu_count
    if now is None or not now.report.gpus:
        return
    toolkits = installed_toolkits(ledger, None)
    module_ids: list[ModuleId] = [toolkit.module_id for toolkit in toolkits]
    setting = "open" if now.counters_are_open_in_driver else "closed"
    state = [
        now.report.boot_id or "-",
        now.report.driver or "-",
        setting,
        *map(str, _unproved_gpus(ledger, now, module_ids)),
    ]
    lines = [f"node {' '.join(state)}", *sorted({f"toolkit {toolkit.module}" for toolkit in toolkits})]
    text = "".join(f"{line}\n" for line in lines)
    with suppress(InputError):
        store.files.write_bytes(unproved_note(folder), text.encode("utf-8", "replace"))


def _unproved_gpus(ledger: Ledger, now: RunCoverage, toolkits: list[ModuleId]) -> list[int]:
    """Returns the indexes of the GPUs on which some toolkit has no valid result."""
    probes = _finished_probes(ledger, now)
    if not toolkits:  # No run has listed the toolkits, so a result with any toolkit is enough.
        tried_gpus = {address for check, _, address in probes if check == Check.KERNEL}
        return [index for index, address in now.gpu_addresses.items() if address not in tried_gpus]
    unproved = []
    for index, address in now.gpu_addresses.items():
        needed = {(check, toolkit, address) for check in PROBE_CHECKS for toolkit in toolkits}
        if not needed <= probes:
            unproved.append(index)
    return unproved


def _finished_probes(ledger: Ledger, now: RunCoverage) -> set[tuple[str, ModuleId, str | None]]:
    """Returns the check, the toolkit and the GPU's PCI address of each probe that has a valid result.

    A fault counts as a result only until the next full run. If that run finds the GPU busy, the Epilog tries
    again.
    """
    tried = [(entry.coverage, entry.result) for entry in ledger.observations]
    since_the_last_full_run = ledger.coverages[ledger.coverages.index(ledger.latest) :]
    for coverage in since_the_last_full_run:
        if not (has_node_changed(coverage, now) or ledger.used_other_trees(coverage)):
            tried += [(coverage, result) for result in coverage.report.own if result.cause not in POSTPONED]
    return {
        (result.check, result.module_id, coverage.address_of(result.gpu))
        for coverage, result in tried
        if result.check in PROBE_CHECKS and result.gpu is not None
    }
