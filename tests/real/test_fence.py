"""What --deep runs can do no harm, and what the fence stops is no fault of the module."""

import socket

import pytest
from lab import put
from lab.command import modproof, running
from lab.stacks import cc

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# As some sites set them, in a user namespace so that the machine's own limits stay.
NO_NAMESPACES = """echo 0 >/proc/sys/user/max_net_namespaces; echo 0 >/proc/sys/user/max_mnt_namespaces
exec "$@" --user root"""
WAYS = {
    "root": ([], "read-only mounts"),
    "user": (NOBODY, "read-only mounts"),
    "no namespaces": (["unshare", "--user", "--map-root-user", "sh", "-ec", NO_NAMESPACES, "-"], "seccomp"),
}


def package(stack, name, code):
    folder = stack.top / "software" / name
    put(folder / name / "__init__.py", code)
    stack.file(f"{name}/1", f'prepend_path("PYTHONPATH", "{folder}")')


@pytest.mark.parametrize("way", WAYS)
def test_nothing_is_written_or_reached_and_no_fault_comes_of_it(stack, place, way):
    inside, named = WAYS[way]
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
    fence = found.one("deep-fence")["evidence"]["fence"]
    assert named in fence
    if "nothing against writes" not in fence:  # Only an old kernel without namespaces has that.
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


def test_what_would_fail_outside_the_fence_too_is_a_fault(stack):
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


def test_a_fault_stands_while_the_fence_stops_its_command(stack, place):
    store = ("--store", place / "store")
    package(stack, "app", "import gone")
    put(stack.top / "software/app/other/__init__.py")
    stack.check("--deep", *store)
    package(stack, "app", f"open('{put(place / 'log', mode=0o666)}', 'w')")
    assert stack.check("--deep", *store).says("package-imports") == ("pass", None)
    assert "import-failed" in modproof("report", *store).stdout
