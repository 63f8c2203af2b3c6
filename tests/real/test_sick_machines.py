"""However broken the machine, a run ends, tells the truth, and leaves nothing behind."""

import json
import signal
import subprocess

import pexpect
import pytest
from lab import put
from lab.clusters import eventually
from lab.command import CRON, MODPROOF, modproof, nodes_of, running
from lab.stacks import CUDA, NCU_TARGET, cc, replace


@pytest.fixture
def tmp(place):
    folder = place / "tmp"
    folder.mkdir()
    folder.chmod(0o1777)
    yield {"TMPDIR": str(folder)}
    assert not list(folder.iterdir())
    assert not running(str(place))


def on_load(command):
    return f'if mode() == "load" then subprocess([[{command}]]) end'


def started(stack, tmp, *args):
    words = [MODPROOF, "check", "--site", stack.site(), "--format", "json", *args]
    return subprocess.Popen(words, env={**CRON, **tmp}, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.mark.parametrize("healthy", [0, 20], ids=["plain", "fast"])
def test_modulefiles_that_misbehave(stack, tmp, healthy):
    stack.add("Hangs/1", on_load("trap '' TERM; sleep 81"))
    stack.add("Daemon/1", on_load("setsid sleep 82 >/dev/null 2>&1 </dev/null &"))
    stack.add("Floods/1", 'execute{cmd="yes", modeA={"load"}}')
    stack.add("Bytes/1", 'LmodError("\\255\\254 \\27[2J")')
    for number in range(healthy):
        stack.add(f"App{number}/1")
    assert stack.check("--timeout", "3", env=tmp).faults == {
        "Hangs/1": "error modulefile-hangs",
        "Floods/1": "fail modulefile-prints",
        "Bytes/1": "fail modulefile-error",
    }
    assert not running("sleep 81") and not running("sleep 82")


def test_tools_that_misbehave(stack, tmp):
    for suffix, script in {
        "hangs": "sleep 83",
        "floods": "yes",
        "reads": "read line; printf '\\377'",
    }.items():
        replace(stack.cuda(f"{CUDA}-{suffix}") / NCU_TARGET / "ncu", f"#!/bin/sh\n{script}\n")
    faults = stack.check("--timeout", "6", env=tmp).faults
    assert faults == {
        f"{CUDA}-hangs": "error timeout",
        f"{CUDA}-floods": "fail ncu-broken",
        f"{CUDA}-reads": "fail ncu-broken",
    }
    assert not running("sleep 83")


STUCK = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
static void wait_on(const char *path) {
    sigset_t all;
    sigfillset(&all);
    if (strstr(path, "/Stuck/1/")) for (sigprocmask(SIG_BLOCK, &all, 0);;) pause();
}
#define STUCK(call) int call(const char *path, void *out) { \\
    wait_on(path); return ((int (*)())dlsym(RTLD_NEXT, #call))(path, out); }
STUCK(stat64) STUCK(lstat64)
"""


def test_a_filesystem_call_that_never_returns(stack, place, tmp):
    stack.add("Stuck/1")
    stack.add("Fine/1")
    stuck = {**tmp, "LD_PRELOAD": str(cc(place / "stuck.so", STUCK, "-shared", "-fPIC"))}
    found = stack.check("--timeout", "2", "--store", place / "Stuck/1/store", env=stuck)
    assert found.faults == {"Stuck/1": "error timeout", None: "error store-unwritable"}
    assert found.says("programs", "Fine/1") == ("pass", None)


def test_a_store_that_never_answers_holds_up_no_sweep(place, tmp):
    stuck = {**tmp, "LD_PRELOAD": str(cc(place / "stuck.so", STUCK, "-shared", "-fPIC"))}
    config = put(place / "ssh", "Host *\n  ProxyCommand sh -c 'echo open failed >&2'\n")
    words = (
        "--nodes",
        "n[1-3]",
        "--ssh-config",
        config,
        "--timeout",
        "2",
        "--store",
        place / "Stuck/1/store",
    )
    nodes = nodes_of(modproof("sweep", *words, "--format", "json", env=stuck, timeout=90))
    assert [each.causes for each in nodes.values()] == [{"error no-answer", "error store-unwritable"}] * 3


def test_a_deadline_marks_what_was_not_reached(stack, tmp):
    stack.add("Slow/1", on_load("sleep 84"))
    found = stack.check("--deadline", "6", env=tmp, timeout=30)
    assert (found["exit"], found["complete"], found.says("load", "Slow/1")) == (
        3,
        False,
        ("error", "not-reached"),
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_still_yields_a_report(stack, tmp, number):
    stack.add("Slow/1", on_load("sleep 85"))
    with started(stack, tmp) as run:
        eventually(lambda: running("sleep 85"))
        run.send_signal(number)
        stdout, stderr = run.communicate(timeout=20)
    assert (run.returncode, stderr, json.loads(stdout)["nodes"][0]["complete"]) == (3, b"", False)
    assert not running("sleep 85")


def test_a_closed_pipe_is_no_pass_and_no_noise(stack, tmp):
    stack.add("App/1")
    with started(stack, tmp) as run:
        run.stdout.close()
        assert (run.wait(30), run.stderr.read()) == (3, b"")


def test_overlapping_runs_do_not_pile_up(stack, place, tmp):
    stack.add("Slow/1", on_load("sleep 86"))
    with started(stack, tmp, "--store", place / "store") as first:
        eventually(lambda: running("sleep 86"))
        with started(stack, tmp, "--store", place / "store") as second:
            assert f"still running, as process {first.pid}".encode() in second.communicate(timeout=20)[1]
        first.terminate()
    assert second.returncode == 3


def test_a_tight_umask_and_few_descriptors(stack, place, tmp):
    for number in range(22):
        stack.add(f"App{number}/1")
    tight = ["sh", "-c", 'umask 077; ulimit -n 24; exec "$@"', "-"]
    assert (
        stack.check(
            "--jobs", "32", "--output", "/dev/stdout", "--store", place / "store", inside=tight, env=tmp
        )["exit"]
        == 0
    )
    assert all(path.stat().st_mode & 0o004 for path in (place / "store").rglob("*"))


def in_mounts(*lines):
    return ["unshare", "--mount", "sh", "-ec", "; ".join([*lines, 'exec "$@"']), "-"]


def test_full_and_read_only_folders(stack, place, tmp):
    stack.add("App/1")
    (store := place / "store").mkdir()
    full = f"mount -t tmpfs -o size=4k,mode=755 none {store}; head -c 4096 /dev/zero >{store}/filler"
    found = stack.check(
        "--store", store, inside=in_mounts(full, f"mount -t tmpfs -o size=4k none {tmp['TMPDIR']}"), env=tmp
    )
    assert found.faults == {None: "error store-unwritable"} and found.modules == {"App/1"}
    frozen = in_mounts(*(f"mount --rbind -o ro {each} {each}" for each in ("/tmp", "/var/tmp", "/dev/shm")))
    assert stack.check(inside=frozen, env={"HOME": "/nonexistent"}).faults == {None: "error no-scratch"}


def test_a_report_that_cannot_be_written_is_printed(stack, place):
    stack.add("App/1")
    done = modproof("check", "--site", stack.site(), "--output", place / "no/such/file")
    assert done.returncode == 3 and "1 of 1 module working" in done.stdout and "cannot write" in done.stderr


def test_a_progress_bar_shows_on_a_terminal_only(stack):
    stack.add("App/1")
    assert b"loading modules" in pexpect.run(
        f"{MODPROOF} check --site {stack.site()}", env={**CRON, "TERM": "xterm"}
    )
    assert modproof("check", "--site", stack.site()).stderr == ""


def test_a_working_folder_that_is_gone(stack, place):
    stack.add("App/1")
    from_nowhere = ["sh", "-c", f'mkdir {place}/gone && cd {place}/gone && rmdir ../gone && exec "$@"', "-"]
    assert stack.check(inside=from_nowhere)["exit"] == 0
