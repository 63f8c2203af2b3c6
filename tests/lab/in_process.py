"""Runs a modproof command in this process, which saves a quarter of a second each time."""

import io
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

from modproof.cli.main import dispatch


def modproof(*args):
    words, stdout, stderr = list(map(str, args)), io.StringIO(), io.StringIO()
    with mock.patch("sys.argv", ["modproof", *words]), redirect_stdout(stdout), redirect_stderr(stderr):
        code = dispatch(words)
    assert "Traceback" not in stderr.getvalue(), stderr.getvalue()
    return subprocess.CompletedProcess(words, code, stdout.getvalue(), stderr.getvalue())
