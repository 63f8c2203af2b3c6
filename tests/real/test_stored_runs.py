"""Real runs into one store: a fault ends when it is checked again, and not before."""

import shutil

import pytest
from lab import put
from lab.command import modproof, nodes_of
from lab.stacks import CUDA, Stack


@pytest.fixture
def store(place):
    return place / "store"


def open_faults(store):
    (node,) = nodes_of(modproof("report", "--store", store, "--format", "json")).values()
    return node.causes


def test_a_module_fault_outlasts_other_trees_and_a_lost_mount_and_ends_with_the_module(stack, store, place):
    stack.add("App/1")
    shutil.rmtree(stack.add("Old/1"))
    staging = Stack(place / "staging")
    staging.add("Old/1")
    stack.check("--store", store)

    assert stack.check("--store", store, "--modulepath", staging.modules)["exit"] == 0
    assert open_faults(store) == {"fail root-missing"}

    hidden = stack.modules.rename(place / "away")
    stack.check("--store", store)
    assert open_faults(store) == {"fail root-missing", "fail tree-missing"}

    hidden.rename(stack.modules)
    shutil.rmtree(stack.modules / "Old")
    stack.check("--store", store)
    assert open_faults(store) == set()


def test_a_module_in_a_hierarchy_is_not_gone_while_its_parent_is_broken(stack, store):
    level = stack.top / "gcc-13"
    opens = f'prepend_path("MODULEPATH", "{level}")'
    stack.add("GCC/13", opens)
    stack.add("Fine/1", under=level)
    shutil.rmtree(stack.add("Old/1", under=level))
    stack.check("--store", store)

    original = (stack.modules / "GCC/13.lua").read_text()
    stack.file("GCC/13", opens, "syntax error")
    stack.check("--store", store)
    assert open_faults(store) == {"fail root-missing", "fail modulefile-syntax"}

    put(stack.modules / "GCC/13.lua", original)
    shutil.rmtree(level / "Old")
    stack.check("--store", store)
    assert open_faults(store) == set()


def test_a_site_checks_fault_stays_open_without_the_checks_until_it_is_retired(stack, store, place):
    stack.add("App/1")
    put(place / "checks/own.py", "def test_quota(): assert False")
    stack.check("--store", store, "--checks", place / "checks")
    assert stack.check("--store", store)["exit"] == 0
    assert open_faults(store) == {"fail check-failed"}
    assert modproof("retire", "--store", store, "--check", "quota").returncode == 0
    assert open_faults(store) == set()


def test_a_hidden_gpu_fixes_nothing_and_inconclusive_runs_do_not_change_the_page(
    stack, machine, store, place
):
    stack.cuda()
    for name in ("A/1", "B/1", "C/1"):
        stack.add(name)
    page = put(place / "cuda.md", "<!-- modproof:begin -->\n<!-- modproof:end -->\n")

    def run(*args, **more):
        return stack.check("--node-name", "n1", "--store", store, *args, inside=machine.enter, **more)

    def page_is_current():
        return modproof("docs", "--store", store, "--update", page, "--check").returncode == 0

    run()
    modproof("docs", "--store", store, "--update", page)
    assert CUDA in page.read_text() and "verified since" in page.read_text()
    run(env={"CUDA_VISIBLE_DEVICES": ""})
    assert page_is_current()
    run("--deadline", "0.1")
    assert page_is_current()
    run(site={"module_command": "/gone/lmod"})
    assert page_is_current()
    hidden = (stack.top / "software").rename(place / "away")
    run()
    # Nobody can profile on the node now, but that does not show that the toolkit is broken.
    during_the_outage = modproof("docs", "--store", store).stdout
    assert "no node is verified" in during_the_outage
    assert CUDA in during_the_outage and "`n1`" in page.read_text() and "`n1`" not in during_the_outage
    hidden.rename(stack.top / "software")
    run()
    assert page_is_current()

    machine.set(wrong=1)
    assert run().causes == {"fail gpu-error"}
    assert run(env={"CUDA_VISIBLE_DEVICES": ""})["exit"] == 0
    assert open_faults(store) == {"fail gpu-error"}
    machine.set(wrong=0)
    run()
    assert open_faults(store) == set()


def test_an_unreadable_level_hides_its_own_modules_and_no_others(stack, store):
    level = stack.top / "intel"
    stack.add("Intel/1", f'prepend_path("MODULEPATH", "{level}")')
    shutil.rmtree(stack.add("Behind/1", under=level))
    shutil.rmtree(stack.add("Old/1"))
    stack.check("--store", store)
    level.chmod(0o700)
    shutil.rmtree(stack.modules / "Old")
    stack.check("--store", store)
    (node,) = nodes_of(modproof("report", "--store", store, "--format", "json")).values()
    assert node.faults == {None: "fail modulefile-unreadable", "Behind/1": "fail root-missing"}
