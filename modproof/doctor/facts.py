"""The facts about the caller's own shell. Each is gathered when it is first asked for."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from modproof.config.support import Abilities, Objection, objection
from modproof.doctor.advice import nodes_where_ncu_works
from modproof.observe.installs.binaries.dynamic_linker import compat_driver_among
from modproof.observe.installs.software.linking import Linker
from modproof.observe.modules.session import Session
from modproof.observe.nvidia import probe
from modproof.observe.nvidia.nvcc import Nvcc, observe_nvcc
from modproof.observe.own_shell import (
    OwnEnvironment,
    OwnNcu,
    OwnProgram,
    Tool,
    observe_own_environment,
    observe_own_ncu,
    observe_program,
    tools_named,
)
from modproof.survey.gpus.devices import GpuFacts
from modproof.survey.gpus.idle_gpus import IdleGpus
from modproof.survey.gpus.probes import ProbeResult, run_without_modules
from modproof.survey.survey import Survey
from modproof.system.process import Completed
from modproof.system.workers import Unknown


class OwnShell:
    """The facts about the caller's shell.

    `env` is the caller's environment. `node` surveys the node as --node-only does, in a clean environment.
    """

    def __init__(
        self, node: Survey, env: Mapping[str, str], program_name: str | None, store: Path | None
    ) -> None:
        self.node = node
        self.env = env
        self.program_name = program_name
        self._store = store
        self._context = node.context
        self._session = Session({**env, "LC_ALL": "C"}, node.session.scratch, node.session.timeout)
        self._idle_gpus = IdleGpus(node.context)

    @cached_property
    def surroundings(self) -> OwnEnvironment | Unknown:
        """HOME, the temporary folder and the library path."""
        return self._context.one(OwnEnvironment, partial(observe_own_environment, self.env))

    @cached_property
    def ncu(self) -> OwnNcu | Unknown:
        """The ncu on PATH."""
        return self._context.one(OwnNcu, partial(observe_own_ncu, self._with_working_folders), 2)

    @cached_property
    def nvcc_tool(self) -> Tool | Unknown | None:
        """The nvcc on PATH."""
        tools = self._context.one(tuple[Tool, ...], lambda: tuple(tools_named("nvcc", self.env)))
        return tools if isinstance(tools, Unknown) else next(iter(tools), None)

    @cached_property
    def nvcc(self) -> Nvcc | Unknown:
        """The version that this nvcc reports, and how it builds the probe kernel."""
        if not isinstance(self.nvcc_tool, Tool):
            return self.nvcc_tool or Nvcc()
        session = self._with_working_folders
        sms = {gpu.sm for gpu in self.node.gpus.usable if gpu.sm} or None
        return self._context.one(
            Nvcc, partial(observe_nvcc, session, session.env, self.nvcc_tool.path, sms), 3
        )

    @cached_property
    def program(self) -> OwnProgram | Unknown:
        """The program that the caller named."""
        linker = Linker(self.env, bool(self.node.gpus.usable), self._session.timeout)
        return self._context.one(OwnProgram, partial(observe_program, self.program_name or "", linker), 2)

    @cached_property
    def good_nodes(self) -> str:
        """The other nodes on which ncu works, according to the store."""
        return nodes_where_ncu_works(self.node, self._store)

    @property
    def loaded_modules(self) -> list[str]:
        """The names in the caller's LOADEDMODULES."""
        return self.env.get("LOADEDMODULES", "").split(":")

    @property
    def driver(self) -> str | None:
        """The version of the driver that the caller's programs talk to."""
        return self.compat_driver or self.node.gpus.driver_version

    @property
    def compat_driver(self) -> str | None:
        """The version of a cuda-compat on the caller's library path."""
        libcuda = self.surroundings.own_libcuda if isinstance(self.surroundings, OwnEnvironment) else None
        return compat_driver_among([libcuda] if libcuda else [])

    def objection_to(self, abilities: Abilities) -> Objection | None:
        """Returns why a tool does not suit one of the caller's GPUs or the driver, or None if it does."""
        rules = self.node.plan.site.rules
        found = (objection(abilities, gpu.sm, rules, self.driver) for gpu in self.node.gpus.usable)
        return next(filter(None, found), None)

    def probe_with(self, ncu: str) -> ProbeResult:
        """Runs and profiles the kernel on the first of the caller's GPUs that is idle."""
        built = self.nvcc.probe if isinstance(self.nvcc, Nvcc) else None
        program = [built] if built else probe.ptx_launcher(self._session)
        gpu, device = self._first_idle(self.node.gpus.usable)
        run = device if isinstance(device, Unknown) else self._run_on(device, program)
        result = ProbeResult(None, gpu, run=run)
        if not result.ran:
            return result
        _, device = self._first_idle([gpu])
        command = probe.ncu_command(ncu, (probe.INSTRUCTIONS, probe.BLOCKS), program)
        return replace(
            result, profile=device if isinstance(device, Unknown) else self._run_on(device, command)
        )

    def kernel_runs_in_a_clean_shell(self, gpu: GpuFacts) -> bool:
        """Returns whether the kernel runs on this GPU without anything from the caller's environment."""
        return run_without_modules(self._context, gpu, self._idle_gpus).ran

    def _first_idle(self, gpus: list[GpuFacts]) -> tuple[GpuFacts, str | Unknown]:
        devices = self._idle_gpus.claim(gpus).devices
        return min(devices.items(), key=lambda pair: isinstance(pair[1], Unknown))

    def _run_on(self, device: str, command: list[str]) -> Completed | Unknown:
        assert isinstance(self.surroundings, OwnEnvironment)
        shared_tmp = self.surroundings.tmp

        def work() -> Completed:
            # ncu leaves locks that can block other users, so it gets a new folder in the caller's TMPDIR.
            with tempfile.TemporaryDirectory(prefix="modproof-doctor-", dir=shared_tmp) as tmp:
                return self._session.run(
                    command, {**self._session.env, "TMPDIR": tmp, "CUDA_VISIBLE_DEVICES": device}
                )

        return self._context.one(Completed, work)

    @cached_property
    def _with_working_folders(self) -> Session:
        """The caller's session with a working HOME and TMPDIR.

        The tools are inspected in this session, so that a bad folder does not also hide their versions.
        """
        scratch = self._session.scratch
        return replace(self._session, env={**self._session.env, "HOME": scratch.home, "TMPDIR": scratch.tmp})
