"""Follows a guide on the test cluster, and compares what each command prints with what the guide shows.

A block marked `sh` is typed, and the next block marked `text` is its output. There, `...` matches any text.
"""

import doctest
import os
import re
import subprocess
from pathlib import Path

from lab import REPOSITORY, put
from lab.command import MODPROOF

# What differs from run to run.
_VARYING = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?Z?)?|\d+(\.\d)? s\b|Lmod [\d.]+|/tmp/tmp\.\w+")
AS_A_USER = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


class Guide:
    def __init__(self, name, cluster):
        self.page, self.cluster = REPOSITORY / "docs" / name, cluster
        self.blocks = list(re.finditer(r"(?ms)^```(sh|text)\n(.*?)^```", self.page.read_text()))
        self.output = self.last_command = ""
        self.places = {
            "/apps": cluster.stack.top,
            **{
                path: cluster.top / path[1:]
                for path in ("/shared", "/etc/modproof", "/opt", "/srv", "/var/www")
            },
        }

    def type_next(self, exit_code=0, shorten=lambda command: command, **how):
        """Types the next block of commands."""
        block = self.blocks.pop(0)
        assert block[1] == "sh", f"this output was not compared:\n{block[2]}"
        self.last_command = shorten(block[2])
        self.type(self.last_command, exit_code, **how)

    def type(self, commands, exit_code=0, on=None, as_a_user=False, before="", cwd=None):
        for path, ours in self.places.items():
            commands = re.sub(rf"(?<![\w/]){path}\b", str(ours), commands)
        cluster = self.cluster
        put(cluster.top / "bin/ssh", f'#!/bin/sh\nexec /usr/bin/ssh -F {cluster.top}/ssh "$@"\n', 0o755)
        folders = (cluster.top / "bin", self.places["/opt"] / "modproof/bin", Path(MODPROOF).parent)
        env = {**cluster.env, "PATH": ":".join([*map(str, folders), cluster.env["PATH"]])}
        if (site := self.places["/etc/modproof"] / "site.yaml").exists():
            env["MODPROOF_SITE"] = str(site)
        where = cluster.on(on) if on else cluster.inside
        if cwd:  # pip needs the machine's own network and settings.
            where, env = (), {**os.environ, "PATH": env["PATH"]}
        script = f"cd {cwd or cluster.top}; {before}\nset -eo pipefail\n{commands}"
        words = [*where, *(AS_A_USER if as_a_user else ()), "bash", "-c", script]
        done = subprocess.run(
            words, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=250
        )
        self.output = done.stdout
        for path, ours in self.places.items():
            self.output = self.output.replace(str(ours), path)
        assert done.returncode == exit_code, f"{commands}\n{self.output}"

    def compare(self):
        """Compares the last output with the guide's next block."""
        block = self.blocks.pop(0)
        assert block[1] == "text", f"these commands were not typed:\n{block[2]}"
        shown, printed = _VARYING.sub("X", block[2]), _VARYING.sub("X", self.output)
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), self.output

    def step(self, exit_code=0, **how):
        self.type_next(exit_code, **how)
        self.compare()

    def assert_finished(self):
        assert [block[2] for block in self.blocks] == []
