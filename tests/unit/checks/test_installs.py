import signal

import pytest
from lab.facts import (
    BLOCKED,
    HUNG,
    UNKNOWN,
    broken_module,
    gpu,
    gpus,
    judge,
    module,
    ran,
    stack,
    toolkit_files,
)

from checks import test_installs as checks
from modproof.observe.gaps import Gap, GapKind
from modproof.observe.installs.install import Install
from modproof.observe.installs.software.programs import FileProblem, Importance
from modproof.survey.deep.site_commands import CommandRuns
from modproof.survey.installs.lost_trees import LostTrees

STUBS = ("/apps/CUDA/stubs/libcuda.so.1",)


def gap(kind, folder="/apps/App/1"):
    return Gap(folder, kind, folder)


def file_problem(cause, program="tool", library="", bearing=Importance.ESSENTIAL):
    return FileProblem(cause, "is broken", f"/apps/App/1/bin/{program}", library, bearing=bearing)


UNMOUNTED = Gap("/apps/App/1", GapKind.MISSING, "/apps", hollow=True)
GONE = Install(root="/apps/App/1", root_gap=gap(GapKind.MISSING))
NO_LIBRARY = file_problem("library-missing", library="libz.so.1")


def paths(subject, *others, lost=None):
    return judge(
        checks.test_paths, module=subject, stack=stack(subject, *others), lost_trees=lost or LostTrees()
    )


def programs(subject, *others, on=()):
    return judge(checks.test_programs, module=subject, stack=stack(subject, *others), gpus=gpus(*on))


def commands(runs, subject=None):
    return judge(checks.test_commands, module_with_commands=CommandRuns(subject or module(), runs))


def test_a_healthy_install_passes_and_records_its_root():
    found = paths(
        module(install=Install(root="/apps/App/1", real_root="/real", programs=1), settings={"root": "/real"})
    )
    assert found.evidence.pop("counted") == {"programs": 1, "libraries": 0, "sanity_paths": 0}
    assert (found.says, found.evidence) == ("pass", {"root": "/apps/App/1", "real_root": "/real"})
    assert programs(module()).says == "pass"


@pytest.mark.parametrize(
    ("install", "says"),
    [
        (UNKNOWN, "error timeout"),
        (GONE, "fail root-missing"),
        (Install(root_gap=gap(GapKind.EMPTY)), "fail root-missing"),
        (Install(root_gap=gap(GapKind.UNREADABLE)), "fail root-missing"),
        (Install(root_gap=gap(GapKind.DENIED)), "fail permission-denied"),
        (Install(path_gaps=(gap(GapKind.MISSING),)), "fail path-missing"),
        (Install(path_gaps=(gap(GapKind.MISSING),), programs=1), "warn path-missing"),
        (Install(path_gaps=(gap(GapKind.UNREADABLE),), programs=1), "fail path-missing"),
        (Install(path_gaps=(gap(GapKind.DENIED),), programs=1), "fail permission-denied"),
        (Install(missing_sanity_paths=("lib/libapp.so",)), "fail sanity-path-missing"),
    ],
)
def test_folders_that_cannot_be_used(install, says):
    assert paths(module(install=install)).says == says


@pytest.mark.parametrize(
    "cause", ["not-executable", "link-dangling", "program-corrupt", "program-shadowed", "permission-denied"]
)
def test_a_bad_file_fails_if_it_is_the_modules_own(cause):
    own, undecided = file_problem(cause), file_problem(cause, bearing=Importance.UNDECIDED)
    assert paths(module(install=Install(programs=9, file_troubles=(own,)))).says == f"fail {cause}"
    assert paths(module(install=Install(programs=9, file_troubles=(undecided,)))).says == f"warn {cause}"


def test_another_root_hides_no_deleted_install():
    found = paths(module(install=GONE, settings={"root": "/elsewhere"}))
    assert found.says == "fail root-missing, fail root-mismatch"


def test_every_problem_of_an_install_is_reported_with_complete_evidence():
    install = Install(
        programs=2,
        file_troubles=(file_problem("not-executable", bearing=Importance.UNDECIDED),),
        path_gaps=(gap(GapKind.MISSING, "/apps/App/1/sbin"),),
        missing_sanity_paths=("a", "b", "c", "d"),
    )
    found = paths(module(install=install))
    assert found.says == "warn not-executable, warn path-missing, fail sanity-path-missing"
    assert found.evidence["programs"] == {"/apps/App/1/bin/tool": "is broken"}
    assert found.evidence["folders"] == ["/apps/App/1/sbin"]
    assert found.evidence["missing_sanity_paths"] == ["a", "b", "c", "d"]


def test_a_group_excuses_an_unreadable_install_but_not_a_deleted_one():
    settings = {"group": "no-such-group"}
    closed = Install(root_gap=gap(GapKind.DENIED))
    assert paths(module(install=closed, settings=settings)).says == "n/a group-restricted"
    assert paths(module(install=GONE, settings=settings)).says == "fail root-missing"


def test_paths_points_to_the_load_the_tree_or_a_dependency_with_the_same_gap():
    unloaded = paths(broken_module())
    assert (unloaded.says, unloaded.because) == (BLOCKED, ["load App/1"])
    gone = module(install=GONE)
    behind_a_mount = paths(gone, lost=LostTrees((UNMOUNTED,), frozenset([gone.id])))
    assert (behind_a_mount.says, behind_a_mount.because) == (BLOCKED, ["software_trees"])
    assert paths(module("Wrapper/1", needs=[gone], install=GONE), gone).because == ["paths App/1"]


@pytest.mark.parametrize(
    "cause",
    [
        "library-missing",
        "symbol-version-missing",
        "interpreter-missing",
        "cpu-unsupported",
        "program-corrupt",
    ],
)
def test_a_program_that_cannot_start_fails_if_it_is_the_modules_own(cause):
    own, undecided = file_problem(cause, "app"), file_problem(cause, bearing=Importance.UNDECIDED)
    found = programs(module(install=Install(programs=9, start_troubles=(undecided, own))))
    assert (found.says, list(found.evidence)) == (f"fail {cause}", ["programs"])
    assert found.message.startswith("app is broken (2 of 9 programs")
    assert programs(module(install=Install(programs=9, start_troubles=(undecided,)))).says == f"warn {cause}"


def test_a_toolkit_fails_for_its_nvcc_and_only_warns_for_a_helper():
    problems = (
        file_problem("interpreter-missing", "helper", bearing=Importance.UNDECIDED),
        file_problem("library-missing", "nvcc"),
    )
    found = programs(module(install=Install(programs=30, start_troubles=problems, toolkit=toolkit_files())))
    assert found.says == "fail library-missing, warn interpreter-missing"
    assert found.message.startswith("nvcc is broken (1 of 30 programs")


def test_a_stub_fails_only_on_a_gpu_node_and_hides_no_missing_library():
    app = module(install=Install(programs=1, stubs=STUBS, start_troubles=(NO_LIBRARY,)))
    assert programs(app).says == "warn stub-library, fail library-missing"
    assert programs(app, on=[gpu()]).says == "fail stub-library, fail library-missing"


def test_an_inherited_stub_is_blamed_on_the_dependency():
    install = Install(programs=1, stubs=STUBS, start_troubles=(file_problem("stub-library"),))
    cuda = module("CUDA/12", install=install)
    app = module(needs=[cuda], install=install)
    assert programs(app, cuda).says == "pass"
    found = programs(app, cuda, on=[gpu()])
    assert (found.says, found.because) == ("fail stub-library", ["programs CUDA/12"])


@pytest.mark.parametrize(
    ("theirs", "says", "because"),
    [
        (Install(), "fail library-missing", []),
        (GONE, BLOCKED, ["paths zlib/1"]),
        (Install(missing_sanity_paths=("lib/libz.so",)), "fail library-missing", ["paths zlib/1"]),
        (Install(programs=1, start_troubles=(NO_LIBRARY,)), "fail library-missing", ["programs zlib/1"]),
    ],
)
def test_a_missing_library_points_to_the_dependency_that_lost_it(theirs, says, because):
    zlib = module("zlib/1", install=theirs)
    found = programs(module(needs=[zlib], install=Install(programs=1, start_troubles=(NO_LIBRARY,))), zlib)
    assert (found.says, found.because) == (says, because)


@pytest.mark.parametrize(
    ("subject", "because"),
    [(broken_module(), "load"), (module(install=GONE), "paths"), (module(install=UNKNOWN), "paths")],
)
def test_software_that_was_not_seen_blocks_programs_and_commands(subject, because):
    for found in (programs(subject), commands((ran(),), subject)):
        assert (found.says, found.because) == (BLOCKED, [f"{because} App/1"])


def test_every_command_is_judged():
    assert commands((ran(), ran())).says == "pass"
    assert commands(UNKNOWN).says == "error timeout"
    found = commands((HUNG, ran(status=1), ran(status=-signal.SIGILL)))
    assert found.says == "error timeout, fail command-failed, fail cpu-unsupported"
    assert set(found.because) == {"programs App/1"}


def test_software_trees():
    def trees(*modules, lost=()):
        return judge(checks.test_software_trees, stack=stack(*modules), lost_trees=LostTrees(lost))

    assert trees(module()).says == "pass"
    lost = trees(module(install=GONE), lost=(UNMOUNTED,))
    assert (lost.says, lost.evidence["folders"]) == ("fail tree-missing", ["/apps"])
    assert trees().says == BLOCKED
    unseen = trees(module(install=UNKNOWN))
    assert (unseen.says, unseen.because) == (BLOCKED, ["module_system", "modules_found", "paths App/1"])
