"""Runs the installed modproof command as cron would, and reads its report."""

import json
import subprocess
from pathlib import Path

import jsonschema

from lab import REPOSITORY
from lab.install import PREFIX

MODPROOF = str(PREFIX / "bin/modproof")
CRON = {"PATH": "/usr/bin:/bin", "MODPROOF_TRACEBACK": "1"}
SCHEMA = jsonschema.Draft202012Validator(json.loads((REPOSITORY / "reports/report.schema.json").read_text()))


def modproof(*args, inside=(), env=None, timeout=120, **more):
    words = [*map(str, inside), MODPROOF, *map(str, args)]
    done = subprocess.run(
        words, env={**CRON, **(env or {})}, capture_output=True, timeout=timeout, encoding="utf-8", **more
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Node(dict):
    def where(self, **wanted):
        return [each for each in self["results"] if all(each[key] == value for key, value in wanted.items())]

    def one(self, check, module=None, **wanted):
        (found,) = self.where(check=check, **({"module": module} if module else {}), **wanted)
        return found

    def says(self, check, module=None, **wanted):
        found = self.one(check, module, **wanted)
        return found["status"], found["cause"]

    @property
    def faults(self):
        """Each module's faults as 'status cause'. The key None has the faults of the node itself."""
        found = {}
        for each in self["results"]:
            if each["status"] in ("fail", "error", "warn"):
                found.setdefault(each["module"], set()).add(f"{each['status']} {each['cause']}")
        return {module: ", ".join(sorted(each)) for module, each in found.items()}

    @property
    def causes(self):
        return {each for listed in self.faults.values() for each in listed.split(", ")}

    @property
    def modules(self):
        return {each["module"] for each in self.where(check="load")}


def nodes_of(done):
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    SCHEMA.validate(report)
    nodes = {each["node"]: Node(each, exit=done.returncode) for each in report["nodes"]}
    assert len(nodes) == len(report["nodes"])
    return nodes


def check(*args, command="check", **more):
    (only,) = nodes_of(modproof(command, "--format", "json", *args, **more)).values()
    return only


def running(marker):
    """Returns the ids of the processes whose command line contains this text."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in path.read_bytes().replace(b"\0", b" "):
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found
