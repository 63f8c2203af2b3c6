"""A stack of real software: its modules, a real use of each, and modproof's verdicts."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

MODPROOF = os.environ.get("MODPROOF", str(Path(sys.executable).with_name("modproof")))
SOFTWARE = yaml.safe_load(
    Path(os.environ.get("SOFTWARE", Path(__file__).with_name("software.yaml"))).read_text()
)
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-i", "LANG=C.UTF-8"]
OFFLINE = ["unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "-"]
ROOT_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/bin"}
_TRACE_OPENS = "strace -fzy -qq --seccomp-bpf -e signal=none -e trace=open,openat,execve -o .trace"
_OPENED = re.compile(r'(?:= \d+<|execve\(")(/[^">]*)')


def run(*words, **more) -> subprocess.CompletedProcess:
    """Runs a command with no input, and captures its output as text."""
    words = list(map(str, words))
    return subprocess.run(
        words, text=True, errors="replace", capture_output=True, stdin=subprocess.DEVNULL, **more
    )


class RealStack:
    """The modules that the step `build` installed below the folder `top`."""

    def __init__(self, top: Path) -> None:
        self.top = top.absolute()
        trees = [tree for tree in (self.top / "modules", self.top / "eb/modules/all") if tree.exists()]
        self.modulepath = ":".join(map(str, trees))
        self.files = {
            str(file.relative_to(tree)).removesuffix(".lua"): file
            for tree in trees
            for file in tree.glob("*/*")
        }

    def root(self, module: str) -> Path:
        return next(filter(Path.exists, (self.top / "apps" / module, self.top / "eb/software" / module)))

    def with_a_use(self, names: list[str]) -> list[str]:
        """Returns the modules of these packages, or of all packages if none is named.

        A library that was installed only as a dependency has no use, and is not included.
        """
        return sorted(module for module in self.files if module.split("/")[0] in (names or SOFTWARE))

    def use(self, module: str) -> tuple[bool, list[Path]]:
        """Runs the module's real use. Returns whether it works, and the files of the stack that it opens."""
        with tempfile.TemporaryDirectory(dir=self.top) as home:
            shutil.chown(home, "nobody")
            Path(home, "use").write_text("set -e\n" + SOFTWARE[module.split("/")[0]]["use"])
            script = f"export MODULEPATH={self.modulepath}; module load {module} && "
            script += f"{_TRACE_OPENS} bash use >.out 2>&1"
            settings = ["PATH=/usr/bin:/bin", f"HOME={home}", f"TMPDIR={home}"]
            done = run(
                "timeout", "-k5", 240, *OFFLINE, *AS_NOBODY, *settings, "bash", "-lc", script, cwd=home
            )
            trace = Path(home, ".trace")
            names = set(_OPENED.findall(trace.read_text(errors="replace") if trace.exists() else ""))
        opened = {
            Path(name).resolve()
            for name in names
            if name.startswith(f"{self.top}/") and "__pycache__" not in name
        }
        return not done.returncode, sorted(file for file in opened if file.is_file())

    def check_command(self, *options) -> list[str]:
        words = [
            MODPROOF,
            "check",
            "--modulepath",
            self.modulepath,
            "--timeout",
            400,
            "--format",
            "json",
            *options,
        ]
        return list(map(str, words))

    def faults(self, *options) -> list[dict]:
        """Runs `modproof check` with these options, and returns the faults."""
        return faults_in(run(*OFFLINE, *self.check_command(*options), env=ROOT_ENVIRONMENT, cwd="/").stdout)


def faults_in(report: str) -> list[dict]:
    results = json.loads(report)["nodes"][0]["results"]
    return [result for result in results if result["status"] in ("fail", "warn", "error")]


def in_one_line(fault: dict) -> str:
    return f"{fault['status']} {fault['cause']}: {fault['message']}"
