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
    """One kernel's mean time in each profiler. None means that the profiler did not see the kernel."""

    kernel: str
    ncu: Mean | None
    nsys: Mean | None

    @property
    def gap_percent(self) -> float | None:
        """By how many percent ncu's mean exceeds nsys's mean, or None if one of them is missing."""
        if not (self.ncu and self.nsys and self.nsys.microseconds):
            return None
        return 100 * (self.ncu.microseconds / self.nsys.microseconds - 1)


def compare(ncu: Sequence[Sample], nsys: Sequence[Sample]) -> list[KernelTimes]:
    """Returns the times of every kernel: first the kernels that both profilers saw, then the rest.

    Kernels are matched by their whole signature. Those that are left over are matched by the function's name
    alone.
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
    """Returns the times of one kernel. If nsys has only one name for the kernel, that name is used."""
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
    """Returns the kernel's signature without `void`, spaces and casts, in which the profilers differ."""
    # nsys writes a template's 3 as (int)3.
    return re.sub(r"^void |\((?:unsigned )?(?:int|long|bool)\)(?=-?\d)|\s", "", name)


def _function_name(name: str) -> str:
    """Returns the kernel's name without its return type, namespace, template arguments or parameters."""
    bare = re.sub(r"^void |\(anonymous namespace\)::|<unnamed>::", "", name.strip())
    qualified = re.split(r"[<(]", bare)[0]
    return qualified.rpartition("::")[2].strip().rstrip(".…")  # A truncated name ends in dots.


def _are_overloads(samples: Sequence[Sample]) -> bool:
    """Returns whether these samples are from different kernels with the same function name.

    The two profilers may spell one signature in two ways, but not in three.
    """
    names = {sample.kernel for sample in samples}
    return len(names) > 2 and all(name.endswith(")") for name in names)
