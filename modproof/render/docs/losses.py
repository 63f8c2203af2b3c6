"""Keeps a published page from losing a toolkit or a proof only because no run checked it."""

from __future__ import annotations

from modproof.compliance.profiling.toolkit_history import Sightings

# Every format has these words once for each toolkit, and once for each proof.
_TOOLKIT, _PROOF = "module load", "verified since"


def blind_spots_behind_losses(old_page: str, new_page: str, sightings: Sightings) -> tuple[str, ...]:
    """Returns what no run has checked, if that could be why the new page shows less than the old one."""
    if new_page.count(_PROOF) < old_page.count(_PROOF):
        return (*sightings.unseen_modules, *sightings.unseen_gpus)
    if new_page.count(_TOOLKIT) < old_page.count(_TOOLKIT):
        return sightings.unseen_modules
    return ()
