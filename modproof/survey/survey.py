"""Everything that is observed on a node, gathered once for the checks to judge."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from modproof.base.progress import Progress
from modproof.base.versions import natural_key
from modproof.config.plan import Plan
from modproof.observe import host
from modproof.observe.modules.load import load
from modproof.observe.modules.login import Login, try_login
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.session import Session, bare_environment, open_session
from modproof.observe.nvidia.counters import Counters
from modproof.observe.nvidia.locks import Locks, observe_locks
from modproof.observe.nvidia.nsys import CpuAccess, observe_cpu_access
from modproof.survey.context import Context
from modproof.survey.defaults import resolve_shorthands
from modproof.survey.gpus import Gpus
from modproof.survey.installs import inspect_installs, lost_trees
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.probes import Prober, make_pairs
from modproof.survey.stack import Stack
from modproof.survey.toolkits import ToolkitFacts, find_kits, run_tools
from modproof.system.process import Completed
from modproof.system.scratch import scratch_for
from modproof.system.workers import Budget, Job, Pool, Unknown

_MOST_JOBS = 32  # More would only load the shared filesystem.


class Survey:
    def __init__(self, context: Context, unopened: Unknown | None) -> None:
        self.context, self.plan, self.session = context, context.plan, context.session
        self.unopened = unopened  # Why there is no session.
        self.gpus = Gpus(context)
        self.stack = Stack(context)
        if self.session.command:
            self.stack.observe()
        self.entries = sorted(self.stack.wanted, key=lambda entry: (natural_key(entry.name), entry.parents))
        inspect_installs(context, self.entries, has_driver=bool(self.gpus.ours))
        self.lost_trees = lost_trees(self.entries)
        self.behind_lost_trees = {entry for lost in self.lost_trees.values() for entry in lost}
        self.kits = find_kits(self.entries)
        self.shorthands = resolve_shorthands(self.stack, (kit.entry for kit in self.kits))
        for kit in self.kits:
            bare = self.shorthands.get((short_name(kit.entry.name), kit.entry.parents))
            kit.default = bool(bare and bare.target is kit.entry)
        self.locks = context.job(Locks, partial(observe_locks, self.session.shared_tmp))
        nsys_kit = next((kit for kit in reversed(self.kits) if kit.files and kit.files.nsys), None)
        self.cpu = context.job(CpuAccess, partial(self._cpu_access, nsys_kit), 2)
        self.logins = self._login_jobs()
        self.commands = self._command_jobs()
        others: list[Job[Any]] = [self.cpu, *self.logins.values(), *self.commands.values(), self.locks]
        sms = {card.sm for card in self.gpus.cards if card.sm}
        run_tools(context, self.stack.loader, self.kits, sms, others)
        self.pairs = make_pairs(context, self.kits, self.gpus)
        if not self.plan.options.bench_only:
            Prober(context, self.gpus).probe(self.pairs)

    @property
    def default_cuda(self) -> ToolkitFacts | None:
        defaults = [kit for kit in self.kits if kit.default and kit.kind == "cuda"]
        named = [kit for kit in defaults if "cuda" in short_name(kit.entry.name).lower()]
        return min(
            named, key=lambda kit: (len(kit.entry.parents), len(short_name(kit.entry.name))), default=None
        )

    @cached_property
    def privileged(self) -> bool:
        """Then the counters are open to us whatever users get."""
        return self.plan.account.uid == 0 or (os.geteuid() != 0 and host.has_profiling_privilege())

    @cached_property
    def counters_open(self) -> bool:
        """To users. A real profile outranks any setting, whichever way it went."""
        if not self.privileged and any(pair.profiled for pair in self.pairs):
            return True
        if any(pair.profile_cause == "counters-restricted" for pair in self.pairs):
            return False
        settings = self.gpus.counters
        return isinstance(settings, Counters) and bool(
            settings.open_now or (settings.granted and not self.privileged)
        )

    def _cpu_access(self, kit: ToolkitFacts | None) -> CpuAccess:
        if kit and kit.files and kit.env:
            return observe_cpu_access(self.session, kit.env, kit.files.nsys)
        return observe_cpu_access(self.session, self.session.env, None)

    def _login_jobs(self) -> dict[str, Job[Login]]:
        if not self.session.command or self.plan.options.bench_only:
            return {}
        chosen = self.plan.modulepath or os.environ.get("MODULEPATH")
        use = self.session.modulepath if chosen else []  # As users do where trees are opt-in.
        entry = self.default_cuda.entry if self.default_cuda else None
        names = [*entry.load_order[:-1], short_name(entry.name)] if entry and entry.loaded else []
        env = bare_environment(self.plan, self.session.scratch)
        attempt = partial(try_login, env=env, use=use, load=names, timeout=self.session.timeout)
        return {
            shell.value: self.context.job(Login, partial(attempt, shell.value))
            for shell in self.plan.site.login_shells
        }

    def _command_jobs(self) -> dict[ModuleFacts, Job[tuple[Completed, ...]]]:
        return {
            entry: self.context.job(
                tuple[Completed, ...],
                partial(_run_commands, self.session, entry.load_order, entry.settings.commands),
                len(entry.settings.commands) + 1,
            )
            for entry in self.entries
            if entry.selected
            and entry.settings.commands
            and entry.loaded
            and not self.plan.options.bench_only
        }


def _run_commands(session: Session, names: Sequence[str], commands: Sequence[str]) -> tuple[Completed, ...]:
    loaded = load(session, names, whole_env=True)
    if not loaded.succeeded:
        return (Completed(("module", "load", *names), 1, stderr=loaded.said),)
    return tuple(session.run(shlex.split(command), loaded.env) for command in commands)


@contextmanager
def survey_node(plan: Plan, budget: Budget, progress: Progress) -> Iterator[Survey]:
    """The survey's private folder lasts as long as the block, for checks that run more."""
    pool = Pool(plan.options.jobs or min(host.usable_cpus(), _MOST_JOBS), plan.account, budget)
    caller: Mapping[str, str] = dict(os.environ)
    with scratch_for(plan.account) as scratch:
        opened = pool.one(Session, partial(open_session, plan, scratch, caller), 4 * plan.options.timeout + 2)
        unopened = opened if isinstance(opened, Unknown) else None
        bare = {**bare_environment(plan, scratch), "TMPDIR": scratch.tmp}
        session = Session(bare, scratch, plan.options.timeout) if isinstance(opened, Unknown) else opened
        yield Survey(Context(plan, session, pool, progress), unopened)
