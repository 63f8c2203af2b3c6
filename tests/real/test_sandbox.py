"""What --deep runs can do no damage, and what the sandbox stops is no fault of the module."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from lab import put
from lab.clusters import eventually
from lab.command import CRON, MODPROOF, modproof, running
from lab.stacks import Stack, cc

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# Refuses unshare, as a site that turns namespaces off does, and the system call of this number.
WITHOUT = """
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_unshare, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, atoi(argv[1]), 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {5, steps};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || execvp(argv[2], argv + 2);
}"""
LANDLOCK, NO_CALL = 444, 9999
# A 32-bit program with no C library. It exits 0 if getpid works and a network socket is refused.
FOR_I386 = """
static int call(int number, int first, int second) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(0));
    return number;
}
void _start(void) { call(1, call(20, 0, 0) < 0 || call(359, 2, 1) >= 0, 0); }"""
WAYS = {"root": "read-only mounts", "user": "read-only mounts", "no namespaces": "seccomp"}


@pytest.fixture
def kernels(place):
    """Returns the command prefixes that start modproof as root, as a user, and on kernels that offer less."""
    without = cc(place / "without", WITHOUT)
    return {
        "root": [],
        "user": NOBODY,
        "no namespaces": [without, NO_CALL],
        "only seccomp": [without, LANDLOCK],
    }


def program(stack, name, script):
    put(stack.add(f"{name}/1") / "bin" / name, f"#!/bin/bash\n{script}\n", 0o755)


def package(stack, name, code):
    folder = stack.top / "software" / name
    put(folder / name / "__init__.py", code)
    stack.file(f"{name}/1", f'prepend_path("PYTHONPATH", "{folder}")')


@pytest.mark.parametrize("way", WAYS)
def test_nothing_is_written_or_reached_and_no_fault_comes_of_it(stack, place, kernels, way):
    inside, named = kernels[way], WAYS[way]
    shared = put(place / "open/data", "kept", 0o666).parent
    shared.chmod(0o777)
    with socket.create_server(("127.0.0.1", 0)) as server:
        package(stack, "writes", f"open('{shared}/new', 'w')")
        package(stack, "empties", f"open('{shared}/data', 'w')")
        package(stack, "deletes", f"import os; os.unlink('{shared}/data')")
        package(stack, "calls", f"import socket; socket.create_connection({server.getsockname()})")
        package(stack, "greedy", "bytearray(6 << 30)")
        package(
            stack, "tidy", "import os, tempfile; tempfile.mkdtemp(); os.mkdir(os.path.expanduser('~/.tidy'))"
        )
        package(stack, "broken", "import gone")
        package(stack, "database", f"import sqlite3; sqlite3.connect('{shared}/new.db')")
        found = stack.check("--deep", inside=inside)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    sandbox = found.one("deep-fence")["evidence"]["fence"]
    assert named in sandbox
    if "writes not blocked" not in sandbox:  # Only an old kernel without namespaces has that.
        assert [path.read_text() for path in shared.iterdir()] == ["kept"]
        stopped = {each["module"] for each in found.where(cause="not-run")}
        assert stopped == {"writes/1", "empties/1", "deletes/1", "calls/1", "greedy/1", "database/1"}
    assert found.faults == {"broken/1": "fail import-failed"}
    assert found.says("package-imports", "tidy/1") == ("pass", None)


def test_it_runs_as_the_user_with_no_input_and_no_gpu(stack, machine):
    checks = """import os, sys
assert os.getuid() == 65534 and sys.stdin.read() == "" and os.environ["CUDA_VISIBLE_DEVICES"] == ""
assert os.path.samestat(os.stat("/dev/nvidia0"), os.stat("/dev/null"))"""
    package(stack, "curious", checks)
    assert stack.check("--deep", inside=machine.enter).says("package-imports") == ("pass", None)


def test_what_would_fail_outside_the_sandbox_too_is_a_fault(stack):
    package(stack, "writes", "open(__file__ + '.log', 'w')")
    package(stack, "warns", "import sys; print('no GPU found', file=sys.stderr); raise ImportError('bad')")
    assert stack.check("--deep").faults == dict.fromkeys(["writes/1", "warns/1"], "fail import-failed")


def test_a_silent_call_for_the_network_is_no_fault(stack):
    code = "import os, socket\nos._exit(socket.socket().connect_ex(('127.0.0.1', 27000)))"
    package(stack, "silent", code)
    assert stack.check("--deep").says("package-imports") == ("n/a", "not-run")


def test_time_and_output_are_bounded_and_nothing_is_left_running(stack, place):
    package(stack, "hangs", "import time; time.sleep(600)")
    package(stack, "floods", "while True: print('x' * 999)")
    daemon = cc(place / "daemon-of-this-test", "#include <unistd.h>\nint main() { daemon(0, 0); pause(); }")
    package(stack, "forks", f"import os; os.system('{daemon}')")
    found = stack.check("--deep", "--timeout", 3)
    assert found.faults == {"hangs/1": "error timeout"}
    assert found.one("package-imports", "hangs/1")["scope"] == "stack"
    assert not running(str(daemon))


def test_a_fault_stays_open_while_the_sandbox_stops_its_command(stack, place):
    store = ("--store", place / "store")
    package(stack, "app", "import gone")
    put(stack.top / "software/app/other/__init__.py")
    stack.check("--deep", *store)
    package(stack, "app", f"open('{put(place / 'log', mode=0o666)}', 'w')")
    assert stack.check("--deep", *store).says("package-imports") == ("pass", None)
    assert "import-failed" in modproof("report", *store).stdout


@pytest.mark.parametrize("way", ["root", "user", "no namespaces", "only seccomp"])
def test_software_cannot_signal_other_processes_or_take_all_processes_or_all_space(stack, kernels, way):
    with subprocess.Popen([*NOBODY, "sleep", "600"]) as bystander:
        package(stack, "kills", f"import os; os.system('kill {bystander.pid}')")
        package(stack, "forks", "import os; os.system('for n in $(seq 600); do sleep 77.7 & done; wait')")
        filling = "for n in range(9): open(str(n), 'wb').write(bytes(100 << 20))"
        package(stack, "fills", f"import time\n{filling}\ntime.sleep(30)")
        hiding = (
            "for n in range(9): files.append(tempfile.TemporaryFile()); files[-1].write(bytes(100 << 20))"
        )
        package(stack, "hides", f"import tempfile, time\nfiles = []\n{hiding}\ntime.sleep(30)")
        package(stack, "stops", "import subprocess; subprocess.Popen(['sleep', '77.7']).terminate()")
        package(stack, "tidy", "import subprocess; subprocess.run(['true'], check=True)")
        found = stack.check("--deep", inside=kernels[way])
        is_alive = bystander.poll() is None
        bystander.kill()
    assert is_alive
    assert found.faults == {}
    assert (
        found.one("package-imports", "forks/1")["message"]
        == "it starts more processes than the sandbox allows"
    )
    for name in ("fills/1", "hides/1"):
        assert found.one("package-imports", name)["message"] == "it writes more than the sandbox allows"
    assert found.says("package-imports", "tidy/1") == ("pass", None)
    assert not running("sleep 77.7")


@pytest.mark.parametrize("way", ["root", "no namespaces"])
def test_nothing_outlives_a_modproof_that_is_killed(stack, kernels, way):
    program(stack, "server", 'setsid sleep 601.5 &\ntrap "" TERM; sleep 602.5')
    words = [*map(str, kernels[way]), MODPROOF, "check", "--deep", "--site", stack.site()]
    with subprocess.Popen(words, env=CRON, stdout=subprocess.DEVNULL) as check:
        eventually(lambda: running("sleep 601.5") and running("sleep 602.5"))
        os.kill(check.pid, signal.SIGKILL)
    assert eventually(lambda: not running("sleep 601.5") and not running("sleep 602.5"), 8)


@pytest.mark.parametrize("way", ["no namespaces", "only seccomp"])
def test_without_read_only_mounts_what_the_user_could_damage_is_not_run(stack, kernels, way):
    for name in ("ours", "theirs"):
        package(stack, name, "import os\nif os.access(__file__, os.W_OK): os.chmod(__file__, 0o600)")
    ours = stack.top / "software/ours/ours/__init__.py"
    shutil.chown(ours, "nobody")
    found = stack.check("--deep", inside=kernels[way])
    assert ours.stat().st_mode & 0o777 == 0o644
    assert found.one("package-imports", "ours/1")["message"].startswith(f"nobody can change {ours}")
    assert found.says("package-imports", "theirs/1") == ("pass", None)


def test_a_32_bit_program_runs_under_seccomp_and_gets_no_network(stack, place, kernels):
    old = cc(place / "old", FOR_I386, "-m32", "-nostdlib", "-static", "-fno-pic", "-fno-stack-protector")
    package(stack, "old", f"import subprocess; subprocess.run(['{old}'], check=True)")
    assert stack.check("--deep", inside=kernels["only seccomp"]).says("package-imports") == ("pass", None)


def test_a_program_that_makes_a_user_namespace_runs(stack):
    package(stack, "rootless", "import subprocess as s; s.run('unshare -rm true', shell=True, check=True)")
    assert stack.check("--deep").says("package-imports") == ("pass", None)


@pytest.mark.parametrize("way", ["root", "user"])
def test_each_command_has_an_empty_tmp_of_its_own_and_a_stack_in_the_nodes_tmp_is_seen(kernels, way):
    code = """import os
for folder in "/tmp", "/dev/shm":
    open(folder + "/left-by-a-test-of-the-sandbox", "x").close()"""
    with tempfile.TemporaryDirectory(prefix="a stack ", dir="/tmp") as top:
        os.chmod(top, 0o755)
        stack = Stack(Path(top))
        for name in ("first", "second"):
            package(stack, name, code)
        found = stack.check("--deep", "--jobs", 1, inside=kernels[way])
        assert (stack.top / "software/first/first/__init__.py").exists()
    assert [each["status"] for each in found.where(check="package-imports")] == ["pass", "pass"]
    assert not os.path.exists("/tmp/left-by-a-test-of-the-sandbox")


def test_shared_memory_counts_as_memory(stack):
    code = "import ctypes; assert ctypes.CDLL(None).shmget(0, ctypes.c_size_t(6 << 30), 0o600) < 0"
    package(stack, "shares", code)
    assert stack.check("--deep").says("package-imports") == ("pass", None)


def test_a_warning_of_a_missing_driver_hides_no_later_failure(stack):
    warning = (
        "2024-01-05 10:00:00.1: W dso_loader.cc:64] libcuda.so.1: cannot open shared object file: No such"
    )
    package(stack, "old", f"import sys; print('{warning}', file=sys.stderr)\nimport gone")
    assert stack.check("--deep").faults == {"old/1": "fail import-failed"}
