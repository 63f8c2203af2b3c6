"""Finds what each module did during a load, from the notes of trace_loads.lua and trace_loads.tcl."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from modproof.base.text import one_line
from modproof.observe.modules.failure import Failure, FailureKind
from modproof.observe.modules.notes import Note
from modproof.observe.modules.requests import LoadedTest, Option, Request, RequestKind

_WORDS_OF_AN_OPTION = len(Option._fields)
_LUA_LINE = re.compile(r'(?s)\[string ".*?"\]:(\d+):')  # This is how Lua names a line of a modulefile.
# Tcl has no error code for syntax errors, so they are recognised by their text.
_TCL_PARSE_ERROR = re.compile(r'missing (close-|"|\))|extra characters after')


@dataclass
class Actions:
    """What one modulefile did, apart from its requests."""

    variables: dict[str, str] = field(default_factory=dict)  # The variables that it read, with their values.
    messages: list[str] = field(default_factory=list)  # What it printed for the user.
    refusals: list[str] = field(default_factory=list)  # The errors that it raised on purpose.
    code: list[str] = field(default_factory=list)  # What it gave the user's shell to run.
    executes: bool = False  # Some of `code` came from Lua's `execute`, so it is meant as code.
    families: set[str] = field(default_factory=set)  # Lmod keeps only one module of each family loaded.
    levels: list[str] = field(default_factory=list)  # The folders that it added to MODULEPATH.
    includes: list[str] = field(default_factory=list)  # The files whose code it ran.
    # The next three fields are filled only for the module that was asked for.
    settings: dict[str, str] = field(default_factory=dict)  # The variables that it set.
    additions: dict[str, list[str]] = field(default_factory=dict)  # What it added to each search path.
    functions: dict[str, str] = field(default_factory=dict)  # The code of its shell functions and aliases.
    is_personal: bool = False  # It asked who the user is, or ran a command that may have asked.
    asked_for_the_shell: bool = False
    # It defined something whose form depends on the shell, such as an alias or a function.
    wrote_for_each_shell: bool = False


class Record:
    """The modules that one or more commands evaluated, and what each module did.

    Each note goes to the method for its first word: the note `enter` goes to `_on_enter`. `actions` has an
    entry for each module, and the entry "" for what happened before the first module.
    """

    def __init__(self, notes: Iterable[Note] = (), modulepath: str = "") -> None:
        self.is_traced = False
        self.target = ""  # The module that the first command led to.
        self.evaluated: list[str] = []
        self.files: list[str] = []
        self.requests: list[Request] = []  # Requests of modules that were unloaded again are removed.
        self.loaded_tests: list[LoadedTest] = []
        self.has_unloaded = False
        self.warning = ""
        self.actions: dict[str, Actions] = defaultdict(Actions)
        self._modulepath = set(modulepath.split(":"))
        # The modules that are being evaluated. Each one is loading the next.
        self._chain: list[str] = []
        self._last_finished = ""
        self._failures: list[Failure] = []
        self._failed_chains: list[tuple[str, ...]] = []
        self._forbidden: dict[str, str] = {}
        self._has_syntax_error = False
        for kind, *details in notes:
            if listener := _LISTENERS.get(kind):
                listener(self, *details)

    @property
    def own(self) -> Actions:
        """The actions of the module that was asked for, without those of its dependencies."""
        return self.actions[self.target]

    @property
    def levels(self) -> tuple[str, ...]:
        """The folders that any module added to MODULEPATH."""
        return tuple(level for actions in self.actions.values() for level in actions.levels)

    @property
    def has_failures(self) -> bool:
        """Whether the module system met an error, or a request that it could not meet."""
        return bool(self._failures)

    def failure(self, name: str) -> Failure:
        """Returns why the command that loads this name failed."""
        failure = self._main_failure()
        if self._target_was_not_found(failure):
            failure = replace(failure, kind=FailureKind.MISSING, names=(name,))
        failure = self._explained_by_forbidden_modules(failure)
        actions = self.actions[failure.culprit]
        return replace(
            failure,
            own_words=one_line(" ".join(actions.messages)),
            absent=self._tested_and_absent(failure),
            lost_levels=tuple(level for level in actions.levels if not os.path.isdir(level)),
        )

    def _target_was_not_found(self, failure: Failure) -> bool:
        """Returns whether the module system did not find the module that the command named."""
        # Environment Modules only reports an error, and evaluates no modulefile.
        if failure.kind is FailureKind.STOPPED and failure.text and not self.evaluated:
            return True
        # Lmod looks the name up again after the module has replaced another. The user's own request,
        # which has no asker, then stays unmet.
        is_unmet = any(not (request.asker or request.met) for request in self.requests)
        return is_unmet and not self._failures

    def _explained_by_forbidden_modules(self, failure: Failure) -> Failure:
        """Returns a FORBIDDEN failure if this failure concerns a forbidden module, or else the failure."""
        for module, text in self._forbidden.items():
            if any(f"{module}/".startswith(f"{name}/") for name in failure.names or [failure.culprit]):
                chain = failure.chain if module == failure.culprit else (*failure.chain, module)
                failure = Failure(FailureKind.FORBIDDEN, text, chain)
        return failure

    def _tested_and_absent(self, failure: Failure) -> tuple[str, ...]:
        """Returns the modules that the failing modulefile tested for and did not find, the last test first.

        Modules that any modulefile requested are left out.
        """
        # A crash does not tell users about a prerequisite, even if loading one would avoid the crash.
        if failure.is_a_crash:
            return ()
        requested = {name for request in self.requests for name in request.names}
        absent = []
        for test in reversed(self.loaded_tests):
            if test.asker == failure.culprit and not test.met_by and test.name not in requested:
                absent.append(test.name)
        return tuple(dict.fromkeys(absent))

    def _main_failure(self) -> Failure:
        """Returns the failure that explains the others."""
        failures = [failure for failure in self._failures if not self._was_found_later(failure)]
        if not failures:
            return Failure(FailureKind.STOPPED, chain=tuple(self._chain))
        return _merged(_failures_of_the_file_at_fault(failures))

    def _was_found_later(self, failure: Failure) -> bool:
        """Returns whether a module that was missing at first was loaded later.

        Lmod postpones a module that it does not find, in case MODULEPATH grows.
        """
        if failure.kind is not FailureKind.MISSING or not failure.chain:
            return False
        others = [f"{module}/" for module in self.evaluated if module not in failure.chain]
        return any(module.startswith(f"{name}/") for module in others for name in failure.names)

    @property
    def _acting_module(self) -> str:
        """The module that the current note belongs to.

        A hook, or a command in the shell, runs after the module that triggered it has ended.
        """
        return self._chain[-1] if self._chain else self._last_finished

    def _add_failure(
        self, kind: FailureKind, text: str = "", names: Sequence[str] = (), any_of: bool = False
    ) -> None:
        self._failures.append(Failure(kind, text, tuple(self._chain), tuple(names), any_of))

    def _on_start(self) -> None:
        self.is_traced = True

    def _on_enter(self, name: str, path: str) -> None:
        self.target = self.target or name
        self._chain.append(name)
        self.evaluated.append(name)
        self.files.append(path)

    def _on_leave(self, how: str) -> None:
        if how == "failed":
            chain = tuple(self._chain)
            self._failed_chains.append(chain)
            if not any(failure.chain[: len(chain)] == chain for failure in self._failures):
                self._add_failure(FailureKind.STOPPED)
        self._last_finished = self._chain.pop() if self._chain else ""

    def _on_unload(self, name: str, how: str) -> None:
        """Drops the requests and tests that no longer apply after an unload.

        An unloaded module needs nothing, and a module does not need what it unloads on purpose.
        """
        self.has_unloaded = True
        unloader = self._chain[-1] if how == "deliberately" and self._chain else None

        def still_applies(asker: str, met_by: str) -> bool:
            return asker != name and (asker, met_by) != (unloader, name)

        self.requests = [
            each for each in self.requests if still_applies(each.asker, each.met.met_by if each.met else "")
        ]
        self.loaded_tests = [each for each in self.loaded_tests if still_applies(each.asker, each.met_by)]

    def _on_asks(self, kind: str, *words: str) -> None:
        starts = range(0, len(words), _WORDS_OF_AN_OPTION)
        options = tuple(Option(*words[start : start + _WORDS_OF_AN_OPTION]) for start in starts)
        request = Request(self._chain[-1] if self._chain else "", RequestKind(kind), options)
        self.requests.append(request)
        is_met, has_alternatives = request.met is not None, len(options) > 1
        if request.kind is RequestKind.TRY or (is_met and has_alternatives):
            self._drop_optional_failures()
        elif is_met:
            return
        elif all(option.existence == "missing" for option in options):
            self._add_failure(FailureKind.MISSING, names=request.names, any_of=has_alternatives)
        elif not any(option.existence for option in options):
            self._add_failure(FailureKind.PREREQUISITE, names=request.names, any_of=has_alternatives)

    def _drop_optional_failures(self) -> None:
        """Drops the failures of modules that the current module only tried, and can do without."""
        here = tuple(self._chain)
        tried = [chain for chain in self._failed_chains if chain[:-1] == here]
        self._failures = [
            failure
            for failure in self._failures
            if failure.chain[: len(here) + 1] not in tried
            and (failure.chain, failure.kind) != (here, FailureKind.STOPPED)
        ]

    def _on_error(self, kind: str, text: str, names: str = "") -> None:
        is_a_crash = kind == "error" and not self._was_raised_on_purpose(text)
        text = one_line(_LUA_LINE.sub(r"line \1:", text))
        if kind == "forbidden":
            self._forbidden[names or self._acting_module] = text
            self._add_failure(FailureKind.STOPPED, text)
        elif kind == "none-exists":
            self._add_failure(FailureKind.MISSING, text, names.replace(",", " ").split(), any_of=True)
        elif is_a_crash and (self._has_syntax_error or _TCL_PARSE_ERROR.search(text)):
            self._add_failure(FailureKind.SYNTAX, text)
        elif is_a_crash:
            self._failures.append(Failure(FailureKind.ERROR, text, tuple(self._chain), is_a_crash=True))
        elif kind == "variant":
            self._add_failure(FailureKind.VARIANT, text, names.split())
        # `_on_asks` records these two kinds, with the names of the modules.
        elif kind not in ("missing", "prerequisite"):
            self._add_failure(FailureKind(kind), text)

    def _was_raised_on_purpose(self, error: str) -> bool:
        return any(refusal in error for refusal in self.actions[self._acting_module].refusals)

    def _on_unparsed(self) -> None:
        self._has_syntax_error = True

    def _on_tested(self, name: str, met_by: str) -> None:
        self.loaded_tests.append(LoadedTest(self._acting_module, name, met_by))

    def _on_modulepath(self, modulepath: str) -> None:
        folders = modulepath.split(":")
        added = [folder for folder in folders if folder not in self._modulepath and folder.startswith("/")]
        self.actions[self._acting_module].levels += map(os.path.normpath, added)
        self._modulepath = set(folders)

    def _on_variable(self, name: str, value: str) -> None:
        self.actions[self._acting_module].variables[name] = value

    def _on_warning(self, text: str) -> None:
        self.warning = self.warning or one_line(text, 160) or "(no text)"

    def _on_family(self, family: str) -> None:
        self.actions[self._acting_module].families.add(family)

    def _on_refuses(self, text: str) -> None:
        self.actions[self._acting_module].refusals.append(text)

    def _on_says(self, text: str) -> None:
        self.actions[self._acting_module].messages.append(text)

    def _on_prints(self, text: str) -> None:
        self.actions[self._acting_module].code.append(text)

    def _on_executes(self, code: str) -> None:
        actions = self.actions[self._acting_module]
        actions.code.append(code)
        files = [path for name, path in zip(self.evaluated, self.files) if name == self._acting_module]
        # Lmod turns Tcl's `puts` into `execute`. So in a Tcl file, the text may be a message and not code.
        actions.executes = all(path.endswith(".lua") for path in files)

    def _on_includes(self, path: str) -> None:
        if self._chain and path:
            self.actions[self._acting_module].includes.append(os.path.normpath(path))

    def _on_sets(self, name: str, value: str) -> None:
        self.actions[self._acting_module].settings[name] = value

    def _on_extends(self, name: str, value: str) -> None:
        self.actions[self._acting_module].additions.setdefault(name, []).append(value)

    def _on_defines(self, name: str, code: str) -> None:
        self.actions[self._acting_module].functions[name] = code

    def _on_personal(self) -> None:
        self.actions[self._acting_module].is_personal = True

    def _on_shell(self, how: str) -> None:
        if how == "asked":
            self.actions[self._acting_module].asked_for_the_shell = True
        else:
            self.actions[self._acting_module].wrote_for_each_shell = True


def _failures_of_the_file_at_fault(failures: list[Failure]) -> list[Failure]:
    """Returns the failures in the first modulefile that failed.

    If the module under test misses dependencies of its own, those failures are returned instead. The
    modules that it loads may have failed only for that reason.
    """
    own_missing = [each for each in failures if each.kind is FailureKind.MISSING and len(each.chain) == 1]
    return own_missing or [each for each in failures if each.chain == failures[0].chain]


def _merged(failures: list[Failure]) -> Failure:
    """Returns one failure for a modulefile: the first that is more specific than STOPPED, if there is one.

    For missing modules or prerequisites, it gets the names from all failures of its kind.
    """
    first = min(failures, key=lambda failure: failure.kind is FailureKind.STOPPED)
    if first.any_of or first.kind not in (FailureKind.MISSING, FailureKind.PREREQUISITE):
        return first
    names: list[str] = []
    for failure in failures:
        if failure.kind is first.kind and not failure.any_of:
            names += failure.names
    return replace(first, names=tuple(dict.fromkeys(names)))


_LISTENERS: dict[str, Callable[..., None]] = {
    name.removeprefix("_on_"): method for name, method in vars(Record).items() if name.startswith("_on_")
}
