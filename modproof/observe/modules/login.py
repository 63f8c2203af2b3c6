"""Opens a real interactive login shell on a terminal, as a user would after ssh."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import pexpect

from modproof.base.files import contents
from modproof.base.text import one_line
from modproof.observe.search_path import SYSTEM_PATH, which

_TERMINAL = (1000, 200)  # Lines and columns. A pager waits for a key only if its text does not fit.
_VERSION_BANNER = re.compile("Modules based on Lua|Modules Release")
_SOURCED = re.compile(r"""(?m)(?:^|[\s;&])(?:source|\.)[ \t]+["']?(/[^\s"';]+)""")
_COMMENT = re.compile(r"(?m)^\s*#.*")
_ABOUT_MODULES = re.compile(r"(?i)module|lmod")
_TESTS_THE_USER = re.compile(r"\$\{?(E?UID|uid|USER|LOGNAME|GROUPS)\b|\b(id -|whoami|groups|getent)")
# Lmod's own script tests for root and sets USER. Neither of these excludes an ordinary user.
_EXCLUDES_NO_USER = re.compile(r"""(\(id -u\)|\$E?UID)"? (!?=+|-eq|-ne) "?0\b|\bUSER=\S+( +#.*)?""")
_COMPLAINT = re.compile(r"(?i)no such file|not found|permission denied|error")


@dataclass(frozen=True)
class Login:
    """What a login shell showed, or the problem that kept it from reaching its prompt."""

    problem: str = ""
    is_not_installed: bool = False
    has_module: bool = False
    loaded: tuple[str, ...] = ()
    said: str = ""
    # Other nodes may have the same problem: a start-up script hung, ended the shell or printed an error, or
    # some start-up scripts come from outside the node's image.
    may_be_shared: bool = False
    selective_script: str = ""  # A start-up script that sets up modules, and tests who the user is.


def try_login(
    shell: str, env: Mapping[str, str], use: Sequence[str], load: Sequence[str], timeout: float
) -> Login:
    """Logs in, adds the folders in `use` as users do themselves, and loads the modules in `load`."""
    path = which(shell, SYSTEM_PATH.split(":"))
    if path is None:
        return Login(problem=f"{shell} is not installed", is_not_installed=True)
    script = f"{env['HOME']}/login-{shell}"  # A file keeps the typed line short.
    with open(script, "w", encoding="utf-8", errors="surrogateescape") as file:
        file.write(_script_text(use, load))
    with open(f"{env['HOME']}/.zshrc", "a"):  # Without this file, zsh opens its set-up menu.
        pass

    ending, transcript = _source_on_a_terminal(path, script, env, timeout)
    if ending is not _Ending.FINISHED or "BEGIN-MARK" not in transcript:
        how = "ends" if ending is _Ending.EXITED else "hangs or asks for input"
        problem = one_line(f"a {shell} login {how} before its prompt: {transcript[-200:]}")
        return Login(problem=problem, may_be_shared=True)
    start_up, _, output = transcript.partition("BEGIN-MARK")
    said, _, loaded = output.partition("LOADED-MARK")
    has_module, has_complained = bool(_VERSION_BANNER.search(said)), bool(_COMPLAINT.search(start_up))
    return Login(
        has_module=has_module,
        loaded=tuple(re.split(r"[:\s]+", loaded.strip())),
        said=one_line(said[-300:]),
        may_be_shared=has_complained or _reads_scripts_from_elsewhere(),
        selective_script="" if has_module or has_complained else _user_dependent_script(shell),
    )


def _user_dependent_script(shell: str) -> str:
    """Returns a script in /etc/profile.d that may set up modules for some users only, or an empty text."""
    for script in sorted(glob.glob("/etc/profile.d/*.csh" if shell == "tcsh" else "/etc/profile.d/*.sh")):
        code = _COMMENT.sub("", contents(script))
        if _ABOUT_MODULES.search(code) and _TESTS_THE_USER.search(_EXCLUDES_NO_USER.sub("", code)):
            return script
    return ""


def _reads_scripts_from_elsewhere() -> bool:
    """Returns whether /etc/profile.d links to, or sources, a file outside the OS's own folders."""
    for script in glob.glob("/etc/profile.d/*"):
        for path in (os.path.realpath(script), *_SOURCED.findall(contents(script))):
            if not path.startswith(("/etc/", "/usr/share/", "/usr/lib", "/run/")):
                return True
    return False


class _Ending(Enum):
    FINISHED = auto()
    EXITED = auto()
    TIMED_OUT = auto()


def _script_text(use: Sequence[str], load: Sequence[str]) -> str:
    # Quotes split each mark, so that the terminal's echo of a command is not taken for its output.
    lines = ["echo BEGIN''-MARK", "module --version"]
    lines += [f"module use {shlex.quote(folder)}" for folder in reversed(use)]
    lines += [f"module load {shlex.quote(name)}" for name in load]
    lines += ["echo LOADED''-MARK", "/usr/bin/printenv LOADEDMODULES"]
    return "\n".join(lines) + "\n"


def _source_on_a_terminal(
    shell: str, script: str, env: Mapping[str, str], timeout: float
) -> tuple[_Ending, str]:
    """Makes a login shell source the script. Returns how that ended, and what the terminal showed."""
    child: Any = pexpect.spawn(
        shell, ["-l"], env={**env, "SHELL": shell}, cwd=env["HOME"], timeout=timeout, dimensions=_TERMINAL
    )
    child.delaybeforesend = None
    child.ptyproc.delayafterclose = 0.001
    try:
        # If a start-up script asks for input, it consumes the first line. Then BEGIN-MARK never appears.
        child.sendline(f"source {shlex.quote(script)}\necho END''-MARK")
        matched = child.expect_exact([b"END-MARK", pexpect.EOF, pexpect.TIMEOUT], searchwindowsize=4096)
        transcript = (child.before or b"").decode("utf-8", "replace")
    finally:
        child.close(force=True)
    endings = (_Ending.FINISHED, _Ending.EXITED, _Ending.TIMED_OUT)
    return endings[matched], transcript
