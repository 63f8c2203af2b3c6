"""Identifies a module by its name and its parents."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from modproof.base.versions import natural_key

Parents = tuple[str, ...]


class ModuleId(NamedTuple):
    """A module's name and its parents. In a hierarchy, one name can exist under several parents."""

    name: str
    parents: Parents = ()

    @property
    def label(self) -> str:
        """The name as a report shows it, such as `FFTW/3.3 (under GCC/13 + OpenMPI/5)`."""
        return f"{self.name} (under {' + '.join(self.parents)})" if self.parents else self.name


NO_MODULE = ModuleId("")  # The module of a result that is about the node or a GPU.


def in_order(modules: Iterable[ModuleId]) -> list[ModuleId]:
    """Sorts modules by name and version, and then by their parents."""
    return sorted(
        modules, key=lambda module: (natural_key(module.name), natural_key(" ".join(module.parents)))
    )
