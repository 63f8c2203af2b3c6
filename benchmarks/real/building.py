"""Installs software from conda-forge and PyPI, and writes its modulefiles as sites do."""

from __future__ import annotations

import os
from pathlib import Path

from real.stack import SOFTWARE, run

_SITE_PACKAGES = "lib/python3.11/site-packages"
_LIBRARY_PATHS = {
    "LD_LIBRARY_PATH": "lib",
    "LIBRARY_PATH": "lib",
    "CPATH": "include",
    "PKG_CONFIG_PATH": "lib/pkgconfig",
}


def install(top: Path, name: str) -> None:
    """Installs one package of software.yaml, and writes its modulefile."""
    software, root = SOFTWARE[name], top / "apps" / name / "1"
    if root.exists():
        return
    if "conda" in software:
        create = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge", "-p", root]
        done = run(
            *create, *software["conda"].split(), env={**os.environ, "CONDA_PKGS_DIRS": str(top / "cache")}
        )
    else:
        done = run(
            top / "apps/Python/1/bin/python",
            "-m",
            "pip",
            "install",
            "--prefix",
            root,
            *software["pip"].split(),
        )
    if done.returncode:
        print(f"{name} did not install: {done.stderr[-200:]}")
        return
    if software["style"] == "min":
        file, lines = "1", ["#%Module1.0", f"set root {root}", "prepend-path PATH $root/bin"]
    else:
        file, lines = "1.lua", _lua_lines(name, root, software["style"], software.get("extra", ""))
    (top / "modules" / name).mkdir(parents=True)
    (top / "modules" / name / file).write_text("\n".join(lines) + "\n")


def _lua_lines(name: str, root: Path, style: str, extra: str) -> list[str]:
    """Returns the lines of a Lua modulefile. software.yaml describes `style` and `extra`."""
    lines = [f'local root = "{root}"']
    paths = [] if style == "dev" else [("PATH", "bin")]
    if style == "pip":
        lines.append('depends_on("Python")')
        paths.append(("PYTHONPATH", _SITE_PACKAGES))
    if style == "lib":
        paths += _LIBRARY_PATHS.items()
    for word in extra.split():
        if word.startswith("depends_on"):
            lines.append(word)
        elif "+" in word:
            paths.append(tuple(word.split("+")))
        elif (root / word.split("=")[1]).exists():
            lines.append('setenv("{}", pathJoin(root, "{}"))'.format(*word.split("=")))
    for variable, folder in paths:
        if (root / folder).is_dir():
            lines.append(f'prepend_path("{variable}", pathJoin(root, "{folder}"))')
    if style in ("lib", "pip"):
        return [*lines, f'setenv("EBROOT{name.upper().replace("-", "MIN")}", root)']
    return [*lines, f'setenv("{name.upper().replace("-", "_")}_ROOT", root)']
