"""`check PATH` for modulefiles outside the live trees: that file is checked, never the live one."""

import shutil
import subprocess
from pathlib import Path

import pytest
from lab import REPOSITORY, put
from lab.command import MODPROOF, modproof, nodes_of
from lab.manual import blocks
from lab.stacks import Stack

BROKEN = "this is no code ("
KINDS = [("lmod-newest", False), ("lmod-8.7", True), ("modules-5", True)]
every_kind = pytest.mark.parametrize(("system", "tcl"), KINDS, ids=["lua", "tcl", "modules"])


def flat(stack):
    stack.add("zlib/1.2")
    stack.add("Top/1", needs=["zlib/1.2"])
    stack.add("Apart/1")
    return stack


def checkout_of(stack):
    """Makes a copy that the checking user cannot enter, as in an admin's home."""
    checkout = shutil.copytree(stack.modules, stack.top.parent / "home/checkout", symlinks=True)
    checkout.parent.chmod(0o700)
    return checkout


def loaded(node):
    return {(each["module"], *each["parents"]) for each in node.where(check="load")}


@every_kind
def test_a_changed_a_new_and_a_removed_file(place, system, tcl):
    stack = flat(Stack(place / "apps", system, tcl))
    checkout = checkout_of(stack)
    before = {path: path.read_bytes() for path in stack.modules.glob("*/*")}

    def gate(path):
        return stack.check("--dependents", path.relative_to(checkout), cwd=checkout)

    changed = stack.file("zlib/1.2", BROKEN, under=checkout)
    node = gate(changed)
    fault = "fail modulefile-error" if tcl else "fail modulefile-syntax"
    assert (node["exit"], node.faults) == (2, {"zlib/1.2": fault})
    assert node.one("load", "zlib/1.2")["evidence"]["file"] == str(changed)
    assert node.one("load", "Top/1")["status"] == "blocked"

    assert gate(stack.file("New/1", BROKEN, under=checkout)).faults == {"New/1": fault}
    node = gate(stack.file("New/1", stack.call("depends_on", "Top/1"), under=checkout))
    assert (node["exit"], node.modules) == (0, {"New/1"})

    changed.unlink()
    changed.parent.rmdir()
    assert gate(changed).faults == {"Top/1": "fail dependency-missing"}
    assert {path: path.read_bytes() for path in stack.modules.glob("*/*")} == before


def hierarchy(stack, opening):
    """Makes two compilers, each with a zlib and a module that needs it.

    `opening` returns the modulefile line that opens a folder.
    """
    top = stack.modules
    for compiler in ("GCC/12", "GCC/13"):
        stack.add(compiler, opening(f"Compiler/{compiler}"), under=top / "Core")
        stack.file("zlib/1.2", stack.call("setenv", "Z", "1"), under=top / "Compiler" / compiler)
        stack.file("Top/1", stack.call("depends_on", "zlib/1.2"), under=top / "Compiler" / compiler)
    stack.file("foss/1", stack.call("load", "GCC/13"), stack.call("load", "zlib/1.2"), under=top / "Core")
    return {"modulepath": [str(top / "Core")], "environment": {"MODULEPATH_ROOT": str(top)}}


@every_kind
@pytest.mark.parametrize("computed", [False, True], ids=["written out", "computed"])
def test_a_file_takes_its_place_in_a_hierarchy(place, system, tcl, computed):
    stack = Stack(place / "apps", system, tcl)

    def opening(level):
        if not computed:
            return stack.call("prepend_path", "MODULEPATH", stack.modules / level)
        if tcl:
            return f"module use $env(MODULEPATH_ROOT)/{level}"
        return f'prepend_path("MODULEPATH", pathJoin(os.getenv("MODULEPATH_ROOT"), "{level}"))'

    site = hierarchy(stack, opening)
    stack.top.chmod(0o711)
    checkout = checkout_of(stack)
    changed = stack.file("zlib/1.2", BROKEN, under=checkout / "Compiler/GCC/13")
    node = stack.check("--dependents", changed, site=site)
    assert loaded(node) == {("zlib/1.2", "GCC/13"), ("Top/1", "GCC/13"), ("foss/1",)}
    assert {each["status"] for each in node.where(check="load")} <= {"fail", "blocked"}

    compiler = stack.file("GCC/14", opening("Compiler/GCC/14"), under=checkout / "Core")
    new = stack.file("zlib/1.2", stack.call("setenv", "Z", "2"), under=checkout / "Compiler/GCC/14")
    node = stack.check(compiler, new, site=site)
    assert (node["exit"], loaded(node)) == (0, {("GCC/14",), ("zlib/1.2", "GCC/14")})


def test_a_removal_may_take_its_whole_level_from_the_checkout(stack):
    site = hierarchy(stack, lambda level: stack.call("prepend_path", "MODULEPATH", stack.modules / level))
    checkout = checkout_of(stack)
    shutil.rmtree(checkout / "Compiler/GCC/13")
    for start in (checkout, "."):
        node = stack.check("--dependents", f"{start}/Compiler/GCC/13/zlib/1.2.lua", site=site, cwd=checkout)
        assert {each["module"] for each in node.where(status="fail")} == {"Top/1", "foss/1"}


def test_a_level_that_cannot_be_previewed_is_no_pass(stack):
    site = hierarchy(
        stack, lambda level: f'local add = prepend_path; add("MODULEPATH", "{stack.modules}/{level}")'
    )
    changed = stack.file("zlib/1.2", BROKEN, under=checkout_of(stack) / "Compiler/GCC/13")
    done = modproof("check", "--site", stack.site(**site), changed)
    assert done.returncode == 3 and "--modulepath" in done.stderr


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".modulerc.lua", BROKEN, "fail modulefile-error"),
        (".modulerc.lua", 'module_alias("z", "zlib/9")', "fail default-broken"),
        ("zlib/.modulerc.lua", 'module_version("zlib/9", "default")', "warn default-broken"),
        ("zlib/1.2", f"#%Module\n{BROKEN}", "fail modulefile-error"),
    ],
    ids=["broken rc file", "dead alias", "dead default", "Tcl in place of Lua"],
)
def test_other_files_of_a_tree(stack, name, text, cause):
    given = put(checkout_of(flat(stack)) / name, text)
    assert cause in stack.check("--dependents", given).causes


def test_a_staged_default_changes_what_a_bare_name_loads(stack, place):
    stack.add("zlib/1.3")
    stack.file("zlib/1.2", BROKEN)
    stack.add("Loose/1", needs=["zlib"])
    link = place / "stage/zlib/default"
    link.parent.mkdir(parents=True)
    link.symlink_to("1.2.lua")
    assert stack.check("--dependents", link).one("load", "Loose/1")["status"] != "pass"


def test_links_modes_and_paths_from_the_files_own_name_are_as_they_would_be_live(stack, place):
    flat(stack)
    (stack.modules / "zlib/1.lua").symlink_to("1.2.lua")
    own_path = 'prepend_path("PATH", (myFileName():gsub("/modules/.*", "/software/Top/1/bin")))'
    staged = stack.file("zlib/1.2", own_path, under=place / "stage")
    node = stack.check("--dependents", staged)
    assert (node["exit"], node.modules) == (0, {"zlib/1", "zlib/1.2", "Top/1"})
    staged.chmod(0o600)
    assert stack.check(staged).faults["zlib/1.2"] == "fail modulefile-unreadable"


@pytest.mark.parametrize(
    "path",
    ["/no/such/zlib/1.2.lua", "checkout/zlib/1.2.lua", "checkout/zlib/1.3", "zlib/*.lua", "../zlib/1.2.lua"],
)
def test_a_path_that_does_not_exist_does_not_pass_as_the_live_module(stack, path):
    checkout = checkout_of(flat(stack))
    for options in ((), ("--dependents",)):
        node = stack.check(*options, "Apart/1.lua", path, cwd=checkout)
        assert (node["exit"], node.modules) == (3, {"Apart/1"})


def test_the_manuals_gate_sees_a_rename_and_a_removed_module_that_the_site_requires(stack):
    checkout = checkout_of(flat(stack))
    commands = "".join(blocks(REPOSITORY / "docs/reference/new-modules.md", "bash"))
    (gate,) = (line for line in commands.splitlines() if "git diff" in line)
    git = "git -c user.name=test -c user.email=test@localhost"
    script = f"""
        {git} init -q ..; {git} add .; {git} commit -qm before
        {git} mv zlib/1.2.lua zlib/1.3.lua; {git} rm -q Apart/1.lua; {git} commit -qm after
        {gate} --format json
    """
    site = stack.site(modules={"Apart/1": {}})
    env = {"PATH": f"{Path(MODPROOF).parent}:/usr/bin:/bin", "MODPROOF_SITE": str(site)}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=checkout, env=env, capture_output=True, text=True, timeout=100
    )
    (node,) = nodes_of(done).values()
    assert node.faults == {"Top/1": "fail dependency-missing", "Apart/1": "fail module-missing"}


def test_a_gate_neither_ends_nor_creates_a_fault_in_the_store(stack, place):
    checkout = checkout_of(flat(stack))
    stack.file("Apart/1", BROKEN)
    stored = ("--store", place / "store")
    stack.check(*stored)
    before = modproof("report", "--site", stack.site(), *stored, "--format", "csv").stdout
    assert stack.check(*stored, "--quick", checkout / "Apart/1.lua")["exit"] == 0
    assert stack.check(*stored, "--dependents", stack.file("zlib/1.2", BROKEN, under=checkout))["exit"] == 2
    assert modproof("report", "--site", stack.site(), *stored, "--format", "csv").stdout == before
