"""Opens a real interactive login shell on a terminal, as a user would after ssh."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pexpect

from modproof.base.text import one_line
from modproof.observe.search_path import SYSTEM_PATH, which


@dataclass(frozen=True)
class Login:
    problem: str = ""
    has_module: bool = False
    loaded: tuple[str, ...] = ()
    said: str = ""


def try_login(
    shell: str, env: Mapping[str, str], use: Sequence[str], load: Sequence[str], timeout: float
) -> Login:
    """`use` are folders that users add themselves; `load` the modules to try."""
    path = which(shell, SYSTEM_PATH.split(":"))
    if path is None:
        return Login(f"{shell} is not installed")
    steps = [f"module use {shlex.quote(folder)}" for folder in reversed(use)]
    steps += [f"module load {shlex.quote(name)}" for name in load]
    # Quotes split each mark, so that the terminal's echo cannot pass for the answer. A file keeps
    # the typed line short, and the first line absorbs a start-up script's prompt.
    script = f"{env['HOME']}/login-{shell}"
    lines = [
        "echo BEGIN''-MARK",
        "module --version",
        *steps,
        "echo LOADED''-MARK",
        "/usr/bin/printenv LOADEDMODULES",
    ]
    with open(script, "w", encoding="utf-8", errors="surrogateescape") as file:
        file.write("\n".join(lines) + "\n")
    with open(f"{env['HOME']}/.zshrc", "a"):  # Without one, zsh opens its set-up menu.
        pass
    child: Any = pexpect.spawn(path, ["-l"], env={**env, "TERM": "dumb"}, cwd=env["HOME"], timeout=timeout)
    child.delaybeforesend, child.ptyproc.delayafterclose = None, 0.001
    try:
        child.sendline(f"source {shlex.quote(script)}\necho END''-MARK")
        ending = child.expect_exact([b"END-MARK", pexpect.EOF, pexpect.TIMEOUT], searchwindowsize=4096)
        transcript = (child.before or b"").decode("utf-8", "replace")
    finally:
        child.close(force=True)
    if ending or "BEGIN-MARK" not in transcript:
        how = "ends" if ending == 1 else "hangs or asks for input"
        return Login(one_line(f"a {shell} login {how} before its prompt: {transcript[-200:]}"))
    said, _, loaded = transcript.partition("BEGIN-MARK")[2].partition("LOADED-MARK")
    has_module = bool(re.search("Modules based on Lua|Modules Release", said))
    return Login("", has_module, tuple(re.split(r"[:\s]+", loaded.strip())), one_line(said[-300:]))
