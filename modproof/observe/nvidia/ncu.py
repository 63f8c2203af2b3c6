"""Finds out which Nsight Compute a module really starts, and whether that install is whole."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from modproof.base.versions import agree
from modproof.config import inventory
from modproof.observe.installs.programs import examine, start_trouble
from modproof.observe.installs.toolkit_files import NCU_NAMES, ToolkitFiles
from modproof.observe.modules.session import Session
from modproof.observe.search_path import folders, names_in, which
from modproof.system.process import Completed

SYSTEM_WIDE = "/opt/nvidia/nsight-compute"
_PLATFORMS = {"x86_64": "x64", "aarch64": "a64", "ppc64le": "ppc64le"}
# Seen beside the binary in every build whose chips the inventory lists.
_COMPANIONS = ("libcuda-injection.so", "libnvperf_host.so", "libnvperf_target.so", "TreeLauncherSubreaper")


@dataclass(frozen=True)
class Ncu:
    command: str | None = None  # What a user of this module would run.
    on_path: bool = False
    stranger: str | None = None  # One from elsewhere that the shell finds first.
    answer: Completed | None = None
    version: str | None = None
    install: str | None = None
    installed_version: str | None = None  # Of the module's own install, if another one answered.
    lacking: tuple[str, ...] = ()
    chips: tuple[str, ...] = ()
    ui: str | None = None
    ui_problem: str = ""


def parse_version(text: str) -> str | None:
    found = re.search(r"(?m)^Version ([0-9]{1,4}(?:\.[0-9]{1,4}){1,2})", text)
    return found[1] if found and "Nsight Compute" in text else None


def parse_chips(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\b[a-z]{2}[0-9]{2}[0-9a-z]\b", text))


def observe_ncu(
    session: Session, env: Mapping[str, str], files: ToolkitFiles, given: str | None, gui: bool
) -> Ncu:
    """`given` is the site file's path to ncu, or to its folder."""
    if given and os.path.isdir(given):
        given = _launcher_in(given) or f"{given}/ncu"
    direct = next(filter(None, map(_launcher_in, reversed(files.ncu_installs))), None)
    command = given or files.ncu_launcher or direct
    found = which(os.path.basename(command or "ncu"), folders(env, "PATH"))
    on_path = bool(found and command and os.path.exists(command) and os.path.samefile(found, command))
    stranger = found if not on_path and not given else None
    if command is None:
        return Ncu(stranger=stranger)
    answer = session.run([command, "--version"], env)
    version = parse_version(answer.stdout) if answer.ok else None
    if version is None:
        return Ncu(command, on_path, stranger, answer)
    install, installed_version = _install_of(session, env, version, files.ncu_installs)
    series = inventory.series_of(version)
    known_chips = series.chips if series else ()
    ui = next(
        filter(os.path.exists, (f"{each}/ncu-ui" for each in (os.path.dirname(command), install))), None
    )
    return Ncu(
        command,
        on_path,
        stranger,
        answer,
        version,
        install,
        installed_version,
        lacking=_lacking(install, _COMPANIONS if known_chips else ()) if install else (),
        chips=known_chips or parse_chips(session.run([command, "--list-chips"], env).stdout),
        ui=ui,
        ui_problem=_ui_problem(session, env, ui, install) if gui else "",
    )


def _launcher_in(folder: str) -> str | None:
    return next((f"{folder}/{name}" for name in NCU_NAMES if name in names_in(folder)), None)


def _platform_folder(install: str, side: str) -> str | None:
    pattern = f"{glob.escape(install)}/{side}/linux-*-{_PLATFORMS.get(os.uname().machine, '*')}"
    return min(glob.glob(pattern), default=None)


def _install_of(
    session: Session, env: Mapping[str, str], version: str, installs: tuple[str, ...]
) -> tuple[str | None, str | None]:
    """The folder that `version` came from, and the module's own version if that is another."""
    own_version = None
    for install in installs:
        binary = _launcher_in(_platform_folder(install, "target") or install)
        own_version = parse_version(session.run([binary, "--version"], env).stdout) if binary else None
        if own_version is None or agree(own_version, version):
            return install, None
    system = (f"{SYSTEM_WIDE}/{name}" for name in names_in(SYSTEM_WIDE) if agree(name, version))
    return next(system, None), own_version


def _lacking(install: str, companions: tuple[str, ...]) -> tuple[str, ...]:
    target = _platform_folder(install, "target")
    if target is None:
        return (f"{install}/target/linux-*",)
    needed = [f"{target}/{name}" for name in (*companions, *names_in(target))]
    sections = glob.glob(f"{glob.escape(install)}/sections/*.section") or [f"{install}/sections/*.section"]
    return tuple(sorted({path for path in (*needed, *sections) if not _usable(path)}))


def _usable(path: str) -> bool:
    wanted = os.R_OK | (os.X_OK if os.path.basename(path).startswith("TreeLauncher") else 0)
    return os.access(path, wanted) and (os.path.isdir(path) or os.path.getsize(path) > 0)


def _ui_problem(session: Session, env: Mapping[str, str], ui: str | None, install: str | None) -> str:
    """Asks the loader about the window program and its X plug-in, since there is no display to try."""
    host = _platform_folder(install, "host") if install else None
    if not (ui and os.access(ui, os.X_OK) and host):
        return "ncu-ui is not installed"
    binary = examine(f"{host}/ncu-ui.bin")
    if binary is None or binary.trouble or binary.binary is None:
        return f"{host}/ncu-ui.bin is missing or cannot be run"
    with_own = {**env, "LD_LIBRARY_PATH": ":".join([host, *folders(env, "LD_LIBRARY_PATH")])}
    plugins = glob.glob(f"{glob.escape(host)}/[Pp]lugins/platforms/libqxcb.so")
    for preload in ({}, *({"LD_PRELOAD": plugin} for plugin in plugins)):
        if trouble := start_trouble(
            binary, {**with_own, **preload}, has_driver=False, timeout=session.timeout
        ):
            return f"ncu-ui {trouble.text}"
    return ""
