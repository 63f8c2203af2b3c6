"""Runs the commands of a load again, to find out whether they still give the same status and output."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from dataclasses import replace

from modproof.base.text import one_line
from modproof.observe.modules.inputs import Command, Inputs
from modproof.observe.modules.session import Session
from modproof.system.process import Completed
from modproof.system.workers import sign_of_life

_MAX_COMMANDS = 30  # With more commands, a new load is faster than running them all.
_NOT_PASSED_ON = re.compile(r"MODPROOF_|BASH_FUNC_|(LUA_INIT|HOSTNAME|SHLVL|_)$")
# Hooks run these commands for every module, and no variable changes their output.
_ASKS_THE_SYSTEM = re.compile(r"(hostname|uname|groups|whoami|id)( -\w+)*( 2> ?/dev/null)?")


class Replayer:
    """Runs commands in one worker. Each command runs only once for each environment."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._runs: dict[str, Completed] = {}

    def with_answers(self, inputs: Inputs) -> Inputs:
        """Returns the inputs of a load that has just ended, in the form in which they can be stored.

        It runs each command again, and adds a digest of the status and the output.
        """
        commands: list[Command] = []
        for command in map(self._portable, inputs.commands):
            if command not in commands:
                commands.append(command)
        if inputs.varies or len(commands) > _MAX_COMMANDS:
            return replace(inputs, commands=()).marked_as_varying(f"it runs {len(commands)} commands")
        answered = []
        for command in commands:
            run = self._run(command)
            opposite_ending = "badly" if run.ok else "well"
            if run.timed_out or command.ended == opposite_ending:
                return replace(inputs, commands=()).marked_as_varying(
                    f"{_shown(command)} ends differently each time"
                )
            answered.append(replace(command, answer=self._digest(run)))
        return replace(inputs, commands=tuple(answered))

    def first_change(self, commands: tuple[Command, ...]) -> str:
        """Names the first command whose status or output has changed. The text is empty if none has.

        The later commands are not run, since a real load might not reach them.
        """
        for command in commands:
            if self._digest(self._run(command)) != command.answer:
                return f"{_shown(command)} gives another answer"
        return ""

    def _portable(self, command: Command) -> Command:
        """Returns the command with only the variables that the load changed, and with no temporary path."""
        start, scrub = self._session.env, self._session.scratch.scrub
        if not command.env or _ASKS_THE_SYSTEM.fullmatch(command.text):
            return Command(command.language, scrub(command.text), ended=command.ended)
        changed = {
            name: scrub(value)
            for name, value in sorted(command.env.items())
            if start.get(name) != value and not _NOT_PASSED_ON.match(name)
        }
        unset = tuple(sorted(start.keys() - command.env.keys()))
        return replace(command, text=scrub(command.text), env=changed, unset=unset)

    def _run(self, command: Command) -> Completed:
        key = repr((command.language, command.text, command.env, command.unset))
        if key not in self._runs:
            sign_of_life()
            self._runs[key] = self._run_uncached(command)
        return self._runs[key]

    def _run_uncached(self, command: Command) -> Completed:
        session, restore = self._session, self._session.scratch.unscrub
        env = {name: value for name, value in session.env.items() if name not in command.unset}
        env.update((name, restore(value)) for name, value in command.env.items())
        if command.language == "sh":
            return session.run(["/bin/sh", "-c", restore(command.text)], env)
        with tempfile.NamedTemporaryFile(dir=session.scratch.tmp) as script:
            code = f"set failed [catch {{{restore(command.text)}}} answer]\nputs $answer\nexit $failed\n"
            script.write(os.fsencode(code))
            script.flush()
            return session.run([session.tclsh, script.name], env)

    def _digest(self, run: Completed) -> str:
        answer = self._session.scratch.scrub(f"{run.status} {run.output}")
        return hashlib.sha256(os.fsencode(answer)).hexdigest()[:16]


def _shown(command: Command) -> str:
    """Returns the command for a message, without the `cd` that trace_inputs.tcl puts before it."""
    text = command.text.partition("; ")[2] if command.language == "tcl" else command.text
    return f"`{one_line(text, 60)}`"
