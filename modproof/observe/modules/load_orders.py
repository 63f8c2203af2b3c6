"""Searches for an order of commands, and for versions of prerequisites, with which a module loads."""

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
Need = tuple[str, ...]  # Any one of these names meets the need. A name may have no version.
# The name that was chosen for each need. For a need that is not listed, its first name is loaded unchanged.
Picks = dict[Need, str]
OrderRunner = Callable[[Order], list[Step]]  # Runs the commands until one fails.
VersionsOf = Callable[[str], Sequence[str]]  # The full names for a bare one, newest first.
_MAX_ATTEMPTS = 64
_MAX_COMMANDS = 100


@dataclass(frozen=True, eq=False)
class _Command:
    """One `module load` in an order, with the need that it meets and the command that has this need."""

    name: str
    need: Need = ()
    asker: _Command | None = None


@dataclass(frozen=True)
class _Attempt:
    """The commands that were tried with one set of picks, and their outcomes."""

    picks: Picks
    commands: list[_Command]
    steps: list[Step]

    @property
    def order(self) -> Order:
        return _names(self.commands)

    @property
    def position(self) -> int:
        """The index of the last command that ran."""
        return len(self.steps) - 1

    @property
    def step(self) -> Step:
        """The outcome of the last command that ran."""
        return self.steps[-1]

    @property
    def progress(self) -> int:
        """How many of the module's own prerequisites were reached."""
        return sum(command.asker is self.commands[-1] for command in self.commands[: len(self.steps)])


def find_order(first: Order, run: OrderRunner, versions_of: VersionsOf) -> tuple[Order, list[Step]]:
    """Returns the first order that works, or else the order with the most informative failure.

    The steps of that order are returned too. `first` is the order to start from, and ends with the module.
    """
    run = cache(run)
    found = _Search(first, run, versions_of, follows_tests=False).best()
    if found.step.failure and found.step.failure.absent and not found.step.timed_out:
        # The modulefile may test for a prerequisite and print its own message. Try loading what it tested
        # for. This is only a guess, so use the result only if the load then works.
        tested = _Search(first, run, versions_of, follows_tests=True).best()
        found = found if tested.step.failure else tested
    if not found.step.failure:
        return _order_with_status_zero(found.order, found.steps, run)
    at_first = run(first)[-1]
    if _demanded_prerequisites(at_first) and at_first.record.levels:
        # The prerequisites may be in a folder that only this load adds to MODULEPATH.
        return first, run(first)
    return found.order, found.steps


@dataclass(frozen=True)
class _Search:
    """A search through the versions of prerequisites.

    With `follows_tests`, a module that a failing modulefile tested for is treated as its prerequisite.
    """

    first: Order
    run: OrderRunner
    versions_of: VersionsOf
    follows_tests: bool

    def best(self) -> _Attempt:
        """Returns the first attempt that works or times out, or else the failed attempt that got furthest."""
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
        # Finally, allow a prerequisite to be loaded twice, in case another prerequisite replaced it.
        if _demanded_prerequisites(failures[0].step):
            with_repeats = self._attempt({}, turns=2)
            if not with_repeats.step.failure:
                return with_repeats
        return min(
            failures, key=lambda failure: (-failure.progress, bool(_demanded_prerequisites(failure.step)))
        )

    def _attempt(self, picks: Picks, turns: int = 1) -> _Attempt:
        """Adds the prerequisites that are asked for, until the module loads or another error occurs.

        `turns` is how many times one prerequisite may be loaded.
        """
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
        """Returns the needs to load before the command that failed."""
        failure = attempt.step.failure
        assert failure
        is_last = attempt.position == len(attempt.commands) - 1
        if (failure.kind is FailureKind.CONFLICT and is_last) or failure.kind is FailureKind.VARIANT:
            # Environment Modules loads prerequisites itself. But it gives no value to a variant, and it may
            # pick a default version that conflicts with another module. So give each prerequisite its own
            # command.
            has_a_command = {command.need for command in attempt.commands}
            return [each.names for each in _prerequisites(attempt.step) if each.names not in has_a_command]
        if self.follows_tests and failure.absent and failure.kind in (FailureKind.ERROR, FailureKind.STOPPED):
            return [failure.absent]
        return _demanded_prerequisites(attempt.step)

    def _other_picks(self, attempt: _Attempt) -> Iterator[Picks]:
        """Yields the attempt's picks, each time with one more pick added.

        It first varies the commands that led to the failure, and then the commands that ran earlier.
        """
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


def _demanded_prerequisites(step: Step) -> list[Need]:
    """Returns the prerequisites that the module system wants the user to load."""
    failure = step.failure
    if not failure or failure.kind is not FailureKind.PREREQUISITE:
        return []
    names = tuple(name for name in failure.names if not name.startswith("-"))
    return [names] if failure.any_of and names else [(name,) for name in names]


def _prerequisites(step: Step) -> list[Request]:
    """Returns the prerequisites that the step's own module declared."""
    own = [request for request in step.record.requests if request.asker == step.record.target]
    return [request for request in own if request.kind is RequestKind.PREREQUISITE]


def _narrowed(needs: Sequence[Need], attempt: _Attempt) -> Picks:
    """Returns picks for packages that were loaded without a version, and now need a specific one."""
    narrowed = {}
    for command in attempt.commands[: attempt.position]:
        for need in needs:
            is_unpicked = command.need and command.need not in attempt.picks
            if is_unpicked and need[0].startswith(f"{command.name}/"):
                narrowed[command.need] = need[0]
    return narrowed


def _order_with_status_zero(order: Order, steps: list[Step], run: OrderRunner) -> tuple[Order, list[Step]]:
    """Tries to improve an order that loads the module but ends with a failing status.

    If one of several alternative prerequisites is missing, Environment Modules loads the next but fails the
    command. Loading that alternative first avoids the failure.
    """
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
