import pytest
from lab.facts import BLOCKED, UNKNOWN, judge, module

from checks import test_install_contents as checks
from modproof.history.accepted_losses import loss_id
from modproof.observe.gaps import Gap, GapKind
from modproof.observe.installs.contents.losses import Loss, LossKind
from modproof.observe.installs.contents.module_memory import ModuleMemory
from modproof.observe.installs.install import Install
from modproof.observe.installs.software.programs import FileProblem
from modproof.survey.installs.module_history import ModuleHistory
from modproof.survey.installs.walks import Walk, Walks

ROOT = "/apps/App/1"
DATES = {"last_seen": "2026-01-04", "noticed": "2026-01-05T02:00:00"}
LOST = Loss(LossKind.LOST, f"{ROOT}/bin/tool", **DATES)


def app(**install):
    return module(install=Install(**{"root": ROOT, "roots": (ROOT,), "programs": 2, **install}))


def remembering(*losses, **more):
    return ModuleHistory({app().id: ModuleMemory(losses=losses, seen="2026-01-05")}, **more)


def contents(subject=None, **facts):
    return judge(checks.test_module_contents, module_with_a_record=subject or app(), **facts)


def files(walk, subject=None, **facts):
    return judge(
        checks.test_install_files, walked_module=subject or app(), walks=Walks({app().id: [walk]}), **facts
    )


def test_a_declared_program_that_is_gone_fails_without_a_store():
    found = contents(app(lost={f"{ROOT}/bin/tool": "tools"}))
    assert (found.says, found.message) == (
        "fail file-lost",
        f"{ROOT}/bin/tool is gone; the package tools lists it",
    )


def test_a_remembered_loss_has_its_date_and_can_be_accepted():
    assert contents(module_history=remembering(LOST)).message.endswith(
        "is gone; it was still intact on 2026-01-04"
    )
    accepted = frozenset([loss_id("App/1", "file-lost", DATES["noticed"])])
    assert contents(module_history=remembering(LOST, accepted=accepted)).says == "pass"
    later = Loss(LossKind.LOST, f"{ROOT}/bin/other", noticed="2026-01-06T02:00:00")
    assert contents(module_history=remembering(LOST, later, accepted=accepted)).says == "fail file-lost"


def test_what_was_not_compared_is_no_pass():
    assert contents(module_history=ModuleHistory(why_not_compared="it hangs")).says == "n/a not-compared"
    assert contents(module_history=ModuleHistory({app().id: UNKNOWN})).says == "error timeout"
    assert files(Walk(why_not_compared="no budget")).says == "n/a not-compared"
    assert files(Walk(unknown=UNKNOWN)).says == "error timeout"
    assert (
        files(Walk(losses=(LOST,), why_not_compared="no budget")).says == "fail file-lost, n/a not-compared"
    )


@pytest.mark.parametrize(
    ("loss", "says"),
    [
        (Loss(LossKind.LOST, f"{ROOT}/a"), "fail file-lost"),
        (Loss(LossKind.LOST, f"{ROOT}/a", is_own=False), "warn file-lost"),
        (Loss(LossKind.LOST, f"{ROOT}/a", is_own=False, **DATES), "fail file-lost"),
        (
            Loss(LossKind.TRUNCATED, f"{ROOT}/a", "1 of its 2 bytes", is_certain=False, **DATES),
            "warn file-lost",
        ),
        (Loss(LossKind.PERMISSION_DENIED, f"{ROOT}/a"), "fail permission-denied"),
        (Loss(LossKind.MOVED, ROOT, "/old"), "fail install-moved"),
    ],
)
def test_each_kind_of_damage_to_a_file(loss, says):
    assert files(Walk(losses=(loss,))).says == says


def test_one_loss_is_reported_once():
    assert files(Walk(losses=(LOST,)), module_history=remembering(LOST)).says == "pass"
    its_folder = Loss(LossKind.LOST, f"{ROOT}/bin", **DATES)
    assert files(Walk(losses=(its_folder,)), module_history=remembering(LOST)).says == "pass"
    moved = Loss(LossKind.MOVED, ROOT, "/old")
    assert files(Walk(losses=(moved,)), module_history=remembering(LOST)).says == "fail install-moved"
    cut = Loss(LossKind.TRUNCATED, LOST.path, "1 of its 2 bytes", **DATES)
    only_program = app(programs=1, file_troubles=(FileProblem("program-corrupt", "is cut", LOST.path),))
    assert contents(only_program, module_history=remembering(cut)).says == "pass"
    folder = Walk(losses=(Loss(LossKind.LOST, f"{ROOT}/bin", files=9),))
    assert contents(module_history=remembering(LOST), walks=Walks({app().id: [folder]})).because == [
        "install-files App/1"
    ]
    no_folder = app(programs=0, path_gaps=(Gap(f"{ROOT}/bin", GapKind.MISSING, ROOT),))
    assert (contents(no_folder).says, files(folder, no_folder).says) == (BLOCKED, BLOCKED)


def test_a_group_excuses_unreadable_files():
    closed = module(install=app().install, settings={"group": "no-such-group"})
    assert (
        files(Walk(losses=(Loss(LossKind.PERMISSION_DENIED, f"{ROOT}/a"),)), closed).says
        == "n/a group-restricted"
    )
