"""The fast way to ask Lmod: our end of lmod_server.lua. One server lives in each worker."""

from __future__ import annotations

import os
import secrets
import selectors
import subprocess
import time
from collections.abc import Sequence

from modproof.observe.host import contents
from modproof.observe.modules.load import Said
from modproof.observe.modules.session import Session
from modproof.system import process
from modproof.system.process import Completed


class Unserved(Exception):
    """This Lmod, or the site's hooks, need plain loads."""


class LmodServer:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._mark = secrets.token_hex(16).encode()
        self._server: subprocess.Popen[bytes] | None = None
        self._refusal: str | None = None

    def ask(self, names: Sequence[str]) -> Said:
        server = self._server or self._start()
        assert server.stdin
        os.write(server.stdin.fileno(), os.fsencode("\t".join(names)) + b"\n")
        return self._answer(server)

    def _start(self) -> subprocess.Popen[bytes]:
        if self._refusal:
            raise Unserved(self._refusal)
        session, lmod = self._session, self._session.command[-1]
        interpreter = contents(lmod).partition("\n")[0].removeprefix("#!").split()
        self._refusal = f"{lmod} is not a Lua script"
        if not any("lua" in os.path.basename(word) for word in interpreter):
            raise Unserved(self._refusal)
        files = map(session.scratch.file, ("lmod_server.lua", "one-line"))
        args = [*interpreter, next(files), lmod, self._mark.decode(), next(files)]
        self._server = server = process.start(
            args, env=session.env, cwd=session.scratch.home, stdin=subprocess.PIPE
        )
        greeting = self._answer(server).command
        self._refusal = None if greeting.ok and not greeting.stdout else greeting.complaint
        if self._refusal:
            self._server = None
            raise Unserved(self._refusal)
        return server

    def _answer(self, server: subprocess.Popen[bytes]) -> Said:
        assert server.stdout and server.stderr
        stdout, stderr = bytearray(), bytearray()
        deadline = time.monotonic() + self._session.timeout
        with selectors.PollSelector() as selector:
            selector.register(server.stdout, selectors.EVENT_READ, stdout)
            selector.register(server.stderr, selectors.EVENT_READ, stderr)
            while not (stdout.endswith(self._mark) and stderr.endswith(self._mark)):
                ready = selector.select(deadline - time.monotonic())
                chunks = [(key.data, os.read(key.fd, 1 << 16)) for key, _ in ready]
                for received, chunk in chunks:
                    received.extend(chunk)
                if not any(chunk for _, chunk in chunks) or len(stdout) + len(stderr) > process.MAX_OUTPUT:
                    process.stop(server)
                    self._server = None
                    return Said(Completed((), 1, stderr=process.as_text(stderr[:4096]), timed_out=not ready))
        code, status, stdin = process.as_text(stdout[: -len(self._mark)]).rsplit(" ", 2)
        return Said(
            Completed((), int(status), code, process.as_text(stderr[: -len(self._mark)])), stdin == "read"
        )
