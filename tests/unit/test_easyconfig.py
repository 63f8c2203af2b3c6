"""The easyconfig finds a Python that is new enough, or says that there is none."""

import runpy
import subprocess

from lab import REPOSITORY, put

NEW_PYTHON = """#!/bin/sh
[ "$1" = -c ] || { mkdir -p venv/bin; ln -s /bin/true venv/bin/pip; echo "$0"; }
"""


def install(folder):
    recipe = REPOSITORY / "contrib/modproof.eb.in"
    values = runpy.run_path(str(recipe), {"SYSTEM": None, "SOURCE_TAR_GZ": None})
    script = values["postinstallcmds"][0].replace("/usr/bin", "%(installdir)s") % {"installdir": folder}
    put(folder / "python3", "#!/bin/sh\nexit 1\n", 0o755)
    env = {"PATH": "/usr/bin:/bin"}
    return subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True, timeout=30)


def test_a_newer_python_beside_an_old_one_is_taken(tmp_path):
    newer = put(tmp_path / "python3.11", NEW_PYTHON, 0o755)
    done = install(tmp_path)
    assert (done.returncode, done.stdout) == (0, f"{newer}\n")


def test_an_old_python_alone_is_refused_with_the_fix(tmp_path):
    done = install(tmp_path)
    assert done.returncode == 1 and "dnf install python3.11" in done.stderr
