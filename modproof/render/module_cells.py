"""The text of one row of the module table, for the HTML report and for the docs page's catalogue."""

from __future__ import annotations

import shlex

from modproof.base import nodesets
from modproof.compliance.summary.module_table import ModuleRow
from modproof.config.gpu_fit import Runs
from modproof.results.modules import ModuleRecord


def load_line(record: ModuleRecord) -> str:
    """Returns the commands that a user types to load the module.

    Each parent and prerequisite gets a command of its own, as it did in the check.
    """
    return " && ".join(f"module load {shlex.quote(name)}" for name in record.load_order)


def state_text(row: ModuleRow) -> str:
    """Returns the module's state. If it is broken on only some nodes, the text names them."""
    if nodes := row.broken_only_on:
        return f"broken on {nodesets.fold(nodes)}"
    return row.state.value


def gpus_text(row: ModuleRow) -> str:
    """Returns the GPU models that the module has code for, or '' if it has no GPU code."""
    notes = {Runs.NATIVELY.value: "", Runs.BY_JIT.value: " (by JIT)"}
    models = [model + notes[runs] for model, runs in sorted(row.gpus.items()) if runs in notes]
    if models or not row.gpus:
        return ", ".join(models)
    return "not judged" if Runs.NOT_JUDGED.value in row.gpus.values() else "none here"
