"""Matches kernels by name, and weighs each profiler's times by launches."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from modproof.timing.samples import Sample


@dataclass(frozen=True)
class Mean:
    launches: int
    microseconds: float


@dataclass(frozen=True)
class KernelTimes:
    kernel: str
    ncu: Mean | None
    nsys: Mean | None

    @property
    def gap_percent(self) -> float | None:
        """How far ncu lies above nsys."""
        if not (self.ncu and self.nsys and self.nsys.microseconds):
            return None
        return 100 * (self.ncu.microseconds / self.nsys.microseconds - 1)


def compare(ncu: Sequence[Sample], nsys: Sequence[Sample]) -> list[KernelTimes]:
    """By the whole signature where both print it, then by the function's name alone."""
    matched = []
    for spelling in (_signature, _function):
        ours, theirs = _grouped(ncu, spelling), _grouped(nsys, spelling)
        for name in [name for name in theirs if name in ours]:
            if spelling is _signature or not _are_overloads([*ours[name], *theirs[name]]):
                first, second = ours.pop(name), theirs.pop(name)
                shown = second[0].kernel if len({each.kernel for each in second}) == 1 else name
                matched.append(KernelTimes(shown, _mean(first), _mean(second)))
        ncu, nsys = list(chain(*ours.values())), list(chain(*theirs.values()))
    matched += [KernelTimes(each[0].kernel, _mean(each), None) for each in _grouped(ncu, _signature).values()]
    return matched + [
        KernelTimes(each[0].kernel, None, _mean(each)) for each in _grouped(nsys, _signature).values()
    ]


def _grouped(samples: Sequence[Sample], spelling: Callable[[str], str]) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        if sample.launches:
            groups[spelling(sample.kernel)].append(sample)
    return dict(groups)


def _mean(samples: Sequence[Sample]) -> Mean:
    launches = sum(sample.launches for sample in samples)
    return Mean(round(launches), sum(sample.total_ns for sample in samples) / launches / 1000)


def _signature(name: str) -> str:
    # nsys writes a template's 3 as (int)3.
    return re.sub(r"^void |\((?:unsigned )?(?:int|long|bool)\)(?=-?\d)|\s", "", name)


def _function(name: str) -> str:
    bare = re.sub(r"^void |\(anonymous namespace\)::|<unnamed>::", "", name.strip())
    return re.split(r"[<(]", bare)[0].rpartition("::")[2].strip().rstrip(".…")


def _are_overloads(samples: Sequence[Sample]) -> bool:
    """Each profiler may spell one signature in its own way, but a third spelling is another kernel."""
    names = {each.kernel for each in samples}
    return len(names) > 2 and all(name.endswith(")") for name in names)
