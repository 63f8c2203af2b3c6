"""Looks for an order of commands, and versions of prerequisites, in which a module loads."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count

from modproof.observe.modules.command import Step
from modproof.observe.modules.failure import FailureKind
from modproof.observe.modules.requests import Request, RequestKind

Order = tuple[str, ...]
Need = tuple[str, ...]  # Any one of these names meets it. Each may lack its version.
Picks = dict[Need, str]  # For the other needs, the first name is loaded as it stands.
OrderRunner = Callable[[Order], list[Step]]  # Runs the commands until one fails.
VersionsOf = Callable[[str], Sequence[str]]  # The full names for a bare one, newest first.
_MAX_ATTEMPTS = 64
_MAX_COMMANDS = 100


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
    steps: list[Step]

    @property
    def order(self) -> Order:
        return _names(self.commands)

    @property
    def position(self) -> int:
        return len(self.steps) - 1

    @property
    def step(self) -> Step:
        return self.steps[-1]

    @property
    def progress(self) -> int:
        """How many of the module's own prerequisites were reached."""
        return sum(command.asker is self.commands[-1] for command in self.commands[: len(self.steps)])


def find_order(first: Order, run: OrderRunner, versions_of: VersionsOf) -> tuple[Order, list[Step]]:
    """The first order that works, or else the failure that says most. `first` ends with the module."""
    run = cache(run)
    found = _Search(first, run, versions_of, follows_tests=False).best()
    if found.step.failure and found.step.failure.absent and not found.step.timed_out:
        # The file may ask for a prerequisite in words of its own. Only a load that works shows that.
        tested = _Search(first, run, versions_of, follows_tests=True).best()
        found = found if tested.step.failure else tested
    if not found.step.failure:
        return _without_complaints(found.order, found.steps, run)
    at_first = run(first)[-1]
    if _demands_of(at_first) and at_first.record.levels:
        return first, run(first)  # The prerequisites may lie in a folder that only this load opens.
    return found.order, found.steps


@dataclass(frozen=True)
class _Search:
    """With `follows_tests`, a module that a failing file tested for is taken as its prerequisite."""

    first: Order
    run: OrderRunner
    versions_of: VersionsOf
    follows_tests: bool

    def best(self) -> _Attempt:
        waiting: list[tuple[int, int, int, Picks]] = [(0, 0, 0, {})]
        seen, serial = set(), count(1)
        failures: list[_Attempt] = []
        while waiting and len(failures) < _MAX_ATTEMPTS:
            attempt = self._attempt(heapq.heappop(waiting)[-1])
            if attempt.step.timed_out or not attempt.step.failure:
                return attempt
            failures.append(attempt)
            for picks in self._other_picks(attempt):
                if frozenset(picks.items()) not in seen:
                    seen.add(frozenset(picks.items()))
                    heapq.heappush(waiting, (-attempt.progress, len(picks), next(serial), picks))
        # Last, a prerequisite that another has replaced gets a second turn.
        if _demands_of(failures[0].step):
            insisting = self._attempt({}, turns=2)
            if not insisting.step.failure:
                return insisting
        return min(failures, key=lambda failure: (-failure.progress, bool(_demands_of(failure.step))))

    def _attempt(self, picks: Picks, turns: int = 1) -> _Attempt:
        """Does what the module system asks for, until the module loads or something else goes wrong."""
        commands = [_Command(name) for name in self.first]
        while True:
            attempt = _Attempt(picks, commands, self.run(_names(commands)))
            position = attempt.position
            if not attempt.step.failure or position < len(self.first) - 1 or len(commands) > _MAX_COMMANDS:
                return attempt
            needs = self._needs_after(attempt)
            if narrowed := _narrowed(needs, attempt):
                return self._attempt({**picks, **narrowed}, turns)
            added = [_Command(picks.get(need, need[0]), need, commands[position]) for need in needs]
            if not added or any(attempt.order[:position].count(command.name) >= turns for command in added):
                return attempt
            commands = [*commands[:position], *added, *commands[position:]]

    def _needs_after(self, attempt: _Attempt) -> list[Need]:
        """What to load before the command that failed."""
        failure = attempt.step.failure
        assert failure
        is_last = attempt.position == len(attempt.commands) - 1
        if (failure.kind is FailureKind.CONFLICT and is_last) or failure.kind is FailureKind.VARIANT:
            # Environment Modules loads prerequisites itself. It gives no variant a value, and may pick a
            # default that another rules out.
            has_a_command = {command.need for command in attempt.commands}
            return [each.names for each in _prerequisites(attempt.step) if each.names not in has_a_command]
        if self.follows_tests and failure.absent and failure.kind in (FailureKind.ERROR, FailureKind.STOPPED):
            return [failure.absent]
        return _demands_of(attempt.step)

    def _other_picks(self, attempt: _Attempt) -> Iterator[Picks]:
        """The same picks with one more: first for what led to the failure, then for what came before."""
        suspects = []
        command: _Command | None = attempt.commands[attempt.position]
        while command:
            suspects.append(command)
            command = command.asker
        for suspect in (*suspects, *attempt.commands[: attempt.position]):
            if suspect.need in attempt.picks:
                continue
            for name in suspect.need:
                for option in (name, *self.versions_of(name)):
                    if option != suspect.name and option not in attempt.step.state.loaded:
                        yield {**attempt.picks, suspect.need: option}


def _demands_of(step: Step) -> list[Need]:
    """The prerequisites that the module system wants the user to load."""
    failure = step.failure
    if not failure or failure.kind is not FailureKind.PREREQUISITE:
        return []
    names = tuple(name for name in failure.names if not name.startswith("-"))
    return [names] if failure.any_of and names else [(name,) for name in names]


def _prerequisites(step: Step) -> list[Request]:
    own = [request for request in step.record.requests if request.asker == step.record.target]
    return [request for request in own if request.kind is RequestKind.PREREQUISITE]


def _narrowed(needs: Sequence[Need], attempt: _Attempt) -> Picks:
    """The versions that are now asked for, of packages that were loaded by their bare names."""
    narrowed = {}
    for command in attempt.commands[: attempt.position]:
        for need in needs:
            is_open = command.need and command.need not in attempt.picks
            if is_open and need[0].startswith(f"{command.name}/"):
                narrowed[command.need] = need[0]
    return narrowed


def _without_complaints(order: Order, steps: list[Step], run: OrderRunner) -> tuple[Order, list[Step]]:
    """Among alternatives, Environment Modules fails the command for one that is gone, and loads the next."""
    met = [request.met.name for request in _prerequisites(steps[-1]) if request.met]
    met = [name for name in met if name not in order]
    if steps[-1].state.status and met:
        quieter = (*order[:-1], *met, order[-1])
        ending = run(quieter)
        if not (ending[-1].failure or ending[-1].state.status):
            return quieter, ending
    return order, steps


def _names(commands: Sequence[_Command]) -> Order:
    return tuple(command.name for command in commands)
