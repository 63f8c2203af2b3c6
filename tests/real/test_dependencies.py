"""What a report records of each module, and `check --dependents`."""

import pytest
from lab import SYSTEMS, put
from lab.command import modproof
from lab.stacks import Stack, cc, library


def with_dependencies(stack):
    """Top needs Middle, which needs zlib. Linked names no module, and finds zlib's library by RPATH."""
    libz = library(stack.add("zlib/1.2") / "lib/libzz.so", "int z(void) { return 0; }")
    stack.add("zlib/1.3")
    stack.add("Middle/1", needs=["zlib/1.2"])
    stack.add("Top/1", needs=["Middle/1"])
    stack.add("Loose/1", needs=["zlib"])
    stack.add("Apart/1")
    source = "int z(void); int main(void) { return z(); }"
    cc(stack.add("Linked/1") / "bin/linked", source, libz, f"-Wl,-rpath,{libz.parent}")
    return stack


@pytest.mark.parametrize("system", SYSTEMS)
def test_dependencies_and_defaults_are_recorded(place, system):
    node = with_dependencies(Stack(place / "apps", system)).check()
    seen = {name: node.one("load", name)["evidence"] for name in node.modules}
    assert seen["Top/1"]["dependencies"] == {"Middle/1": []}
    assert (seen["Loose/1"]["dependencies"], seen["Loose/1"]["unpinned"]) == ({"zlib/1.3": []}, ["zlib/1.3"])
    assert (seen["Linked/1"]["dependencies"], seen["Linked/1"]["linked"]) == ({}, {"zlib/1.2": []})
    assert [name for name in seen if not seen[name].get("default")] == ["zlib/1.2"]


@pytest.mark.parametrize("pattern", ["zlib/1.2", "{modules}/zlib/1.2.lua", "modules/zlib/1.2.lua"])
def test_dependents_of_a_name_or_a_file(stack, pattern):
    node = with_dependencies(stack).check(
        "--dependents", pattern.format(modules=stack.modules), cwd=stack.top
    )
    assert (node["exit"], node.modules) == (0, {"zlib/1.2", "Middle/1", "Top/1", "Linked/1"})


def test_a_bare_name_or_a_file_is_a_pattern(stack):
    with_dependencies(stack)
    assert stack.check("zlib").modules == {"zlib/1.2", "zlib/1.3"}
    assert stack.check(stack.modules / "Apart/1.lua").modules == {"Apart/1"}


def test_a_removed_file_selects_what_it_leaves_broken(stack):
    removed = with_dependencies(stack).modules / "Middle/1.lua"
    removed.unlink()
    node = stack.check("--dependents", removed)
    assert node.faults == {"Top/1": "fail dependency-missing"}


def test_other_files_of_a_change_are_ignored_and_a_typo_is_not(stack):
    put(with_dependencies(stack).top / "README.md")
    node = stack.check("--dependents", "modules/Apart/1.lua", "README.md", cwd=stack.top)
    assert (node["exit"], node.modules) == (0, {"Apart/1"})
    assert stack.check("--dependents", "Apart/1", "zlib/9")["exit"] == 3


def test_a_removed_file_is_followed_through_an_alias(stack):
    stack.add("B/1")
    stack.add("B/2")
    stack.add("ViaAlias/1", needs=["bb"])
    put(stack.modules / ".modulerc.lua", 'module_alias("bb", "B/1")')
    assert "unpinned" not in stack.check().one("load", "ViaAlias/1")["evidence"]
    (stack.modules / "B/1.lua").unlink()
    assert "ViaAlias/1" in stack.check("--dependents", "modules/B/1.lua", "gone.md", cwd=stack.top).faults


def test_impact_follows_extensions_search_paths_and_skipped_modules(stack, place):
    root = stack.add("Lib/1")
    libz = library(root / "lib/libzz.so", "int z(void) { return 0; }")
    extension = stack.add("Ext/1") / "lib/python3.11/site-packages/e/e.so"
    library(extension, "int z(void); int e(void) { return z(); }", libz, f"-Wl,-rpath,{libz.parent}")
    stack.add("Borrower/1", stack.call("prepend_path", "PYTHONPATH", root / "lib"))
    stack.add("Licensed/1", needs=["Lib/1"])
    store = ("--store", place / "store")
    stack.check(*store, "--exclude", "Licensed")
    said = modproof("impact", *store, "--remove", stack.modules / "Lib/1.lua").stdout
    assert all(
        f"  {name}/1: it " in said.partition("Defaults")[0] for name in ("Ext", "Borrower", "Licensed")
    )
    assert modproof("impact", *store, "--remove", "Ext/1").returncode == 3
