"""A copy of the working tree, installed in the lab.

The checkout itself may be unreadable for other users, or lie under /tmp, which test nodes hide.
"""

import os
import shutil
import subprocess
from contextlib import contextmanager

from lab import LAB, REPOSITORY, put

PREFIX = LAB / f"install-{os.getpid()}"
PYTHON = PREFIX / "bin/python"
_COMMANDS = {
    "modproof": "from modproof.cli.main import main\nmain()",
    "pytest": "from pytest import console_main\nraise SystemExit(console_main())",
}


@contextmanager
def installed_copy(dependencies):
    shutil.rmtree(PREFIX, ignore_errors=True)
    try:
        subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", PREFIX], check=True)
        (packages,) = PREFIX.glob("lib/*/site-packages")
        put(packages / "dependencies.pth", dependencies / packages.relative_to(PREFIX))
        copy_folder("modproof", packages)
        for data_folder in ("checks", "inventory", "reports"):
            copy_folder(data_folder, packages / "modproof")
        for name, code in _COMMANDS.items():
            put(PREFIX / "bin" / name, f"#!{PYTHON}\n{code}\n", 0o755)
        # The caller's environment must not keep the tests from writing byte code.
        subprocess.run([PYTHON, "-I", "-m", "compileall", "-q", packages / "modproof"], check=True)
        yield
    finally:
        shutil.rmtree(PREFIX, ignore_errors=True)


def copy_folder(name, destination):
    """Copies a folder of the checkout, with modes that every user can read."""
    for path in (REPOSITORY / name).rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            put(destination / path.relative_to(REPOSITORY), path.read_bytes())
