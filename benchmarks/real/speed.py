"""Compares the time of a full check with an xargs script, and of --quick with a full check."""

from __future__ import annotations

import json
import re
import resource
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from real.stack import AS_NOBODY, OFFLINE, ROOT_ENVIRONMENT, SOFTWARE, RealStack, run

_ROUNDS = 5
# This is the script that a careful admin would write. A module with no program is only loaded.
_XARGS = """
one() {
  module load "$1" || return
  [ -z "$2" ] || { p=$(which "$2") && timeout 10 "$p" --version </dev/null; }
}
export -f one
xargs -P"$(nproc)" -L1 bash -c 'one "$@" &>/dev/null && echo "PASS $1" || echo "FAIL $1"' _ <list
"""
_CALLS = "%file,%fstat,getdents64,fstatfs"


def speed(stack: RealStack) -> None:
    """Prints the time, CPU time and filesystem calls of each command, and their ratios."""
    with tempfile.TemporaryDirectory(dir=stack.top) as home, tempfile.TemporaryDirectory() as store:
        commands = {
            "xargs": _xargs_command(stack, Path(home)),
            "full": stack.check_command(),
            "full with a store": stack.check_command("--store", store),
            "--quick": stack.check_command("--store", store, "--quick"),
        }
        seconds, cpu_seconds, output = defaultdict(list), defaultdict(list), {}
        for _ in range(_ROUNDS):  # The commands take turns, because a machine's speed drifts.
            for name, command in commands.items():
                began, cpu_before = time.monotonic(), _cpu_of_children()
                output[name] = run(*OFFLINE, *command, env=ROOT_ENVIRONMENT, cwd=home).stdout
                seconds[name].append(time.monotonic() - began)
                cpu_seconds[name].append(_cpu_of_children() - cpu_before)
        calls = {name: _file_system_calls(command, home) for name, command in commands.items()}
    # This also stops the script if a check crashed, because its output is then no report.
    verdicts = {name: _verdicts(text) for name, text in output.items() if name != "xargs"}
    wall = {name: statistics.median(each) for name, each in seconds.items()}
    cpu = {name: statistics.median(each) for name, each in cpu_seconds.items()}
    for name in commands:
        print(f"{name}: {wall[name]:.1f} s, {cpu[name]:.1f} s of CPU, {calls[name]:,} file-system calls")
    print(
        f"{len(stack.files)} modules; the xargs script calls {output['xargs'].count('FAIL ')} of them broken"
    )
    print(f"a full check is {wall['xargs'] / wall['full']:.1f} times as fast as xargs")
    full, quick = "full with a store", "--quick"
    agreement = "the same" if verdicts[full] == verdicts[quick] else "DIFFERENT"
    savings = (
        f"{cpu[full] / cpu[quick]:.1f} times less CPU and {calls[full] / calls[quick]:.1f} times fewer calls"
    )
    print(f"--quick takes {savings}, with {agreement} verdicts")


def _xargs_command(stack: RealStack, home: Path) -> list[str]:
    home.chmod(0o777)
    lines = (
        f"{module} {SOFTWARE.get(module.split('/')[0], {}).get('program', '')}"
        for module in sorted(stack.files)
    )
    (home / "list").write_text("".join(f"{line.strip()}\n" for line in lines))
    script = f"export MODULEPATH={stack.modulepath}\n{_XARGS}"
    return [*AS_NOBODY, "PATH=/usr/bin:/bin", f"HOME={home}", "bash", "-lc", script]


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _file_system_calls(command: list[str], home: str) -> int:
    """Counts the calls of the command's processes that name a file, ask for its state or list a folder."""
    with tempfile.NamedTemporaryFile("r") as summary:
        strace = [
            "strace",
            "-f",
            "-c",
            "-U",
            "calls",
            "--seccomp-bpf",
            "-e",
            f"trace={_CALLS}",
            "-o",
            summary.name,
        ]
        run(*OFFLINE, *strace, *command, env=ROOT_ENVIRONMENT, cwd=home)
        return int(re.search(r"(\d+) total", summary.read())[1])


def _verdicts(report: str) -> list[tuple]:
    results = json.loads(report)["nodes"][0]["results"]
    return [
        (each["check"], each["module"], each["status"], each["cause"], each["message"]) for each in results
    ]
