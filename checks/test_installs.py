"""The software behind every module is there, within a user's reach, and able to start."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Sequence

from modproof.base.text import some
from modproof.engine.excuses import excuse_group
from modproof.engine.handles import require_present
from modproof.engine.outcome import blocked, error, fail, known, warn
from modproof.observe.installs.install import Gap, Install
from modproof.observe.installs.programs import Trouble
from modproof.observe.installs.toolkit_files import NCU_NAMES
from modproof.results.causes import Scope
from modproof.results.model import Key
from modproof.survey.installs import main_gap
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.survey import Survey


def test_paths(entry: ModuleFacts, survey: Survey) -> None:
    if not entry.loaded:
        blocked("it does not load", entry.key("load"))
    install, expected, root = known(entry.install), entry.settings.root, entry.loaded.root
    if entry in survey.behind_lost_trees:
        blocked("its tree is missing", Key("software_trees"))
    if any(gap and gap.kind == "denied" for gap in (install.root_gap, *install.path_gaps)) or any(
        each.cause == "permission-denied" for each in install.file_troubles
    ):
        excuse_group(entry, survey.plan)
    if expected and root and expected != root and expected != install.real_root:
        fail("root-mismatch", f"its root is {root}, and the site file says {expected}")
    if gap := main_gap(entry):
        sharing = [each.key("paths") for each in entry.dependencies if main_gap(each) == gap]
        fail(*_about(gap, "root-missing" if install.root_gap else "path-missing"), because=sharing)
    if install.file_troubles and _is_fatal(install, install.file_troubles):
        fail(*_summed_up(install.file_troubles, install))
    if closed := [gap for gap in install.path_gaps if gap.kind != "missing"]:
        fail(*_about(closed[0], "path-missing"))
    if install.missing_sanity_paths:
        fail("sanity-path-missing", f"{root} lacks {some(install.missing_sanity_paths)}")
    if install.file_troubles:
        warn(*_summed_up(install.file_troubles, install))
    if install.path_gaps:
        warn(*_about(install.path_gaps[0], "path-missing"))


def test_programs(entry: ModuleFacts, survey: Survey) -> None:
    install = require_present(entry)
    for each in entry.dependencies:
        if isinstance(each.install, Install) and each.install.root_gap:
            blocked(f"{each.name} is out of reach", each.key("paths"))
    if install.stubs:
        same = [each.key("programs") for each in entry.dependencies if _install(each).stubs == install.stubs]
        if not (same and _is_harmless(survey)):
            (warn if _is_harmless(survey) else fail)(
                "stub-library", f"{install.stubs[0]} hides the driver's library", because=same
            )
    troubles = [
        each for each in install.start_troubles if not (install.stubs and each.cause == "stub-library")
    ]
    if not troubles:
        return
    cause, message = _summed_up(troubles, install)
    evidence = {"programs": {each.program: each.text for each in troubles[:20]}}
    if not _is_fatal(install, troubles):
        warn(cause, message, **evidence)
    # A library that is gone from one install takes all that link to it along.
    lacking = (each for each in entry.dependencies if _install(each).missing_sanity_paths or main_gap(each))
    alike = (
        each
        for each in entry.dependencies
        if troubles[0].text in {t.text for t in _install(each).start_troubles}
    )
    because = [*(each.key("paths") for each in lacking), *(each.key("programs") for each in alike)]
    fail(cause, message, because=because if cause == "library-missing" else (), **evidence)


def test_commands(commanded: ModuleFacts, survey: Survey) -> None:
    require_present(commanded)
    for done in known(survey.commands[commanded].answer):
        if done.timed_out:
            error("timeout", f"{shlex.join(done.args)} {done.complaint}")
        if not done.ok:
            cause = "cpu-unsupported" if "SIGILL" in done.complaint else "command-failed"
            fail(cause, f"{shlex.join(done.args)} {done.complaint}", because=[commanded.key("programs")])


def test_software_trees(survey: Survey) -> None:
    if survey.lost_trees:
        points = sorted(survey.lost_trees)
        fail(
            "tree-missing", f"{some(points)} is empty, absent or unreadable", scope=Scope.NODE, folders=points
        )
    if not any(isinstance(entry.install, Install) for entry in survey.entries):
        blocked(
            "no install was looked at",
            Key("module_system"),
            Key("modules_found"),
            *(each.key("paths") for each in survey.entries[:1]),
        )


def _install(entry: ModuleFacts) -> Install:
    return entry.install if isinstance(entry.install, Install) else Install()


def _is_harmless(survey: Survey) -> bool:
    """Without a GPU there is no driver to hide, and some sites use stubs there on purpose."""
    return not survey.gpus.cards


def _about(gap: Gap, cause: str) -> tuple[str, str]:
    if gap.kind == "denied":
        return "permission-denied", f"users cannot enter {gap.point}"
    how = {"missing": "does not exist", "empty": "is empty", "unreadable": "cannot be read"}[gap.kind]
    return cause, f"{gap.folder} {how}"


def _is_fatal(install: Install, troubles: Sequence[Trouble]) -> bool:
    """Real installs often carry an optional helper that cannot start."""
    if len(install.file_troubles) + len(install.start_troubles) >= install.programs:
        return True
    return bool(install.toolkit) and any(
        os.path.basename(each.program) in ("nvcc", *NCU_NAMES) for each in troubles
    )


def _summed_up(troubles: Sequence[Trouble], install: Install) -> tuple[str, str]:
    """The commonest trouble speaks for the rest, unless nvcc or ncu has one."""
    vital = [each for each in troubles if os.path.basename(each.program) in ("nvcc", *NCU_NAMES)]
    (cause, text), _ = Counter((each.cause, each.text) for each in vital or troubles).most_common(1)[0]
    names = [os.path.basename(each.program) for each in troubles if each.text == text]
    share = f" ({len(troubles)} of {install.programs} programs are broken)" if install.programs > 1 else ""
    return cause, f"{names[0]} {text}{share}"
