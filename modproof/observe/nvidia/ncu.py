"""Finds out which Nsight Compute a module really starts, and whether that install is complete."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from modproof.base.versions import agree
from modproof.config import inventory
from modproof.observe.installs.software.linking import Linker
from modproof.observe.installs.software.programs import examine
from modproof.observe.installs.software.starting import start_problem
from modproof.observe.installs.toolkits.toolkit_files import NCU_NAMES, ToolkitFiles
from modproof.observe.modules.session import Session
from modproof.observe.search_path import folders, names_in, which
from modproof.system.process import Completed

SYSTEM_WIDE = "/opt/nvidia/nsight-compute"
_PLATFORMS = {"x86_64": "x64", "aarch64": "a64", "ppc64le": "ppc64le"}
# These files are next to the binary in every version whose chips the inventory lists.
_COMPANIONS = ("libcuda-injection.so", "libnvperf_host.so", "libnvperf_target.so", "TreeLauncherSubreaper")
_VERSION = re.compile(r"(?m)^Version ([0-9]{1,4}(?:\.[0-9]{1,4}){1,2})")  # 2025.3.1 in Version 2025.3.1.0.
_CHIP = re.compile(r"\b[a-z]{2}[0-9]{2}[0-9a-z]\b")  # Such as gh100 or ga10b.


@dataclass(frozen=True)
class Ncu:
    """The Nsight Compute that a module gives its users, and the state of its install."""

    command: str | None = None  # What a user of this module would run.
    on_path: bool = False
    foreign_command: str | None = None  # An ncu from outside the module, if the shell finds that first.
    answer: Completed | None = None  # How `ncu --version` ended.
    version: str | None = None
    install: str | None = None
    installed_version: str | None = None  # The version of the module's own install, if another one ran.
    lacking: tuple[str, ...] = ()  # Files of the install that are missing, empty or unreadable.
    chips: tuple[str, ...] = ()
    ui: str | None = None
    ui_problem: str = ""


def parse_version(text: str) -> str | None:
    """Returns the version in the output of `ncu --version`, or None if Nsight Compute did not print it."""
    found = _VERSION.search(text)
    if found and "Nsight Compute" in text:
        return found[1]
    return None


def parse_chips(text: str) -> tuple[str, ...]:
    """Returns the chips in the output of `ncu --list-chips`."""
    return tuple(_CHIP.findall(text))


def observe_ncu(
    session: Session, env: Mapping[str, str], files: ToolkitFiles, given: str | None, gui: bool
) -> Ncu:
    """Runs a module's ncu and examines its install.

    `given` is the site file's path to ncu, or to its folder. With `gui`, ncu-ui is examined too.
    """
    command = _command(files, given)
    found = which(os.path.basename(command or "ncu"), folders(env, "PATH"))
    on_path = bool(found and command and os.path.exists(command) and os.path.samefile(found, command))
    foreign_command = None if on_path or given else found
    if command is None:
        return Ncu(foreign_command=foreign_command)
    answer = session.run([command, "--version"], env)
    version = parse_version(answer.stdout) if answer.ok else None
    if version is None:
        return Ncu(command=command, on_path=on_path, foreign_command=foreign_command, answer=answer)

    install, installed_version = _install_of(session, env, version, files.ncu_installs)
    series = inventory.series_of(version)
    if series and series.chips:
        chips = series.chips
        companions: tuple[str, ...] = _COMPANIONS
    else:
        chips = parse_chips(session.run([command, "--list-chips"], env).stdout)
        companions = ()
    ui = _find_ui(command, install)
    return Ncu(
        command=command,
        on_path=on_path,
        foreign_command=foreign_command,
        answer=answer,
        version=version,
        install=install,
        installed_version=installed_version,
        lacking=_lacking(install, companions) if install else (),
        chips=chips,
        ui=ui,
        ui_problem=_ui_problem(session, env, ui, install) if gui else "",
    )


def _command(files: ToolkitFiles, given: str | None) -> str | None:
    """Returns the path of the ncu to run, or None.

    The first choice is the site file's ncu, then the one in the module's PATH folders, and then the one in
    the module's newest install.
    """
    if given and os.path.isdir(given):
        return _launcher_in(given) or f"{given}/ncu"
    if given:
        return given
    if files.ncu_launcher:
        return files.ncu_launcher
    for install in reversed(files.ncu_installs):
        if launcher := _launcher_in(install):
            return launcher
    return None


def _find_ui(command: str, install: str | None) -> str | None:
    for folder in (os.path.dirname(command), install):
        if folder is not None and os.path.exists(f"{folder}/ncu-ui"):
            return f"{folder}/ncu-ui"
    return None


def _launcher_in(folder: str) -> str | None:
    for name in NCU_NAMES:
        if name in names_in(folder):
            return f"{folder}/{name}"
    return None


def _platform_folder(install: str, side: str) -> str | None:
    """Returns this CPU's folder under `host` or `target`, such as target/linux-desktop-glibc_2_11_3-x64."""
    pattern = f"{glob.escape(install)}/{side}/linux-*-{_PLATFORMS.get(os.uname().machine, '*')}"
    return min(glob.glob(pattern), default=None)


def _install_of(
    session: Session, env: Mapping[str, str], version: str, installs: tuple[str, ...]
) -> tuple[str | None, str | None]:
    """Returns the install that `version` came from, and the module's own version if that is different."""
    own_version = None
    for install in installs:
        binary = _launcher_in(_platform_folder(install, "target") or install)
        own_version = parse_version(session.run([binary, "--version"], env).stdout) if binary else None
        if own_version is None or agree(own_version, version):
            return install, None
    for name in names_in(SYSTEM_WIDE):
        if agree(name, version):
            return f"{SYSTEM_WIDE}/{name}", own_version
    return None, own_version


def _lacking(install: str, companions: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the files that the install needs and that are missing, empty or unreadable."""
    target = _platform_folder(install, "target")
    if target is None:
        return (f"{install}/target/linux-*",)
    needed = [f"{target}/{name}" for name in (*companions, *names_in(target))]
    sections = glob.glob(f"{glob.escape(install)}/sections/*.section") or [f"{install}/sections/*.section"]
    return tuple(sorted({path for path in (*needed, *sections) if not _usable(path)}))


def _usable(path: str) -> bool:
    access = os.R_OK
    if os.path.basename(path).startswith("TreeLauncher"):
        access |= os.X_OK
    return os.access(path, access) and (os.path.isdir(path) or os.path.getsize(path) > 0)


def _ui_problem(session: Session, env: Mapping[str, str], ui: str | None, install: str | None) -> str:
    """Returns why ncu-ui could not start, or an empty string.

    There is no display, so ncu-ui is not run. The dynamic loader checks it and its X plug-in instead.
    """
    host = _platform_folder(install, "host") if install else None
    if not (ui and os.access(ui, os.X_OK) and host):
        return "ncu-ui is not installed"
    program = examine(f"{host}/ncu-ui.bin")
    if program is None or program.problem or program.binary is None:
        return f"{host}/ncu-ui.bin is missing or cannot be run"
    ui_env = {**env, "LD_LIBRARY_PATH": ":".join([host, *folders(env, "LD_LIBRARY_PATH")])}
    environments = [ui_env]
    for plugin in glob.glob(f"{glob.escape(host)}/[Pp]lugins/platforms/libqxcb.so"):
        environments.append({**ui_env, "LD_PRELOAD": plugin})
    for environment in environments:
        if trouble := start_problem(program, Linker(environment, has_driver=False, timeout=session.timeout)):
            return f"ncu-ui {trouble.text}"
    return ""
