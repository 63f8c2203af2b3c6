"""Listing and loading, with each real module system."""

import subprocess
from itertools import product

import pytest
from lab import LMOD, LMODS, OUTER_LMODS, SYSTEMS, put
from lab.command import check, modproof
from lab.machines import Machine
from lab.stacks import Stack

LUA = {
    "Syntax/1": ('setenv("A", "open)', "fail modulefile-syntax"),
    "Raises/1": ('LmodError("no")', "fail modulefile-error"),
    "Lacks/1": ('depends_on("Gone/1")', "fail dependency-missing"),
    "Exits/1": ("os.exit(0)", "fail not-loaded"),
    "Quits/1": ("os.exit(1)", "fail not-loaded"),
    "Breaks/1": ('LmodBreak("stop")', "fail not-loaded"),
    "Ends/1": ('execute{cmd="exit 0", modeA={"load"}}', "fail not-loaded"),
    "Warns/1": ('LmodWarning("w")', "warn load-warns"),
    "False/1": ('execute{cmd="false", modeA={"load"}}', "warn load-warns"),
    "Prints/1": ('print("Welcome")', "warn modulefile-prints"),
    "Quotes/1": ('print("it\'s")', "fail modulefile-prints"),
    "Prompts/1": ('if mode() == "load" then subprocess("read answer") end', "fail modulefile-prompts"),
    "Clash/1": ('depends_on("Base/1") conflict("Base")', "fail module-conflict"),
    "Swaps/1": ('depends_on("Mid/1") depends_on("Base/2")', "fail version-swap"),
    "Twice/1": ('depends_on("Base/1") depends_on("Base/2")', "fail version-swap"),
    "Chooses/1": ('if os.getenv("OLD") then\nload("Base/1")\nelse\nload("Base/2")\nend', None),
    "Tries/1": ('try_load("Gone/1")', None),
    "Needs/1": ('prereq("Base/1")', None),
    "Range/1": ('prereq(atleast("Base", "1"))', None),
    "Maybe/1": ('load("Base/2")\nif os.getenv("OLD") then\n  load("Mid/1")\nend', None),
    "Picks/1": ('depends_on("Maybe/1")\nif os.getenv("OLD") then\n  load("Base/1")\nend', None),
    "Either/1": ('if not isloaded("Base") then load("Base/1") end', None),
    "Keeps/1": ('load("Base/2") load("Either/1")', None),
    "Says/1": ('LmodMessage("an error is not meant")', None),
    "Over/1": ('depends_on("Prints/1")', None),
    "Ping/1": ('depends_on("Pong/1")', None),
    "Pong/1": ('depends_on("Ping/1")', None),
    "Marked/1": ('if os.getenv("MODPROOF") ~= "1" then LmodError("unmarked") end', None),
}
TCL = {
    "Syntax/1": ('setenv A "open', "fail modulefile-syntax"),
    "Raises/1": ("error no", "fail modulefile-error"),
    "Lacks/1": ("module load Gone/1", "fail dependency-missing"),
    "Exits/1": ("exit 1", "fail not-loaded"),
    "Prints/1": ('puts stdout "Welcome;"', "warn modulefile-prints"),
    "Needs/1": ("prereq Base/1", None),
    "Says/1": ('puts stderr "hello"', None),
}


def broken_modules(stack):
    for name in ("Base/1", "Base/2", "Hidden/.1", "lib/Deep/1"):
        stack.add(name)
    stack.add("Mid/1", needs=["Base/1"])
    stack.add("Above/1", needs=["Lacks/1"])
    stack.add("Top/1", needs=["Above/1"])
    cases = TCL if stack.tcl else LUA
    for name, (line, _) in cases.items():
        stack.add(name, line)
    stack.file("Closed/1").chmod(0o640)
    stack.file("Shut/1").parent.chmod(0o750)
    marked = stack.file("Mark/1")
    marked.write_bytes(b"\xef\xbb\xbf" + marked.read_bytes())
    windows = stack.file("Windows/1", stack.call("setenv", "A", "b"))
    windows.write_bytes(windows.read_bytes().replace(b"\n", b"\r\n"))
    dangling = stack.file("Link/1")
    dangling.unlink()
    dangling.symlink_to("nothing")
    put(stack.modules / "Base/README", "notes")
    expected = {name: fault for name, (_, fault) in cases.items() if fault}
    expected.update(dict.fromkeys(("Closed/1", "Shut/*"), "fail modulefile-unreadable"))
    return {**expected, **dict.fromkeys(("Mark/1", "Link/1"), "fail modulefile-invalid")}


@pytest.mark.parametrize(
    ("system", "tcl"), [(name, tcl) for name in SYSTEMS for tcl in (False, True) if tcl or name in LMODS]
)
def test_each_way_of_failing_gets_its_cause(place, system, tcl):
    stack = Stack(place, system, tcl)
    expected = broken_modules(stack)
    found = stack.check()
    if system == "modules-5":
        expected["Exits/1"] = "fail modulefile-error"
    assert found.faults == expected
    assert found["exit"] == 2
    assert {"Hidden/.1", "lib/Deep/1", "Windows/1"} <= found.modules
    for name in ("Above/1", "Top/1"):
        result = found.one("load", name)
        assert (result["status"], result["blocked_by"]["module"]) == ("blocked", "Lacks/1")


def hierarchy(stack):
    for compiler in ("GCC/12", "GCC/13"):
        below, mpi = (stack.top / f"{kind}{compiler[-2:]}" for kind in ("compiler", "mpi"))
        stack.add(compiler, stack.call("prepend_path", "MODULEPATH", below))
        stack.add("MPI/4", stack.call("prepend_path", "MODULEPATH", mpi), under=below)
        for number in range(11):
            root = stack.add(f"App{number}/1", under=mpi)
    stack.add("foss/1", needs=["GCC/13"])
    (root / "bin/app10").chmod(0o644)


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_hierarchy_is_loaded_through_its_parents(place, system):
    stack = Stack(place, system)
    hierarchy(stack)
    found = stack.check()
    statuses = {
        tuple(each["parents"]): each["status"] for each in found.where(check="paths", module="App10/1")
    }
    assert statuses == {("GCC/12", "MPI/4"): "pass", ("GCC/13", "MPI/4"): "fail"}
    assert len(found.where(check="load")) == 27
    assert stack.check("App1/*").modules == {"App1/1"}


def test_an_alias_may_lead_into_a_hierarchy(stack):
    stack.add("GCC/13", stack.call("prepend_path", "MODULEPATH", stack.top / "below"))
    stack.add("MPI/4", under=stack.top / "below")
    put(stack.modules / ".modulerc.lua", 'module_alias("mpi", "MPI/4")')
    found = stack.check()
    assert (found.faults, found.one("defaults")["evidence"]["resolved"]) == ({}, {"mpi": "MPI/4"})


def module_results(found):
    return [each for each in found["results"] if each["module"]]


@pytest.mark.parametrize(
    ("system", "kind"),
    [
        *product(LMODS, ["lua"]),
        *product(OUTER_LMODS, ["hierarchy"]),
        ("lmod-8.6", "tcl"),
        ("lmod-8.7", "tcl"),
    ],
)
def test_the_fast_path_gives_the_plain_answers(place, system, kind):
    stack = Stack(place, system, kind == "tcl")
    (hierarchy if kind == "hierarchy" else broken_modules)(stack)
    for number in range(8 * stack.tcl):
        stack.add(f"lib/More{number}/1", needs=["Mid/1"])
    fast, plain = stack.check(), stack.check("--plain-loads")
    assert module_results(fast) == module_results(plain)
    assert fast.one("module_system")["evidence"]["fast_loads"] >= 10
    assert plain.one("module_system")["evidence"]["fast_loads"] == 0


@pytest.mark.parametrize(
    "package",
    [
        "local asked = arg[#arg]\n"
        'require("Hook").register("load", function() if asked == "App3/1" then LmodError("banned") end end)',
        'local born = require("posix").getpid("pid")\nrequire("Hook").register("load", function(t)\n'
        'if require("posix").getpid("pid") == born then\n'
        'mcp:setenv("PLAIN", "1")\nif t.modFullName == "App3/1" then LmodError("banned") end end end)',
    ],
    ids=["reads the command line", "acts only in a fresh process"],
)
def test_a_hook_that_the_fast_path_cannot_serve_means_plain_loads(place, package):
    stack = Stack(place, "lmod-8.7")
    for number in range(20):
        stack.add(f"App{number}/1")
    put(place / "package/SitePackage.lua", package)
    found = stack.check(site={"environment": {"LMOD_PACKAGE_PATH": str(place / "package")}})
    assert found.faults == {"App3/1": "fail modulefile-error"}
    assert found.one("module_system")["evidence"]["fast_loads"] == 0


def test_a_missing_library_is_one_entry_with_the_modules_that_it_blocks(stack):
    for name in ("A/1", "B/1"):
        stack.add(name, needs=["zlib/1.2"])
    stack.add("C/1", needs=["A/1"])
    text = modproof("check", "--site", stack.site()).stdout
    assert text.count("FAIL") == 1
    assert "A/1, B/1: zlib/1.2 is gone; blocks 1 module (C/1)\n       fix: reinstall zlib/1.2" in text
    assert "1 fault, 0 of 3 modules working" in text
    assert "profiling was not tested: no NVIDIA GPU" in text
    assert stack.check("C/*").faults == {"A/1": "fail dependency-missing"}


def test_what_the_site_declares_is_no_fault(stack):
    stack.add("Licensed/1", 'LmodError("no licence")')
    stack.add("Plugin/1", needs=["Licensed/1"])
    stack.add("Secret/1").chmod(0o750)
    stack.file("Closed/1").parent.chmod(0o750)
    stack.add("Base/1", 'setenv("BASE", "1")')
    stack.add("Late/1", 'if not os.getenv("BASE") then LmodError("load Base") end')
    declared = {
        "Licensed/*": {"refuses": "needs a licence"},
        "Secret/1": {"group": "staff"},
        "Closed/1": {"group": "staff"},
        "Late/1": {"load_first": ["Base/1"]},
    }
    found = stack.check(site={"modules": declared})
    assert found.faults == {}
    assert found.says("load", "Plugin/1") == ("n/a", "declared-refusal")
    assert found.says("paths", "Secret/1") == ("n/a", "group-restricted")
    found = stack.check(site={"modules": {"Secret/1": {"group": "nogroup"}, "Absent/1": None}})
    assert (found.faults["Secret/1"], found.faults["Absent/1"]) == (
        "fail permission-denied",
        "fail module-missing",
    )


def test_defaults_and_aliases_must_lead_to_working_modules(stack):
    stack.add("Good/1")
    put(stack.modules / ".modulerc.lua", 'module_alias("good", "Good/1")')
    found = stack.check()
    assert (found.faults, found.modules) == ({}, {"Good/1"})
    stack.add("Good/2", "os.exit(1)")
    assert stack.check().faults[None] == "warn default-broken"
    put(stack.modules / ".modulerc.lua", 'module_alias("lost", "Gone/1") module_version("Good/0", "default")')
    result = stack.check().one("defaults")
    assert result["status"] == "fail"
    assert "'lost' leads to no module" in result["message"] and "Good/0 is marked" in str(
        result["evidence"]["other_problems"]
    )


def test_a_stale_spider_cache_is_a_warning(stack, place):
    old = stack.file("Old/1")
    stack.add("App/1")
    spider = subprocess.check_output(
        [LMOD.replace("libexec/lmod", "libexec/spider"), "-o", "spiderT", stack.modules]
    )
    put(place / "stamp")
    put(place / "cache/spiderT.lua", spider)
    rc = put(
        place / "lmodrc.lua", f'scDescriptT = {{{{dir = "{place}/cache", timestamp = "{place}/stamp"}}}}'
    )
    site = {"environment": {"LMOD_RC": str(rc)}}
    assert stack.check(site=site).says("spider_cache") == ("pass", None)
    old.unlink()
    stack.add("New/1")
    found = stack.check(site=site)
    assert found.faults == {None: "warn cache-stale"}
    assert "Old/1.lua) and lacks New/1" in found.one("spider_cache")["message"]


def test_lmod_and_modulepath_are_found_from_an_empty_environment(stack, place):
    stack.add("App/1")
    cpu_node = Machine(place / "machine", gpus=[])
    put(cpu_node.top / "etc/profile.d/zz.sh", f"export MODULEPATH={stack.modules}")
    found = check(inside=cpu_node.enter)
    assert (found.modules, found["exit"], found["user"]) == ({"App/1"}, 0, "nobody")
    put(
        cpu_node.top / "etc/profile.d/zz.sh",
        f"export MODULEPATH=$MODULEPATH:{place}/machine/mnt2/modules/all",
    )
    assert check(inside=cpu_node.enter).faults == {None: "fail tree-missing"}


@pytest.mark.parametrize(
    ("folder", "faults"),
    [
        ("/usr/local/apps/modules/all", {None: "fail tree-missing"}),
        ("/gone/modulefiles/Core", {None: "fail tree-missing"}),
        ("/usr/share/modulefiles/Linux", {}),
        ("$HOME/.local/easybuild/modules/all", {}),
        ("/scratch/$USER/modules/all", {}),
        ("/home/admin/easybuild/modules", {}),
    ],
)
def test_only_stock_and_personal_folders_may_be_absent(stack, place, folder, faults):
    stack.add("App/1")
    cpu_node = Machine(place / "machine", gpus=[])
    put(cpu_node.top / "etc/profile.d/zz.sh", f"export MODULEPATH={stack.modules}:{folder}")
    assert check(inside=cpu_node.enter, env={"HOME": "/home/admin"}).faults == faults


def test_lmods_own_modules_are_no_stack():
    assert check().faults == {None: "error no-modules"}


def test_a_real_login_must_have_the_module_command(stack, place):
    stack.add("App/1")
    cpu_node = Machine(place / "machine", gpus=[])
    shells = {"login_shells": ["bash", "tcsh", "zsh"]}
    put(cpu_node.top / "etc/csh/login.d/lmod", "source /usr/share/lmod/lmod/init/tcsh\n")
    # Debian's zsh does not read /etc/profile.
    assert (
        stack.check(site=shells, inside=cpu_node.enter).one("login")["message"]
        == "a zsh login has no module command"
    )
    put(cpu_node.top / "etc/zsh/zprofile", "source /usr/share/lmod/lmod/init/zsh\n")
    assert stack.check(site=shells, inside=cpu_node.enter).says("login") == ("pass", None)
    put(cpu_node.top / "etc/profile.d/lmod.sh")
    assert stack.check(inside=cpu_node.enter).faults == {None: "fail login-broken"}


def test_nothing_to_check_is_never_a_pass(stack, place):
    assert stack.check().faults == {None: "fail tree-missing"}
    put(stack.modules / "README")
    assert stack.check().faults == {None: "error no-modules"}
    stack.add("App/1")
    found = stack.check("Ap", "App/*")
    assert (found["exit"], found.one("modules_found")["message"]) == (
        3,
        "no module matches 'Ap'",
    )
    assert stack.check(site={"module_command": f"{place}/gone"}).faults == {
        None: "fail module-system-missing"
    }


def test_the_callers_loaded_modules_do_not_leak_in(stack):
    stack.add("Base/1", 'setenv("BASE", "1")')
    stack.add("Late/1", 'if not os.getenv("BASE") then LmodError("load Base") end')
    shell = [
        "bash",
        "-c",
        f'. /usr/share/lmod/lmod/init/bash; module use {stack.modules}; module load Base/1; exec "$@"',
        "-",
    ]
    assert check(inside=shell).faults == {"Late/1": "fail modulefile-error"}
