"""On random modulefiles, a check agrees with a real login shell, and --quick with a full check."""

import subprocess

import pytest
from lab.command import CRON, check
from lab.machines import Machine
from lab.random_trees import BASES, LOGIN, SEEDS, RandomTree
from lab.stacks import Stack

# Prints, for each module that loads in a job script, what is loaded and the exact versions that are needed.
TRY_EACH = f"""
cd; module load {" ".join(BASES)}
for name; do (
    set -eu
    module load $name >/dev/null 2>&1
    echo $name $LOADEDMODULES $(for need in ${{!NEED_@}}; do echo ${{!need}}; done)
) done
"""


def node_with(stack, place):
    node = Machine(place / "machine", gpus=[])
    node.logs_in_with(stack, LOGIN)
    return node


def works_in_a_login_shell(node, names, home):
    home.mkdir(mode=0o777)
    user = [
        "setpriv",
        "--reuid=65534",
        "--regid=65534",
        "--clear-groups",
        "env",
        f"HOME={home}",
        "SHELL=/bin/bash",
    ]
    command = [*node.enter, *user, "bash", "-lc", TRY_EACH, "-", *names]
    lines = subprocess.run(command, env=CRON, capture_output=True, text=True, timeout=200).stdout
    works = dict.fromkeys(names, False)
    for name, loaded, *needs in map(str.split, lines.splitlines()):
        loaded = loaded.split(":")
        packages = {each.split("/")[0] for each in loaded}
        is_swapped = any(need not in loaded and need.split("/")[0] in packages for need in needs)
        works[name] = name in loaded and not is_swapped
    return works


def verdicts(found):
    """Returns the verdicts, without what a module had before. Only a run with a store can know that."""
    results = [each for each in found["results"] if each["module"] and each["check"] != "module-contents"]
    return {
        (each["module"], each["check"]): (each["status"], each["cause"], each["message"]) for each in results
    }


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("system", ["lmod-newest", "modules-5"])
def test_a_check_agrees_with_a_login_shell(place, system, seed):
    stack = Stack(place / "apps", system)
    RandomTree(stack, seed, packages=20).change()
    node = node_with(stack, place)
    found = check(inside=node.enter)
    names = sorted(found.modules - set(BASES))
    truth = works_in_a_login_shell(node, names, place / "home")
    assert set(truth.values()) == {True, False}
    for name in names:
        result = found.one("load", name)
        if result["status"] == "pass" and not truth[name]:
            assert needs_one_that_warns(name, found), result  # A failing command is reported only there.
        else:
            assert (result["status"] == "pass") == truth[name], result


def needs_one_that_warns(name, found):
    needed = found.one("load", name)["evidence"]["dependencies"]
    return any(found.says("load", each)[0] == "warn" or needs_one_that_warns(each, found) for each in needed)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("system", ["lmod-8.6", "modules-5"])
def test_quick_agrees_with_a_full_check_after_each_change(place, system, seed):
    stack = Stack(place / "apps", system)
    tree, node = RandomTree(stack, seed), node_with(stack, place)
    quick = ("--quick", "--store", place / "store")
    before = verdicts(check(*quick, inside=node.enter))
    reasons = []
    for _ in range(2):
        tree.change()
        found, full = check(*quick, inside=node.enter), verdicts(check(inside=node.enter))
        assert verdicts(found) == full != before
        before = full
        reasons += [each["evidence"].get("not_reused", "") for each in found.where(check="load")]
    # The sample of real loads must not be the reason why the results agree.
    assert not [reason for reason in reasons if "differed" in reason]
    assert reasons.count("") > len(BASES) * 2
