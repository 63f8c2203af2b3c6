"""The fast path for loads: starts lmod_server.lua and sends it requests. Each worker has its own servers."""

from __future__ import annotations

import os
import re
import secrets
import selectors
import shlex
import subprocess
import tempfile
import time
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace

from modproof.base.files import contents
from modproof.observe.modules.notes import Note, take_notes
from modproof.observe.modules.session import Session, ShellRun
from modproof.observe.modules.shell import BASH, ShellState, after_plain_assignments
from modproof.system import process
from modproof.system.process import Completed

_MAX_SERVERS = 3
# The server's children run without garbage collection, so their heap grows by megabytes. These settings make
# that cheaper. lmod_server.lua removes the variable again.
_FEWER_PAGE_FAULTS = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=4000000"}
_APPLY = '_modproof_apply() { local _modproof=$1; unset -f _modproof_apply; shift; eval "$_modproof"; }'
_GAVE_UP = 99  # This must equal GAVE_UP in lmod_server.lua.
_ERROR_OF_THE_SERVER = re.compile(r"lmod_server\.lua:\d+: (.*)")


class PlainLoadNeeded(Exception):
    """Raised when this Lmod, or the site's hooks, cannot be used through the server."""


class LmodServers:
    """Runs loads from any state of the shell. It keeps a server for each of the last few states."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._servers: OrderedDict[ShellState, _Server] = OrderedDict()

    def run(self, before: ShellState, words: Sequence[str]) -> ShellRun:
        """Loads a module. Raises `PlainLoadNeeded` if the module needs a plain load."""
        if before not in self._servers:
            self._servers[before] = _Server(self._session, before)
        self._servers.move_to_end(before)
        if len(self._servers) > _MAX_SERVERS:
            self._servers.popitem(last=False)[1].stop()
        reply = self._servers[before].ask(words[0])
        if reply.done.timed_out:
            return reply
        if state := after_plain_assignments(reply.done.stdout, before):
            return replace(reply, state=state)
        shell = self._session.in_bash(before, f"{_APPLY}\n_modproof_apply {shlex.quote(reply.done.stdout)}")
        return replace(
            shell,
            done=replace(shell.done, stderr=reply.done.stderr + shell.done.stderr),
            notes=[*reply.notes, *shell.notes],
            read_stdin=reply.read_stdin or shell.read_stdin,
        )


class _Server:
    """One Lmod that stays running and forks for each load. It starts at the first request."""

    def __init__(self, session: Session, state: ShellState) -> None:
        self._session = session
        self._state = state
        self._mark = secrets.token_hex(16).encode()
        self._notes = f"{session.scratch.tmp}/notes-{secrets.token_hex(8)}"
        self._notes_of_start_up: list[Note] = []
        self._server: subprocess.Popen[bytes] | None = None
        self._refusal: str | None = None

    def ask(self, name: str) -> ShellRun:
        """Asks Lmod to load a module, and returns the reply. The shell code in the reply has not run yet."""
        server = self._server or self._start()
        assert server.stdin
        os.write(server.stdin.fileno(), os.fsencode(name) + b"\n")
        reply = self._read_reply(server)
        notes = [*self._notes_of_start_up, *take_notes(self._notes)]
        if reply.done.status == _GAVE_UP and not reply.done.timed_out:
            raise PlainLoadNeeded("it does something that the fast path leaves to a plain load")
        return replace(reply, notes=notes)

    def stop(self) -> None:
        if self._server:
            process.stop(self._server)

    def _start(self) -> subprocess.Popen[bytes]:
        """Starts the server. If the start fails once, it is not tried again."""
        if self._refusal:
            raise PlainLoadNeeded(self._refusal)
        session = self._session
        lmod = session.command[-1]
        interpreter = contents(lmod).partition("\n")[0].removeprefix("#!").split()
        # This reason also remains if starting the interpreter raises an error.
        self._refusal = f"{lmod} is not a Lua script"
        if not any("lua" in os.path.basename(word) for word in interpreter):
            raise PlainLoadNeeded(self._refusal)
        command = shlex.join(
            [*interpreter, session.scratch.file("lmod_server.lua"), lmod, self._mark.decode()]
        )
        env = {**_FEWER_PAGE_FAULTS, **self._state.env, "MODPROOF_NOTES": self._notes}
        # Start the server through bash, so that it gets the exported functions and the variables that bash
        # sets itself.
        with tempfile.NamedTemporaryFile(dir=session.scratch.tmp) as script:
            script.write(os.fsencode(f"{self._state.as_code()}exec {command}\n"))
            script.flush()
            server = process.start(
                [*BASH, script.name], env=env, cwd=session.scratch.home, stdin=subprocess.PIPE
            )
            self._server = server
            greeting = self._read_reply(server).done
        if not greeting.ok or greeting.stdout or greeting.stderr:
            self.stop()
            self._server = None
            found = _ERROR_OF_THE_SERVER.search(greeting.stderr)
            self._refusal = found[1] if found else f"Lmod's start-up {greeting.complaint}"
            raise PlainLoadNeeded(self._refusal)
        self._notes_of_start_up = take_notes(self._notes)
        self._refusal = None
        return server

    def _read_reply(self, server: subprocess.Popen[bytes]) -> ShellRun:
        """Reads stdout and stderr up to the end mark. Stops a server that hangs, exits or prints too much."""
        assert server.stdout and server.stderr
        stdout, stderr = bytearray(), bytearray()
        deadline = time.monotonic() + self._session.timeout
        with selectors.PollSelector() as selector:
            selector.register(server.stdout, selectors.EVENT_READ, stdout)
            selector.register(server.stderr, selectors.EVENT_READ, stderr)
            while not (stdout.endswith(self._mark) and stderr.endswith(self._mark)):
                ready = selector.select(deadline - time.monotonic())
                bytes_read = 0
                for key, _ in ready:
                    chunk = os.read(key.fd, 1 << 16)
                    key.data.extend(chunk)
                    bytes_read += len(chunk)
                if not bytes_read or len(stdout) + len(stderr) > process.MAX_OUTPUT:
                    process.stop(server)
                    self._server = None
                    message = process.as_text(stderr[:4096])
                    return ShellRun(Completed((), status=_GAVE_UP, stderr=message, timed_out=not ready))
        return _parse_reply(stdout.removesuffix(self._mark), stderr.removesuffix(self._mark))


def _parse_reply(stdout: bytearray, stderr: bytearray) -> ShellRun:
    """Splits a reply into Lmod's shell code and the two words that the server adds.

    The first word is the exit status. The second is `read` if the load read its stdin, or else `unread`.
    """
    code, status, stdin = process.as_text(stdout).rsplit(" ", 2)
    command = Completed((), status=int(status), stdout=code, stderr=process.as_text(stderr))
    return ShellRun(command, read_stdin=stdin == "read")
