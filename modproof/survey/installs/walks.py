"""Walks the files of each install under --deep, within a budget of files and time.

The installs whose last walk is oldest come first.
"""

from __future__ import annotations

import random
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import partial

from modproof.base import clock
from modproof.history.files import StoreFiles
from modproof.observe.installs.contents.losses import Loss, with_loss_dates
from modproof.observe.installs.contents.walks import RememberedFiles, WalkResult, walk_install
from modproof.results.check_ids import Check
from modproof.results.module_id import ModuleId
from modproof.survey.context import Context
from modproof.survey.installs.install_folders import InstallFolders
from modproof.survey.installs.walk_records import Claim, WalkRecord, WalkRecords
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.workers import Unknown

_MAX_SECONDS = 1800.0
_SHARE_OF_TIME_LEFT = 0.3  # The rest is for running the software.
_LARGEST_BATCH = 400_000  # Files.
_SIZE_IF_UNKNOWN = 25_000
_LONGEST_WAIT, _PAUSE = 60.0, 1.0  # Seconds to wait for installs that other nodes are walking.


@dataclass(frozen=True)
class Walk:
    """What is known of one install's files."""

    files: int = 0
    losses: tuple[Loss, ...] = ()
    unreadable_manifests: tuple[str, ...] = ()
    # Why this run did not compare the files. The losses are then those of the last walk.
    why_not_compared: str = ""
    unknown: Unknown | None = None
    damage: str = ""  # What is wrong with its file in the store.
    walked_by: str = ""  # The other node whose walk was reused.


@dataclass(frozen=True)
class Walks:
    """The walks of each module's installs. It is empty without --deep."""

    by_module: dict[ModuleId, list[Walk]] = field(default_factory=dict)

    def of(self, module: ModuleFacts) -> list[Walk]:
        """Returns the walks of the module's installs."""
        return self.by_module.get(module.id, [])

    def losses_of(self, module: ModuleFacts) -> list[Loss]:
        """Returns all losses that the walks of the module's installs found."""
        return [loss for walk in self.of(module) for loss in walk.losses]


def survey_walks(context: Context, stack: Stack) -> Walks:
    """Walks the installs of the selected modules, and compares them with manifests and earlier walks."""
    plan = context.plan
    if not plan.is_deep or plan.skips.why(Check.INSTALL_FILES):
        return Walks()
    store = plan.options.store if stack.may_use_store else None
    installs = InstallFolders(stack)
    modules = _modules_by_install(stack, installs, has_store=bool(plan.options.store))
    local = {root: users[0].seen_install.is_local for root, users in modules.items()}
    records = WalkRecords(context, StoreFiles(store, plan.site), local) if store and modules else None
    by_module = defaultdict(list)
    for root, walk in sorted(_Walker(context, installs, modules, records).run().items()):
        for module in modules[root]:
            by_module[module.id].append(walk)
    return Walks(dict(by_module))


def _modules_by_install(
    stack: Stack, installs: InstallFolders, *, has_store: bool
) -> dict[str, list[ModuleFacts]]:
    """Returns each folder to walk, with the modules that it belongs to."""
    modules = defaultdict(list)
    for module in stack.wanted:
        is_wanted = module.selected and module.is_present and module.settings.deep is not False
        # Without a store, only a manifest can show which files the install should have.
        if is_wanted and (has_store or module.seen_install.has_manifest):
            for root in installs.folders_to_walk(module):
                modules[root].append(module)
    return modules


class _Walker:
    """Walks installs in batches. Through the store, it shares the work with other nodes."""

    def __init__(
        self,
        context: Context,
        installs: InstallFolders,
        modules: dict[str, list[ModuleFacts]],
        records: WalkRecords | None,
    ) -> None:
        self.context = context
        self.modules = modules
        self.records = records
        self.installs = installs
        self.last = dict.fromkeys(modules, WalkRecord())
        self.walks: dict[str, Walk] = {}
        self.files_left = context.plan.site.walk_limit
        time_left = context.pool.budget.deadline - time.monotonic()
        self.deadline = time.monotonic() + min(_MAX_SECONDS, time_left * _SHARE_OF_TIME_LEFT)

    def run(self) -> dict[str, Walk]:
        """Returns a `Walk` for each install folder. If a folder was not walked, its `Walk` says why."""
        last = self.records.read() if self.records else self.last
        if isinstance(last, Unknown):
            self.records = None
        else:
            self.last = last
        waiting = [root for root in self.modules if not self.reuse_walk_of_other_node(root, self.last[root])]
        random.shuffle(waiting)  # Nodes that start together then begin at different installs.
        waiting.sort(key=lambda root: self.last[root].time // 3600)
        self.walk_all(waiting)
        give_up = time.monotonic() + _LONGEST_WAIT
        while (waiting := self.not_done(waiting)) and self.has_budget and time.monotonic() < give_up:
            time.sleep(_PAUSE)
            self.walk_all(waiting)
        if self.has_budget:
            why = "another node is walking it"
        else:
            why = "the run reached walk_limit or its time limit before it could walk these files"
        for root in waiting:
            self.walks[root] = Walk(losses=self.last[root].losses, why_not_compared=why)
        if self.records and not self.context.plan.options.patterns:
            self.records.finish()
        return self.walks

    @property
    def has_budget(self) -> bool:
        is_over = self.context.pool.budget.stop_reason()
        return self.files_left > 0 and time.monotonic() < self.deadline and not is_over

    def not_done(self, roots: Sequence[str]) -> list[str]:
        return [root for root in roots if root not in self.walks]

    def reuse_walk_of_other_node(self, root: str, record: WalkRecord) -> bool:
        """Uses another node's walk if it is recent enough. Returns whether the install is done."""
        if self.records and self.records.can_be_reused(record):
            self.walks[root] = Walk(
                record.files, record.losses, record.unreadable_manifests, walked_by=record.node
            )
        return root in self.walks

    def walk_all(self, roots: Sequence[str]) -> None:
        """Walks these installs in order, batch by batch, until the budget is spent."""
        waiting = list(reversed(roots))
        while waiting and self.has_budget:
            batch, room = [], min(self.files_left, _LARGEST_BATCH)
            while waiting and room > 0:
                batch.append(waiting.pop())
                room -= self.last[batch[-1]].files or _SIZE_IF_UNKNOWN
            self.walk_batch(batch)

    def walk_batch(self, roots: Sequence[str]) -> None:
        """Claims these installs, walks those that no other node has taken, and saves the results."""
        claims = self.records.claim(roots) if self.records else None
        if not isinstance(claims, dict):
            self.records, claims = None, dict.fromkeys(roots, Claim())
        began = clock.now()
        jobs = {}
        for root, claim in claims.items():
            if self.reuse_walk_of_other_node(root, claim.record):
                continue
            if claim.remembered or not self.records:
                jobs[root] = self.context.job(WalkResult, partial(self.walk, root, claim.remembered), 2)
        answers = self.context.run_by_key("walking installs", jobs)
        to_save = {
            root: self.record_walk(root, walked, claims[root], began) for root, walked in answers.items()
        }
        if self.records and to_save:
            self.records.save(to_save)

    def walk(self, root: str, before: RememberedFiles | None) -> WalkResult:
        """Walks one install. This runs in a worker."""
        loads = filter(None, (module.loaded for module in self.modules[root]))
        python_path = [
            path for load in loads for path in load.additions.get("PYTHONPATH", "").split(":") if path
        ]
        return walk_install(root, python_path, self.installs.inside(root), before)

    def record_walk(
        self, root: str, walked: WalkResult | Unknown, claim: Claim, began: datetime
    ) -> tuple[WalkRecord, RememberedFiles | None] | None:
        """Records the result of a walk, and returns what to save in the store."""
        if isinstance(walked, Unknown):
            self.walks[root] = Walk(losses=claim.record.losses, unknown=walked)
            return None
        self.files_left -= walked.files
        unreadable = walked.unreadable_manifests
        if not self.records:
            why = "the store could not be read" if self.context.plan.options.store else ""
            self.walks[root] = Walk(walked.files, walked.losses, unreadable, why_not_compared=why)
            return None
        last_walk = ""
        if claim.record.time:
            last_walk = clock.stamp(datetime.fromtimestamp(claim.record.time, timezone.utc))
        losses = with_loss_dates(list(walked.losses), claim.record.losses, last_walk, began.isoformat())
        self.walks[root] = Walk(walked.files, losses, unreadable, damage=claim.damage)
        is_new = walked.remembered != claim.remembered or claim.damage
        record = WalkRecord(began.timestamp(), self.context.plan.node, walked.files, losses, unreadable)
        return record, walked.remembered if is_new else None
