"""Each toolkit's nvcc, ncu and nsys run, are the module's own, and are the versions expected."""

from __future__ import annotations

from typing import Any, NoReturn

from modproof.base.text import some
from modproof.base.versions import agree, below
from modproof.config import inventory
from modproof.engine.handles import require_present
from modproof.engine.outcome import blocked, error, fail, known, not_applicable, warn
from modproof.observe.installs.toolkit_files import ToolkitFiles
from modproof.observe.nvidia.gpu_messages import recognise
from modproof.observe.nvidia.ncu import Ncu
from modproof.results.model import Key
from modproof.survey.survey import Survey
from modproof.survey.toolkits import ToolkitFacts
from modproof.system.process import Completed


def test_nvcc(kit: ToolkitFacts, evidence: dict[str, Any]) -> None:
    files = _files(kit)
    if kit.kind == "nsight-compute":
        not_applicable("not-applicable", "a profiler alone")
    nvcc = known(kit.nvcc)
    if not nvcc.own:
        if nvcc.path:
            fail(
                "nvcc-foreign",
                f"{nvcc.path} answers in place of the module's nvcc",
                because=_disk(kit, files.nvcc),
            )
        why = (
            f"{files.nvcc} cannot be run by name"
            if files.nvcc
            else f"there is no nvcc in {files.root or 'its PATH'}"
        )
        fail("nvcc-missing", why, because=_disk(kit, files.nvcc))
    assert nvcc.answer
    evidence.update(path=nvcc.path, version=nvcc.version)
    if not nvcc.release:
        _did_not_run("nvcc", nvcc.answer, kit)
    if kit.claimed and kit.kind == "cuda" and not agree(kit.claimed, nvcc.release, 2):
        fail("version-mismatch", f"its nvcc is from CUDA {nvcc.release}, not {kit.claimed}")
    assert nvcc.build
    if nvcc.build.timed_out:
        error("timeout", "nvcc did not compile the probe kernel in time")
    if not nvcc.build.ok:
        cause, line = recognise(nvcc.build.output) or ("nvcc-broken", f"nvcc {nvcc.build.complaint}")
        (warn if cause == "host-compiler-missing" else fail)(cause, line)
    expected = [each.nvcc for each in inventory.releases_matching(kit.claimed or "").values()]
    if kit.kind == "cuda" and expected and all(expected) and nvcc.version not in expected:
        warn("version-mismatch", f"nvcc is {nvcc.version}, and CUDA {kit.claimed} shipped {expected[-1]}")


def test_ncu(kit: ToolkitFacts, survey: Survey, evidence: dict[str, Any]) -> None:
    files, ncu = _files(kit), known(kit.ncu)
    if ncu.command is None:
        _judge_absence(kit, ncu, survey)
    assert ncu.answer
    evidence.update(path=ncu.command, version=ncu.version)
    if ncu.version is None:
        _did_not_run("ncu", ncu.answer, kit)
    if ncu.stranger:
        fail(
            "ncu-foreign",
            f"the shell finds {ncu.stranger}, not {ncu.command}",
            because=_disk(kit, files.ncu_launcher),
        )
    if ncu.installed_version:
        fail(
            "ncu-foreign",
            f"{ncu.command} starts ncu {ncu.version} from {ncu.install or 'elsewhere'}, "
            f"not the module's {ncu.installed_version}",
        )
    if ncu.lacking:
        fail("ncu-incomplete", f"{some(ncu.lacking, 2)} is missing or closed to users")
    _judge_ncu_version(kit, files, ncu.version)
    if not ncu.on_path and not kit.entry.settings.ncu_path:
        warn("ncu-not-on-path", f"users must type {ncu.command}")


def test_ncu_ui(kit: ToolkitFacts, survey: Survey) -> None:
    if not survey.plan.expected.gui:
        not_applicable("not-applicable", "not a GUI node")
    _files(kit)
    ncu = known(kit.ncu)
    if ncu.command is None:
        not_applicable("not-applicable", "the module has no ncu")
    if ncu.version is None:
        blocked("ncu does not run", kit.entry.key("ncu"))
    if ncu.ui_problem:
        fail("ncu-ui-broken", ncu.ui_problem)


def test_nsys(kit: ToolkitFacts, evidence: dict[str, Any]) -> None:
    files = _files(kit)
    if not files.nsys:
        not_applicable("not-applicable", "the module has no nsys")
    nsys = known(kit.nsys)
    evidence.update(path=files.nsys, version=nsys.version)
    if nsys.version is None:
        _did_not_run("nsys", nsys.answer, kit)


def _files(kit: ToolkitFacts) -> ToolkitFiles:
    require_present(kit.entry)
    assert kit.files
    return kit.files


def _disk(kit: ToolkitFacts, program: str | None) -> list[Key]:
    """The results that would say why this program of the module's cannot start."""
    install = require_present(kit.entry)
    kinds = {"paths": install.file_troubles, "programs": install.start_troubles}
    about_it = [
        check for check, troubles in kinds.items() if any(each.program == program for each in troubles)
    ]
    return [kit.entry.key(check) for check in (about_it if install.programs else ["paths"])]


def _did_not_run(tool: str, answer: Completed, kit: ToolkitFacts) -> NoReturn:
    if answer.timed_out:
        error("timeout", f"{tool} --version {answer.complaint}")
    said = "gives no version" if answer.ok else answer.complaint
    fail(f"{tool}-broken", f"{answer.args[0]} {said}", because=_disk(kit, answer.args[0]))


def _judge_absence(kit: ToolkitFacts, ncu: Ncu, survey: Survey) -> NoReturn:
    if not (kit.claimed or kit.entry.settings.ncu or kit.kind == "nsight-compute"):
        not_applicable("not-applicable", "the module has no ncu")
    if kit.cuda and below(kit.cuda, "10.0") and not kit.entry.settings.ncu:
        not_applicable("not-applicable", "Nsight Compute first came with CUDA 10.0")
    elsewhere = [each.entry.name for each in survey.kits if each.kind == "nsight-compute" and each.sound_ncu]
    if elsewhere and not kit.entry.settings.ncu:
        warn("ncu-missing", f"it has no ncu; users must load {elsewhere[-1]}")
    if ncu.stranger:
        fail("ncu-foreign", f"it has no ncu, so {ncu.stranger} answers")
    no_toolkit_at_all = [] if kit.files and kit.files.nvcc else [kit.entry.key("nvcc")]
    fail("ncu-missing", "it has no ncu", because=no_toolkit_at_all)


def _judge_ncu_version(kit: ToolkitFacts, files: ToolkitFiles, version: str) -> None:
    if stated := kit.entry.settings.ncu:
        if not agree(stated, version):
            fail("version-mismatch", f"ncu is {version}, and the site file says {stated}")
        return
    shipped = [each.ncu for each in inventory.releases_matching(kit.cuda or "").values()]
    if kit.kind != "cuda" or not shipped or not all(shipped):
        return
    message = f"ncu is {version}, and CUDA {kit.cuda} shipped {shipped[-1]}"
    # NVIDIA's own packages keep ncu outside the toolkit, where only its version can tell.
    if not files.ncu_installs and not any(agree(each or "", version, 2) for each in shipped):
        fail("ncu-foreign", message)
    if kit.claimed and not any(agree(each or "", version) for each in shipped):
        warn("version-mismatch", message)
