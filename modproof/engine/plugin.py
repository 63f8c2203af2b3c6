"""The pytest plugin. It provides the fixtures and marks of site checks, and lets plain pytest run checks."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NoReturn

import pytest

from modproof.engine.fixtures import Loaded, Node, User, new_work_folder, timeout_of
from modproof.engine.outcome import (
    CheckEnded,
    blocked,
    end_with_error,
    not_applicable,
    require_gpus,
    require_install,
)
from modproof.engine.state import RUN_BY_MODPROOF, notes_of, survey_of
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.modules.discovery import survey_stack
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.process import Completed
from modproof.system.workers import Unknown

# The only parameter name that we reserve. It goes unused if a site defines its own `module`.
MODULE_PARAMETER = "_modproof_module"
_CURRENT_ITEM = pytest.StashKey[pytest.Item]()
_LOADED = pytest.StashKey[dict[ModuleFacts, Loaded]]()
_STACKS = pytest.StashKey[dict[tuple[str, ...], Stack]]()
_MARKS = (
    "modules(*patterns): the modules that a check is about",
    "scope(name): whether a failure is the node's or the stack's",
    "gpu: a check for nodes with an NVIDIA GPU that this run may use",
    "bench: a benchmark, which runs only when asked for",
)


@pytest.fixture(scope="session")
def user(pytestconfig: pytest.Config) -> User:
    """The checking user, with no module loaded."""
    return User(survey_of(pytestconfig).context, _command_log(pytestconfig))


@pytest.fixture
def module(pytestconfig: pytest.Config, _modproof_module: ModuleFacts | None) -> Loaded:
    """The checking user with one module loaded. The check runs once for each module."""
    survey = survey_of(pytestconfig)
    if _modproof_module is None:
        _end_for_lack_of_modules(pytestconfig)
    require_install(_modproof_module)
    loaded = Loaded(survey.context, _command_log(pytestconfig), _modproof_module)
    # Checks of the same module share one load.
    return pytestconfig.stash.setdefault(_LOADED, {}).setdefault(_modproof_module, loaded)


@pytest.fixture(scope="session")
def node(pytestconfig: pytest.Config) -> Node:
    """The node's name and GPUs."""
    survey = survey_of(pytestconfig)
    if isinstance(survey.gpus.bus, Unknown):  # An empty list would pass any check of each GPU.
        blocked("its GPUs could not be listed", Key(Check.GPUS))
    return Node(survey.plan.node, tuple(gpu.record() for gpu in survey.gpus.all))


@pytest.fixture
def work_folder(pytestconfig: pytest.Config) -> Path:
    """An empty folder in which both the check and the checking user can write."""
    return new_work_folder(survey_of(pytestconfig).context)


@pytest.fixture
def evidence(request: pytest.FixtureRequest) -> dict[str, Any]:
    """A dict whose contents go into the check's result."""
    return notes_of(request.node).evidence


def pytest_addoption(parser: pytest.Parser) -> None:
    """Adds the options that plain pytest needs to open a survey."""
    group = parser.getgroup("modproof")
    group.addoption("--site", type=Path, help="site file")
    group.addoption("--modulepath", help="module trees, as DIR[:DIR]")
    group.addoption("--user", help="whom to check as when started by root")


def pytest_configure(config: pytest.Config) -> None:
    """Registers our marks."""
    for mark in _MARKS:
        config.addinivalue_line("markers", mark)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Runs a check that takes our `module` once for each module that its marks allow."""
    if MODULE_PARAMETER not in metafunc.fixturenames:
        return
    modules = _modules_for(metafunc.definition)
    if modules:
        metafunc.parametrize(MODULE_PARAMETER, modules, ids=[module.name for module in modules])
    else:  # The check still runs once, to report that none of its modules was found.
        metafunc.parametrize(MODULE_PARAMETER, [None], ids=["none"])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    """Reports to plain pytest a check that ends before it is called."""
    item.config.stash[_CURRENT_ITEM] = item
    with _as_pytest_outcome(item):
        yield


# This is not part of the wrapper above, because a wrapper that raises before it yields keeps pytest's own
# wrappers from starting.
@pytest.hookimpl(specname="pytest_runtest_setup", tryfirst=True)
def pytest_runtest_setup_marks(item: pytest.Item) -> None:
    """Ends a check whose marks exclude it on this node, before its fixtures are made."""
    benchmarks_asked_for = RUN_BY_MODPROOF in item.config.stash or "bench" in item.config.option.markexpr
    if item.get_closest_marker("bench") and not benchmarks_asked_for:
        not_applicable(Cause.NOT_APPLICABLE, "benchmarks run only with -m bench")
    if item.get_closest_marker("gpu"):
        require_gpus(survey_of(item.config).gpus)
    takes_no_module = MODULE_PARAMETER not in getattr(item, "fixturenames", ())
    if takes_no_module and item.get_closest_marker("modules") and not _modules_for(item):
        _end_for_lack_of_modules(item.config)
    if marked_scope(item) not in ("node", "stack"):
        end_with_error(Cause.CHECK_CRASHED, f"the scope '{marked_scope(item)}' is neither 'node' nor 'stack'")


def marked_scope(item: pytest.Item) -> str:
    """Returns the word in a check's `scope` mark, in lower case. Without the mark it is `stack`."""
    mark = item.get_closest_marker("scope")
    words = [*mark.args, *mark.kwargs.values()] if mark else []
    return str(words[0]).lower() if words else "stack"


def _modules_for(check: pytest.Item) -> list[ModuleFacts]:
    """Returns the modules that a site's check runs for, according to its `modules` marks."""
    marks = list(check.iter_markers("modules"))
    survey = survey_of(check.config)
    stack = survey.stack
    if survey.plan.options.node_only and marks and marked_scope(check) == "node":
        stack = _stack_of(check.config, marks[0].args)
    modules = [module for module in stack.wanted if module.selected and _fits_all(module, marks)]
    if survey.plan.options.node_only:  # Such a run has no result that explains a broken module.
        return [module for module in modules if not _is_known_to_be_broken(module)]
    return modules


def _fits_all(module: ModuleFacts, marks: list[pytest.Mark]) -> bool:
    return all(any(fnmatchcase(module.name, glob) for glob in mark.args) for mark in marks)


def _stack_of(config: pytest.Config, globs: tuple[str, ...]) -> Stack:
    """Loads the modules that a check of the node names. This is for --node-only, which loads no stack."""
    stacks = config.stash.setdefault(_STACKS, {})
    if globs not in stacks:
        survey = survey_of(config)
        plan = replace(survey.plan, options=replace(survey.plan.options, patterns=globs, store=None))
        stacks[globs] = survey_stack(replace(survey.context, plan=plan), has_driver=bool(survey.gpus.usable))
        if unseen := stacks[globs].missing_listings:
            raise LookupError(f"its modules could not be listed: {unseen[0].message}")
    return stacks[globs]


def _is_known_to_be_broken(module: ModuleFacts) -> bool:
    last_step = module.install if module.loaded else module.load
    return not (module.is_present or (module.listed and isinstance(last_step, Unknown)))


def _end_for_lack_of_modules(config: pytest.Config) -> NoReturn:
    options = survey_of(config).plan.options
    if options.node_only:
        not_applicable(Cause.NOT_APPLICABLE, "--node-only found none of its modules working")
    if options.patterns:
        not_applicable(Cause.NOT_APPLICABLE, "none of its modules was asked for")
    marks = list(config.stash[_CURRENT_ITEM].iter_markers("modules"))
    for module in survey_of(config).stack.skipped:
        if _fits_all(module, marks):
            not_applicable(Cause.SKIPPED, f"{module.name}: {module.why_skipped}")
    end_with_error(Cause.NO_MODULES, "the check is about modules, and none of them exists")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Reports a check's problems to plain pytest."""
    with _as_pytest_outcome(item):
        yield


def _command_log(config: pytest.Config) -> Callable[[Completed], None]:
    """Returns a function that records a command for the check that is running now.

    One `User` serves several checks, so it cannot keep the commands itself.
    """

    def note(done: Completed) -> None:
        notes = notes_of(config.stash[_CURRENT_ITEM])
        notes.commands.append(done)
        if done.timed_out:  # Record it here too, since the check may catch the exception.
            notes.problems.add(timeout_of(done))

    return note


@contextmanager
def _as_pytest_outcome(item: pytest.Item) -> Iterator[None]:
    """Under plain pytest, turns problems into its failures, warnings and skips."""
    if RUN_BY_MODPROOF in item.config.stash:
        yield
        return
    problems = notes_of(item).problems
    try:
        yield
    except CheckEnded as ended:
        problems.add(ended.problem)
    _report_to_pytest(problems.found)


def _report_to_pytest(problems: list[Problem]) -> None:
    statuses = {problem.status for problem in problems}
    text = "\n".join(f"{problem.cause}: {problem.message}" for problem in problems)
    if statuses & {Status.FAIL, Status.ERROR}:
        pytest.fail(text, pytrace=False)
    elif Status.WARN in statuses:
        warnings.warn(text, stacklevel=1)
    elif problems:
        pytest.skip(problems[0].message)
