"""Needs, swaps, prerequisites, levels and blame come from what a load did, however the file spells it."""

import subprocess

import pytest
from lab import LMOD, LMODS, OUTER_LMODS, module_command, put
from lab.stacks import Stack

SWAP = "fail version-swap"
# For each spelling, new/1 then replaces lib/1 by lib/2.
LUA_SPELLINGS = {
    "computed/1": ('local v = "1" load(pathJoin("lib", v))', SWAP),
    "condition/1": ('if os.getenv("HOME") then load("lib/1") end', SWAP),
    "loop/1": ('for _, m in ipairs{"lib/1"} do depends_on(m) end', SWAP),
    "together/1": ('depends_on("lib/1", "new/1")', SWAP),
    "alias/1": ('load("old")', SWAP),
    "tried/1": ('try_load("lib/1")', SWAP),
    "range/1": ('load(between("lib", "1", "1.5"))', SWAP),
    "guarded/1": ('if not isloaded("lib/1") then load("lib/1") end', SWAP),
    "found/1": ('load("any/1") if not isloaded("lib/1") then load("lib/1") end', SWAP),
    "evicts/1": ('if isloaded("lib") then unload("lib") end load("lib/1")', SWAP),
    "prereq/1": ('prereq("lib/1")', SWAP),
    "any/1": ('if not isloaded("lib") then load("lib/1") end', None),
    "either/1": ('load_any("lib/1", "lib/2")', None),
    "atleast/1": ('load("any/1") depends_on(atleast("lib", "1"))', None),
    "done/1": ('load("lib/1") unload("lib")', None),
    "mention/1": ("""help("For old jobs, load('lib/1') first")""", None),
    "unused/1": ('if os.getenv("UNSET") then load("lib/1") end', None),
}


def opens(stack, folder):
    return stack.call("prepend_path", "MODULEPATH", folder)


@pytest.mark.parametrize("system", OUTER_LMODS)
def test_a_swap_is_found_in_any_spelling_on_both_paths(place, system):
    stack = Stack(place, system)
    for name in ("lib/1", "lib/2"):
        stack.add(name)
    stack.file("new/1", 'load("lib/2")')
    put(stack.modules / ".modulerc.lua", 'module_alias("old", "lib/1")')
    for name, (line, _) in LUA_SPELLINGS.items():
        stack.file(name, line, "" if name == "any/1" else 'load("new/1")')
    stack.file("above/1", 'load("any/1") load("new/1")')
    expected = {name: fault for name, (_, fault) in LUA_SPELLINGS.items() if fault}
    assert stack.check().faults == stack.check("--plain-loads").faults == expected


@pytest.mark.parametrize("system", OUTER_LMODS)
def test_the_trace_of_a_failure_needs_no_plain_load(place, system):
    stack = Stack(place / "apps", system)
    stack.file("lacks/1", 'depends_on("gone/1")')
    stack.file("refuses/1", 'LmodError("no")')
    found = stack.check("--store", place / "store")
    assert found.one("module_system")["evidence"]["fast_loads"] == len(found.faults) == 2


def test_a_need_that_another_member_of_its_family_replaces(stack):
    for mpi in ("ompi", "mpich"):
        stack.file(f"{mpi}/1", 'family("mpi")')
        stack.file(f"with-{mpi}/1", f'depends_on("{mpi}/1")')
    stack.file("both/1", 'depends_on("with-ompi/1", "with-mpich/1")')
    found = stack.check()
    assert found.faults == {"both/1": SWAP}
    assert found.one("load", "both/1")["message"] == "mpich/1 replaces ompi/1, which with-ompi/1 needs"


@pytest.mark.parametrize("system", ["lmod-8.7", "modules-4", "modules-5"])
def test_swaps_and_prerequisites_in_tcl(place, system):
    stack = Stack(place, system, tcl=True)
    for name in ("lib/1", "lib/2", "a/1", "b/1"):
        stack.add(name)
    files = {
        "swapped/1": "set v 1; module load lib/$v; module load switcher/1",
        "switcher/1": "module switch lib lib/2",
        "both/1": "foreach m {a b} {if {![is-loaded $m]} {error {Load it first.}}}",
        "gate/1": "if {![is-loaded gone] && ![is-loaded a/1]} {puts stderr {Load one first.}; break}",
        "returns/1": "if {![is-loaded a]} {return -code error {Load it first.}}",
        "reports/1": "if {![is-loaded a]} {reportError {Load it first.}; break}",
        "mistake/1": "if {![is-loaded a]} {source /gone/setup.tcl}",
        "words/1": 'error {missing "LICENCE"}',
        "hopeless/1": "if {[is-loaded a]} {error {not with a}}; error {no licence}",
    }
    for name, line in files.items():
        stack.file(name, line)
    # Otherwise Environment Modules unloads what needs the old version, or refuses.
    found = stack.check(site={"environment": {"MODULES_AUTO_HANDLING": "0"}})
    assert set(found.faults) == {"swapped/1", "hopeless/1", "mistake/1", "words/1"}
    assert found.faults["words/1"] == "fail modulefile-error"
    assert found.one("load", "both/1")["evidence"]["loads"] == ["a", "b", "both/1"]
    assert "no licence" in found.one("load", "hopeless/1")["message"]


@pytest.mark.parametrize("system", LMODS)
def test_no_verdict_depends_on_the_words_of_an_error(place, system):
    stack = Stack(place / "apps", system)
    hook = 'require("Hook").register("errWarnMsgHook", function() return "Fehler. If in doubt, ask." end)'
    put(place / "hooks/SitePackage.lua", hook)
    stack.add("base/1")
    stack.add("needs/1", 'prereq("base/1")')
    stack.add("own/1", 'if not isloaded("base") then LmodMessage("Load base first.") os.exit(1) end')
    stack.add("asserts/1", 'assert(isloaded("base"), "Load base first.")')
    stack.add("typo/1", 'if not isloaded("base") then prepend_pth("PATH", "/x") end')
    stack.add("lacks/1", 'depends_on("base/2")')
    stack.add("liar/1", 'try_load("gone/1") LmodError(\'The following module(s) are unknown: "base/1"\')')
    below = place / "vendor"
    stack.file("tbb/1", under=below)
    stack.file("compiler/1", 'prereq("tbb")', under=below)
    stack.file("wrapper/1", opens(stack, below), 'load("compiler/1")')
    found = stack.check(site={"environment": {"LMOD_PACKAGE_PATH": str(place / "hooks")}})
    missing, error = "fail dependency-missing", "fail modulefile-error"
    assert found.faults == {"lacks/1": missing, "liar/1": error, "typo/1": error, "wrapper/1": missing}
    assert found.one("load", "wrapper/1")["message"].startswith("compiler/1 needs tbb loaded first")


def test_a_variant_without_a_default_gets_a_value_that_loads(place):
    stack = Stack(place, "modules-5")
    refuses = 'if {[getvariant flavour] eq "old"} {error no}'
    stack.add("app/1", "variant flavour old fast", "variant --boolean debug", refuses)
    stack.add("none/1", "variant flavour old", refuses)
    stack.add("above/1", "prereq app/1")
    stack.add("free/1", "variant release")
    found = stack.check()
    assert found.faults == {"none/1": "fail modulefile-error"}
    assert found.says("load", "free/1") == ("n/a", "declared-refusal")
    assert found.one("load", "app/1")["evidence"]["variants"] == ["flavour=fast", "debug=0"]


@pytest.mark.parametrize("system", ["lmod-newest", "modules-5"])
def test_a_part_of_other_modules_is_checked_with_them(place, system):
    stack = Stack(place / "apps", system, tcl=True)
    stack.add("lib/1", under=place / "stack")
    stack.file("common", "module load lib/1")
    stack.file("host/1", opens(stack, place / "stack"), "module load common")
    version = "[file tail [module-info name]]"
    stack.file("app/.base", f"prepend-path PATH {place}/app/{version}/bin")
    for name in ("1", "2"):
        (stack.modules / "app" / name).symlink_to(".base")
    put(place / "app/1/bin/app", "#!/bin/sh\n", 0o755)
    shared = stack.file("tool/shared", "setenv TOOL $version")
    stack.file("tool/1", "set version 1", f"source {shared}")
    stack.file("alone", "module load lib/1")
    stack.file("lab/R2023b", f'if {{{version} eq "R2023b"}} {{error gone}}')
    (stack.modules / "lab/R2024a").symlink_to("R2023b")
    stack.file("forgot/1", "setenv A $env(TOOL)")
    stack.file("bundle/1", "module load tool/1 forgot/1")
    found = stack.check()
    errors = dict.fromkeys(["lab/R2023b", "forgot/1"], "fail modulefile-error")
    assert found.faults == {"app/2": "fail path-missing", "alone": "fail dependency-missing", **errors}
    for part in ("common", "app/.base", "tool/shared"):
        assert found.says("load", part) == ("n/a", "not-applicable")
    by_name = stack.check("common")
    assert (by_name["exit"], by_name.says("load", "host/1")) == (0, ("pass", None))


@pytest.mark.parametrize("system", ["lmod-8.7", "modules-5"])
def test_a_folder_that_several_parents_open_is_checked_under_their_defaults(place, system):
    stack, shared = Stack(place / "apps", system, tcl=True), place / "shared"
    for name in ("cc/1", "cc/2", "icc/1"):
        stack.file(name, f"setenv CC {name}", opens(stack, shared))
    for name, built_for in {
        "old/1": ["cc/1", "icc/1"],
        "new/1": ["cc/2", "icc/1"],
        "gnu/1": ["cc/2"],
    }.items():
        stack.file(name, f"prepend-path PATH {place}/{name}/$env(CC)", under=shared)
        for compiler in built_for:
            put(place / name / compiler / "app", "#!/bin/sh\n", 0o755)
    stack.file("intel/1", 'if {$env(CC) ne "icc/1"} {error no}', under=shared)
    stack.file("never/1", "error $env(CC)", under=shared)
    stack.file("plain/1", "setenv A 1", under=shared)
    found = stack.check()
    failing = {(each["module"], *each["parents"]) for each in found.where(status="fail")}
    assert failing == {("old/1", "cc/2"), ("gnu/1", "icc/1"), ("never/1", "cc/2")}
    assert found.one("load", "intel/1")["parents"] == ["icc/1"]
    assert found.one("load", "intel/1")["evidence"]["fails_under"] == [["cc/2"]]
    assert found.one("load", "plain/1")["parents"] == ["cc/2"]


@pytest.mark.parametrize("system", ["lmod-8.6", "modules-5"])
def test_a_level_that_no_text_shows_is_found_for_a_pattern(place, system):
    stack = Stack(place / "apps", system, tcl=True)
    helper = put(place / "helper.tcl", "proc level {folder} {module use $folder}")
    stack.file("cc/1", f"source {helper}", f"level {place}/inner")
    stack.add("app/1", under=place / "inner")
    found = stack.check("app/1")
    assert (found["exit"], found.one("load")["parents"]) == (0, ["cc/1"])


def test_a_level_that_a_function_of_the_site_opens_is_found_beside_another(stack, place):
    function = 'sandbox_registration{level = function(folder) prepend_path("MODULEPATH", folder) end}'
    put(place / "hooks/SitePackage.lua", function)
    stack.file("cc/1", f'level("{place}/inner")')
    stack.add("app/1")
    stack.file("app/2", 'LmodError("no")', under=place / "inner")
    found = stack.check("app/*", site={"environment": {"LMOD_PACKAGE_PATH": str(place / "hooks")}})
    assert found.faults == {"app/2": "fail modulefile-error"}


@pytest.mark.parametrize("loads_use_it", ["no", "yes"])
def test_a_cache_that_this_lmod_cannot_read_is_the_one_fault(stack, place, loads_use_it):
    stack.add("app/1")
    spider = module_command("lmod-newest").replace("libexec/lmod", "libexec/spider")
    put(place / "stamp")
    put(place / "cache/spiderT.lua", subprocess.check_output([spider, "-o", "spiderT", stack.modules]))
    rc = put(
        place / "lmodrc.lua", f'scDescriptT = {{{{dir = "{place}/cache", timestamp = "{place}/stamp"}}}}'
    )
    found = stack.check(site={"environment": {"LMOD_RC": str(rc), "LMOD_CACHED_LOADS": loads_use_it}})
    assert found.faults == {None: "fail cache-stale"}


@pytest.mark.parametrize("system", ["lmod-8.6", "modules-5"])
def test_loads_are_traced_behind_a_wrapper_script(place, system):
    stack = Stack(place / "apps", system, tcl=True)
    stack.file("app/1", "module load gone/1")
    command = LMOD if system in LMODS else f"tclsh {module_command(system)}"
    wrapper = put(place / "modulecmd", f'#!/bin/sh\nexec {command} "$@"\n', 0o755)
    assert stack.check(site={"module_command": str(wrapper)}).faults == {"app/1": "fail dependency-missing"}


def test_a_module_system_that_cannot_be_traced_gives_no_pass(stack, place):
    stack.add("app/1")
    wrapper = put(place / "lmod", f'#!/bin/sh\nunset LUA_INIT\nexec {LMOD} "$@"\n', 0o755)
    found = stack.check(site={"module_command": str(wrapper)})
    assert (found["exit"], found.faults) == (3, {None: "error module-system-missing"})
