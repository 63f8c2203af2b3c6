"""Matches kernels by name, and averages each profiler's times over their launches."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from modproof.timing.samples import Sample


@dataclass(frozen=True)
class Mean:
    """A kernel's mean time over its launches."""

    launches: int
    microseconds: float


@dataclass(frozen=True)
class KernelTimes:
    """One kernel's mean in each profiler. None means that the profiler did not see it."""

    kernel: str
    ncu: Mean | None
    nsys: Mean | None

    @property
    def gap_percent(self) -> float | None:
        """By how many percent ncu's mean exceeds nsys's, or None if one is missing."""
        if not (self.ncu and self.nsys and self.nsys.microseconds):
            return None
        return 100 * (self.ncu.microseconds / self.nsys.microseconds - 1)


def compare(ncu: Sequence[Sample], nsys: Sequence[Sample]) -> list[KernelTimes]:
    """The times of every kernel: first those that both profilers saw, then the rest.

    Kernels are matched by their whole signature, and those left over by the function's name alone.
    """
    kernels = []
    for key in (_signature, _function_name):
        ncu_groups, nsys_groups = _grouped(ncu, key), _grouped(nsys, key)
        shared = [name for name in nsys_groups if name in ncu_groups]
        for name in shared:
            if key is _function_name and _are_overloads(ncu_groups[name] + nsys_groups[name]):
                continue
            kernels.append(_matched(name, ncu_groups.pop(name), nsys_groups.pop(name)))
        ncu = list(chain.from_iterable(ncu_groups.values()))
        nsys = list(chain.from_iterable(nsys_groups.values()))
    for samples in _grouped(ncu, _signature).values():
        kernels.append(KernelTimes(samples[0].kernel, _mean(samples), None))
    for samples in _grouped(nsys, _signature).values():
        kernels.append(KernelTimes(samples[0].kernel, None, _mean(samples)))
    return kernels


def _matched(name: str, ncu: Sequence[Sample], nsys: Sequence[Sample]) -> KernelTimes:
    """The times of one kernel, under nsys's name for it if nsys has only one."""
    nsys_names = {sample.kernel for sample in nsys}
    if len(nsys_names) == 1:
        name = nsys[0].kernel
    return KernelTimes(name, _mean(ncu), _mean(nsys))


def _grouped(samples: Sequence[Sample], key: Callable[[str], str]) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        if sample.launches:
            groups[key(sample.kernel)].append(sample)
    return dict(groups)


def _mean(samples: Sequence[Sample]) -> Mean:
    launches = sum(sample.launches for sample in samples)
    total_ns = sum(sample.total_ns for sample in samples)
    return Mean(round(launches), total_ns / launches / 1000)


def _signature(name: str) -> str:
    # nsys writes a template's 3 as (int)3.
    return re.sub(r"^void |\((?:unsigned )?(?:int|long|bool)\)(?=-?\d)|\s", "", name)


def _function_name(name: str) -> str:
    """The name without its return type, namespace, template arguments or parameters."""
    bare = re.sub(r"^void |\(anonymous namespace\)::|<unnamed>::", "", name.strip())
    qualified = re.split(r"[<(]", bare)[0]
    return qualified.rpartition("::")[2].strip().rstrip(".…")  # A long name is cut with dots.


def _are_overloads(samples: Sequence[Sample]) -> bool:
    """Whether these are different kernels. The profilers may spell one signature two ways, not three."""
    names = {sample.kernel for sample in samples}
    return len(names) > 2 and all(name.endswith(")") for name in names)
