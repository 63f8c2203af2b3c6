"""Matches kernels by name, and weighs each profiler's times by launches."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
    matched: list[KernelTimes] = []
    ours, theirs = _grouped(ncu, _signature), _grouped(nsys, _signature)
    for spelling in (_signature, _function):
        ours, theirs = (
            _grouped([each for group in side.values() for each in group], spelling) for side in (ours, theirs)
        )
        for name in [name for name in theirs if name in ours]:
            # Two signatures that differ are two kernels.
            if (
                spelling is _function
                and all(_is_whole(each.kernel) for each in (*ours[name], *theirs[name]))
                and len({each.kernel for each in (*ours[name], *theirs[name])}) > 2
            ):
                continue
            first, second = ours.pop(name), theirs.pop(name)
            shown = second[0].kernel if len({each.kernel for each in second}) == 1 else name
            matched.append(KernelTimes(shown, _mean(first), _mean(second)))
    matched += [KernelTimes(group[0].kernel, _mean(group), None) for group in ours.values()]
    return matched + [KernelTimes(group[0].kernel, None, _mean(group)) for group in theirs.values()]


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


def _is_whole(name: str) -> bool:
    return name.endswith(")")
