"""Runs the site's own builds of the benchmarks, as the checking user, on idle GPUs only."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from modproof.base.versions import natural_key
from modproof.config.bench import ToolSettings
from modproof.engine.handles import Loaded
from modproof.engine.outcome import blocked, fail, known, not_applicable
from modproof.observe.installs.install import Install
from modproof.observe.nvidia import probe
from modproof.observe.nvidia.bench.locate import find_program
from modproof.observe.search_path import folders
from modproof.results.model import Key
from modproof.survey.gpus import GpuFacts
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.survey import Survey
from modproof.system.process import Completed

_MODULE_NAMES = {"nvbandwidth": "nvbandwidth", "nccl": "nccl.?tests", "nvshmem": "nvshmem"}
_SECRET = re.compile(r"(?i)key|token|secret|pass")
# A launcher needs these to find the job that it runs in.
_OF_THE_JOB = ("SLURM_", "PBS_", "LSB_", "PMI")


@dataclass(frozen=True)
class Tool:
    program: str
    env: Mapping[str, str]
    module: str | None
    settings: ToolSettings


def idle_gpus(survey: Survey) -> dict[GpuFacts, str]:
    """Our GPUs, by their names for CUDA. One in use stops the benchmark, since they share the bus."""
    gpus = survey.gpus
    if not gpus.cards:
        not_applicable("no-gpu", "no NVIDIA GPU", because=[Key("gpus")])
    if not gpus.ours:
        if gpus.cards[0].untested:
            not_applicable("gpu-untested", gpus.cards[0].untested)
        blocked("the driver shows no GPU", Key("driver"), Key("device_files"), Key("gpus"))
    if not (whole := [card for card in gpus.ours if card.device and not card.device.mig]):
        not_applicable("not-applicable", "a MIG instance has no figures of its own to judge")
    return {card: known(claim) for card, claim in gpus.claim(whole).items()}


def find_tool(survey: Survey, kind: str, name: str) -> Tool:
    """Where the site file says; else in the newest module that has it; else on a user's PATH."""
    settings: ToolSettings = getattr(survey.plan.site.bench, kind)
    if not survey.gpus.cards:
        idle_gpus(survey)
    stated = [settings.path] if settings.path else []
    entries = _modules(survey, kind, settings)
    for entry in (each for each in entries if each.loaded):
        assert entry.loaded
        own = [entry.loaded.root] if entry.loaded.root else []
        search = [] if stated else folders(entry.loaded.env, "PATH")
        if program := _look(survey, name, search, stated or own or _added(survey, search)):
            return Tool(program, Loaded(survey, entry).env, entry.name, settings)
    if not settings.module:
        search = [] if stated else folders(survey.session.env, "PATH")
        # NVSHMEM has tests with names as common as `bw`.
        if program := _look(survey, name, search if len(name) > len("latency") else [], stated):
            return Tool(program, survey.session.env, None, settings)
    return _not_found(name, settings, entries)


def _not_found(name: str, settings: ToolSettings, entries: Sequence[ModuleFacts]) -> NoReturn:
    broken = [each.key(check) for each in entries if not each.works for check in ("load", "paths")]
    if settings.required or settings.module or settings.path:
        fail("bench-tool-missing", f"{name} was not found", because=broken)
    not_applicable("bench-tool-missing", f"{name} is not installed")


def _modules(survey: Survey, kind: str, settings: ToolSettings) -> list[ModuleFacts]:
    if settings.module:
        named = [
            each for each in survey.entries if settings.module in (each.name, each.name.rpartition("/")[0])
        ]
    elif settings.path:
        named = []
    else:
        named = [
            each
            for each in survey.entries
            if each.selected and re.search(_MODULE_NAMES[kind], each.name, re.IGNORECASE)
        ]
        named = named or [
            each
            for each in survey.entries
            if isinstance(each.install, Install) and kind in each.install.benchmarks
        ]
    return sorted(named, key=lambda each: (each.works, natural_key(each.name)), reverse=True)


def _added(survey: Survey, search: Sequence[str]) -> list[str]:
    return [each for each in search[:1] if each not in folders(survey.session.env, "PATH")]


def _look(survey: Survey, name: str, search: Sequence[str], trees: Sequence[str]) -> str:
    return known(survey.context.one(str, lambda: find_program(name, search, trees) or ""))


def environment_for(
    survey: Survey, tool: Tool, gpus: Mapping[GpuFacts, str], *, launched: bool = False
) -> dict[str, str]:
    env = probe.on_device(tool.env, survey.session, ",".join(gpus.values()))
    if launched:
        # Other nodes have other GPUs, and no such folders.
        env.update((name, value) for name, value in os.environ.items() if name.startswith(_OF_THE_JOB))
        env["TMPDIR"] = survey.session.shared_tmp
        if len(gpus) == len(survey.gpus.cards):
            del env["CUDA_VISIBLE_DEVICES"]
    return {**env, **{str(name): value for name, value in tool.settings.environment.items()}}


def run_tool(
    survey: Survey, tool: Tool, args: Sequence[str], env: Mapping[str, str], evidence: dict[str, object]
) -> Completed:
    evidence.update(command=shlex.join(args), module=tool.module)
    if tool.settings.environment:
        evidence["settings"] = {
            name: "..." if _SECRET.search(name) else value
            for name, value in tool.settings.environment.items()
        }
    survey.context.progress.begin(f"benchmark: {tool.program.rpartition('/')[2]}", 1)
    return known(survey.context.one(Completed, partial(survey.session.run, args, env)))
