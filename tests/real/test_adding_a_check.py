"""The manual's recipe for a built-in check is complete: followed on a copy of the code, it drains a node."""

import re
import subprocess
import sys

import pytest
from lab import DATA, REPOSITORY, put
from lab.command import modproof
from lab.install import copy_folder
from lab.manual import blocks

UNIT_TESTS = "tests/unit/checks/test_permissions.py"


def steps_of_the_recipe():
    """Returns each file that the example changes, with the place in that file and the code."""
    example = blocks(REPOSITORY / "docs/reference/writing-a-check.md", "text")[-1]
    return re.findall(r"(?ms)^# (\S+), ([^\n]+)\n(.*?)(?=^# |\Z)", example)


def with_code(source, place, code):
    if place == "at the end":
        return f"{source}\n\n{code}"
    if place == "with the imports":
        start = r"from __future__ .*?\n"
    elif place.startswith("in class "):
        start = rf'''{place.removeprefix("in ")}\b.*?""".*?"""\n'''
    else:
        start = rf"{place.removeprefix('in ')} = \(\n"
    end = re.search(rf"(?ms)^{start}", source).end()
    return source[:end] + code + source[end:]


@pytest.fixture(scope="module")
def checkout(shared_place):
    for folder in ("modproof", "checks", "inventory", "reports", "tests/lab"):
        copy_folder(folder, shared_place)
    (shared_place / "tests/data").symlink_to(DATA)
    put(shared_place / UNIT_TESTS, (REPOSITORY / UNIT_TESTS).read_text())
    for name, place, code in steps_of_the_recipe():
        put(shared_place / name, with_code((shared_place / name).read_text(), place, code))
    return shared_place


def test_the_new_check_drains_under_node_only(checkout, stack, machine):
    stack.add("zlib/1.3")

    def drain_reason(*more):
        words = ("check", "--node-only", "--site", stack.site(), "--format", "drain-reason", *more)
        limited = ("prlimit", "--memlock=4096", *machine.enter)
        return modproof(*words, inside=limited, env={"PYTHONPATH": str(checkout)}).stdout

    assert drain_reason() == (
        "modproof: memlock-limited: users may lock only 4096 bytes [checks: locked-memory]\n"
    )
    assert drain_reason("--skip", "locked-memory") == ""


def test_the_new_unit_test_passes(checkout):
    words = [sys.executable, "-m", "pytest", "-o", "pythonpath=. tests", "-k", "locked_memory", UNIT_TESTS]
    done = subprocess.run(words, cwd=checkout, capture_output=True, text=True, timeout=120)
    assert "1 passed" in done.stdout, done.stdout + done.stderr
