"""Looks for an order of commands, and versions of prerequisites, in which a module loads."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from modproof.observe.modules.command import Step
from modproof.results.causes import Cause

Order = tuple[str, ...]
Need = tuple[str, ...]  # Any one of these names meets it. Each may lack its version.
Picks = dict[Need, str]  # For the other needs, the first name is loaded as it stands.
# Runs the commands until one fails, and gives the position and the end of the last that ran.
Runner = Callable[[Order], tuple[int, Step]]
_MAX_ATTEMPTS = 64
_MAX_COMMANDS = 100


@dataclass(frozen=True)
class Choices:
    """What a user could know from `module avail` and `module show`."""

    versions_of: Callable[[str], Sequence[str]] = lambda _: ()  # The full names for a bare one, newest first.
    prerequisites: Sequence[Need] = ()  # Those that the module's file names.


@dataclass(frozen=True, eq=False)
class _Command:
    name: str
    need: Need = ()
    asker: _Command | None = None


@dataclass(frozen=True)
class _Attempt:
    """How far some picks got."""

    picks: Picks
    commands: list[_Command]
    position: int
    step: Step

    @property
    def order(self) -> Order:
        return _names(self.commands)

    @property
    def progress(self) -> int:
        """How many of the module's own prerequisites were reached."""
        return sum(command.asker is self.commands[-1] for command in self.commands[: self.position + 1])


def find_order(first: Order, run: Runner, choices: Choices) -> tuple[Order, Step]:
    """The first order that works, or else the failure that says most. `first` ends with the module."""
    waiting: list[tuple[int, int, int, Picks]] = [(0, 0, 0, {})]
    seen, serial = set(), count(1)
    failures: list[_Attempt] = []
    while waiting and len(failures) < _MAX_ATTEMPTS:
        attempt = _attempt(first, heapq.heappop(waiting)[-1], run, choices)
        if attempt.step.timed_out:
            return attempt.order, attempt.step
        if not attempt.step.failed:
            return _without_complaints(attempt.order, attempt.step, run, choices)
        failures.append(attempt)
        for picks in _other_picks(attempt, choices):
            if frozenset(picks.items()) not in seen:
                seen.add(frozenset(picks.items()))
                heapq.heappush(waiting, (-attempt.progress, len(picks), next(serial), picks))
    if _needs_in(failures[0].step):  # Last, a prerequisite that another has replaced gets a second turn.
        insisting = _attempt(first, {}, run, choices, turns=2)
        if not insisting.step.failed:
            return insisting.order, insisting.step
    telling = min(failures, key=lambda failure: (-failure.progress, bool(_needs_in(failure.step))))
    return telling.order, telling.step


def _attempt(first: Order, picks: Picks, run: Runner, choices: Choices, turns: int = 1) -> _Attempt:
    """Does what the module system asks for, until the module loads or something else goes wrong."""
    commands = [_Command(name) for name in first]
    while True:
        position, step = run(_names(commands))
        attempt = _Attempt(picks, commands, position, step)
        if not step.failed or position < len(first) - 1 or len(commands) > _MAX_COMMANDS:
            return attempt
        needs = _needs_in(step)
        if step.message and step.message.cause == Cause.MODULE_CONFLICT and len(commands) == len(first):
            # Environment Modules loads prerequisites itself, and may pick a default that another rules out.
            needs = list(choices.prerequisites)
        if narrowed := _narrowed(needs, attempt):
            return _attempt(first, {**picks, **narrowed}, run, choices, turns)
        added = [_Command(picks.get(need, need[0]), need, commands[position]) for need in needs]
        if not added or any(attempt.order[:position].count(command.name) >= turns for command in added):
            return attempt
        commands = [*commands[:position], *added, *commands[position:]]


def _needs_in(step: Step) -> list[Need]:
    message = step.message
    if not message or not message.asks_for_prerequisites:
        return []
    names = tuple(name for name in message.names if not name.startswith("-"))
    return [names] if message.any_of and names else [(name,) for name in names]


def _narrowed(needs: Sequence[Need], attempt: _Attempt) -> Picks:
    """The versions that are now asked for, of packages that were loaded by their bare names."""
    narrowed = {}
    for command in attempt.commands[: attempt.position]:
        for need in needs:
            is_open = command.need and command.need not in attempt.picks
            if is_open and need[0].startswith(f"{command.name}/"):
                narrowed[command.need] = need[0]
    return narrowed


def _other_picks(attempt: _Attempt, choices: Choices) -> Iterator[Picks]:
    """The same picks with one more: first for what led to the failure, then for what was loaded before."""
    suspects = []
    command: _Command | None = attempt.commands[attempt.position]
    while command:
        suspects.append(command)
        command = command.asker
    for suspect in (*suspects, *attempt.commands[: attempt.position]):
        if suspect.need in attempt.picks:
            continue
        for name in suspect.need:
            for option in (name, *choices.versions_of(name)):
                if option != suspect.name and option not in attempt.step.loaded:
                    yield {**attempt.picks, suspect.need: option}


def _without_complaints(order: Order, step: Step, run: Runner, choices: Choices) -> tuple[Order, Step]:
    """Among alternatives, Environment Modules fails the command for one that is gone, and loads the next."""
    if not step.status:
        return order, step
    names = [name for need in choices.prerequisites for name in need if name not in order]
    met = [name for name in names if any(f"{loaded}/".startswith(f"{name}/") for loaded in step.loaded)]
    if met:
        quieter = (*order[:-1], *met, order[-1])
        _, ending = run(quieter)
        if not (ending.failed or ending.status):
            return quieter, ending
    return order, step


def _names(commands: Sequence[_Command]) -> Order:
    return tuple(command.name for command in commands)
