"""Runs the commands that the site file lists for modules."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from functools import partial

from modproof.observe.modules.loader import load
from modproof.observe.modules.session import Session
from modproof.results.check_ids import Check
from modproof.survey.context import Context
from modproof.survey.known_secrets import public_text
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.process import Completed
from modproof.system.workers import Unknown


@dataclass(frozen=True)
class CommandRuns:
    """A module, and how each of its commands ended."""

    module: ModuleFacts
    runs: tuple[Completed, ...] | Unknown


def run_commands(context: Context, stack: Stack) -> tuple[CommandRuns, ...]:
    """Runs the site file's commands for each selected module that loads, and returns how they ended."""
    if context.plan.skips.why(Check.COMMANDS):
        return ()
    jobs = {}
    for module in stack.wanted:
        if module.selected and module.loaded and module.settings.commands:
            work = partial(_load_and_run, context.session, module, stack)
            jobs[module] = context.job(tuple[Completed, ...], work, len(module.settings.commands) + 1)
    answers = context.run_by_key("running commands", jobs)
    return tuple(CommandRuns(module, runs) for module, runs in answers.items())


def _load_and_run(session: Session, module: ModuleFacts, stack: Stack) -> tuple[Completed, ...]:
    loaded = load(session, module.working_order, whole_env=True)
    if not loaded.succeeded:
        said = loaded.said
        if loaded.failure:
            said = loaded.failure.text or loaded.failure.own_words
        return (
            Completed(("module", "load", *module.working_order), 1, stderr=public_text(said, module, stack)),
        )
    return tuple(session.run(shlex.split(command), loaded.env) for command in module.settings.commands)
