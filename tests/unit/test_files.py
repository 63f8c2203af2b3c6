"""Files are replaced completely or not at all."""

import signal
import subprocess
import sys

from lab import put


def test_a_kill_while_writing_leaves_the_old_file_intact(place):
    page = put(place / "page", "old")
    script = f"""
import os, pathlib
from modproof.base.accounts import Trust
from modproof.base.files import write_file
def chunks():
    yield b"new" * 100000
    os.kill(os.getpid(), 9)
write_file(pathlib.Path("{page}"), chunks(), Trust.of())
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert page.read_text() == "old"
