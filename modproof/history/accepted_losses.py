"""Records the losses from installs that an admin has accepted with `modproof retire`."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from modproof.base.records import RecordError, from_data
from modproof.history.files import Damaged, StoreFiles

_NAME = "installs/accepted.json.gz"


def loss_id(module: str, cause: str, noticed: str) -> str:
    """Returns an id for the losses that one run was the first to find. A later loss gets another id."""
    return f"{module} {cause} {noticed}"


def accepted_losses(files: StoreFiles) -> tuple[str, ...]:
    """Returns the ids of the accepted losses. If the file is damaged, the losses count as faults again."""
    with suppress(Damaged, RecordError):
        return from_data(tuple[str, ...], files.read(_NAME))
    return ()


def accept_losses(files: StoreFiles, loss_ids: Iterable[str]) -> None:
    """Adds these ids to the accepted losses. No check writes this file, so a running check cannot undo it."""
    files.write(_NAME, sorted({*accepted_losses(files), *loss_ids}))
