"""The probe kernel runs, and an ordinary user's ncu reads hardware counters from it."""

from __future__ import annotations

from typing import Any, NoReturn

from modproof.base.text import some
from modproof.config.values import Access
from modproof.engine.handles import require_present
from modproof.engine.outcome import Outcome, blocked, error, fail, known, not_applicable, warn
from modproof.observe.nvidia.gpu_messages import recognise
from modproof.results.causes import CAUSES, Scope
from modproof.results.model import Key, Status
from modproof.survey.gpus import GpuFacts
from modproof.survey.probes import ProbeResult
from modproof.survey.survey import Survey
from modproof.survey.toolkits import ToolkitFacts
from modproof.system.process import Completed
from modproof.system.workers import Unknown

_NODE = (Key("driver"), Key("device_files"), Key("gpus"))


def test_kernel(pair: ProbeResult, survey: Survey, evidence: dict[str, Any]) -> None:
    kit, _ = _subjects(pair, survey)
    evidence["built_by"] = "nvcc" if kit.seen_nvcc.probe else "the driver, from PTX"
    run = known(pair.run)
    if not pair.ran:
        # A node must not be drained for what one module brings along.
        gpu_works = any(each.ran for each in survey.pairs if each.card is pair.card)
        blame: dict[str, Any] = {}
        if gpu_works or require_present(kit.entry).compat_driver:
            blame = {"scope": Scope.STACK, "remedy": "look at the CUDA libraries that this module brings"}
        problem = f"the probe kernel {'gave no result' if run.ok else run.complaint}"
        _explain(run, pair, "gpu-error", problem, **blame)


def test_profile(pair: ProbeResult, survey: Survey, evidence: dict[str, Any]) -> None:
    if pair.card and _closed_as_wanted(survey):
        not_applicable("counters-closed-by-policy", "closed by site policy")
    kit, card = _subjects(pair, survey)
    ncu_result = kit.entry.key("ncu")
    if known(kit.ncu).command is None:
        not_applicable("ncu-missing", "no ncu", because=[ncu_result])
    if not kit.sound_ncu:
        blocked("its ncu is not sound", ncu_result)
    if not pair.ran:
        _require_counters(survey)
        if pair.objection and isinstance(pair.run, Completed):
            not_applicable(
                pair.objection.cause, f"{pair.objection.reason}; tried anyway: the kernel does not run"
            )
        blocked("the kernel did not run", kit.entry.key("kernel", card.index))
    if isinstance(pair.profile, Unknown):
        _require_counters(survey)
    profile = known(pair.profile)
    evidence.update(ncu=kit.seen_ncu.version, counters=pair.counters)
    if not pair.profiled:
        _explain_profile(profile, pair, survey)
    if survey.privileged:
        _require_counters(survey)
        error("checked-as-root", "it profiles with privileges, which says nothing of users")
    if pair.objection:
        evidence["unsupported"] = pair.objection.reason
    if card.device and card.device.mig:
        evidence["note"] = "on MIG, users must pass --clock-control none"


def test_gpu_can_be_profiled(card: GpuFacts, survey: Survey) -> None:
    _require_card(card)
    if _closed_as_wanted(survey):
        not_applicable("counters-closed-by-policy", "closed by site policy")
    pairs = [(pair, pair.kit) for pair in survey.pairs if pair.card is card and pair.kit]
    allowed = [(pair, kit) for pair, kit in pairs if not pair.objection]
    if any(pair.profiled for pair, _ in allowed) and not survey.privileged:
        return
    tried = [kit.entry.key("profile", card.index) for _, kit in allowed]
    if survey.plan.options.patterns:
        not_applicable("not-applicable", "only some modules were asked for")
    reasons = [
        f"{kit.entry.name}: {pair.objection.reason}" for pair, kit in reversed(pairs) if pair.objection
    ]
    driver_alone = reasons and all(
        pair.objection and pair.objection.cause == "driver-too-old" for pair, _ in pairs
    )
    unseen = [Key("module_system"), Key("module_trees"), Key("modules_found"), Key("software_trees")]
    message = f"no module can profile on the {card.model}: {some(reasons, 2) or 'none has an ncu'}"
    fail("driver-too-old" if driver_alone else "no-usable-toolkit", message, because=[*tried, *unseen])


def test_default_cuda(card: GpuFacts, survey: Survey) -> None:
    _require_card(card)
    default = survey.default_cuda
    if default is None or _closed_as_wanted(survey):
        not_applicable("not-applicable", "no default CUDA is meant to profile here")
    pair = next(each for each in survey.pairs if each.card is card and each.kit is default)
    if pair.objection:
        warn("default-cannot-profile", f"the default is {default.entry.name}: {pair.objection.reason}")
    if not pair.profiled or survey.privileged:
        because = [default.entry.key("profile", card.index)]
        warn(
            "default-cannot-profile", f"the default, {default.entry.name}, does not profile", because=because
        )


def _closed_as_wanted(survey: Survey) -> bool:
    return survey.plan.expected.profiling is Access.CLOSED and not survey.counters_open


def _require_counters(survey: Survey) -> None:
    """Closed counters are known without a probe, and say more than whatever held the probe up."""
    if known(survey.gpus.counters).open_now is not None and not survey.counters_open:
        blocked("the counters are closed", Key("counters"))


def _require_card(card: GpuFacts) -> None:
    if card.untested:
        not_applicable("gpu-untested", card.untested)
    if not card.device:
        blocked("the driver does not show this GPU", *_NODE)


def _subjects(pair: ProbeResult, survey: Survey) -> tuple[ToolkitFacts, GpuFacts]:
    kit, card = pair.kit, pair.card
    if card is None:
        not_applicable("no-gpu", "no NVIDIA GPU", because=[Key("gpus")])
    _require_card(card)
    if kit is None:
        not_applicable("not-applicable", "no module has a CUDA toolkit")
    if pair.objection and not survey.plan.options.probe_unsupported:
        not_applicable(pair.objection.cause, pair.objection.reason)
    require_present(kit.entry)
    if not kit.env:
        known(kit.ncu)
    return kit, card


def _explain_profile(profile: Completed, pair: ProbeResult, survey: Survey) -> NoReturn:
    cause = pair.profile_cause
    if cause == "counters-in-use-or-restricted":
        cause = "counters-in-use" if survey.counters_open else "counters-restricted"
    if cause == "counters-restricted":
        fail(cause, "ncu is refused the counters", because=[Key("counters")])
    if cause == "counters-in-use":
        if survey.gpus.dcgm:
            fail(cause, "the counters are taken, and DCGM is running")
        error("gpu-busy", "another tool holds the counters")
    if profile.ok:
        _explain(
            profile, pair, "no-counter-value", "ncu gave no plausible counter value for the probe kernel"
        )
    _explain(profile, pair, "profile-failed", f"ncu {profile.complaint}")


def _explain(
    done: Completed, pair: ProbeResult, usual_cause: str, usual_message: str, **blame: Any
) -> NoReturn:
    assert pair.kit
    if done.timed_out:
        error("timeout", "the probe did not end in time")
    cause, message = recognise(done.output) or (usual_cause, usual_message)
    if pair.objection:
        not_applicable(pair.objection.cause, f"{pair.objection.reason}; tried anyway: {message}")
    of_the_node = CAUSES[cause].scope is Scope.NODE
    because = list(_NODE) if of_the_node else []
    if require_present(pair.kit.entry).stubs and cause in ("stub-library", "driver-not-loaded"):
        because.insert(0, pair.kit.entry.key("programs"))
    status = Status.ERROR if cause == "gpu-busy" else Status.FAIL
    blame = blame if of_the_node and status is Status.FAIL else {}
    raise Outcome(status, cause, message, because=because, output=done.output.strip()[-1500:], **blame)
