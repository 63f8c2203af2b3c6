"""--quick gives the verdict of a full run, and loads again only what a change can have reached."""

import subprocess

import pytest
from lab import LMOD, LMODS, OUTER_LMODS, put
from lab.command import check, modproof
from lab.machines import Machine
from lab.stacks import Stack


def reused(found):
    return {each["module"] for each in found.where(check="load") if each["evidence"].get("reused")}


def quick(stack, **site):
    return stack.check("--quick", "--store", stack.top / "store", site=site)


def padded(stack):
    """Adds so many other modules that the sample of real loads is unlikely to be what finds a change."""
    for number in range(40):
        stack.file(f"Pad{number}/1", stack.call("setenv", "PAD", "1"))
    return stack


def hooked(place, package):
    put(place / "package/SitePackage.lua", package)
    return {"environment": {"LMOD_PACKAGE_PATH": str(place / "package")}}


def test_quick_reuses_loads_only_while_nothing_changed(stack, place):
    root, store = stack.add("App/1"), ("--store", place / "store")
    stack.add("Asks/1", f'if isFile("{place}/flag") then LmodError("flagged") end')

    assert reused(stack.check(*store)) == set()
    (root / "bin/app").chmod(0o644)
    put(place / "flag")
    found = stack.check("--quick", *store)
    assert reused(found) == {"App/1"}
    assert found.faults == {"App/1": "fail not-executable", "Asks/1": "fail modulefile-error"}
    assert reused(stack.check("--quick", *store, site={"environment": {"A": "b"}})) == set()
    stack.file("App/1", "os.exit(0)")
    assert stack.check("--quick", *store).faults["App/1"] == "fail not-loaded"
    for cache_file in (place / "store/loads").iterdir():
        cache_file.write_text("damaged")
    assert stack.check("--quick", *store).faults["App/1"] == "fail not-loaded"


@pytest.mark.parametrize(
    ("package", "line"),
    [
        ("sandbox_registration{gate = gate}", "gate()"),
        ('require("Hook").register("load", gate)', ""),
    ],
    ids=["helper", "hook"],
)
def test_quick_reuses_no_load_that_the_sites_code_may_refuse(stack, place, package, line):
    stack.add("App/1", line)
    gate = f'local function gate() if isFile("{place}/flag") then LmodError("flagged") end end\n'
    put(place / "package/SitePackage.lua", gate + package)
    site, quick = (
        {"environment": {"LMOD_PACKAGE_PATH": str(place / "package")}},
        ("--quick", "--store", place / "store"),
    )
    assert stack.check(*quick, site=site).faults == {}
    put(place / "flag")
    assert stack.check(*quick, site=site).faults == {"App/1": "fail modulefile-error"}


@pytest.mark.parametrize("system", [*OUTER_LMODS, "modules-5"])
def test_a_change_costs_only_itself_and_what_needs_it(place, system):
    stack = Stack(place / "apps", system)
    stack.add("zlib/1", *([] if stack.tcl else ["whatis([==[Description: One\n and (two) lines.]==])"]))
    stack.add("Exact/1", stack.call("load", "zlib/1"))
    stack.add("Bare/1", stack.call("load", "zlib"))
    stack.add("Lacks/1", stack.call("load", "Gone/1"))
    stack.add("Alone/1", stack.call("set_alias", "ll", "ls -l"))
    everything = quick(stack).modules
    assert reused(quick(stack)) == everything

    stack.add("zlib/2")
    stack.add("Gone/1")
    found = quick(stack)
    assert (reused(found), found.faults) == ({"zlib/1", "Exact/1", "Alone/1"}, {})

    stack.file("zlib/1", stack.call("setenv", "EDITED", "1"))
    said = modproof("check", "--site", stack.site(), "--quick", "-v", "--store", stack.top / "store").stdout
    # Environment Modules reads the start of every version's file to find one.
    touched = "Bare/1, Exact/1, zlib/1 and 1 more" if stack.tcl else "Exact/1, zlib/1"
    assert f"not reused: {touched}: {stack.modules}/zlib/1" in said


@pytest.mark.parametrize("system", ["lmod-8.6", "lmod-newest", "modules-5"])
def test_what_a_tcl_file_consults_is_checked_again(place, system):
    stack = padded(Stack(place / "apps", system, tcl=True))
    extra = put(place / "extra")
    lines = {
        "Sources/1": f"eval source {extra}",
        "Shell/1": f'puts stdout "source {extra};"',
        "Runs/1": f'if {{[exec cat {extra}] ne ""}} {{error no}}',
        "Size/1": f"if {{[file size {extra}]}} {{error no}}",
    }
    for name, line in lines.items():
        stack.file(name, line)
    assert quick(stack).faults == {}
    put(extra, "no such command")
    found = quick(stack)
    assert set(found.faults) == set(lines) and len(reused(found)) == 40


@pytest.mark.parametrize("system", ["lmod-8.6", "modules-5"])
def test_what_depends_on_the_host_or_the_time_or_is_not_understood(place, system):
    stack = Stack(place / "apps", system, tcl=True)
    questions = {"Host/1": "info host", "Node/1": "uname nodename", "Time/1": "clock seconds"}
    questions |= {"Dice/1": "expr rand()", "Pipe/1": "gets [open |true]", "Copy/1": "file delete absent"}
    for name, question in questions.items():
        stack.file(name, f'if {{[{question}] eq "other"}} {{error no}}')
    quick(stack)
    found = quick(stack)
    assert (found.faults, reused(found)) == ({}, {"Host/1", "Node/1"})
    elsewhere = ["unshare", "--uts", "sh", "-c", 'hostname other; exec "$@"', "-"]
    found = stack.check("--quick", "--store", stack.top / "store", inside=elsewhere)
    assert set(found.faults) >= {"Host/1"} and not reused(found)


def test_a_hooks_commands_are_run_again_in_place_of_the_load(stack, place):
    padded(stack).add("App/1")
    hook = f"""require("Hook").register("load", function(t)
        os.execute("logger --no-act -t lmod " .. t.modFullName .. " 2>/dev/null")
        if t.modFullName == capture("cat {put(place / "banned", "none")}") then LmodError("banned") end
    end)"""
    site = hooked(place, hook)
    quick(stack, **site)
    assert len(reused(quick(stack, **site))) == 41
    put(place / "banned", "App/1")
    found = quick(stack, **site)
    assert found.faults == {"App/1": "fail modulefile-error"}
    assert found.one("load", "App/1")["evidence"]["not_reused"].endswith("gives another answer")


@pytest.mark.parametrize("system", ["lmod-8.6", "modules-5"])
def test_a_file_that_an_rc_file_sources(place, system):
    stack = padded(Stack(place / "apps", system, tcl=True))
    stack.file("lib/1")
    stack.file("lib/2", "error broken")
    stack.file("App/1", "module load lib")
    put(stack.modules / "lib/.modulerc", f"#%Module\nsource {place}/default\n")
    put(place / "default", "module-version lib/1 default")
    assert quick(stack).says("load", "App/1") == ("pass", None)
    put(place / "default", "module-version lib/2 default")
    assert quick(stack).says("load", "App/1")[0] == "blocked"


def test_a_range_of_versions_and_a_logger_of_the_site(place):
    stack = padded(Stack(place / "apps", "modules-5"))
    logger = put(place / "bin/logger", "#!/bin/sh\n", 0o755)
    stack.file("lib/1")
    stack.file("App/1", "module load lib@1:")
    stack.file("Early/1", "module load lib@2:")
    stack.file("Logs/1", f"exec {logger} loaded")
    assert set(quick(stack).faults) == {"Early/1"}
    stack.file("lib/2", "conflict App")
    logger.unlink()
    found = quick(stack)
    assert set(found.faults) == {"App/1", "Logs/1"} and len(reused(found)) >= 40


def test_a_hook_that_may_refuse_by_the_date_allows_no_reuse(stack, place):
    stack.add("App/1")
    site = hooked(place, 'require("Hook").register("load", function() assert(os.time() > 0) end)')
    quick(stack, **site)
    assert quick(stack, **site).one("load")["evidence"]["not_reused"] == "it asks for the time"


def test_a_command_of_the_sites_configuration(place):
    stack = padded(Stack(place / "apps", "modules-5"))
    stack.file("App/1", "gate")
    gate = f"proc gate {{}} {{if {{[file exists {place}/flag]}} {{error no}}}}"
    config = f"{gate}\nset modulefile_extra_cmds {{gate gate}}"
    site = {"environment": {"MODULES_SITECONFIG": str(put(place / "siteconfig.tcl", config))}}
    assert quick(stack, **site).faults == {}
    put(place / "flag")
    found = quick(stack, **site)
    assert set(found.faults) == {"App/1"} and len(reused(found)) == 40


@pytest.mark.parametrize("system", LMODS)
def test_a_usage_log_is_no_obstacle_until_it_cannot_be_written(place, system):
    stack, log = Stack(place / "apps", system), put(place / "usage.log", mode=0o666)
    stack.add("App/1")
    site = hooked(
        place,
        f'''require("Hook").register("load", function(t)
            local log = io.open("{log}", "a")
            log:write(os.date(), require("posix").uname("%n"), t.modFullName, "\\n")
            log:close()
        end)''',
    )
    quick(stack, **site)
    assert reused(quick(stack, **site)) == {"App/1"}
    log.chmod(0o644)
    found = quick(stack, **site)
    assert found.says("load")[0] == "fail"
    assert found.one("load")["evidence"]["not_reused"] == f"{log} has changed"


def test_a_real_load_that_differs_ends_all_reuse(stack, place):
    """The login's function reads the flag, outside the module system."""
    for name in "ABCDEFGH":
        stack.add(f"{name}/1")
    node = Machine(place / "machine", gpus=[])
    node.logs_in_with(
        stack, f'module() {{ test $1 != load -o -e {put(place / "flag")} && eval "$($LMOD_CMD bash "$@")"; }}'
    )
    words = ("--quick", "--store", place / "store")
    check(*words, inside=node.enter)
    assert len(reused(check(*words, inside=node.enter))) == 8
    (place / "flag").unlink()
    found = check(*words, inside=node.enter)
    assert (len(found.faults), reused(found)) == (8, set())
    assert "differed from the stored one" in found.one("load", "A/1")["evidence"]["not_reused"]


def test_loads_through_the_spider_cache_are_fast_and_see_what_users_see(stack, place):
    padded(stack).add("zlib/1")
    spider = subprocess.check_output(
        [LMOD.replace("libexec/lmod", "libexec/spider"), "-o", "spiderT", stack.modules]
    )
    put(place / "stamp")
    put(place / "cache/spiderT.lua", spider)
    rc = put(
        place / "lmodrc.lua", f'scDescriptT = {{{{dir = "{place}/cache", timestamp = "{place}/stamp"}}}}'
    )
    stack.add("New/1")
    found = quick(stack, environment={"LMOD_RC": str(rc), "LMOD_CACHED_LOADS": "yes"})
    assert found.one("module_system")["evidence"]["fast_loads"] >= 41
    assert found.says("load", "New/1")[0] == "fail" and found.says("load", "zlib/1")[0] == "pass"
