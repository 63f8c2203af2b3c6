"""The losses from installs that an admin has accepted with `modproof retire`."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from modproof.base.records import RecordError, from_data
from modproof.history.files import Damaged, StoreFiles

_NAME = "installs/accepted.json.gz"


def mark_of_loss(module: str, cause: str, noticed: str) -> str:
    """Names the losses that one run found first. Whatever is lost later has another mark."""
    return f"{module} {cause} {noticed}"


def accepted_losses(files: StoreFiles) -> tuple[str, ...]:
    """The marks of the accepted losses. If the file is damaged, those are faults again."""
    with suppress(Damaged, RecordError):
        return from_data(tuple[str, ...], files.read(_NAME))
    return ()


def accept_losses(files: StoreFiles, loss_ids: Iterable[str]) -> None:
    """Adds to them. No check writes this file, so a running check cannot undo that."""
    files.write(_NAME, sorted({*accepted_losses(files), *loss_ids}))
