"""Waivers that release 1.0.0 drafted still cover their faults. Some of them quote a message."""

import shutil
import subprocess
import zipfile

from lab import DATA, put
from lab.command import CRON, check
from lab.install import PYTHON


def test_waivers_for_trees_and_defaults(stack, place):
    zipfile.ZipFile(DATA / "releases/modproof-1.0.0-py3-none-any.whl").extractall(place / "old")
    stack.add("App/1")
    shutil.rmtree(stack.add("App/2"))
    for name in ("A/1", "B/1", "C/1", "D/1"):
        stack.add(name, root=place / "lost-software" / name)
    put(stack.modules / ".modulerc.lua", 'module_alias("dead", "Gone/1")')
    (place / "unreadable").mkdir(mode=0o700)
    trees = (stack.modules, place / "absent", place / "lost/mount/modules", place / "unreadable")
    site = put(place / "site.yaml", "login_shells: []\n")

    def old_modproof(*words, env):
        env = {**CRON, **env, "PYTHONPATH": str(place / "old")}
        words = list(map(str, (PYTHON, "-m", "modproof", *words, "--site", site)))
        return subprocess.run(words, env=env, capture_output=True, text=True, timeout=100).stdout

    modulepath = ":".join(map(str, trees))
    for options, env in (((), {"MODULEPATH": modulepath}), (("--modulepath", modulepath), {})):
        report = put(place / "old.json", old_modproof("check", *options, "--format", "json", env=env))
        waivers = old_modproof("waive", report, "--until", "2999-01-01", "--reason", "known", env={})
        assert waivers.count("message:") >= 3
        waived = put(place / "waived.yaml", site.read_text() + waivers)
        found = check("--site", waived, *options, env=env)
        assert (found.faults, found["exit"]) == ({}, 0)
