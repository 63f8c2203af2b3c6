"""The site file: what a site expects of its modules and nodes. Every key is optional."""

from __future__ import annotations

import dataclasses
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from modproof.base import nodesets
from modproof.base.accounts import Trust
from modproof.base.errors import InputError
from modproof.base.text import one_line, read_text
from modproof.config.bench import BenchSettings
from modproof.config.docs import DocsSettings
from modproof.config.inventory import Rule
from modproof.config.privacy import errors_without_values, marked_if_private
from modproof.config.reader import read_yaml
from modproof.config.skips import SkippedCheck, Skips
from modproof.config.values import (
    AbsolutePath,
    Access,
    CommandLine,
    NodeSetText,
    Profiling,
    Shell,
    VariableName,
    VersionText,
)
from modproof.config.waivers import Waiver

T = TypeVar("T", "ModuleSettings", "NodeSettings")
DEFAULT_PATH = Path("/etc/modproof/site.yaml")
MAX_BYTES = 8 << 20


@dataclass(frozen=True)
class ModuleSettings:
    """The site file's settings for one module. The manual explains each key."""

    root: AbsolutePath | None = None
    cuda: VersionText | None = None
    ncu: VersionText | None = None
    ncu_path: AbsolutePath | None = None
    load_first: tuple[str, ...] = ()
    commands: tuple[CommandLine, ...] = ()
    deep: bool | None = None
    replay: tuple[str, ...] = ()
    refuses: str | None = None
    group: str | None = None
    known_bad: str | None = None
    skip: str | None = None


@dataclass(frozen=True)
class NodeSettings:
    """What the site file expects of one node."""

    gpus: dict[str, int] | None = None
    driver: VersionText | None = None
    profiling: Profiling | None = None
    cpu_sampling: Access | None = None
    cpu_counters: Access | None = None
    gui: bool | None = None
    modulepath: tuple[AbsolutePath, ...] = ()


@dataclass(frozen=True)
class ReportSettings:
    """The site file's `report` section.

    It sets when a node's last run is too old, how early a report warns that a waiver ends, and whether a
    warning gives exit code 1.
    """

    max_age_hours: float = 36.0  # A daily check may run late, but not be missed.
    waiver_notice_days: int = 14
    warnings_fail: bool = True


@dataclass(frozen=True)
class Site:
    """The whole site file. If there is no site file, every key has its default."""

    cluster: str | None = None
    modulepath: tuple[AbsolutePath, ...] = ()
    module_command: AbsolutePath | None = None
    environment: dict[VariableName, str] = field(default_factory=dict)
    user: str | None = None
    deep: bool = False
    # The number of files that one deep run walks. The rest are left for the next run.
    walk_limit: int = 2_000_000
    login_shells: tuple[Shell, ...] = (Shell.BASH,)
    modules: dict[str, ModuleSettings] = field(default_factory=dict)
    nodes: dict[NodeSetText, NodeSettings] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)
    waivers: tuple[Waiver, ...] = ()
    checks: tuple[AbsolutePath, ...] = ()
    skip_checks: tuple[SkippedCheck, ...] = ()
    trusted_owners: tuple[str, ...] = ()
    store: AbsolutePath | None = None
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
        """The owners whose files root may rely on."""
        return Trust.of([*self.trusted_owners, *filter(None, [self.store_user])])

    @cached_property
    def _module_patterns(self) -> dict[str, str]:
        """Each glob under `modules`, with its text before the first wildcard.

        Comparing that text first means that most globs never have to be compiled.
        """
        starts = {name: re.split(r"[*?[]", name)[0] for name in self.modules}
        return {name: start for name, start in starts.items() if start != name}

    @cached_property
    def skips(self) -> Skips:
        """The checks that the site file skips."""
        return Skips.of(self.skip_checks)

    def required_modules(self) -> list[str]:
        """Returns the modules that must exist: those that are named in full and are not skipped.

        A glob only gives settings, and requires no module.
        """
        named = [name for name in self.modules if name not in self._module_patterns]
        return [name for name in named if not self.module(name).skip]

    def module(self, name: str) -> ModuleSettings:
        """Returns a module's settings: those of each matching glob, overridden by those under its name."""
        patterns = self._module_patterns.items()
        keys = [
            pattern for pattern, start in patterns if name.startswith(start) and fnmatchcase(name, pattern)
        ]
        if name in self.modules:
            keys.append(name)
        return _overlay(ModuleSettings, [self.modules[key] for key in keys])

    def node(self, name: str) -> NodeSettings:
        """Returns a node's settings, merged from each node set that contains the node."""
        return _overlay(NodeSettings, (entry for nodes, entry in self.nodes.items() if nodes.has(name)))

    def expected_nodes(self) -> list[str]:
        """Returns every node that the site file lists."""
        return list(dict.fromkeys(name for nodes in self.nodes for name in nodesets.expand(nodes)))


def _overlay(kind: type[T], entries: Iterable[T]) -> T:
    """Merges entries into one. Later entries override earlier ones, key by key."""
    values: dict[str, Any] = {}
    for entry in entries:
        values.update((key, value) for key, value in vars(entry).items() if value not in (None, ()))
    return kind(**values)


def parse_site(text: str, source: object) -> Site:
    """Reads a site file's text. Raises InputError with the line of any mistake."""
    with errors_without_values(text):
        site = read_yaml(Site, text, source)
    for name, rule in site.rules.items():
        try:
            rule.architecture_named(name)
        except ValueError as error:
            line = text.count("\n", 0, max(text.find(f"{name}:"), 0)) + 1
            raise InputError(f"{source}:{line}: {error}") from None
    return dataclasses.replace(site, _text=text)


def site_path(asked: Path | None) -> Path | None:
    """Returns the site file's path: `asked`, else $MODPROOF_SITE, else the default path if it exists."""
    named = asked or os.environ.get("MODPROOF_SITE")
    if named:
        return Path(named)
    return DEFAULT_PATH if os.path.lexists(DEFAULT_PATH) else None


def load_site(asked: Path | None = None) -> Site:
    """Reads the site file that applies, if there is one."""
    if (path := site_path(asked)) is None:
        return Site()
    text = read_text(path, MAX_BYTES)
    if path.is_file():  # A pipe needs no check of its owner, since the admin made it.
        Trust.of().require(path)
    site = parse_site(marked_if_private(text, path), path)
    if site == Site() and path.is_file():
        # A full disk or a failed deployment can leave an empty file. Then none of the site's expectations is
        # checked, so the admin must know.
        print(f"modproof: {one_line(str(path))} sets nothing, so no site policy applies", file=sys.stderr)
    return site
