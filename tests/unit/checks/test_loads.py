import pytest
from lab.facts import UNKNOWN, broken_module, failed_load, judge, load, module, plan, session, stack

from checks import test_loads as checks
from modproof.observe.modules.failure import Failure, FailureKind
from modproof.observe.modules.other_shells import ShellProblem
from modproof.observe.modules.swaps import Swap
from modproof.observe.modules.tree import Modulefile

CLOSED_FOLDER = broken_module(
    "VASP/*",
    file=Modulefile(
        "/modules/VASP", cause="modulefile-unreadable", problem="closed", is_folder_placeholder=True
    ),
)


def loads(subject, *others, **facts):
    return judge(checks.test_load, module=subject, stack=stack(subject, *others), session=session(), **facts)


def failing(kind, text="", *, within=(), **more):
    return Failure(FailureKind(kind), text, ("App/1", *within), **more)


def not_found(name, **more):
    return failing("missing", names=(name,), **more)


def test_a_clean_load_passes():
    zlib = module("zlib/1")
    found = loads(module(needs=[zlib], reused=True), zlib)
    assert (found.says, found.evidence) == (
        "pass",
        {"reused": True, "tree": "/modules", "dependencies": {"zlib/1": []}},
    )


def test_a_load_that_was_not_seen_is_an_error():
    assert loads(module(load=UNKNOWN)).says == "error timeout"


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"read_stdin": True}, "fail modulefile-prompts"),
        ({"printed": "hello"}, "warn modulefile-prints"),
        ({"printed": "hello", "status": 127}, "warn modulefile-prints"),
        ({"status": 1}, "warn load-warns"),
        ({"job_problem": "PS1: unbound variable"}, "warn load-warns"),
        (
            {"shell_problems": (ShellProblem("tcsh", "PATH lacks it", is_fatal=True),)},
            "fail shell-unsupported",
        ),
        ({"shell_problems": (ShellProblem("zsh", "status 1", is_fatal=False),)}, "warn shell-unsupported"),
        ({"read_stdin": True, "printed": "hello"}, "fail modulefile-prompts, warn modulefile-prints"),
    ],
)
def test_side_effects(changes, says):
    assert loads(module(load=load("App/1", **changes))).says == says


def test_a_dependencys_side_effects_are_its_own():
    noise = {"read_stdin": True, "printed": "hello", "status": 127}
    noisy = module("Noisy/1", load=load("Noisy/1", **noise))
    found = loads(module(needs=[noisy], load=load("App/1", after=["Noisy/1"], **noise)), noisy)
    assert (found.says, found.because) == ("fail modulefile-prompts", ["load Noisy/1"])


@pytest.mark.parametrize("cause", ["modulefile-invalid", "modulefile-unreadable"])
def test_a_bad_file_fails_unless_it_loads_all_the_same(cause):
    file = Modulefile("/modules/App/1.lua", cause=cause, problem="it is bad")
    assert loads(broken_module(file=file)).says == f"fail {cause}"
    prompting = module(file=file, load=load("App/1", read_stdin=True))
    assert loads(prompting).says == f"warn {cause}, fail modulefile-prompts"


def test_a_module_of_the_same_name_is_loaded_in_its_place():
    hidden = module(parents=("GCC/13",), file=Modulefile("/gcc/App/1.lua"))
    found = loads(hidden, module())
    assert (found.says, found.message) == ("warn not-loaded", "/modules/App/1.lua is loaded in its place")


def test_a_swapped_version_hides_no_side_effect():
    old, new = module("zlib/1"), module("zlib/2")
    library, swaps = module("Lib/1", needs=[old]), (Swap("Lib/1", "zlib/1", "zlib/2"),)
    app = module(
        needs=[library, new], load=load("App/1", after=["Lib/1", "zlib/2"], swaps=swaps, printed="hello")
    )
    found = loads(app, library, old, new)
    assert found.says == "fail version-swap, warn modulefile-prints"
    assert found.message.startswith("zlib/2 replaces zlib/1, which Lib/1 needs")

    loaded = load("Suite/1", after=["Lib/1", "zlib/2", "App/1"], swaps=swaps)
    suite = module("Suite/1", needs=[library, new, app], load=loaded)
    assert loads(suite, app, library, old, new).because == ["load App/1"]


@pytest.mark.parametrize(
    ("failure", "says"),
    [
        ({"timed_out": True}, "error modulefile-hangs"),
        ({"failure": failing("syntax", "line 3")}, "fail modulefile-syntax"),
        ({"failure": failing("error", "no licence")}, "fail modulefile-error"),
        ({"failure": failing("conflict", "conflicts")}, "fail module-conflict"),
        ({"failure": failing("swap", "swapped")}, "fail version-swap"),
        ({"failure": not_found("zlib/1")}, "fail dependency-missing"),
        ({"failure": not_found("App/1")}, "fail not-loaded"),
        ({"printed": "exit"}, "fail modulefile-prints"),
        ({"status": 0}, "fail not-loaded"),
        ({"status": 0, "loaded": ("App/2",)}, "fail not-loaded"),
    ],
)
def test_the_cause_of_a_failed_load(failure, says):
    found = loads(broken_module(load=failed_load("App/1", **failure)))
    assert (found.says, found.evidence["file"]) == (says, "/modules/App/1.lua")
    assert ("missing_modules" in found.evidence) == (says == "fail dependency-missing")


def test_a_dependency_that_is_broken_or_out_of_reach():
    zlib = broken_module("zlib/1")
    broken = loads(broken_module(failure=failing("error", within=["zlib/1"]), needs=[zlib]), zlib)
    assert (broken.says, broken.because) == ("fail dependency-broken", ["load zlib/1"])
    elsewhere = loads(broken_module(failure=not_found("zlib/1")), module("zlib/1", parents=("GCC/13",)))
    assert (
        elsewhere.says == "fail dependency-missing"
        and "exists, but is not on MODULEPATH yet" in elsewhere.message
    )


def test_a_module_that_lacks_something_itself_is_not_blamed_on_what_it_loads():
    common = broken_module("common", not_found("lib/1"))
    failure = not_found("gcc/1", lost_levels=("/stack",))
    found = loads(broken_module(failure=failure, needs=[common]), common)
    assert (found.says, found.because) == ("fail dependency-missing", ["module_trees"])
    assert found.message == "gcc/1 is gone, and so is the folder /stack, which it adds to MODULEPATH"


@pytest.mark.parametrize(
    ("settings", "says"),
    [({"refuses": "licensed"}, "n/a declared-refusal"), ({"group": "no-such-group"}, "n/a group-restricted")],
)
def test_a_site_can_excuse_a_refusal_but_no_broken_file(settings, says):
    def failing_with(failure):
        return loads(broken_module(failure=failure, settings=settings)).says

    assert failing_with(failing("error", "no licence")) == says
    assert failing_with(failing("syntax", "line 3")) == "fail modulefile-syntax"
    assert failing_with(not_found("zlib/1")) == "fail dependency-missing"


def test_an_unreadable_folder_is_excused_by_the_group_of_a_module_in_it():
    assert loads(CLOSED_FOLDER).says == "fail modulefile-unreadable"
    site = plan("modules: {VASP/6: {group: no-such-group}}")
    assert loads(CLOSED_FOLDER, plan=site).says == "n/a group-restricted"


def test_required_modules():
    modules = stack(module(), CLOSED_FOLDER)
    assert judge(checks.test_required, required_name="App/1", stack=modules).says == "pass"
    missing = judge(checks.test_required, required_name="App/2", stack=modules)
    assert (missing.says, missing.because) == ("fail module-missing", ["module_system", "module_trees"])
    assert "load VASP/*" in judge(checks.test_required, required_name="VASP/6", stack=modules).because


def test_only_the_dependency_in_which_the_load_failed_is_blamed():
    zlib, other = broken_module("zlib/1"), broken_module("Other/1")
    for within, says in ((["zlib/1"], "fail dependency-broken"), ([], "fail modulefile-error")):
        found = loads(
            broken_module(failure=failing("error", within=within), needs=[zlib, other]), zlib, other
        )
        assert (found.says, found.because) == (says, [f"load {name}" for name in within])


def test_a_dependency_that_fails_only_here_is_named():
    zlib = module("zlib/1")
    found = loads(broken_module(failure=failing("conflict", "no", within=["zlib/1"]), needs=[zlib]), zlib)
    assert (found.says, found.message) == ("fail module-conflict", "zlib/1: no")
