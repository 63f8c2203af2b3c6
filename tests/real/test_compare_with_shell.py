"""The comparison with a user's shell finds each kind of false statement in a report."""

import json
import subprocess
import sys

import pytest
from lab import REPOSITORY, put
from lab.stacks import Stack


@pytest.mark.parametrize("system", ["lmod-newest", "modules-4", "modules-5"])
def test_each_kind_of_disagreement_is_found(place, system):
    stack = Stack(place, system)
    stack.file("my app/1", stack.call("setenv", "A", "1"))
    stack.file("Broken/1", "no such thing")
    stack.file("Hopeless/1", stack.call("prereq", "Broken/1"))
    stack.file("Base/1")
    stack.file("Lib/1", stack.call("prereq", "Base/1"))
    stack.file("Lib/2", "no such thing")
    stack.file("Needs/1", stack.call("prereq", "Lib"))
    stack.file("GCC/1", stack.call("prepend_path", "MODULEPATH", place / "below"))
    for name in ("Child/1", "Forgotten/1"):
        stack.file(name, stack.call("setenv", "A", "1"), under=place / "below")
    claims = dict.fromkeys(("my app/1", "Broken/1", "Base/1", "Lib/1", "GCC/1", "Child/1"), "pass")
    claims |= dict.fromkeys(("Hopeless/1", "Lib/2", "Needs/1"), "fail")
    results = {name: {"check": "load", "module": name, "status": status} for name, status in claims.items()}
    results["Child/1"]["parents"] = ["GCC/1"]
    results["Lib/1"]["evidence"] = {"loads": ["Base/1", "Lib/1"]}
    report = put(place / "report.json", json.dumps({"nodes": [{"results": list(results.values())}]}))
    command = [sys.executable, REPOSITORY / "scripts/compare_with_shell.py", stack.site(), report]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert [line.split()[:2] for line in done.stdout.splitlines()[:-1]] == [
        ["false-pass", "Broken/1:"],
        ["false-alarm", "Needs/1:"],
        ["missing", f"{place}/below/Forgotten/1{'' if stack.tcl else '.lua'}"],
    ], done.stdout + done.stderr
    assert done.returncode == 1
