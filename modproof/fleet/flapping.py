"""Counts how often a node has resumed itself, so that a node whose fault comes and goes stays drained.

The times are kept in slurmd's spool folder, which is local to the node and survives a reboot.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from modproof.base import clock
from modproof.base.accounts import Trust
from modproof.base.errors import InputError
from modproof.base.files import contents, write_file
from modproof.schedulers import slurm

MAX_SELF_RESUMES = 3
_PERIOD = 24 * 3600


@dataclass(frozen=True)
class SelfResumes:
    """The times, in seconds since 1970, at which this node resumed itself during the last day."""

    file: Path
    times: tuple[int, ...]

    @classmethod
    def of(cls, node: str) -> SelfResumes:
        """Reads the node's times from their file. Raises InputError if Slurm cannot say where the file is."""
        file = Path(slurm.spool_folder(node), f"modproof-returns.{node}")
        times = [int(word) for word in contents(file).split() if word.isdecimal()]
        return cls(file, tuple(moment for moment in times if moment > clock.now().timestamp() - _PERIOD))

    @property
    def are_too_many(self) -> bool:
        """Whether the node has reached the limit, and may not resume itself again."""
        return len(self.times) >= MAX_SELF_RESUMES

    def add_one(self) -> None:
        """Records that the node resumes itself now. Raises InputError."""
        self._write([*self.times, int(clock.now().timestamp())])

    def clear(self) -> None:
        """Resets the count, so that it starts at zero once an admin resumes the node. Raises InputError."""
        self._write([])

    def _write(self, times: list[int]) -> None:
        try:
            write_file(self.file, [f"{moment}\n".encode() for moment in times], Trust.of())
        except OSError as error:
            raise InputError(
                f"cannot record how often it resumed itself in {self.file}: {error.strerror}"
            ) from None
