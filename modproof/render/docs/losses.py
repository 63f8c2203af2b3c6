"""Keeps a published page from losing a toolkit or a proof only because no run checked it."""

from __future__ import annotations

from modproof.compliance.profiling.toolkit_history import ToolkitHistory
from modproof.render.docs.cells import VERIFIED_SINCE

# The old page may come from an earlier release, and its text is the only record of what it showed.
# Every format has these words once for each toolkit, and VERIFIED_SINCE once for each proof.
_LOAD_COMMAND = "module load"


def gaps_that_explain_losses(
    old_page: str, new_page: str, toolkit_history: ToolkitHistory
) -> tuple[str, ...]:
    """Returns what no run has checked, if that could be why the new page shows less than the old one."""
    if new_page.count(VERIFIED_SINCE) < old_page.count(VERIFIED_SINCE):
        return (*toolkit_history.unseen_modules, *toolkit_history.unseen_gpus)
    if new_page.count(_LOAD_COMMAND) < old_page.count(_LOAD_COMMAND):
        return toolkit_history.unseen_modules
    return ()
