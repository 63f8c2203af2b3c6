"""Runs and then profiles the probe kernel, for each toolkit on each GPU, without getting in anyone's way."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from modproof.config.support import Objection, objection
from modproof.observe.installs.install import Install
from modproof.observe.nvidia import gpu_messages, probe
from modproof.observe.nvidia.locks import locks_per_gpu
from modproof.survey.context import Context
from modproof.survey.gpus import GpuFacts, Gpus
from modproof.survey.module_facts import NOT_ASKED
from modproof.survey.toolkits import ToolkitFacts
from modproof.system.process import Completed
from modproof.system.workers import Unknown

_WAVE = 8  # Each holds a CUDA context of some 500 MB.
_WARP_INSTRUCTIONS = range(1, 10_000)  # The kernel is a handful of instructions in one warp.


@dataclass(eq=False, repr=False)
class ProbeResult:
    """A toolkit on a GPU. One of them is None if the node has none, so that this too is reported."""

    kit: ToolkitFacts | None
    card: GpuFacts | None
    objection: Objection | None = None
    run: Completed | Unknown = NOT_ASKED
    profile: Completed | Unknown = NOT_ASKED

    @property
    def ran(self) -> bool:
        return isinstance(self.run, Completed) and self.run.ok and probe.PROOF in self.run.stdout

    @property
    def counters(self) -> dict[str, int]:
        return probe.counters(self.profile) if isinstance(self.profile, Completed) else {}

    @property
    def profiled(self) -> bool:
        done, counters = self.profile, self.counters
        plausible = (
            counters.get(probe.INSTRUCTIONS, 0) in _WARP_INSTRUCTIONS and counters.get(probe.BLOCKS) == 1
        )
        return isinstance(done, Completed) and done.ok and probe.PROOF in done.stdout and plausible

    @property
    def profile_cause(self) -> str:
        found = gpu_messages.recognise(self.profile.output) if isinstance(self.profile, Completed) else None
        return found[0] if found and not self.profiled else ""


def make_pairs(context: Context, kits: Sequence[ToolkitFacts], gpus: Gpus) -> list[ProbeResult]:
    if not (kits and gpus.cards):
        return [ProbeResult(None, card) for card in gpus.cards] or [ProbeResult(None, None)]
    pairs = []
    for kit in kits:
        compat = kit.entry.install.compat_driver if isinstance(kit.entry.install, Install) else None
        driver = compat or gpus.driver_version
        for card in gpus.cards:
            pairs.append(
                ProbeResult(kit, card, objection(kit.abilities, card.sm, context.plan.site.rules, driver))
            )
    return pairs


class Prober:
    def __init__(self, context: Context, gpus: Gpus) -> None:
        self.context, self.gpus = context, gpus

    def probe(self, pairs: Sequence[ProbeResult]) -> None:
        allowed = [
            pair for pair in pairs if not pair.objection or self.context.plan.options.probe_unsupported
        ]
        due = [pair for pair in allowed if pair.card in self.gpus.ours and pair.kit and pair.kit.env]
        for wave in _waves(due):
            self._launch("run", wave, self._run)
        # Old and new ncu take different locks, so only the same kind queue behind each other.
        by_lock = defaultdict(list)
        for pair in due:
            if pair.ran and pair.kit and pair.kit.sound_ncu:
                by_lock[locks_per_gpu(pair.kit.seen_ncu.version or "0")].append(pair)
        for wave in (wave for alike in by_lock.values() for wave in _waves(alike)):
            self._launch("profile", wave, self._profile)
            for pair in wave if len(wave) > 1 else ():
                if pair.profile_cause.startswith(("counters-in-use", "profile-failed", "gpu-busy")):
                    self._launch("profile", [pair], self._profile)  # It may have been our own company.

    def _launch(
        self, step: str, wave: Sequence[ProbeResult], work: Callable[[ToolkitFacts, str], Completed]
    ) -> None:
        claims = self.gpus.claim({pair.card for pair in wave if pair.card})
        jobs = {}
        for pair in wave:
            assert pair.kit and pair.card
            claim = claims[pair.card]
            if isinstance(claim, Unknown):
                setattr(pair, step, claim)
            else:
                jobs[pair] = self.context.job(Completed, partial(work, pair.kit, claim))
        self.context.run(f"probe kernel: {step}", list(jobs.values()), at_once=len(jobs))
        for pair, job in jobs.items():
            setattr(pair, step, job.answer)

    def _program(self, kit: ToolkitFacts) -> list[str]:
        built = kit.seen_nvcc.probe
        return [built] if built else probe.ptx_launcher(self.context.session)

    def _run(self, kit: ToolkitFacts, device: str) -> Completed:
        session = self.context.session
        return session.run(self._program(kit), probe.on_device(kit.env, session, device))

    def _profile(self, kit: ToolkitFacts, device: str) -> Completed:
        session = self.context.session
        command = probe.ncu_command(
            kit.sound_ncu or "", (probe.INSTRUCTIONS, probe.BLOCKS), self._program(kit)
        )
        return session.run(command, probe.on_device(kit.env, session, device))


def _waves(pairs: Sequence[ProbeResult]) -> Iterator[list[ProbeResult]]:
    waiting = list(pairs)
    while waiting:
        wave: list[ProbeResult] = []
        for pair in waiting:
            device = pair.card.device if pair.card else None
            takes_one = device and (device.exclusive or device.mig)
            if len(wave) < _WAVE and not (takes_one and any(other.card is pair.card for other in wave)):
                wave.append(pair)
        waiting = [pair for pair in waiting if pair not in wave]
        yield wave
