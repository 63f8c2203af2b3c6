"""Finds the site's own builds of the benchmarks, and runs them as the checking user."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from modproof.base.versions import natural_key
from modproof.config.bench import ToolSettings
from modproof.observe.modules.load import Load
from modproof.observe.modules.loader import load
from modproof.observe.nvidia import probe
from modproof.observe.nvidia.bench.link import WatchedLinks, watch_links
from modproof.observe.nvidia.bench.locate import find_program
from modproof.observe.nvidia.nsys import trace
from modproof.observe.nvidia.nvcc import build
from modproof.observe.search_path import folders
from modproof.results.causes import Cause
from modproof.schedulers.allocations import job_variables
from modproof.survey.context import Context
from modproof.survey.gpus.devices import GpuFacts, NodeGpus
from modproof.survey.gpus.idle_gpus import IdleGpus
from modproof.survey.gpus.probes import probe_program
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.process import Completed
from modproof.system.workers import Unknown

_MODULE_NAMES = {"nvbandwidth": "nvbandwidth", "nccl": "nccl.?tests", "nvshmem": "nvshmem"}
# NVSHMEM has tests called `bw` and `latency`. On PATH, a name that short could be any program.
_MIN_LENGTH_OF_A_DISTINCTIVE_NAME = 8

Devices = Mapping[GpuFacts, str]  # Each GPU with its name in CUDA_VISIBLE_DEVICES.


@dataclass(frozen=True)
class Tool:
    """A benchmark's program, and the environment in which it runs."""

    program: str
    env: Mapping[str, str]
    module: str | None
    settings: ToolSettings


@dataclass(frozen=True)
class ToolMissing:
    """A benchmark that was not found, with the broken modules that might contain it."""

    settings: ToolSettings
    broken_modules: tuple[ModuleFacts, ...] = ()


class BenchRunner:
    """Finds, builds and runs the programs that the benchmark checks need."""

    def __init__(self, context: Context, gpus: NodeGpus, stack: Stack, idle_gpus: IdleGpus) -> None:
        self._context = context
        self._session = context.session
        self._stack = stack
        self._idle_gpus = idle_gpus
        self._links: WatchedLinks | None = None
        self.gpus = gpus

    def find(self, suite: str, name: str) -> Tool | ToolMissing | Unknown:
        """Finds a benchmark: by the site file, or in the newest module that has it, or on a user's PATH."""
        settings: ToolSettings = getattr(self._context.plan.site.bench, suite)
        modules = self._modules_of(suite, settings)
        for module in modules:
            if module.loaded and (found := self._find_in_module(name, module, module.loaded, settings)):
                return found
        if not settings.module and (found := self._find_without_a_module(name, settings)):
            return found
        return ToolMissing(settings, tuple(module for module in modules if not module.works))

    def claim(self, gpus: Sequence[GpuFacts]) -> dict[GpuFacts, str | Unknown]:
        """Returns each GPU's name for CUDA if the GPU is idle now, or else why it must not be used."""
        return self._idle_gpus.claim(gpus).devices

    def run(
        self, tool: Tool, args: Sequence[str], devices: Devices, *, launched: bool = False, **variables: str
    ) -> Completed | Unknown:
        """Runs a benchmark on these GPUs.

        `launched` means that a launcher starts it, maybe on other nodes.
        """
        env = {**self._environment(tool, devices, launched=launched), **variables}
        self._context.progress.begin(f"benchmark: {os.path.basename(tool.program)}", 1)
        return self._context.one(Completed, partial(self._session.run, args, env))

    def links_under_load(
        self, tool: Tool, args: Sequence[str], devices: Devices, *, again: bool = False
    ) -> WatchedLinks | Unknown:
        """Returns the state of the PCIe links while this command runs.

        The last good reading is reused, unless `again` is set.
        """
        if self._links and not again:
            return self._links
        watch = partial(watch_links, self._session, args, self._environment(tool, devices))
        watched = self._context.one(WatchedLinks, watch)
        if isinstance(watched, WatchedLinks) and watched.status == 0:
            self._links = watched
        return watched

    def build_spin_kernel(self, toolkit: ToolkitFacts) -> tuple[str, Completed | Unknown]:
        """Builds a kernel that takes a fixed time. Returns the program's path and how nvcc ended."""
        nvcc = toolkit.seen_nvcc
        program = f"{nvcc.probe}-spin"
        sms = {gpu.sm for gpu in self.gpus.usable if gpu.sm and gpu.sm in nvcc.targets}
        work = partial(build, self._session, toolkit.env, nvcc.path or "nvcc", "spin.cu", program, sms)
        return program, self._context.one(Completed, work)

    def profile(self, toolkit: ToolkitFacts, metric: str, program: str, device: str) -> Completed | Unknown:
        """Measures one metric of a program's kernels with the toolkit's ncu."""
        args = probe.ncu_command(toolkit.usable_ncu or "ncu", [metric], ["--print-units", "base", program])
        env = probe.on_device(toolkit.env, self._session, device)
        return self._context.one(Completed, partial(self._session.run, args, env))

    def trace(self, toolkit: ToolkitFacts, program: str | None, device: str) -> Completed | Unknown:
        """Runs the toolkit's nsys on a program, or else on the probe kernel, to get a kernel summary."""
        session = self._session
        args = [program] if program else probe_program(toolkit, session)
        env = probe.on_device(toolkit.env, session, device)
        return self._context.one(
            Completed, partial(trace, session, env, toolkit.nsys_path or "nsys", args), 3
        )

    def _modules_of(self, suite: str, settings: ToolSettings) -> list[ModuleFacts]:
        """Returns the modules that may have this suite: working modules first, and then the newest first."""
        wanted = self._stack.wanted
        if settings.module:
            modules = [module for module in wanted if settings.module in (module.name, module.package)]
        elif settings.path:
            modules = []
        else:
            pattern = re.compile(_MODULE_NAMES[suite], re.IGNORECASE)
            modules = [module for module in wanted if module.selected and pattern.search(module.name)]
            if not modules:
                modules = [module for module in wanted if suite in module.seen_install.benchmarks]
        return sorted(modules, key=lambda module: (module.works, natural_key(module.name)), reverse=True)

    def _find_in_module(
        self, name: str, module: ModuleFacts, loaded: Load, settings: ToolSettings
    ) -> Tool | Unknown | None:
        search_path = folders(loaded.env, "PATH")
        if settings.path:
            program = self._locate(name, [], [settings.path])
        elif loaded.root:
            program = self._locate(name, search_path, [loaded.root])
        else:
            added = set(search_path[:1]) - set(folders(self._session.env, "PATH"))
            program = self._locate(name, search_path, list(added))
        if not isinstance(program, str):
            return program
        again = self._context.one(Load, partial(load, self._session, module.working_order, whole_env=True), 2)
        if isinstance(again, Unknown):
            return again
        if not again.succeeded:
            return Unknown(Cause.NOT_LOADED, f"{module.name} loaded once, and not a second time")
        return Tool(program, again.env, module.name, settings)

    def _find_without_a_module(self, name: str, settings: ToolSettings) -> Tool | Unknown | None:
        if settings.path:
            program = self._locate(name, [], [settings.path])
        elif len(name) >= _MIN_LENGTH_OF_A_DISTINCTIVE_NAME:
            program = self._locate(name, folders(self._session.env, "PATH"), [])
        else:
            return None
        return Tool(program, self._session.env, None, settings) if isinstance(program, str) else program

    def _locate(self, name: str, search_path: Sequence[str], trees: Sequence[str]) -> str | Unknown | None:
        return self._context.one(str, lambda: find_program(name, search_path, trees) or "") or None

    def _environment(self, tool: Tool, devices: Devices, *, launched: bool = False) -> dict[str, str]:
        env = probe.on_device(tool.env, self._session, ",".join(devices.values()))
        if launched:
            env.update(job_variables(os.environ))
            # Other nodes do not have this run's scratch folder, and have different GPUs.
            env["TMPDIR"] = self._session.shared_tmp
            if len(devices) == len(self.gpus.all):
                del env["CUDA_VISIBLE_DEVICES"]
        env.update((str(name), value) for name, value in tool.settings.environment.items())
        return env
