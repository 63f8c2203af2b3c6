"""A command ends with exit 3, and says what it waited for, whichever of its own paths hangs."""

import fcntl
import json
import subprocess
import time

import pytest
from lab import put
from lab.command import CRON, MODPROOF, modproof
from lab.hangs import hanging

HANG = 40  # Seconds after which a command counts as hung. It is below the default --timeout.
F_SETPIPE_SZ = 1031  # Python 3.9 has no name for it.


@pytest.fixture
def hung(place):
    put(place / "Hung/test_own.py", "def test_own(): pass")
    return {**hanging(place), "TMPDIR": str(place)}


@pytest.fixture
def sweep(place):
    config = put(place / "ssh", "Host *\n  ProxyCommand sh -c 'sleep 5; echo open failed >&2'\n")
    return "sweep", "--nodes", "n1", "--ssh-config", config


def assert_gave_up(done, what):
    (line,) = done.stderr.splitlines()
    assert done.returncode == 3 and "gave up waiting for" in line and str(what) in line


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("check", "--site"),
        ("check", "--checks"),
        ("bench", "--baseline"),
        ("init", "--site"),
        ("init", "--output"),
        ("report", "--store"),
        ("docs", "--store"),
        ("docs", "--update"),
        ("retire", "--store"),
    ],
)
def test_a_deadline_covers_hung_input(place, hung, command, option):
    more = ["--dry-run"] if command == "retire" else []
    done = modproof(command, option, place / "Hung", *more, "--deadline", "1", env=hung, timeout=HANG)
    assert_gave_up(done, place / "Hung")


def test_a_hung_working_folder(stack, place, hung):
    words = ("check", "--site", stack.site(), "--deadline", "1")
    assert_gave_up(modproof(*words, cwd=place / "Hung", env=hung, timeout=HANG), "the working folder")


@pytest.mark.parametrize("option", ["--output", "--templates"])
def test_a_report_that_cannot_be_delivered_is_printed(stack, place, hung, option):
    stack.add("App/1")
    words = ("check", "--site", stack.site(), "--format", "html", "--timeout", "5")
    done = modproof(*words, option, place / "Hung/report", env=hung, timeout=HANG)
    assert_gave_up(done, place / "Hung/report")
    assert "1 of 1 module working" in done.stdout


@pytest.mark.parametrize("option", ["--site", "--checks", "--rerun", "--output"])
def test_a_sweep_with_a_hung_path(place, hung, sweep, option):
    done = modproof(*sweep, option, place / "Hung", "--timeout", "1", env=hung, timeout=HANG)
    assert_gave_up(done, place / "Hung")
    assert ("no-answer" in done.stdout) == (option == "--output")


def test_a_sweep_may_outlast_the_deadline_of_one_node(sweep):
    done = modproof(*sweep, "--nodes", "n[1-2]", "--fanout", "1", "--deadline", "1", "--timeout", "1")
    assert done.stderr == "" and "no-answer" in done.stdout


def test_a_slow_site_file_leaves_time_for_a_report(stack):
    stack.add("Slow/1", 'if mode() == "load" then subprocess("sleep 87") end')
    slow_pipe = ["sh", "-c", f'(sleep 11; cat {stack.site()}) | "$@"', "-"]
    done = modproof("check", "--site", "/dev/stdin", "--deadline", "18", inside=slow_pipe, timeout=HANG)
    assert (done.returncode, done.stderr) == (3, "") and "not-reached" in done.stdout


@pytest.mark.parametrize("output", [[], ["--output", "/dev/stdout"]], ids=["plain", "named"])
def test_a_slow_reader_is_no_hang(place, output):
    # With this error, the sweep does not try a node again.
    config = put(place / "ssh", "Host *\n  ProxyCommand sh -c 'echo open failed >&2'\n")
    words = [MODPROOF, "sweep", "--nodes", "n[1-30]", "--ssh-config", config, "--timeout", "1", *output]
    with subprocess.Popen([*words, "--format", "json"], env=CRON, stdout=subprocess.PIPE, bufsize=0) as run:
        fcntl.fcntl(run.stdout, F_SETPIPE_SZ, 4096)
        first = run.stdout.read(1)
        time.sleep(5)
        assert len(json.loads(first + run.stdout.read())["nodes"]) == 30


def test_init_drafts_nothing_from_an_interrupted_inspection(stack, place):
    stack.add("Slow/1", 'if mode() == "load" then subprocess("sleep 88") end')
    done = modproof(
        "init", "--site", stack.site(), "--deadline", "3", env={"TMPDIR": str(place)}, timeout=HANG
    )
    assert (done.returncode, done.stdout) == (3, "") and "deadline" in done.stderr
    assert not list(place.glob("modproof-*"))


def test_a_hung_store_leaves_quick_the_time_to_load(stack, place, hung):
    stack.add("App/1")
    found = stack.check("--quick", "--store", place / "Hung", "--deadline", "20", env=hung, timeout=HANG)
    assert found.faults == {None: "error store-unwritable"}
    assert found.says("programs", "App/1") == ("pass", None)
