"""Loads one module as a user does, with a separate command for each parent and prerequisite."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from modproof.base.text import one_line
from modproof.observe.modules.command import Runner, Step, run_plainly, step_of
from modproof.observe.modules.failure import FailureKind
from modproof.observe.modules.inputs import READ, TESTED, Inputs
from modproof.observe.modules.job_script import failing_command, job_script_problem
from modproof.observe.modules.load import Load
from modproof.observe.modules.load_environment import (
    digests_of,
    paths_in,
    root_of,
    search_paths_of,
    secrets_in,
)
from modproof.observe.modules.load_orders import Order, VersionsOf, find_order
from modproof.observe.modules.other_shells import depends_on_the_shell, problem_in
from modproof.observe.modules.record import Record
from modproof.observe.modules.requests import RequestKind
from modproof.observe.modules.session import Session
from modproof.observe.modules.shell import ShellState, entries, runs_a_command
from modproof.observe.modules.swaps import Swap, find_swaps
from modproof.system.workers import sign_of_life

_MAX_KEPT_STEPS = 256
_MAX_VARIANT_TRIES = 16
_LEAVES_SET_E = "it leaves `set -e` on, so the next command that fails ends the user's shell"


def load(session: Session, names: Sequence[str], *, whole_env: bool = False) -> Load:
    """Loads the last name after the others, without the fast path.

    The module system starts again for each command.
    """
    return Loader(session).load(names, whole_env=whole_env)


class Loader:
    """Loads modules in one worker. It caches the shell states after parents and prerequisites."""

    def __init__(
        self, session: Session, runner: Runner | None = None, versions_of: VersionsOf = lambda _: ()
    ) -> None:
        self._session = session
        self._runner = runner or partial(run_plainly, session)
        self._versions_of = versions_of
        self._starts = {after_login: session.start(after_login=after_login) for after_login in (False, True)}
        self._kept_steps: OrderedDict[tuple[bool, Order], Step] = OrderedDict()
        self._inputs: list[Inputs] = []  # The inputs of every command that the current load depends on.

    def load(self, names: Sequence[str], *, whole_env: bool = False) -> Load:
        """Loads the last name after the others, and after any prerequisites that it turns out to have."""
        load, _ = self._search(tuple(names))
        return load if whole_env else replace(load, env=search_paths_of(load.env, self._session))

    def examine(self, names: Sequence[str]) -> Load:
        """Loads a module like `load`, looks for swaps, and tries it in a job script and in other shells."""
        load, steps = self._search(tuple(names))
        if load.succeeded:
            load = self._in_other_shells(replace(load, swaps=self._swaps(load, steps)), steps)
            load = self._in_a_job_script(load, steps)
        return replace(load, env=search_paths_of(load.env, self._session), inputs=self._all_inputs(load))

    def _search(self, names: Order) -> tuple[Load, list[Step]]:
        """Finds an order that works after a purge or, failing that, with the login's modules still loaded."""
        self._inputs = []
        after_login = False
        order, steps = find_order(names, partial(self._run, after_login=False), self._versions_of)
        if steps[-1].failure and self._session.login_env and not steps[-1].timed_out:
            run_after_login = partial(self._run, after_login=True)
            login_order, login_steps = find_order(names, run_after_login, self._versions_of)
            if not login_steps[-1].failure:
                order, steps, after_login = login_order, login_steps, True
        return replace(_load_from(order, steps[-1], self._session), after_login=after_login), steps

    def _run(self, order: Order, *, after_login: bool) -> list[Step]:
        """Runs the commands until one fails."""
        state = self._starts[after_login]
        steps: list[Step] = []
        for position, name in enumerate(order):
            key = (after_login, order[: position + 1])
            step = self._kept_steps.get(key) or self._step_with_variants(state, name)
            self._inputs.append(step.inputs)
            if position < len(order) - 1:
                self._keep(key, step)
            steps.append(step)
            if step.failure:
                break
            state = step.state
        return steps

    def _step_with_variants(self, before: ShellState, name: str) -> Step:
        """Runs one command. Each variant with no default gets its first value with which the module loads."""
        waiting: list[tuple[str, ...]] = [(name,)]
        tried: list[Step] = []
        while waiting and len(tried) < _MAX_VARIANT_TRIES:
            if self._inputs or tried:  # Each command after the first also gets the full time limit.
                sign_of_life()
            words = waiting.pop(0)
            step = step_of(self._session, before, words, self._runner(before, words))
            if tried:
                step = replace(step, inputs=tried[-1].inputs.joined(step.inputs))
            failure = step.failure
            if failure is None or step.timed_out:
                return step
            tried.append(step)
            if failure.kind is FailureKind.VARIANT and len(failure.chain) == 1:
                variant, *values = failure.names
                if not any(word.startswith(f"{variant}=") for word in words):
                    waiting[:0] = [(*words, f"{variant}={value}") for value in values]
        return tried[-1]

    def _keep(self, key: tuple[bool, Order], step: Step) -> None:
        self._kept_steps[key] = step
        self._kept_steps.move_to_end(key)
        if len(self._kept_steps) > _MAX_KEPT_STEPS:
            self._kept_steps.popitem(last=False)

    def _swaps(self, load: Load, steps: Sequence[Step]) -> tuple[Swap, ...]:
        if not any(step.record.has_unloaded for step in steps):
            return ()

        def load_after_replacement(swap: Swap) -> Record | None:
            end = load.asked.index(swap.asker) if swap.asker in load.asked else -1
            earlier = load.asked[:end]
            last = self._run((*earlier, swap.replacement, swap.asker), after_login=load.after_login)[-1]
            return None if last.failure else last.record

        record = Record(note for step in steps for note in step.notes)
        return find_swaps(record, load.loaded, load_after_replacement)

    def _in_other_shells(self, load: Load, steps: Sequence[Step]) -> Load:
        """Returns the load with its problems in the other login shells, if it may depend on the shell."""
        session, last = self._session, steps[-1]
        if not (session.other_shells and load.clean):
            return load
        if not depends_on_the_shell(last, self._state_before_last_step(load, steps)):
            return load
        start = self._starts[load.after_login]
        outcomes = [problem_in(shell, session, start, steps) for shell in session.other_shells]
        problems = tuple(problem for problem in outcomes if problem)
        if problems or last.record.own.asked_for_the_shell:
            self._inputs.append(Inputs(varies="what it does depends on the shell"))
        return replace(load, shell_problems=problems)

    def _in_a_job_script(self, load: Load, steps: Sequence[Step]) -> Load:
        """Returns the load with the warning or the job script problem that its shell commands cause.

        Assignments cannot fail, so a module is tested only if its shell code runs commands.
        """
        session, last = self._session, steps[-1]
        if load.status or load.printed or load.warning or not any(map(runs_a_command, last.record.own.code)):
            return load
        before = self._state_before_last_step(load, steps)
        if last.stderr.strip() and (message := failing_command(session, before, last.words)):
            return replace(load, warning=message)
        commands = [step.words for step in steps]
        return replace(
            load, job_problem=job_script_problem(session, self._starts[load.after_login], commands)
        )

    def _state_before_last_step(self, load: Load, steps: Sequence[Step]) -> ShellState:
        """Returns the shell's state before the last command."""
        return steps[-2].state if len(steps) > 1 else self._starts[load.after_login]

    def _all_inputs(self, load: Load) -> Inputs:
        """Returns the inputs of all commands of the current load.

        The files and names of the loaded modules are left out, because the load lists them already.
        """
        combined = reduce(Inputs.joined, self._inputs)
        own_files = {use + path for path in load.files for use in (READ, TESTED)}
        own_names = set(load.loaded)
        return replace(
            combined,
            files={use: state for use, state in combined.files.items() if use not in own_files},
            names=tuple(name for name in combined.names if name not in own_names),
        )


def _load_from(order: Order, step: Step, session: Session) -> Load:
    """Builds the load from the last step of an order."""
    record, env = step.record, step.state.env
    needs, pinned = _needs_in(record)
    # The site's code may read a variable before the modulefile runs.
    read = {**record.actions[""].variables, **record.own.variables}
    has_tested = any(test.asker == record.target for test in record.loaded_tests)
    return Load(
        order,
        status=step.state.status,
        loaded=step.state.loaded,
        files=entries(env, "_LMFILES_"),
        env=env,
        root=root_of(order[-1], env, session.env),
        settings={name: paths_in(name, [value], session) for name, value in record.own.settings.items()},
        additions={name: paths_in(name, values, session) for name, values in record.own.additions.items()},
        functions={name: session.scratch.scrub(code) for name, code in record.own.functions.items()},
        variants=step.words[1:],
        needs=needs,
        pinned=pinned,
        opened=tuple(map(session.scratch.scrub, record.own.levels)),
        levels=tuple(level for level in record.levels if not level.startswith(session.scratch.top)),
        includes=tuple(record.own.includes),
        reads_its_parents=has_tested or not record.own.variables.items() <= session.env.items(),
        is_personal=record.own.is_personal or any(session.env["USER"] in each for each in read.values()),
        failure=step.failure,
        said=one_line(step.stderr) if step.state.status else "",
        printed=step.printed,
        warning=_LEAVES_SET_E if step.state.exits_at_errors else session.scratch.scrub(record.warning),
        read_stdin=step.read_stdin,
        timed_out=step.timed_out,
        digests=digests_of(env, session),
        secrets=secrets_in(env, session),
    )


def _needs_in(record: Record) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the modules that the module asked for or found loaded, and those that it named exactly."""
    needs: list[str] = []
    pinned = []
    for request in record.requests:
        if request.asker != record.target or not record.target:
            continue
        met = request.met
        needs += [met.met_by] if met else request.names
        is_the_only_choice = len(request.options) == 1 and request.kind is not RequestKind.TRY
        if met and met.wanted == met.met_by and is_the_only_choice:
            pinned.append(met.met_by)
    for asker, name, met_by in record.loaded_tests:
        if asker == record.target and met_by:
            needs.append(met_by)
            if name == met_by:
                pinned.append(name)
    return tuple(dict.fromkeys(needs)), tuple(dict.fromkeys(pinned))
