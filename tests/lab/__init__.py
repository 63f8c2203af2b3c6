"""Real module systems, toolkits and schedulers for the tests, and a replayed GPU."""

import json
import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent.parent
DATA = REPOSITORY / "tests/data"
LAB = Path(os.environ.get("MODPROOF_LAB", "/var/tmp/modproof-lab"))
LMOD = "/usr/share/lmod/lmod/libexec/lmod"
LMODS = ["lmod-8.6", "lmod-8.7", "lmod-newest"]
if os.environ.get("MODPROOF_OTHER_LMOD"):
    LMODS.append("lmod-other")
OUTER_LMODS = [each for each in LMODS if each != "lmod-8.7"]  # Slow tests use only the oldest and the newest.
SYSTEMS = [*LMODS, "modules-5"]
ALL_SYSTEMS = [*SYSTEMS, "modules-4"]


def leave_out(needed):
    """Skips a test that needs something that this machine lacks. In CI, the test fails instead."""
    if os.environ.get("CI"):
        pytest.fail(f"this test needs {needed}", pytrace=False)
    pytest.skip(f"needs {needed}")


def component(name):
    """Returns the folder of a real component that scripts/setup builds."""
    if not (LAB / f"{name}.done").exists():
        leave_out(f"the component '{name}', which scripts/setup has not built")
    return LAB / name


def module_command(system):
    if system == "lmod-8.7":
        return f"{component('lmod-8.7')}/lmod/lmod/libexec/lmod"
    if system == "lmod-newest":
        return f"{component('lmod-newest')}/usr/share/lmod/lmod/libexec/lmod"
    if system == "modules-4":
        return f"{component('environment-modules-4')}/usr/lib/x86_64-linux-gnu/modulecmd.tcl"
    if system == "modules-5":
        return f"{component('environment-modules')}/usr/lib/x86_64-linux-gnu/modulecmd.tcl"
    return os.environ["MODPROOF_OTHER_LMOD"] if system == "lmod-other" else LMOD


def recording(tool, case):
    return json.loads((DATA / f"recordings/{tool}.json").read_text())[case]


def put(path, text="", mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else str(text).encode())
    if mode is not None:
        path.chmod(mode)
    return path
