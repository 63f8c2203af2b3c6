"""The GPU code in installed software, as a report records it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class GpuCode:
    """The GPU code in one program or library."""

    cubins: tuple[str, ...] = ()  # Machine code, such as sm_80 or sm_90a.
    ptx: tuple[str, ...] = ()  # Each with its version of PTX, such as compute_80/8.4.
    cuda: int | None = None  # The major version of the toolkit that built it.
    not_judged: str = ""  # Why the file may hold more code than is listed here, if there is a reason.

    @property
    def targets(self) -> list[str]:
        """Its architectures, as nvcc names them."""
        return list(dict.fromkeys([*self.cubins, *(entry.partition("/")[0] for entry in self.ptx)]))


@dataclass(frozen=True)
class Component:
    """A program, a folder of libraries or a Python package. It may choose a variant when it starts."""

    name: str
    variants: tuple[GpuCode, ...]

    @property
    def targets(self) -> list[str]:
        """The architectures of all its variants."""
        return list(dict.fromkeys(target for variant in self.variants for target in variant.targets))
