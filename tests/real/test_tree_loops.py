"""A loop of links in a module tree is one finding that names the link, and drains no node."""

import pytest
from lab import SYSTEMS, put
from lab.stacks import Stack


def findings(found):
    return [result for result in found["results"] if result["status"] in ("fail", "error", "warn")]


@pytest.mark.parametrize("system", SYSTEMS)
def test_one_loop_leaves_the_real_modules_checked(place, system):
    stack = Stack(place / "apps", system)
    stack.add("App/1")
    put(stack.modules / "App/.modulerc", "#%Module\nmodule-version /1 stable\n")
    (stack.modules / "self").symlink_to(".")
    found = stack.check()
    (finding,) = findings(found)
    assert (found["exit"], finding["cause"], finding["scope"]) == (2, "modulefile-invalid", "stack")
    assert f"{stack.modules}/self" in finding["message"]
    assert found.modules == {"App/1", "self/*"} and found.says("load", "App/1") == ("pass", None)


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("patterns", [[], ["App/*"]], ids=["all", "pattern"])
def test_two_loops_start_nothing_that_would_hang(place, system, patterns):
    stack = Stack(place / "apps", system)
    stack.add("App/1")
    stack.add("Other/1", under=place / "other")
    for name in ("a", "b"):
        (stack.modules / name).symlink_to(".")
    site = {"modulepath": [str(place / "other"), str(stack.modules)], "login_shells": ["bash"]}
    found = stack.check(*patterns, site=site, timeout=50)
    (finding,) = findings(found)
    assert (found["exit"], finding["check"], finding["scope"]) == (3, "module_trees", "stack")
    assert f"{stack.modules}/a, {stack.modules}/b" in finding["message"]


def test_quick_sees_a_new_loop(stack, place):
    stack.add("App/1")
    assert stack.check("--store", place / "store")["exit"] == 0
    for name, status in (("a", "fail"), ("b", "error")):
        (stack.modules / name).symlink_to(".")
        assert stack.check("--quick", "--store", place / "store").causes == {f"{status} modulefile-invalid"}
