"""Each toolkit's nvcc, ncu and nsys run, belong to the module, and have the expected versions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from modproof.base.text import some
from modproof.base.versions import agree, below
from modproof.config import inventory
from modproof.config.expectations import cuda_problems, ncu_problems
from modproof.config.plan import Plan
from modproof.engine.outcome import (
    Problems,
    blocked,
    end_with_error,
    end_with_failure,
    known,
    not_applicable,
    require_install,
)
from modproof.observe.installs.toolkits.toolkit_files import ToolkitFiles
from modproof.observe.nvidia.gpu_messages import recognise
from modproof.observe.nvidia.ncu import Ncu
from modproof.observe.nvidia.nvcc import Nvcc
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.result import Key
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.system.process import Completed

from ._command_evidence import as_typed


def test_nvcc(toolkit: ToolkitFacts, problems: Problems, evidence: dict[str, Any]) -> None:
    """The module's own nvcc answers, is the expected version, and compiles the probe kernel."""
    files = _require_files(toolkit)
    if toolkit.kind == "nsight-compute":
        not_applicable(Cause.NOT_APPLICABLE, "the module has only a profiler, and no nvcc")
    nvcc = known(toolkit.nvcc)
    if not nvcc.own:
        _explain_absent_nvcc(toolkit, files, nvcc)
    assert nvcc.answer
    evidence.update(path=nvcc.path, version=nvcc.version)
    evidence[Evidence.RAN] = as_typed(nvcc.answer, nvcc.build)
    if not nvcc.release:
        _explain_no_version("nvcc", Cause.NVCC_BROKEN, nvcc.answer, toolkit)

    assert nvcc.build
    _report_failed_build(nvcc.build, problems)
    if toolkit.kind == "cuda":
        _report_nvcc_version(toolkit, nvcc.release, nvcc.version, problems)


def test_ncu(
    toolkit: ToolkitFacts, toolkits: Sequence[ToolkitFacts], problems: Problems, evidence: dict[str, Any]
) -> None:
    """The module's own ncu answers, has all its files, is the expected version, and is on PATH."""
    files, ncu = _require_files(toolkit), known(toolkit.ncu)
    if ncu.command is None:
        _report_absent_ncu(toolkit, ncu, toolkits, problems)
        return
    assert ncu.answer
    evidence.update(path=ncu.command, version=ncu.version)
    evidence[Evidence.RAN] = as_typed(ncu.answer)
    if ncu.version is None:
        _explain_no_version("ncu", Cause.NCU_BROKEN, ncu.answer, toolkit)

    settings = toolkit.module.settings
    if ncu.foreign_command:
        because = _results_about_the_file(toolkit, files.ncu_launcher)
        problems.fail(Cause.NCU_FOREIGN, f"the shell finds {ncu.foreign_command}, not {ncu.command}", because)
    elif not ncu.on_path and not settings.ncu_path:
        problems.warn(Cause.NCU_NOT_ON_PATH, f"users must type {ncu.command}")

    if ncu.installed_version:
        started = f"ncu {ncu.version} from {ncu.install or 'elsewhere'}"
        problems.fail(
            Cause.NCU_FOREIGN, f"{ncu.command} starts {started}, not the module's {ncu.installed_version}"
        )
        return  # The version and the files that we saw belong to the other install.
    if ncu.lacking:
        evidence["lacking"] = ncu.lacking
        problems.fail(Cause.NCU_INCOMPLETE, f"{some(ncu.lacking, 2)} is missing, or users cannot read it")
    if settings.ncu:
        problems.add_all(ncu_problems(settings, ncu.version))
    elif toolkit.kind == "cuda":
        _report_ncu_that_nvidia_did_not_ship(toolkit, files, ncu.version, problems)


def test_ncu_ui(toolkit: ToolkitFacts, plan: Plan, problems: Problems) -> None:
    """On a GUI node, ncu-ui and its X plug-in find their libraries."""
    if not plan.expected.gui:
        not_applicable(Cause.NOT_APPLICABLE, "not a GUI node")
    _require_files(toolkit)
    ncu = known(toolkit.ncu)
    if ncu.command is None:
        not_applicable(Cause.NOT_APPLICABLE, "the module has no ncu")
    if ncu.version is None:
        blocked("ncu does not run", toolkit.module.key(Check.NCU))
    if ncu.ui_problem:
        problems.fail(Cause.NCU_UI_BROKEN, ncu.ui_problem)


def test_nsys(toolkit: ToolkitFacts, evidence: dict[str, Any]) -> None:
    """If the module has nsys, it answers with its version."""
    files = _require_files(toolkit)
    if not files.nsys:
        not_applicable(Cause.NOT_APPLICABLE, "the module has no nsys")
    nsys = known(toolkit.nsys)
    evidence.update(path=files.nsys, version=nsys.version)
    evidence[Evidence.RAN] = as_typed(nsys.answer)
    if nsys.version is None:
        _explain_no_version("nsys", Cause.NSYS_BROKEN, nsys.answer, toolkit)


def _require_files(toolkit: ToolkitFacts) -> ToolkitFiles:
    require_install(toolkit.module)
    assert toolkit.files
    return toolkit.files


def _results_about_the_file(toolkit: ToolkitFacts, program: str | None) -> list[Key]:
    """Returns the module's results that already say why this program cannot start."""
    module, install = toolkit.module, toolkit.module.seen_install
    keys = []
    if not install.programs or any(each.program == program for each in install.file_troubles):
        keys.append(module.key(Check.PATHS))
    if any(each.program == program for each in install.start_troubles):
        keys.append(module.key(Check.PROGRAMS))
    return keys


def _explain_no_version(tool: str, cause: Cause, answer: Completed, toolkit: ToolkitFacts) -> NoReturn:
    if answer.timed_out:
        end_with_error(Cause.TIMEOUT, f"{tool} --version {answer.complaint}")
    program = answer.args[0]
    what_it_did = "gives no version" if answer.ok else answer.complaint
    end_with_failure(cause, f"{program} {what_it_did}", _results_about_the_file(toolkit, program))


def _explain_absent_nvcc(toolkit: ToolkitFacts, files: ToolkitFiles, nvcc: Nvcc) -> NoReturn:
    because = _results_about_the_file(toolkit, files.nvcc)
    if nvcc.path and not files.nvcc:
        message = f"there is no nvcc in {files.root or 'its PATH'}, so the shell finds {nvcc.path}"
        end_with_failure(Cause.NVCC_MISSING, message, because)
    if nvcc.path:
        end_with_failure(Cause.NVCC_FOREIGN, f"the shell finds {nvcc.path}, not the module's nvcc", because)
    if files.nvcc:
        end_with_failure(Cause.NVCC_MISSING, f"{files.nvcc} cannot be run by name", because)
    end_with_failure(Cause.NVCC_MISSING, f"there is no nvcc in {files.root or 'its PATH'}", because)


def _report_failed_build(build: Completed, problems: Problems) -> None:
    if build.timed_out:
        problems.error(Cause.TIMEOUT, "nvcc did not compile the probe kernel in time")
    elif not build.ok:
        cause, message = recognise(build.output) or (Cause.NVCC_BROKEN, f"nvcc {build.complaint}")
        if cause == Cause.HOST_COMPILER_MISSING:  # Many sites have users load a compiler of their choice.
            problems.warn(cause, message)
        else:
            problems.fail(cause, message)


def _report_nvcc_version(
    toolkit: ToolkitFacts, release: str, version: str | None, problems: Problems
) -> None:
    claimed, settings = toolkit.claimed_cuda, toolkit.module.settings
    if not claimed:
        return
    if agree(claimed, release, 2):
        shipped = [known_release.nvcc for known_release in inventory.releases_matching(claimed).values()]
        if shipped and all(shipped) and version not in shipped:
            problems.warn(
                Cause.VERSION_MISMATCH, f"nvcc is {version}, and CUDA {claimed} shipped {shipped[-1]}"
            )
    elif settings.cuda:
        problems.add_all(cuda_problems(settings, toolkit.cuda))
    else:
        problems.fail(Cause.VERSION_MISMATCH, f"its nvcc is from CUDA {release}, not {claimed}")


def _report_absent_ncu(
    toolkit: ToolkitFacts, ncu: Ncu, toolkits: Sequence[ToolkitFacts], problems: Problems
) -> None:
    if not toolkit.module.settings.ncu:  # The site file does not require an ncu.
        if not toolkit.claimed_cuda and toolkit.kind != "nsight-compute":
            not_applicable(Cause.NOT_APPLICABLE, "the module has no ncu")
        if toolkit.cuda and below(toolkit.cuda, "10.0"):
            not_applicable(Cause.NOT_APPLICABLE, "Nsight Compute first came with CUDA 10.0")
        stand_alone = [other for other in toolkits if other.kind == "nsight-compute" and other.usable_ncu]
        if stand_alone:
            problems.warn(Cause.NCU_MISSING, f"it has no ncu; users must load {stand_alone[-1].module.name}")
            return
    if ncu.foreign_command:
        problems.fail(Cause.NCU_FOREIGN, f"it has no ncu, so the shell finds {ncu.foreign_command}")
    elif toolkit.files and toolkit.files.nvcc:
        problems.fail(Cause.NCU_MISSING, "it has no ncu")
    else:  # The whole toolkit is gone, which the check of nvcc reports.
        problems.fail(Cause.NCU_MISSING, "it has no ncu", because=[toolkit.module.key(Check.NVCC)])


def _report_ncu_that_nvidia_did_not_ship(
    toolkit: ToolkitFacts, files: ToolkitFiles, version: str, problems: Problems
) -> None:
    shipped = [release.ncu or "" for release in inventory.releases_matching(toolkit.cuda or "").values()]
    if not shipped or not all(shipped):
        return
    message = f"ncu is {version}, and CUDA {toolkit.cuda} shipped {shipped[-1]}"
    is_the_same_series = any(agree(other, version, 2) for other in shipped)
    if not files.ncu_installs and not is_the_same_series:
        # NVIDIA's own packages keep ncu outside the toolkit. Then only its version shows where it belongs.
        problems.fail(Cause.NCU_FOREIGN, message)
    elif toolkit.claimed_cuda and not any(agree(other, version) for other in shipped):
        problems.warn(Cause.VERSION_MISMATCH, message)
