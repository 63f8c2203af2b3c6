"""The pytest plugin: hands each check its subjects, and lets a bare `pytest checks/` run.

A check gets one subject by naming an argument. Sites use `module` and `user`; the rest are for
the built-in checks.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pytest

from modproof.base.errors import InputError
from modproof.base.progress import Progress
from modproof.config.plan import Options, Plan
from modproof.config.site import load_site
from modproof.engine.handles import Loaded, User, require_present
from modproof.engine.outcome import Outcome, error, not_applicable
from modproof.results.model import Key, Status
from modproof.survey.survey import Survey, survey_node
from modproof.system.workers import Budget

SURVEY = pytest.StashKey[Survey]()
EVIDENCE = pytest.StashKey[dict[str, Any]]()
_Subjects = Callable[[Survey], Sequence[tuple[Any, Key]]]


def _pairs(survey: Survey) -> list[tuple[Any, Key]]:
    gpus = (pair.card.index if pair.card else None for pair in survey.pairs)
    return [
        (pair, pair.kit.entry.key("", gpu) if pair.kit else Key("", gpu=gpu))
        for pair, gpu in zip(survey.pairs, gpus)
    ]


# By argument name: each subject, with the module and GPU that its result is filed under.
SUBJECTS: dict[str, _Subjects] = {
    "module": lambda survey: [
        (Loaded(survey, each), each.key("")) for each in survey.entries if each.selected
    ],
    "entry": lambda survey: [(each, each.key("")) for each in survey.entries],
    "commanded": lambda survey: [(each, each.key("")) for each in survey.commands],
    "required": lambda survey: [
        (name, Key("", name)) for name in survey.plan.site.required_modules() if survey.plan.selects(name)
    ],
    "kit": lambda survey: [(each, each.entry.key("")) for each in survey.kits],
    "card": lambda survey: [(each, Key("", gpu=each.index)) for each in survey.gpus.cards],
    "pair": _pairs,
}
_KEYS = pytest.StashKey[dict[int, Key]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("modproof")
    group.addoption("--site", type=Path, help="site file")
    group.addoption("--modulepath", help="module trees, as DIR[:DIR]")
    group.addoption("--user", help="whom to check as when started by root")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "modules(*patterns): the modules that a check is about")
    config.addinivalue_line("markers", "scope(name): whether a failure is the node's or the stack's")
    config.addinivalue_line("markers", "bench: a benchmark, which runs only when asked for")
    config.stash[_KEYS] = {}


def _survey(config: pytest.Config) -> Survey:
    if SURVEY not in config.stash:
        option, stack = config.option, ExitStack()
        config.add_cleanup(stack.close)
        folders = (option.modulepath or "").split(":")
        options = Options(
            modulepath=tuple(str(Path(each).absolute()) for each in folders if each), user=option.user
        )
        try:
            plan = Plan.make(options, load_site(option.site))
            config.stash[SURVEY] = stack.enter_context(survey_node(plan, Budget(), Progress()))
        except InputError as problem:
            pytest.exit(str(problem), returncode=pytest.ExitCode.USAGE_ERROR)
    return config.stash[SURVEY]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "collective" in metafunc.fixturenames:
        metafunc.parametrize(
            "collective", [each.value for each in _survey(metafunc.config).plan.site.bench.nccl.collectives]
        )
    if "perftest" in metafunc.fixturenames:
        metafunc.parametrize("perftest", _survey(metafunc.config).plan.site.bench.nvshmem.tests)
    for name in SUBJECTS.keys() & set(metafunc.fixturenames):
        subjects = SUBJECTS[name](_survey(metafunc.config))
        for marker in metafunc.definition.iter_markers("modules"):
            subjects = [
                each
                for each in subjects
                if any(fnmatchcase(each[1].module or "", glob) for glob in marker.args)
            ]
        metafunc.config.stash[_KEYS].update((id(subject), key) for subject, key in subjects)
        ids = [
            f"{key.module or ''}{'' if key.gpu is None else f' GPU {key.gpu}'}".strip() for _, key in subjects
        ]
        metafunc.parametrize(name, [subject for subject, _ in subjects] or [None], ids=ids or ["none"])


def parameters(item: pytest.Item) -> dict[str, Any]:
    return dict(item.callspec.params) if hasattr(item, "callspec") else {}


def subject_key(item: pytest.Item) -> Key | None:
    """None for a check that has no subject on this node."""
    subjects = [value for name, value in parameters(item).items() if name in SUBJECTS]
    return item.config.stash[_KEYS].get(id(subjects[0])) if subjects else Key("")


@pytest.fixture(scope="session")
def survey(pytestconfig: pytest.Config) -> Survey:
    return _survey(pytestconfig)


@pytest.fixture(scope="session")
def user(survey: Survey) -> User:
    return User(survey)


@pytest.fixture
def evidence(request: pytest.FixtureRequest) -> dict[str, Any]:
    """What a check puts here goes into its result."""
    kept: dict[str, Any] = request.node.stash.setdefault(EVIDENCE, {})
    return kept


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    with _in_pytests_terms(item):
        yield
        given = parameters(item)
        if item.get_closest_marker("bench") and _is_bare(item) and "bench" not in item.config.option.markexpr:
            not_applicable("not-applicable", "benchmarks run only with -m bench")
        if "module" in given and given["module"] is None and not _survey(item.config).plan.options.patterns:
            error("no-modules", "the check is about modules, and none of them exists")
        if subject_key(item) is None:
            not_applicable("not-applicable", "there is nothing of the kind on this node")
        if "module" in given:
            require_present(given["module"]._entry)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    with _in_pytests_terms(item):
        yield


def _is_bare(item: pytest.Item) -> bool:
    return not item.config.pluginmanager.has_plugin("modproof-recorder")


@contextmanager
def _in_pytests_terms(item: pytest.Item) -> Iterator[None]:
    try:
        yield
    except Outcome as outcome:
        if not _is_bare(item):
            raise
        if outcome.status is Status.NOT_APPLICABLE:
            pytest.skip(outcome.message)
        if outcome.status is not Status.WARN:
            raise pytest.fail.Exception(str(outcome), pytrace=False) from None
        warnings.warn(str(outcome), stacklevel=1)
