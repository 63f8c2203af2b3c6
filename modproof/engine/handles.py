"""What a site's check is given: ways to run commands as the checking user."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial

from modproof.engine.outcome import blocked, error, known
from modproof.observe.installs.install import Install
from modproof.observe.modules.load import Load, load
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.survey import Survey
from modproof.system.process import Completed


class User:
    """The checking user, with no module loaded."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    @property
    def env(self) -> Mapping[str, str]:
        return self._survey.session.env

    def run(self, *args: str) -> Completed:
        """Runs a command with no shell. One that outlasts --timeout ends the check as an error."""
        work = partial(self._survey.session.run, [str(arg) for arg in args], self.env)
        done = known(self._survey.context.one(Completed, work))
        if done.timed_out:
            error("timeout", f"{args[0]} did not end in time")
        return done


class Loaded(User):
    """The checking user, with one module loaded."""

    def __init__(self, survey: Survey, entry: ModuleFacts) -> None:
        super().__init__(survey)
        self._entry = entry
        self.name = entry.name

    def __repr__(self) -> str:
        return self.name

    @property
    def root(self) -> str | None:
        """The install folder, if the module names one."""
        return self._entry.loaded.root if self._entry.loaded else None

    @cached_property
    def env(self) -> Mapping[str, str]:
        require_present(self._entry)
        work = partial(load, self._survey.session, self._entry.load_order, whole_env=True)
        again = known(self._survey.context.one(Load, work, 2))
        if not again.succeeded:
            error("not-loaded", "it loaded once, and not a second time")
        return again.env


def require_present(entry: ModuleFacts) -> Install:
    """Blocks the check unless the module loads and its software is there."""
    if not entry.loaded:
        blocked("it does not load", entry.key("load"))
    if not isinstance(entry.install, Install) or entry.install.root_gap:
        blocked("its software is out of reach", entry.key("paths"))
    return entry.install
