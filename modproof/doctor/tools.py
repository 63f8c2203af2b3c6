"""The rules about the caller's nvcc, ncu and program."""

from __future__ import annotations

import os
import shlex

from modproof.base.text import some
from modproof.config.gpu_fit import Runs, is_stale_compat, missing_driver_for_ptx, worst_fit
from modproof.config.inventory import short_model
from modproof.config.support import Abilities
from modproof.doctor.advice import modules_to_load
from modproof.doctor.environment import remove_from_library_path
from modproof.doctor.facts import OwnShell
from modproof.doctor.notes import Notes
from modproof.engine.outcome import known
from modproof.observe.nvidia.gpu_messages import recognise
from modproof.observe.own_shell import OwnNcu, OwnProgram, Tool
from modproof.results.causes import CAUSES, Cause
from modproof.results.check_ids import Check
from modproof.results.result import Status
from modproof.survey.gpus.gpu_fits import models_of

_NVCC_SETTINGS = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")
_IN_WORDS = {
    Runs.NATIVELY: "runs natively",
    Runs.BY_JIT: "runs by JIT, with a slow first start,",
    Runs.NOT_JUDGED: "is not judged",
    Runs.NOT_AT_ALL: "does not run",
}


def judge_nvcc(shell: OwnShell, notes: Notes) -> None:
    """nvcc suits the GPU and driver, and builds a kernel. It only warns, since a profile needs no nvcc."""
    tool, nvcc = known(shell.nvcc_tool), known(shell.nvcc)
    notes.seen = _described(tool, nvcc.release)
    if tool is None:
        notes.skip("there is no nvcc on your PATH")
    elif nvcc.answer and not nvcc.release:
        suggest_another_toolkit(
            shell, notes, Status.WARN, Cause.NVCC_BROKEN, f"{tool.path} {nvcc.answer.complaint}"
        )
    elif objection := shell.objection_to(Abilities(nvcc.release, nvcc_targets=nvcc.targets)):
        suggest_another_toolkit(shell, notes, Status.WARN, objection.cause, objection.reason, Check.YOUR_NCU)
    elif nvcc.build and not nvcc.build.ok:
        cause, message = recognise(nvcc.build.output) or (Cause.NVCC_BROKEN, f"nvcc {nvcc.build.complaint}")
        remedy = (
            "load a GCC that this CUDA supports"
            if cause in (Cause.HOST_COMPILER_MISSING, Cause.HOST_COMPILER_UNSUPPORTED)
            else "module purge, and load CUDA"
        )
        if flags := [name for name in _NVCC_SETTINGS if shell.env.get(name)]:
            remedy = f"unset {' '.join(flags)}   # if it still fails, {remedy}"
        notes.for_user(Status.WARN, cause, message, remedy)
    elif missing_driver_for_ptx(nvcc.release or "", shell.driver):
        notes.seen += "; newer than the driver, so its PTX will not run: build with -arch=native"


def judge_ncu(shell: OwnShell, notes: Notes) -> None:
    """The ncu on PATH is Nsight Compute, and suits the GPU and driver."""
    ncu = known(shell.ncu)
    notes.seen = _described(ncu.tool, ncu.version)
    if ncu.tool is None or ncu.answer is None:
        _report_no_ncu(shell, notes)
    elif ncu.answer.timed_out and ncu.hidden:
        suggest_another_ncu(
            shell, ncu, notes, Cause.NCU_FOREIGN, f"{ncu.tool.path} --version did not end in time"
        )
    elif ncu.answer.timed_out:
        notes.for_admins(Status.ERROR, Cause.TIMEOUT, f"{ncu.tool.path} --version did not end in time")
    elif ncu.version is None and ncu.answer.ok:
        suggest_another_ncu(shell, ncu, notes, Cause.NCU_FOREIGN, f"{ncu.tool.path} is not Nsight Compute")
    elif ncu.version is None:
        suggest_another_ncu(shell, ncu, notes, Cause.NCU_BROKEN, f"{ncu.tool.path} {ncu.answer.complaint}")
    elif objection := shell.objection_to(Abilities(ncu=ncu.version, ncu_chips=ncu.chips)):
        suggest_another_ncu(shell, ncu, notes, objection.cause, objection.reason)
    elif ncu.hidden and not ncu.tool.module:
        message = f"{ncu.tool.path} hides the ncu of {ncu.hidden.module}"
        notes.for_user(Status.WARN, Cause.NCU_FOREIGN, message, _put_first(ncu.hidden), Check.YOUR_PROFILE)


def judge_program(shell: OwnShell, notes: Notes) -> None:
    """The program has code for the caller's GPUs or, on a node with no GPU, for the site's GPUs."""
    program = known(shell.program)
    name = os.path.basename(program.path or "")
    targets = [target for part in program.components if part.name == name for target in part.targets]
    notes.seen = f"{program.path}, built for {some(targets, 8)}" if targets else str(program.path)
    _report_if_it_cannot_start(shell, program, name, notes)
    if not program.components:
        why = "it is a script" if program.is_script else "neither it nor its libraries hold any"
        notes.seen += f"; its GPU code is not judged, since {why}"
        notes.skip(f"its GPU code is not judged, since {why}")
    elif is_stale_compat(shell.compat_driver, shell.node.gpus.driver_version):
        _report_stale_compat(shell, notes)
    elif sm_by_model := _models_of_own_gpus(shell):
        _compare_with_own_gpus(program, sm_by_model, shell.driver, notes)
    else:
        _compare_with_site_gpus(program, models_of(shell.node.plan.site), notes)


def _report_if_it_cannot_start(shell: OwnShell, program: OwnProgram, name: str, notes: Notes) -> None:
    problem = program.trouble
    if not problem:
        return
    remedy = CAUSES[problem.cause].remedy
    if problem.cause == Cause.STUB_LIBRARY and not known(shell.surroundings).stub:
        remedy = "link it again without the stubs folder in its RPATH"
    notes.for_user(Status.FAIL, problem.cause, f"{name} {problem.text}", remedy, Check.YOUR_LIBRARIES)


def _report_stale_compat(shell: OwnShell, notes: Notes) -> None:
    notes.seen += "; does not run"
    message = f"cuda-compat {shell.compat_driver} is on your library path, and is older than the driver"
    remedy = remove_from_library_path(os.path.dirname(known(shell.surroundings).own_libcuda or ""))
    notes.for_user(Status.WARN, Cause.NO_GPU_CODE, message, remedy, Check.YOUR_PROFILE)


def _models_of_own_gpus(shell: OwnShell) -> dict[str, int]:
    """Returns the architecture of each of the caller's GPU models, such as {"H100": 90}."""
    return {short_model(gpu.model or ""): gpu.sm for gpu in shell.node.gpus.usable if gpu.sm}


def _compare_with_own_gpus(
    program: OwnProgram, sm_by_model: dict[str, int], driver: str | None, notes: Notes
) -> None:
    """Records how the program runs on each of the caller's GPU models, and warns where it does not."""
    for model, sm in sm_by_model.items():
        fit = worst_fit(program.components, sm, driver)
        notes.seen += f"; {_IN_WORDS[fit.runs]} on the {model}"
        if fit.runs is Runs.NOT_AT_ALL:
            remedy = f"rebuild it with nvcc -arch=sm_{sm}"
            if fit.needs_driver:
                remedy += ", with a CUDA that is no newer than the driver"
            notes.for_user(Status.WARN, Cause.NO_GPU_CODE, f"{fit.reason}; the {model} is sm_{sm}", remedy)
        elif fit.runs is Runs.NOT_JUDGED:
            notes.seen += f", since {fit.reason}"
            notes.skip(fit.reason)


def _compare_with_site_gpus(program: OwnProgram, sm_by_model: dict[str, int], notes: Notes) -> None:
    """Records how the program would run on each GPU model in the site file. This is never a fault."""
    for model, sm in sm_by_model.items():
        fit = worst_fit(program.components, sm, None)
        notes.seen += f"; {_IN_WORDS[fit.runs]} on the {model}"
    notes.skip("there is no GPU here to compare it with")


def _report_no_ncu(shell: OwnShell, notes: Notes) -> None:
    for toolkit in shell.node.toolkits:
        if toolkit.module.name in shell.loaded_modules and toolkit.seen_ncu.on_path:
            name = shlex.quote(toolkit.module.name)
            message = f"{toolkit.module.name} is loaded, but your PATH was replaced since, and has no ncu"
            notes.for_user(
                Status.FAIL, Cause.NCU_NOT_ON_PATH, message, f"module unload {name} && module load {name}"
            )
            return
    suggest_another_toolkit(shell, notes, Status.FAIL, Cause.NCU_NOT_ON_PATH, "there is no ncu on your PATH")


def suggest_another_ncu(shell: OwnShell, ncu: OwnNcu, notes: Notes, cause: Cause, message: str) -> None:
    """Reports that this ncu cannot be used, and suggests one that may work."""
    if ncu.hidden:
        message += f"; it hides the ncu of {ncu.hidden.module}"
        notes.for_user(Status.FAIL, Cause.NCU_FOREIGN, message, _put_first(ncu.hidden))
    else:
        suggest_another_toolkit(shell, notes, Status.FAIL, cause, message)


def suggest_another_toolkit(
    shell: OwnShell, notes: Notes, status: Status, cause: Cause, message: str, *because: str
) -> None:
    """Reports a problem with the caller's toolkit, and suggests a module that suits the GPU.

    If the site has no such module, or it is already loaded, the problem is for the admins.
    """
    modules = modules_to_load(shell.node)
    if not shell.node.gpus.usable:
        notes.for_user(status, cause, message, "module avail CUDA   # and load one of those", *because)
    elif modules and modules[-1] not in shell.loaded_modules:
        command = " && ".join(f"module load {shlex.quote(name)}" for name in modules)
        notes.for_user(status, cause, message, command, *because)
    else:
        notes.for_admins(status, cause, f"{message}; no other module was found that suits this GPU", *because)


def _put_first(tool: Tool) -> str:
    """Returns the shell command that puts the tool's folder first on PATH."""
    return f"export PATH={shlex.quote(os.path.dirname(tool.path))}:$PATH"


def _described(tool: Tool | None, version: str | None) -> str:
    if tool is None:
        return "none on your PATH"
    origin = f"from {tool.module}" if tool.module else "from no module"
    return f"{version or 'no version'}, {tool.path}, {origin}"
