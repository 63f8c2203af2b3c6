"""Shapes from the module trees of real sites. The right answer is what a user's shell gives."""

import pytest
from lab import ALL_SYSTEMS, LMODS, put
from lab.command import check, modproof
from lab.machines import Machine
from lab.stacks import Stack

BOTH_PATHS = pytest.mark.parametrize("fast", [False, True], ids=["plain", "fast"])


@pytest.fixture(params=[LMODS[0], "lmod-newest"])
def stack(place, request):
    return Stack(place / "apps", request.param)


def checked(stack, fast=True):
    """Checks the stack. `fast` adds a store, with which even a small stack takes the fast path."""
    return stack.check(*("--store", stack.top / "store") * fast)


def opens(folder):
    return f'prepend_path("MODULEPATH", "{folder}")'


@BOTH_PATHS
def test_a_hook_that_a_parent_brings_refuses_the_child(stack, place, fast):
    stack.file("stack/1", opens(place / "inner"), f'pushenv("LMOD_PACKAGE_PATH", "{place}/site")')
    refuses = 'if t.modFullName == "gpuapp/1" then LmodError("no driver here") end'
    put(place / "site/SitePackage.lua", f'require("Hook").register("load", function(t) {refuses} end)')
    stack.file("gpuapp/1", 'setenv("X", "1")', under=place / "inner")
    assert checked(stack, fast).faults == {"gpuapp/1": "fail modulefile-error"}


@pytest.mark.parametrize("system", ALL_SYSTEMS)
def test_prerequisites_are_loaded_in_an_order_that_works(place, system):
    stack = Stack(place / "apps", system, tcl=True)
    build = "" if system in LMODS else "/gnu"  # To Lmod, `deep` would not name these.
    files = {
        "a/1": [],
        "b/1": ["prereq a/1"],
        "c/1": ["prereq b/1", "prereq a/1"],
        "libs/4": ["conflict libs"],
        "libs/10": ["conflict libs"],
        "cc/4": ["prereq libs/4"],
        "py/3": ["module load libs/4"],
        "app/1": ["prereq libs", "prereq cc/4"],
        "app/2": ["prereq libs", "prereq py/3"],
        f"deep/1{build}": ["prereq libs/4"],
        f"deep/2{build}": ["prereq libs/10"],
        "app/3": ["prereq libs/4", "prereq deep"],
        "app/4": ["prereq libs", "prereq wide/1", "prereq cc/4"],
        "wide/1": ["prereq libs"],
        "bundle/1": ["module load c/1"],
        "either/1": ["prereq gone/1 a/1"],
        "torn/1": ["prereq libs/4", "prereq libs/10"],
        "lost/1": ["prereq gone/1"],
    }
    for name, lines in files.items():
        stack.file(name, *lines)
    found = checked(stack)
    assert found.faults == {"torn/1": "fail module-conflict", "lost/1": "fail dependency-missing"}
    assert "libs" in found.one("load", "torn/1")["message"]


def test_a_swap_that_harms_nobody_is_no_fault(stack, place):
    root = stack.add("core/1.0")
    stack.add("core/.1.0", root=root)
    stack.add("tool/1", 'load("core/1.0")')
    stack.add("top/1", 'load("core/.1.0") load("tool/1")')
    stack.file("gpu/1", opens(place / "in"), 'load("cc/8")')
    stack.add("cc/8", under=place / "in")
    stack.add("cc/11", under=place / "in")
    stack.add("built/1", 'load("cc/11")', under=place / "in")
    assert checked(stack).faults == {}


def test_a_compiler_may_replace_its_parent(stack, place):
    stack.file("gcc/13", 'family("compiler")', opens(place / "gcc13"))
    for tree in (stack.modules, place / "gcc13"):
        stack.file("nvhpc/24", 'family("compiler")', under=tree)
    assert checked(stack).faults == {}
    stack.file("aocc/4", 'family("compiler")', under=place / "gcc13")  # Lmod refuses this one to a user too.
    assert "replaces its own parent" in checked(stack).one("load", "aocc/4", status="fail")["remedy"]


@BOTH_PATHS
@pytest.mark.parametrize("trees_are_named", [False, True])
def test_modules_that_a_login_loads(place, fast, trees_are_named):
    stack, node = Stack(place / "apps"), Machine(place / "machine", gpus=[])
    stack.file("Std/1", 'add_property("lmod", "sticky") load("gcc/12")')
    stack.add("gcc/12")
    stack.add("gcc/13")
    stack.file("pe/1", 'setenv("PE_LIBS", "/usr/lib")')
    stack.file("app/1", 'prepend_path("LD_LIBRARY_PATH", os.getenv("PE_LIBS"))')
    put(node.top / "etc/profile.d/zz.sh", f"export MODULEPATH={stack.modules}; module load Std pe")
    words = ("--modulepath", stack.modules) * trees_are_named + ("--store", place / "store") * fast
    found = check(*words, inside=node.enter)
    assert found.faults == {}
    assert found.one("load", "app/1")["evidence"]["after_login"]


def test_a_folder_that_two_parents_open_is_checked_and_one_that_none_opens_is_named(stack, place):
    stack.file("gcc/1", f'setenv("CC", "1") if os.getenv("NET") then {opens(place / "both")} end')
    stack.file("net/1", f'setenv("NET", "1") if os.getenv("CC") then {opens(place / "both")} end')
    stack.file("mpi/1", 'load("gone/1")', under=place / "both")
    stack.file("arch/1", f'if os.getenv("ARM") then {opens(place / "arm")} end')
    stack.file("lib/1", "", under=place / "arm")
    found = checked(stack)
    assert found.faults == {"mpi/1": "fail dependency-missing"}
    assert set(found.one("load", "mpi/1")["parents"]) == {"gcc/1", "net/1"}
    assert f"not reached: no load opened {place}/arm" in modproof("check", "--site", stack.site()).stdout


@pytest.mark.parametrize("system", ["lmod-newest", "modules-5"])
def test_what_the_site_forbids_or_hides_is_no_fault(place, system):
    stack = Stack(place / "apps", system, tcl=True)
    for name in ("Old/1", "Gone/1", "Fine/1"):
        stack.add(name)
    stack.add("Above/1", "module load Old/1")
    rules = 'module-forbid --message "Use Fine." Old/1\nmodule-hide --hard Gone/1'
    put(stack.modules / ".modulerc", f"#%Module\n{rules}\n")
    found = checked(stack)
    assert found.faults == {}
    assert found.says("load", "Old/1") == found.says("load", "Gone/1") == ("n/a", "declared-refusal")
    assert "Use Fine." in found.one("load", "Old/1")["message"]


@pytest.mark.parametrize("system", [LMODS[0], "lmod-newest", "modules-5"])
def test_the_reason_of_a_modulefile_that_refuses_to_load_is_quoted(place, system):
    stack = Stack(place / "apps", system, tcl=True)
    stack.file("lic/1", 'puts stderr "Only for the group lic."', "break")
    result = checked(stack).one("load")
    assert result["status"] == "fail" and "Only for the group lic." in result["message"]
    assert "remove the exit" not in result["remedy"]


@BOTH_PATHS
def test_other_ways_to_fail(stack, place, fast):
    stack.file("gnu/13", "", under=place / "below")
    stack.file("early/1", 'load("gnu/13")', opens(place / "below"))
    stack.file("any/1", 'load_any("gone/1", "gone/2")')
    stack.file("sources/1", f'execute{{cmd="source {place}/gone; true", modeA={{"load"}}}}')
    stack.file("terms/1", 'if subprocess("read answer; echo $answer") ~= "yes\\n" then LmodError("no") end')
    found = checked(stack, fast)
    assert found.faults == {
        "early/1": "fail dependency-missing",
        "any/1": "fail dependency-missing",
        "sources/1": "warn load-warns",
        "terms/1": "fail modulefile-prompts",
    }
    assert found.one("load", "early/1")["message"] == "gnu/13 exists, but is not on MODULEPATH yet"


def test_a_library_that_cannot_be_preloaded_is_not_taken_for_the_error(stack, place):
    stack.file("site/1", opens(place / "in"), f'setenv("LD_PRELOAD", "{place}/gone.so")')
    stack.file("app/1", 'LmodError("no licence")', under=place / "in")
    assert checked(stack).one("load", "app/1")["message"].endswith("no licence")
