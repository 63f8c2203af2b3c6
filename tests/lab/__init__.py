"""Real module systems, toolkits and schedulers for the tests, and a replayed GPU."""

import json
import os
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent.parent
DATA = REPOSITORY / "tests/data"
LAB = Path(os.environ.get("MODPROOF_LAB", "/var/tmp/modproof-lab"))
LMOD = "/usr/share/lmod/lmod/libexec/lmod"
SYSTEMS = {
    "lmod-8.6": LMOD,
    "lmod-8.7": f"{LAB}/lmod-8.7/lmod/lmod/libexec/lmod",
    "modules-5": f"{LAB}/environment-modules/usr/lib/x86_64-linux-gnu/modulecmd.tcl",
}
if other := os.environ.get("MODPROOF_OTHER_LMOD"):
    SYSTEMS["lmod-other"] = other
LMODS = [name for name in SYSTEMS if name.startswith("lmod")]


def recording(tool, case):
    return json.loads((DATA / f"recordings/{tool}.json").read_text())[case]


def put(path, text="", mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else str(text).encode())
    if mode is not None:
        path.chmod(mode)
    return path
