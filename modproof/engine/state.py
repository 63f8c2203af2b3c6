"""What the plugin, the built-in checks and the recorder share during one run of pytest."""

from __future__ import annotations

import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import pytest

from modproof.base.errors import InputError
from modproof.base.progress import Progress
from modproof.config.plan import Options, Plan
from modproof.config.site import load_site
from modproof.engine.outcome import Problems
from modproof.survey.survey import Survey, survey_node
from modproof.system.process import Completed
from modproof.system.workers import Budget

SURVEY = pytest.StashKey[Survey]()
RUN_BY_MODPROOF = pytest.StashKey[bool]()  # Set when modproof runs pytest, and not a person.


@dataclass
class Notes:
    """What one check has recorded so far."""

    problems: Problems = field(default_factory=Problems)
    evidence: dict[str, Any] = field(default_factory=dict)
    commands: list[Completed] = field(default_factory=list)  # The commands that a site's check ran.


_NOTES = pytest.StashKey[Notes]()


def notes_of(item: pytest.Item) -> Notes:
    """Returns the notes of this check. They are created on first use."""
    if _NOTES not in item.stash:
        item.stash[_NOTES] = Notes()
    return item.stash[_NOTES]


def survey_of(config: pytest.Config) -> Survey:
    """Returns the run's survey. Under plain pytest it is opened on first use, from pytest's own options."""
    if SURVEY not in config.stash:
        folders = (config.option.modulepath or "").split(":")
        modulepath = tuple(os.path.abspath(folder) for folder in folders if folder)
        cleanup = ExitStack()
        config.add_cleanup(cleanup.close)
        try:
            plan = Plan.make(
                Options(modulepath=modulepath, user=config.option.user), load_site(config.option.site)
            )
            config.stash[SURVEY] = cleanup.enter_context(survey_node(plan, Budget(), Progress()))
        except InputError as problem:
            pytest.exit(str(problem), returncode=pytest.ExitCode.USAGE_ERROR)
    return config.stash[SURVEY]
