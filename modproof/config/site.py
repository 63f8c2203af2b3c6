"""The site file: what a site expects of its modules and nodes. Every key is optional."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from modproof.base import nodesets
from modproof.base.accounts import Trust
from modproof.base.errors import InputError
from modproof.base.text import read_text
from modproof.config.bench import BenchSettings
from modproof.config.docs import DocsSettings
from modproof.config.inventory import Rule
from modproof.config.reader import read_yaml
from modproof.config.values import (
    AbsolutePath,
    Access,
    CauseCode,
    CommandLine,
    NodeSetText,
    Shell,
    VariableName,
    VersionText,
)

T = TypeVar("T", "ModuleSettings", "NodeSettings")
DEFAULT_PATH = Path("/etc/modproof/site.yaml")
MAX_BYTES = 8 << 20


@dataclass(frozen=True)
class ModuleSettings:
    root: AbsolutePath | None = None
    cuda: VersionText | None = None
    ncu: VersionText | None = None
    ncu_path: AbsolutePath | None = None
    load_first: tuple[str, ...] = ()
    commands: tuple[CommandLine, ...] = ()
    refuses: str | None = None
    group: str | None = None
    known_bad: str | None = None


@dataclass(frozen=True)
class NodeSettings:
    gpus: dict[str, int] | None = None
    profiling: Access | None = None
    cpu_sampling: Access | None = None
    cpu_counters: Access | None = None
    gui: bool | None = None
    modulepath: tuple[AbsolutePath, ...] = ()


@dataclass(frozen=True)
class Waiver:
    reason: str
    until: date
    module: str | None = None
    nodes: NodeSetText | None = None
    cause: CauseCode | None = None
    owner: str | None = None

    def __post_init__(self) -> None:
        if not (self.module or self.nodes or self.cause):
            raise ValueError("a waiver needs a module, nodes or a cause; this one would waive everything")


@dataclass(frozen=True)
class ReportSettings:
    max_age_hours: float = 36.0  # A daily check may run late, but not be missed.
    waiver_notice_days: int = 14


@dataclass(frozen=True)
class Site:
    cluster: str | None = None
    modulepath: tuple[AbsolutePath, ...] = ()
    module_command: AbsolutePath | None = None
    environment: dict[VariableName, str] = field(default_factory=dict)
    user: str | None = None
    login_shells: tuple[Shell, ...] = (Shell.BASH,)
    modules: dict[str, ModuleSettings] = field(default_factory=dict)
    nodes: dict[NodeSetText, NodeSettings] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)
    waivers: tuple[Waiver, ...] = ()
    checks: tuple[AbsolutePath, ...] = ()
    trusted_owners: tuple[str, ...] = ()
    store_user: str | None = None
    templates: AbsolutePath | None = None
    report: ReportSettings = field(default_factory=ReportSettings)
    docs: DocsSettings = field(default_factory=DocsSettings)
    bench: BenchSettings = field(default_factory=BenchSettings)
    _text: str = field(default="", compare=False, repr=False)

    @property
    def text(self) -> str:
        """The file as it was read, for sending to other nodes."""
        return self._text

    @cached_property
    def trust(self) -> Trust:
        return Trust.of([*self.trusted_owners, *filter(None, [self.store_user])])

    @cached_property
    def _module_patterns(self) -> list[str]:
        return [name for name in self.modules if set(name) & set("*?[")]

    def required_modules(self) -> list[str]:
        """Those named in full. A glob only carries settings."""
        return [name for name in self.modules if name not in self._module_patterns]

    def module(self, name: str) -> ModuleSettings:
        matching = [pattern for pattern in self._module_patterns if fnmatchcase(name, pattern)]
        return _overlay(
            ModuleSettings, (self.modules[key] for key in (*matching, name) if key in self.modules)
        )

    def node(self, name: str) -> NodeSettings:
        return _overlay(NodeSettings, (entry for nodes, entry in self.nodes.items() if nodes.has(name)))

    def expected_nodes(self) -> list[str]:
        return list(dict.fromkeys(name for nodes in self.nodes for name in nodesets.expand(nodes)))


def _overlay(kind: type[T], entries: Iterable[T]) -> T:
    """Later entries override earlier ones, key by key."""
    values: dict[str, Any] = {}
    for entry in entries:
        values.update((key, value) for key, value in vars(entry).items() if value not in (None, ()))
    return kind(**values)


def parse_site(text: str, source: object) -> Site:
    site = read_yaml(Site, text, source)
    for name, rule in site.rules.items():
        try:
            rule.architecture_named(name)
        except ValueError as error:
            line = text.count("\n", 0, max(text.find(f"{name}:"), 0)) + 1
            raise InputError(f"{source}:{line}: {error}") from None
    return dataclasses.replace(site, _text=text)


def site_path(asked: Path | None) -> Path | None:
    """The file asked for, else $MODPROOF_SITE, else the system's if there is one."""
    named = asked or os.environ.get("MODPROOF_SITE")
    return Path(named) if named else DEFAULT_PATH if os.path.lexists(DEFAULT_PATH) else None


def load_site(asked: Path | None = None) -> Site:
    if (path := site_path(asked)) is None:
        return Site()
    text = read_text(path, MAX_BYTES)
    if path.is_file():  # A pipe is the admin's own.
        Trust.of().require(path)
    return parse_site(text, path)
