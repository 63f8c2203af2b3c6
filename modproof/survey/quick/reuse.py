"""Decides whether a cached load would give the same result now, from the inputs that it used."""

from __future__ import annotations

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from modproof.base.redaction import Secrets
from modproof.observe.modules.inputs import Inputs, state_of
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.replay import Replayer
from modproof.observe.modules.tree import Tree
from modproof.survey.context import Context
from modproof.survey.known_secrets import private_source, secrets_of_stack
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack

_VERSIONS_AND_VARIANTS = re.compile(r"[@ ].*")  # As in Environment Modules' `zlib@1.2: +debug`.
_HAS_A_SECRET = "its load involves a secret, so it is not stored"


@dataclass(frozen=True)
class CachedLoads:
    """The cached loads, and the state of the module trees when they were made."""

    loads: dict[str, Load] = field(default_factory=dict)
    not_kept: dict[str, str] = field(default_factory=dict)  # Why each other load is not cached.
    rules: dict[str, str] = field(default_factory=dict)  # A digest of each tree's rc files.
    files: dict[str, str] = field(default_factory=dict)  # Each modulefile's digest, by path.
    names: dict[str, str] = field(default_factory=dict)  # A digest of the files that each name could mean.

    @classmethod
    def of(cls, stack: Stack) -> CachedLoads:
        """Returns the loads of this stack that a later run may reuse."""
        index = _Index(stack.trees.values())
        loads, not_kept = {}, {}
        names: set[str] = set()
        for module in stack.modules:
            load = module.load
            if not isinstance(load, Load):
                continue
            if load.secrets or _may_quote_a_private_file(module, load, stack):
                not_kept[_key(module)] = _HAS_A_SECRET
            elif why := load.inputs.varies or _outside_the_trees(load, index, stack):
                not_kept[_key(module)] = why
            else:
                loads[_key(module)] = load
                names.update(load.loaded, load.asked, load.inputs.names)
        rules = {folder: _rules_of(tree) for folder, tree in stack.trees.items()}
        name_digests = {name: index.digest_of_name(name) for name in sorted(names)}
        return cls(loads, not_kept, rules, index.digests, name_digests).without(secrets_of_stack(stack))

    def without(self, secrets: Secrets) -> CachedLoads:
        """Returns the cache without each load that holds a secret.

        Hiding the secret is not enough, because the changed load could be judged wrongly.
        """
        loads, not_kept = {}, {key: secrets.hide(why) for key, why in self.not_kept.items()}
        for key, load in self.loads.items():
            if all(secrets.hide(text) == text for text in _texts_of(load)):
                loads[key] = load
            else:
                not_kept[key] = _HAS_A_SECRET
        return replace(self, loads=loads, not_kept=not_kept)

    def uses(self) -> list[str]:
        """Returns the files that the loads used, besides modulefiles, as keys of `Inputs.files`."""
        return sorted({use for load in self.loads.values() for use in load.inputs.files})


def states_of(uses: Iterable[str]) -> dict[str, str]:
    """Returns the current state of each of these files. Call it in a worker, as the checking user."""
    return {use: state_of(use) for use in uses}


def replay_commands(context: Context, cached: Mapping[ModuleFacts, Load | str]) -> dict[ModuleFacts, str]:
    """Runs the commands of the cached loads again. Returns a reason for each load that cannot be reused."""
    replayer = Replayer(context.session)
    jobs = {
        module: context.job(str, partial(_first_change, replayer, load.inputs))
        for module, load in cached.items()
        if isinstance(load, Load) and load.inputs.commands
    }
    answers = context.run_by_key("repeating commands", jobs)
    return {module: why if isinstance(why, str) else why.message for module, why in answers.items() if why}


def _first_change(replayer: Replayer, inputs: Inputs) -> str:
    """Returns which command or file gives another result than before, or an empty string."""
    if why := replayer.first_change(inputs.commands):
        return why
    # A command may write a file that the load goes on to read.
    changed = [use for use, state in inputs.files.items() if state_of(use) != state]
    return f"{changed[0][1:]} has changed" if changed else ""


class Reuse:
    """Provides the cached loads whose inputs have not changed."""

    def __init__(
        self, cached: CachedLoads, trees: Mapping[str, Tree], states: Mapping[str, str], refusal: str
    ) -> None:
        index = _Index(trees.values())
        self._cached = cached
        self._states = states
        self._changed_files = {
            path for path, digest in cached.files.items() if index.digests.get(path) != digest
        }
        self._changed_names = {
            name for name, digest in cached.names.items() if index.digest_of_name(name) != digest
        }
        self._refusal = refusal
        for folder, rules in cached.rules.items():
            if folder not in trees or _rules_of(trees[folder]) != rules:
                self._refusal = f"an rc file or a default in {folder} has changed"

    @classmethod
    def disabled(cls, why: str) -> Reuse:
        """Returns an object that reuses nothing, and gives this reason for every module."""
        return cls(CachedLoads(), {}, {}, why)

    def load_of(self, module: ModuleFacts) -> Load | str:
        """Returns the module's cached load, or the reason why it must be loaded again."""
        if self._refusal:
            return self._refusal
        load = self._cached.loads.get(_key(module))
        if load is None:
            return self._cached.not_kept.get(_key(module), "the store has no earlier load of it")
        if changed := self._changed_files.intersection((module.file.path, *load.files)):
            return f"{min(changed)} has changed"
        if changed := self._changed_names.intersection((*load.loaded, *load.asked, *load.inputs.names)):
            return f"the name {min(changed)} may now lead to another file"
        if load.inputs.host not in ("", os.uname().nodename):
            return "it asks for the hostname, and was loaded on another host"
        for use, state in load.inputs.files.items():
            if self._states.get(use) != state:
                return f"{use[1:]} has changed"
        return load


class _Index:
    """An index of the modulefiles in all trees."""

    def __init__(self, trees: Iterable[Tree]) -> None:
        self.digests: dict[str, str] = {}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._below: dict[str, list[str]] = defaultdict(list)  # By each folder in the name.
        for tree in trees:
            for name, file in tree.files.items():
                self.digests[file.path] = file.digest or file.problem
                self._by_name[name].append(file.path + file.problem)
                while "/" in name:
                    name = short_name(name)
                    self._below[name].append(file.path + file.problem)

    def digest_of_name(self, name: str) -> str:
        """Returns a digest of the files that a module name could lead to.

        A full name leads to its own files. Any other name may lead to any version of its package.
        """
        package = _VERSIONS_AND_VARIANTS.sub("", name)
        paths = self._by_name.get(name) or [
            *self._below.get(package, ()),
            *self._below.get(short_name(package), ()),
        ]
        return hashlib.sha256("\0".join(sorted(paths)).encode("utf-8", "replace")).hexdigest()[:12]


def _texts_of(load: Load) -> list[str]:
    """Returns what the load printed, and each search path that may hold more than folders."""
    texts = [load.said, load.printed, load.warning, load.job_problem]
    if load.failure:
        texts += [load.failure.text, load.failure.own_words]
    texts += load.functions.values()
    texts += [problem.text for problem in load.shell_problems]
    for command in load.inputs.commands:
        texts += [command.text, *command.env.values()]
    texts += [value for value in load.env.values() if "://" in value or "=" in value]
    return list(filter(None, texts))


def _may_quote_a_private_file(module: ModuleFacts, load: Load, stack: Stack) -> bool:
    # The cache would hold the code of its shell functions, or the reason why the load varies.
    if load.functions or not load.inputs.is_deterministic:
        return any(other.file.is_private for other in (module, *stack.dependencies_of(module)))
    return not load.clean and private_source(module, stack) is not None


def _outside_the_trees(load: Load, index: _Index, stack: Stack) -> str:
    """Returns which file or folder outside the walked trees the load uses, or an empty string.

    Such a load cannot be reused, because a change there would not be noticed.
    """
    outside = [path for path in load.files if path not in index.digests]
    if outside:
        return f"it loads {outside[0]}, which is in none of the trees"
    unwalked = [level for level in load.levels if level not in stack.trees]
    return f"it searches {unwalked[0]}, which is none of the trees" if unwalked else ""


def _rules_of(tree: Tree) -> str:
    return tree.rules_digest + tree.problem


def _key(module: ModuleFacts) -> str:
    return "\t".join((module.file.path, *module.load_order))
