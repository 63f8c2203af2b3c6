"""Earlier loads, kept in the store for --quick. Like nodes share one file."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from modproof import __version__
from modproof.base.records import from_data, to_data
from modproof.history.files import StoreFiles
from modproof.observe import host
from modproof.observe.modules.load import Load
from modproof.observe.modules.setup import ModuleSetup
from modproof.observe.modules.tree import Tree
from modproof.survey.context import Context
from modproof.survey.module_facts import ModuleFacts

# These may come from the node or the moment as well as from the files.
_UNSTEADY = ("modulefile-error",)


@dataclass(frozen=True)
class KeptLoads:
    trees: dict[str, str] = field(default_factory=dict)  # Folder -> fingerprint.
    loads: dict[str, Load] = field(default_factory=dict)

    def of(self, entry: ModuleFacts) -> Load | None:
        return self.loads.get(_identity(entry))


def fingerprint(tree: Tree) -> str:
    return tree.fingerprint + tree.problem


class LoadCache:
    def __init__(self, context: Context, shelf: StoreFiles, setup: ModuleSetup) -> None:
        self.context, self.files = context, shelf
        session = context.session
        circumstances = [
            __version__,
            setup.fingerprint,
            sorted(
                (name, session.scratch.scrub(value))
                for name, value in session.env.items()
                if name != "HOSTNAME"
            ),
            context.plan.account.groups,
            os.uname().machine,
            host.x86_level(),
            host.contents("/etc/os-release"),
        ]
        self.name = f"loads/{hashlib.sha256(json.dumps(circumstances).encode()).hexdigest()}.json.gz"

    def read(self) -> KeptLoads:
        """Nothing, if the file is missing, damaged or not to be trusted."""
        kept = self.context.privileged(KeptLoads, lambda: from_data(KeptLoads, self.files.read(self.name)))
        return kept if isinstance(kept, KeptLoads) else KeptLoads()

    def write(self, trees: Mapping[str, Tree], entries: Iterable[ModuleFacts], before: KeptLoads) -> None:
        """A store that cannot be written costs only speed here; saving the run reports it."""
        kept = KeptLoads(
            {folder: fingerprint(tree) for folder, tree in trees.items()},
            {
                _identity(entry): entry.load
                for entry in entries
                if isinstance(entry.load, Load) and _is_steady(entry)
            },
        )
        if kept != before:
            self.context.privileged(str, lambda: self.files.write(self.name, to_data(kept)))
        else:  # Pruning goes by this date.
            self.context.privileged(bool, lambda: self.files.touch(self.name))


def _identity(entry: ModuleFacts) -> str:
    return "\t".join((entry.file.path, *entry.load_order))


def _is_steady(entry: ModuleFacts) -> bool:
    load = entry.load
    if not isinstance(load, Load) or load.timed_out:
        return False
    if not load.succeeded and (not load.message or load.message.cause in _UNSTEADY):
        return False
    involved = {entry, *entry.dependencies}
    while not load.succeeded and (
        deeper := {far for near in involved for far in near.dependencies} - involved
    ):
        involved |= deeper  # A load that failed lists only its direct needs.
    return not any(each.file.hints.asks_the_machine for each in involved)
