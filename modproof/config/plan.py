"""The plan for one run on one node, which combines the command line and the site file."""

from __future__ import annotations

import os
import re
import socket
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from modproof.base.accounts import Account, checking_account
from modproof.base.errors import InputError
from modproof.base.patterns import pattern_matches_module
from modproof.config.site import NodeSettings, Site
from modproof.config.skips import Skips
from modproof.results.figures import Reference
from modproof.schedulers.slurm import own_node_name
from modproof.schedulers.slurm_nodes import Gres

DEFAULT_TIMEOUT = 60.0
# `bench` loads only the modules that match this, so that it stays quick on a large stack.
_FOR_BENCHMARKS = re.compile(r"(?i)(^|/)(cuda|nsight|nvhpc|nvidia|nvbandwidth|nccl|nvshmem|[^/]*bench)")


@dataclass(frozen=True)
class Options:
    """The command-line options that concern one node. A sweep sends them to each node."""

    patterns: tuple[str, ...] = ()
    dependents: bool = False
    exclude: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    modulepath: tuple[str, ...] = ()
    user: str | None = None
    node_name: str | None = None
    checks: tuple[Path, ...] = ()
    jobs: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    deadline: float | None = None
    store: Path | None = None
    quick: bool = False
    deep: bool = False
    verbose: bool = False
    plain_loads: bool = False
    probe_unsupported: bool = False
    probe_busy: bool = False
    bench: bool = False
    bench_only: bool = False
    node_only: bool = False
    slurm_gpus: Gres | None = None  # A sweep that has asked Slurm sets this. Otherwise the node asks.
    slurm_features: tuple[str, ...] | None = None
    gpus_last_seen: int = 0  # The number of GPUs that the store last recorded for this node.
    # A sweep sends these, since the node may not be able to read the sweep's store.
    accepted_losses: tuple[str, ...] = ()
    # Benchmark figures to compare with. They come from a baseline, or from nodes of the same type.
    references: tuple[Reference, ...] = ()

    def is_deep_under(self, site: Site) -> bool:
        """Returns whether the run is deep, because of --deep or of `deep` in the site file.

        The site file's `deep` does not apply to --node-only or `bench`, which are not about the stack.
        """
        return self.deep or (site.deep and not (self.node_only or self.bench_only))


@dataclass(frozen=True)
class Plan:
    """The options, the site file, and what follows from them for this node."""

    options: Options
    site: Site
    node: str
    expected: NodeSettings
    account: Account

    @classmethod
    def make(cls, options: Options, site: Site) -> Plan:
        """Makes the plan: finds the node's name, what the site expects of the node, and the checking user."""
        node = options.node_name or own_node_name() or socket.gethostname().partition(".")[0]
        account = checking_account(options.user, site.user)
        if options.store and os.geteuid() == 0 and account.uid != 0 and site.store_user == account.name:
            raise InputError(f"store_user must not be {account.name}: modulefiles run as that user")
        return cls(options, site, node, site.node(node), account)

    @property
    def modulepath(self) -> tuple[str, ...]:
        """The module trees from the options or the site file. Empty means the node's own MODULEPATH."""
        entries = self.options.modulepath or self.expected.modulepath or self.site.modulepath
        return tuple(folder for folder in ":".join(entries).split(":") if folder)

    @property
    def is_deep(self) -> bool:
        """Whether the modules' software is to be run."""
        return self.options.is_deep_under(self.site)

    @property
    def wants_notes(self) -> bool:
        """Whether to also inspect what was only installed as a dependency. That changes no verdict."""
        return self.is_deep or self.options.verbose

    @property
    def check_folders(self) -> tuple[Path, ...]:
        """The folders of the site's own checks."""
        return tuple(dict.fromkeys((*map(Path, self.site.checks), *self.options.checks)))

    @cached_property
    def skips(self) -> Skips:
        """The checks that are skipped, by the site file or by --skip."""
        return Skips.of(self.site.skip_checks, self.options.skip)

    def why_module_is_skipped(self, module: str) -> str:
        """Returns why this module is skipped, or an empty string if it is to be checked."""
        if reason := self.site.module(module).skip:
            return reason
        for pattern in self.options.exclude:
            if pattern_matches_module(pattern, module):
                return f"left out by --exclude {pattern}"
        return ""

    def selects(self, module: str) -> bool:
        """Returns whether the run's patterns select this module by its name.

        The survey adds the modules that are selected in other ways, such as by the path of a modulefile.
        """
        patterns = self.options.patterns
        if self.options.bench_only and not patterns:
            tools = (self.site.bench.nvbandwidth, self.site.bench.nccl, self.site.bench.nvshmem)
            named = any(tool.module in (module, module.rpartition("/")[0]) for tool in tools)
            return named or bool(_FOR_BENCHMARKS.search(module))
        return not patterns or any(pattern_matches_module(pattern, module) for pattern in patterns)
