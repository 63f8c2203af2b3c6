"""Reads the state of each GPU's PCIe link under load, since an idle link slows down to save power."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from modproof.base.files import contents
from modproof.observe.modules.session import Session
from modproof.observe.nvidia import nvml
from modproof.observe.nvidia.bench.c2c import observe_c2c_rates
from modproof.system import process

# For each PCIe generation: the gigatransfers a second on one lane, and the share of them that is data.
_GENERATIONS = {
    1: (2.5, 0.8),
    2: (5, 0.8),
    3: (8, 128 / 130),
    4: (16, 128 / 130),
    5: (32, 128 / 130),
    6: (64, 242 / 256),
}


@dataclass(frozen=True)
class LoadedLink:
    """A PCIe link under load, and the best that the GPU and its slot allow."""

    generation: int
    width: int
    max_generation: int
    max_width: int

    @property
    def gigabytes_a_second(self) -> float | None:
        """The link's data rate in one direction, or None if its generation or width is not known."""
        if self.generation not in _GENERATIONS or not self.width:
            return None
        rate, share = _GENERATIONS[self.generation]
        return rate * share * self.width / 8


@dataclass(frozen=True)
class WatchedLinks:
    """The best state that each link reached while a command ran, and how the command ended."""

    links: dict[str, LoadedLink]  # By PCI address.
    status: int = 0
    timed_out: bool = False
    # The rates of the GPUs that use NVLink-C2C. Copies put no load on the PCIe links of these GPUs.
    c2c_rates: dict[str, float] = field(default_factory=dict)


def watch_links(session: Session, args: Sequence[str], env: Mapping[str, str]) -> WatchedLinks:
    """Runs a command that puts load on the links, and reads them until it ends."""
    best: dict[str, nvml.Link] = {}
    load = process.start(args, env=env, cwd=session.scratch.home)
    try:
        deadline = time.monotonic() + session.timeout
        for links in nvml.link_readings():
            for pci, link in links.items():
                best[pci] = max(link, best.get(pci, link), key=_generation_and_width)
            if time.monotonic() > deadline or process.has_ended(load):
                break
            time.sleep(0.05)
        timed_out = not process.has_ended(load)
    finally:
        status = process.stop(load)
    loaded_links = {pci: _within_slot(pci, link) for pci, link in best.items()}
    return WatchedLinks(loaded_links, status=status, timed_out=timed_out, c2c_rates=observe_c2c_rates())


def _generation_and_width(link: nvml.Link) -> tuple[int, int]:
    return link.generation, link.width


def _within_slot(pci: str, link: nvml.Link) -> LoadedLink:
    """Returns the link with its limits lowered to those of the slot.

    A GPU in a narrow or old slot does not count as degraded.
    """
    port = os.path.dirname(os.path.realpath(f"/sys/bus/pci/devices/{pci}"))
    return LoadedLink(
        generation=link.generation,
        width=link.width,
        max_generation=min(link.max_generation, _slot_generation(port) or link.max_generation),
        max_width=min(link.max_width, _slot_width(port) or link.max_width),
    )


def _slot_generation(port: str) -> int | None:
    speed = re.match(r"[0-9]+(\.[0-9])?", contents(f"{port}/max_link_speed"))  # As in "16.0 GT/s PCIe".
    if not speed:
        return None
    for generation, (rate, _) in _GENERATIONS.items():
        if rate == float(speed[0]):
            return generation
    return None


def _slot_width(port: str) -> int | None:
    width = re.fullmatch(r"[1-9][0-9]*", contents(f"{port}/max_link_width").strip())
    return int(width[0]) if width else None
