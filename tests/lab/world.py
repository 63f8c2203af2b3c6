"""Runs of one made-up node, each with a plain record of what it really checked and found."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import timedelta

from modproof.base import clock
from modproof.results.report import Gpu, LookedAt, NodeReport, Toolkit
from modproof.results.result import Key, Result, Status
from modproof.results.stack_results import split

TREE, OTHER_TREE = "/apps/modules", "/staging/modules"
CUDA = "CUDA/12.6.0"
MODULES = (CUDA, "zlib/1.3", "GCC/13.2.0")
PCI_ADDRESSES = ("0000:18:00.0", "0000:3b:00.0")
RUN_SECONDS = 60.0

# A subject is what can be broken: a module in a tree, a GPU, the site's check or the benchmark.
SITE_CHECK, BENCHMARK = "scratch_space", "bench_link"
SUBJECTS = (
    *((tree, name) for tree in (TREE, OTHER_TREE) for name in MODULES[1:]),
    *PCI_ADDRESSES,
    SITE_CHECK,
    BENCHMARK,
)


@dataclass(frozen=True)
class Visit:
    """One run. `hour` is the true time, counted back from now if negative."""

    hour: float = 0
    broken: frozenset | set | tuple = ()
    removed: frozenset | set | tuple = ()
    tree: str = TREE
    hidden_gpus: tuple = ()
    busy: bool = False
    site_checks: bool = True
    bench: bool = False
    only: str | None = None  # A module, for a partial run.
    unmounted: bool = False
    cut_short: bool = False
    silent: bool = False
    boot: int = 1
    skew: timedelta = timedelta()

    @property
    def looked_at(self):
        if self.silent:
            return set()
        subjects = {SITE_CHECK} if self.site_checks else set()
        if self.bench and not (self.hidden_gpus or self.busy):
            subjects.add(BENCHMARK)
        if self.unmounted or self.cut_short:
            return subjects
        for name in [self.only] if self.only else MODULES:
            if not (self.only and (self.tree, name) in self.removed):
                subjects.add((self.tree, name))
        if self.only in (None, CUDA) and not self.busy:
            subjects.update(set(PCI_ADDRESSES) - set(self.hidden_gpus))
        return subjects

    @property
    def failures(self):
        return (set(self.broken) - set(self.removed)) & self.looked_at

    def report(self, now=None, node="n1", cluster="lab"):
        now = now or clock.now()
        started = clock.stamp(now + timedelta(hours=self.hour) + (timedelta() if self.silent else self.skew))
        if self.silent:
            return replace(
                NodeReport.unchecked(node, cluster, "answer", "no-answer", "no report"), started=started
            )
        results = [*self._node_results(), *self._module_results(), *self._gpu_results()]
        own, stack = split(results)
        return NodeReport(
            node,
            started,
            cluster,
            f"boot-{self.boot}",
            uptime=1e8 + self.hour * 3600,
            seconds=RUN_SECONDS,
            user="nobody",
            complete=not (self.only or self.cut_short),
            patterns=(self.only,) if self.only else (),
            looked_at=LookedAt(
                (self.tree,),
                () if self.unmounted else (self.tree,),
                from_option=self.tree != TREE,
                site_file=True,
            ),
            planned=len(results),
            gpus=tuple(
                Gpu("NVIDIA H100", "9.0", index, pci=address) for index, address in enumerate(PCI_ADDRESSES)
            ),
            toolkits=(Toolkit(CUDA, "/apps/cuda", "12.6.0", "2024.3.0", default=True),)
            if self._has_cuda
            else (),
            own=own,
            stack=stack,
        )

    @property
    def _has_cuda(self):
        return not (self.unmounted or self.cut_short) and self.only in (None, CUDA)

    def _judged(self, subject, check, cause, **where):
        if subject in self.broken:
            return Result.of(check, Status.FAIL, cause, str(subject), **where)
        return Result(check, Status.PASS, **where)

    def _node_results(self):
        evidence = {"modulepath": [self.tree]}
        if self.unmounted:
            yield Result.of("module_trees", Status.FAIL, "tree-missing", self.tree, evidence=evidence)
        else:
            yield Result("module_trees", Status.PASS, evidence=evidence)
        untested = {str(PCI_ADDRESSES.index(address)): "hidden" for address in self.hidden_gpus}
        yield Result("gpus", Status.PASS, evidence={"untested": untested})
        if self.site_checks:
            yield self._judged(SITE_CHECK, SITE_CHECK, "check-failed")
        if self.bench and self.busy:
            yield Result.of(BENCHMARK, Status.ERROR, "gpu-busy", "in use")
        elif self.bench:  # With a GPU hidden, it measures the others and passes.
            yield (
                Result(BENCHMARK, Status.PASS)
                if self.hidden_gpus
                else self._judged(BENCHMARK, BENCHMARK, "link-degraded")
            )

    def _module_results(self):
        for name in () if self.unmounted else MODULES:
            if self.only not in (None, name) or (self.tree, name) in self.removed:
                continue
            where = {"module": name, "evidence": {"tree": self.tree}}
            if self.cut_short:
                yield Result.of("load", Status.ERROR, "not-reached", "out of time", **where)
            else:
                yield self._judged((self.tree, name), "load", "modulefile-error", **where)

    def _gpu_results(self):
        for index, address in enumerate(PCI_ADDRESSES if self._has_cuda else ()):
            where = {"module": CUDA, "gpu": index}
            if address in self.hidden_gpus:
                yield Result.of("profile", Status.NOT_APPLICABLE, "gpu-untested", "hidden", **where)
            elif self.busy:
                kernel = Result.of("kernel", Status.ERROR, "gpu-busy", "in use", **where)
                yield kernel
                yield replace(
                    kernel, check="profile", status=Status.BLOCKED, blocked_by=Key("kernel", CUDA, index)
                )
            else:
                yield Result("kernel", Status.PASS, **where)
                yield self._judged(address, "profile", "profile-failed", **where)
