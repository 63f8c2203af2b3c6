"""A site's own checks, and how pytest is isolated from outside settings."""

import subprocess
import sys

import pytest
from lab import REPOSITORY, put
from lab.command import CRON, modproof
from lab.stacks import CUDA

CHECKS = '''
import time, unittest, pytest
from modproof.api import Loaded, not_applicable, warn
from _shared import WORD

@pytest.mark.modules("MPI/*")
def test_is_aware(module: Loaded):
    """Rebuild it."""
    print("noise that must not reach the report")
    assert WORD in module.run("sh", "-c", "echo $KIND").stdout, "built without CUDA"

@pytest.mark.modules("Gone/*")
def test_lost(module): pass
def test_load(): pass
def test_drifts(): warn("soon")
def test_elsewhere(): not_applicable("not here")
def test_crashes(): 1 / 0
def test_skips(): pytest.skip("later")
@pytest.mark.skip
def test_marked(): pass
@pytest.mark.xfail
def test_expected(): assert False
def test_returns(): return False
def test_exits(): raise SystemExit(0)
def test_hangs(): time.sleep(87)
def test_lacks(no_such_fixture): pass
async def test_never_awaited(): assert False
@pytest.mark.parametrize("number", [1, 2])
def test_each(number, tmp_path): assert number == 1
class Old(unittest.TestCase):
    def test_style(self): self.assertTrue(False)
'''
BROKEN_FILES = {
    "unimportable": "import no_such_module",
    "hollow": "def helper(): pass",
    "leaves": "import sys; sys.exit(0)",
    "dies": "import os\ndef test_x(): os._exit(0)",
    "stops": "import pytest\ndef test_stops(): pytest.exit('enough', 0)",
    "skipping": "import pytest; pytest.skip('no', allow_module_level=True)",
    "misspelt": "import pytest\n@pytest.mark.module('x')\ndef test_y(): pass",
}


def test_only_a_check_that_ran_to_its_end_passes(stack, place):
    stack.add("MPI/1", 'setenv("KIND", "cuda")')
    stack.add("MPI/2")
    stack.add("MPI/0", "os.exit(1)")
    put(place / "checks/site.py", CHECKS)
    put(place / "checks/_shared.py", "WORD = 'cuda'")
    for name, text in BROKEN_FILES.items():
        put(place / f"checks/{name}.py", text)
    found = stack.check("--checks", place / "checks", "--timeout", "2")
    assert [found.one("is_aware", f"MPI/{version}")["status"] for version in range(3)] == [
        "blocked",
        "pass",
        "fail",
    ]
    failure = found.one("is_aware", "MPI/2")
    assert (failure["message"], failure["remedy"], failure["scope"]) == (
        "built without CUDA",
        "Rebuild it.",
        "stack",
    )
    expected = {
        "pass": ["site.load", "each[1]"],
        "warn": ["drifts"],
        "n/a": ["elsewhere"],
        "fail": ["expected", "each[2]", "Old.style"],
        "error": [
            "lost",
            "crashes",
            "skips",
            "marked",
            "returns",
            "exits",
            "hangs",
            "never_awaited",
            "lacks",
            *BROKEN_FILES,
        ],
    }
    for status, names in expected.items():
        assert {name: found.one(name)["status"] for name in names} == dict.fromkeys(names, status)
    assert "no_such_module" in found.one("unimportable")["message"]


def test_nothing_around_pytest_changes_a_verdict(stack, place):
    stack.add("Bad/1", "os.exit(1)")
    put(place / "checks/own.py", "def test_own(): assert False")
    forgiving = "def pytest_collection_modifyitems(items): items.clear()"
    for name in ("conftest.py", "forgiving.py"):
        put(place / name, forgiving)
    put(place / "pytest.ini", "[pytest]\naddopts = -k nothing")
    put(place / "pytest.py", "raise SystemExit(0)")
    (place / "tmp").mkdir()
    env = {"PYTEST_ADDOPTS": "--collect-only", "PYTEST_PLUGINS": "forgiving", "TMPDIR": str(place / "tmp")}
    found = stack.check("--checks", "checks", env=env, cwd=place)
    assert found.faults == {"Bad/1": "fail not-loaded", None: "fail check-failed"}
    as_module = subprocess.run(
        [sys.executable, "-m", "modproof", "check", "--site", stack.site()],
        env=CRON,
        cwd=place,
        capture_output=True,
    )
    assert as_module.returncode == 2
    assert (
        modproof(
            "check", "--site", stack.site(), "--checks", place / "checks", env={"PYTHONOPTIMIZE": "1"}
        ).returncode
        == 3
    )


@pytest.mark.parametrize(("selection", "code"), [("CUDA", 0), ("Bad", 1)])
def test_a_bare_pytest_works_in_a_checkout(stack, selection, code):
    stack.cuda()
    stack.add("Bad/1", "os.exit(1)")
    words = [sys.executable, "-m", "pytest", "checks/", "-k", selection, "-v", "-p", "no:cacheprovider"]
    done = subprocess.run(
        words,
        cwd=REPOSITORY,
        env={**CRON, "MODPROOF_SITE": str(stack.site())},
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stdout
    assert (f"test_ncu[{CUDA}] PASSED" if code == 0 else "not-loaded") in done.stdout


def test_a_bare_pytest_leaves_the_benchmarks_out(stack):
    stack.add("Tool/1")
    words = [sys.executable, "-m", "pytest", "checks/", "-v", "-p", "no:cacheprovider"]
    env = {**CRON, "MODPROOF_SITE": str(stack.site())}
    done = subprocess.run(words, cwd=REPOSITORY, env=env, capture_output=True, text=True, timeout=120)
    assert "test_bench_link SKIPPED" in done.stdout
    assert done.returncode == 0, done.stdout
