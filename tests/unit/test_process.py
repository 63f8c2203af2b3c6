import sys

import pytest

from modproof.observe.running.failures import sandbox_failure_reason
from modproof.system import process
from modproof.system.process import Completed
from modproof.system.sandbox.sandbox import Sandbox
from modproof.system.sandbox.usage import Excess, Watch
from modproof.system.workers import Pool


def excess_of(code):
    """Watches a command in a worker, since a watch counts all the children of its process."""

    def watched():
        watch = Watch(100 << 20)
        done = process.run([sys.executable, "-c", code], env={}, timeout=30, must_stop=watch.must_stop)
        assert (done.was_stopped, done.timed_out, done.ok) == (True, False, False)
        return watch.excess

    return Pool().one(Excess, watched, 40)


@pytest.mark.parametrize("first", ["pass", "os.close(1); os.close(2)"])
def test_the_memory_of_all_a_commands_processes_counts_together(first):
    code = f"import os, time; {first}; os.fork(); os.fork(); held = b'x' * (40 << 20); time.sleep(20)"
    assert excess_of(code) is Excess.MEMORY


@pytest.mark.parametrize(("landlock", "is_excused"), [(0, False), (1, True), (2, False)])
def test_only_the_first_landlock_refuses_a_rename_across_folders(landlock, is_excused):
    done = Completed((), 1, stderr="OSError: [Errno 18] Invalid cross-device link: 't/a' -> 'h/a'")
    assert (
        bool(sandbox_failure_reason(done, Sandbox("/tmp", landlock=landlock), has_tried_the_network=False))
        == is_excused
    )
