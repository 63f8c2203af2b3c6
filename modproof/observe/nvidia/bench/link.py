"""What a GPU's PCIe link says of itself while it is under load. An idle one slows down to save power."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from modproof.observe.host import contents
from modproof.observe.modules.session import Session
from modproof.observe.nvidia import nvml
from modproof.system import process

# Gigatransfers a second on one lane, and the share of them that is data.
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
    generation: int
    width: int
    max_generation: int
    max_width: int

    @property
    def gigabytes_a_second(self) -> float | None:
        rate, share = _GENERATIONS.get(self.generation, (0, 0))
        return rate * share * self.width / 8 or None


@dataclass(frozen=True)
class WatchedLinks:
    """The best state that each link reached while a command ran, and how the command ended."""

    links: dict[str, LoadedLink]  # By PCI address.
    status: int = 0
    timed_out: bool = False


def watch_links(session: Session, args: Sequence[str], env: Mapping[str, str]) -> WatchedLinks:
    """Runs a command that puts load on the links, and reads them until it ends."""
    best: dict[str, nvml.Link] = {}
    load = process.start(args, env=env, cwd=session.scratch.home)
    try:
        give_up = time.monotonic() + session.timeout
        for links in nvml.link_readings():
            for pci, link in links.items():
                best[pci] = max(link, best.get(pci, link), key=lambda each: (each.generation, each.width))
            if time.monotonic() > give_up or process.has_ended(load):
                break
            time.sleep(0.05)
        timed_out = not process.has_ended(load)
    finally:
        status = process.stop(load)
    return WatchedLinks({pci: _within_slot(pci, link) for pci, link in best.items()}, status, timed_out)


def _within_slot(pci: str, link: nvml.Link) -> LoadedLink:
    """A card in a narrower or older slot is built that way, not degraded."""
    port = os.path.dirname(os.path.realpath(f"/sys/bus/pci/devices/{pci}"))
    width = re.match(r"[1-9][0-9]*$", contents(f"{port}/max_link_width").strip())
    speed = re.match(r"[0-9]+(\.[0-9])?", contents(f"{port}/max_link_speed"))
    generation = next(
        (each for each, (rate, _) in _GENERATIONS.items() if speed and rate == float(speed[0])),
        link.max_generation,
    )
    max_width = min(link.max_width, int(width[0])) if width else link.max_width
    return LoadedLink(link.generation, link.width, min(link.max_generation, generation), max_width)
