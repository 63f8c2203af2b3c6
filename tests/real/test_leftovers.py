"""A run removes the temporary folders of killed runs, and nothing else."""

import os
import pwd
import signal
import subprocess
import time

import pytest
from lab import put
from lab.clusters import eventually
from lab.command import CRON, MODPROOF, modproof, running

NOBODY = pwd.getpwnam("nobody")
OLD_SCRATCH = ("home/.keep", "tmp/.keep", "lmod_server.lua")
AS_NOBODY = ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"]


@pytest.fixture
def tmp(place):
    (folder := place / "tmp").mkdir()
    folder.chmod(0o1777)
    return folder


def later_run(place, tmp, inside=()):
    modproof("check", "--modulepath", place / "none", env={"TMPDIR": str(tmp)}, inside=inside)
    return {path.name for path in tmp.iterdir()}


def leftover(top, files, days=30, mode=0o711):
    for name in files:
        put(top / name)
    top.chmod(mode)
    then = time.time() - days * 24 * 3600
    os.utime(top, (then, then))
    return top


@pytest.mark.parametrize("inside", [[], AS_NOBODY], ids=["root", "user"])
def test_the_folder_of_a_killed_run_is_removed_and_that_of_a_running_one_stays(stack, place, tmp, inside):
    precious = put(place / "safe/precious", "whole")
    mess = f"cd; mkdir -p shut/in; chmod 0 shut; ln -s {precious.parent} link; sleep 89"
    stack.add("Slow/1", f'if mode() == "load" then subprocess("{mess}") end')
    words = [*inside, MODPROOF, "check", "--site", stack.site()]
    with subprocess.Popen(words, env={**CRON, "TMPDIR": str(tmp)}, cwd="/") as run:
        try:
            eventually(lambda: list(tmp.glob("*/home/link")))
            (top,) = tmp.iterdir()
            leftover(top, [])  # However old it is.
            assert later_run(place, tmp, inside) == {top.name}
        finally:
            run.kill()
    eventually(lambda: not running("sleep 89"))
    assert later_run(place, tmp, inside) == set()
    assert precious.read_text() == "whole"


def test_the_folders_of_a_killed_sweep_agent_are_removed(stack, place, tmp):
    stack.add("Slow/1", 'if mode() == "load" then subprocess("sleep 90") end')
    put(place / "checks/own.py", "def test_own(): pass")
    agent = f"echo $$ >{place}/pid; TMPDIR={tmp} exec {MODPROOF} check --from-sweep"
    put(place / "bin/ssh", f"#!/bin/sh\n{agent}\n", 0o755)
    words = [MODPROOF, "sweep", "--nodes", "n1", "--site", stack.site(), "--checks", place / "checks"]
    with subprocess.Popen(words, env={"PATH": f"{place}/bin:{CRON['PATH']}"}, stdout=subprocess.DEVNULL):
        eventually(lambda: running("sleep 90"))
        assert len(later_run(place, tmp)) == 2
        os.kill(int((place / "pid").read_text()), signal.SIGKILL)
    eventually(lambda: not running("sleep 90"))
    assert later_run(place, tmp) == set()


def test_a_folder_without_our_lock_is_removed_by_age_and_only_if_a_run_made_it(place, tmp):
    leftover(tmp / "modproof-oldrun_1", OLD_SCRATCH)
    leftover(tmp / "modproof-oldsweep", ["0/own.py"])
    leftover(tmp / "modproof-oldhost2", ["modproof.lock.host-elsewhere"])
    (link := tmp / "modproof-linklink").symlink_to(leftover(place / "safe", OLD_SCRATCH))
    os.chown(theirs := leftover(tmp / "modproof-nobodys1", OLD_SCRATCH), NOBODY.pw_uid, 0)
    kept = [
        link,
        theirs,
        leftover(tmp / "modproof-newrun_1", OLD_SCRATCH, days=1),
        leftover(tmp / "modproof-newhost2", ["modproof.lock.host-elsewhere"], days=1),
        leftover(tmp / "modproof-backup_1", ["notes"]),
        leftover(tmp / "modproof-yearly_1", ["2025/report"]),
        leftover(tmp / "modproof-unpacked", OLD_SCRATCH, mode=0o755),
        leftover(tmp / "modproof-copy", OLD_SCRATCH),
    ]
    assert later_run(place, tmp) == {path.name for path in kept}
    assert all(any(path.iterdir()) for path in kept)
