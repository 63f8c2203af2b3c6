"""Under NHC, contrib/health-check fits its run into the time that NHC has left."""

import subprocess
import time

import pytest
from lab import REPOSITORY, put

FAULT = "modproof: tree-missing"


def run_under_nhc(folder, script=None, **variables):
    """Runs the script on a broken node. Returns the result, and the deadline that modproof got, if it ran."""
    given = folder / "arguments"
    script = script or f'echo "$@" >{given}\necho {FAULT}\nexit 2'
    failing = put(folder / "modproof", f"#!/bin/sh\n{script}\n", 0o755)
    text = (REPOSITORY / "contrib/health-check").read_text()
    text = text.replace("/opt/modproof/bin/modproof", str(failing)).replace("/var/lib", str(folder))
    env = {"PATH": f"{folder}:/usr/bin:/bin", **{name: str(value) for name, value in variables.items()}}
    words = ["sh", put(folder / "health-check", text), "nhc"]
    done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=30)
    if not given.exists():
        return done, None
    return done, int(given.read_text().partition("--deadline ")[2].split()[0])


@pytest.fixture(scope="module")
def nhc(tmp_path_factory):
    """Provides a process that is at least two seconds old. Gives its pid, and a time before its start."""
    program = tmp_path_factory.mktemp("nhc") / "nhc (a) 1"  # /proc shows this name among other fields.
    program.symlink_to("/bin/sleep")
    before = time.monotonic()
    with subprocess.Popen([program, "600"]) as process:
        time.sleep(2.1)
        yield process.pid, before
        process.kill()


def test_a_broken_node_fails_when_nhc_has_only_just_started(tmp_path):
    # This is what procps 4.0.2 prints as the age of a process that started in the same clock tick.
    put(tmp_path / "ps", "#!/bin/sh\necho 4123168608\n", 0o755)
    done, deadline = run_under_nhc(tmp_path)
    assert (done.returncode, done.stdout, deadline) == (2, f"{FAULT}\n", 15)


def test_the_time_that_nhc_has_spent_shortens_the_run(tmp_path, nhc):
    pid, before = nhc
    done, deadline = run_under_nhc(tmp_path, NHC_PID=pid, TIMEOUT=21)
    greatest_age = time.monotonic() - before + 1
    assert done.returncode == 2 and 15 - greatest_age <= deadline <= 13


def test_without_time_the_last_failure_is_repeated(tmp_path, nhc):
    put(tmp_path / "modproof-nhc", "modproof: gpu-missing\n")
    done, deadline = run_under_nhc(tmp_path, NHC_PID=nhc[0], TIMEOUT=9)
    assert (done.returncode, done.stdout, deadline) == (2, "modproof: gpu-missing\n", None)


def test_nhc_without_a_watchdog_gives_the_whole_time(tmp_path, nhc):
    assert run_under_nhc(tmp_path, NHC_PID=nhc[0], TIMEOUT=0)[1] == 15


def test_the_node_is_checked_when_the_age_of_nhc_is_unknown(tmp_path):
    no_process = 2**22 + 1  # Linux gives no pid above 2**22.
    done, deadline = run_under_nhc(tmp_path, NHC_PID=no_process)
    assert (done.returncode, done.stderr, deadline) == (2, "", 15)


@pytest.mark.parametrize("status", [1, 2])
@pytest.mark.parametrize(("starts", "expected"), [(True, (0, "")), (False, (2, f"{FAULT}\n"))])
def test_only_a_modproof_that_starts_can_end_the_last_failure(tmp_path, status, starts, expected):
    put(tmp_path / "modproof-nhc", f"{FAULT}\n")
    version = '[ "$1" = --version ] && exit 0' if starts else ""
    done, _ = run_under_nhc(tmp_path, script=f"{version}\nexit {status}")
    assert (done.returncode, done.stdout) == expected
    assert (tmp_path / "modproof-nhc").exists() != starts
