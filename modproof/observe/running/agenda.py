"""Works out what to run for one module. It only reads, so it needs no fence."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from modproof.observe.installs.easybuild_log import SanityStep, sanity_step_of
from modproof.observe.installs.footprint import Footprint
from modproof.observe.installs.libraries import Libraries
from modproof.observe.installs.linking import Linker
from modproof.observe.installs.ownership import Ownership
from modproof.observe.running.builds import build_trials, cuda_compiler_trial
from modproof.observe.running.exposure import why_unprotected
from modproof.observe.running.licences import licence_setting
from modproof.observe.running.main_program import main_program_trial
from modproof.observe.running.plug_ins import PLUG_IN_VARIABLE, look_at_plug_ins
from modproof.observe.running.python_packages import (
    installed_imports,
    package_folders,
    python_in,
)
from modproof.observe.running.recorded import recorded_commands, recorded_imports
from modproof.observe.running.system_tools import may_harm_system_tools
from modproof.observe.running.trial import Trial
from modproof.observe.search_path import folders
from modproof.system.fence.fence import Fence


@dataclass(frozen=True)
class Software:
    """A module's software, as the default check saw it."""

    package: str
    own: Footprint
    other_roots: tuple[str, ...]  # Those of its dependencies.
    library_path: tuple[str, ...]  # Its own, and that of dependencies which this run does not try.
    broken: tuple[str, ...]  # Its programs that cannot start.
    allowed: tuple[str, ...]  # The site's globs for more commands to replay.


@dataclass(frozen=True)
class Agenda:
    """What to run with one module loaded."""

    env: dict[str, str] = field(default_factory=dict)
    trials: tuple[Trial, ...] = ()
    not_replayed: tuple[str, ...] = ()
    plug_ins: Libraries = field(default_factory=Libraries)
    missing_plug_in_folders: tuple[str, ...] = ()
    may_harm_system_tools: bool = False
    licence_setting: str | None = None
    why_unprotected: str = ""  # Its software could damage its install.


def agenda_for(software: Software, linker: Linker, before: Mapping[str, str], fence: Fence) -> Agenda:
    """The linker has the environment with the module loaded, and `before` is that without."""
    own, env = software.own, linker.env
    ownership = Ownership(own.claimed_roots, own.python_path)
    step = sanity_step_of(own.root) if own.root else SanityStep()
    commands, not_replayed = recorded_commands(step, own.root or "", env, software.allowed)
    site_folders = package_folders(own, _own_folders("PYTHONPATH", software, env, before), env)
    imports = recorded_imports(step, python_in(env))
    if not imports and not _has_skipped_its_imports(step):
        imports = installed_imports(site_folders, ownership, env)
    builds = build_trials(own.path, ownership, env)
    main_program = (
        None
        if commands or builds
        else main_program_trial(software.package, own.path, ownership, software.broken, env)
    )

    variables = filter(PLUG_IN_VARIABLE.fullmatch, env)
    plug_in_path = [folder for name in variables for folder in _own_folders(name, software, env, before)]
    return Agenda(
        env={name: value for name, value in env.items() if not name.startswith(("_ModuleTable", "__LMOD"))},
        trials=(
            *commands,
            *imports,
            *builds,
            *filter(None, [main_program, cuda_compiler_trial(env, before)]),
        ),
        not_replayed=tuple(not_replayed),
        plug_ins=look_at_plug_ins(
            plug_in_path, [*own.likely_roots, *software.other_roots], ownership, linker
        ),
        missing_plug_in_folders=tuple(folder for folder in plug_in_path if not os.path.exists(folder)),
        may_harm_system_tools=may_harm_system_tools(software.library_path, env, before),
        licence_setting=licence_setting(env, before, own.likely_roots),
        why_unprotected=why_unprotected([*own.likely_roots, *software.other_roots], fence),
    )


def _has_skipped_its_imports(step: SanityStep) -> bool:
    """An easyconfig says so where a package is not meant to be imported."""
    return "modulename set to False" in step.text


def _own_folders(
    variable: str, software: Software, env: Mapping[str, str], before: Mapping[str, str]
) -> list[str]:
    """The folders that the load put in a variable, apart from those in a dependency or the user's HOME."""
    roots = software.own.likely_roots
    foreign = [root for root in (*software.other_roots, env["HOME"], env["TMPDIR"]) if root not in roots]
    added = [folder for folder in folders(env, variable) if folder not in folders(before, variable)]
    return [
        folder
        for folder in added
        if os.path.isabs(folder) and (_is_below(folder, roots) or not _is_below(folder, foreign))
    ]


def _is_below(folder: str, roots: Sequence[str]) -> bool:
    return any(f"{folder}/".startswith(f"{root}/") for root in roots)
