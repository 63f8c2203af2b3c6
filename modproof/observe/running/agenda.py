"""Decides what to run for one module. It only reads files, so it needs no sandbox."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from modproof.config.inventory import Use
from modproof.observe.installs.contents.ownership import Ownership
from modproof.observe.installs.easybuild.easybuild_log import SanityStep, sanity_step_of
from modproof.observe.installs.footprint import Footprint
from modproof.observe.installs.software.libraries import Libraries
from modproof.observe.installs.software.linking import Linker
from modproof.observe.running.builds import build_trials, cuda_compiler_trial
from modproof.observe.running.containers import container_trials
from modproof.observe.running.entry_points import entry_point_trials
from modproof.observe.running.known_answers import use_trials
from modproof.observe.running.licences import licence_setting
from modproof.observe.running.main_program import main_program_trial, program_named_after
from modproof.observe.running.mpi import Mpi, mpi_of, two_ranks_trial
from modproof.observe.running.own_files import OwnFiles
from modproof.observe.running.pkg_config import flag_trials
from modproof.observe.running.plug_ins import PLUG_IN_VARIABLE, inspect_plug_ins
from modproof.observe.running.python_packages import (
    PythonFolder,
    installed_imports,
    package_folders,
    python_in,
)
from modproof.observe.running.recorded import recorded_commands, recorded_imports
from modproof.observe.running.requirements import DeclaredRequirements, declared_requirements
from modproof.observe.running.system_tools import may_break_system_tools
from modproof.observe.running.trial import Trial
from modproof.observe.running.unprotected_installs import why_unprotected
from modproof.observe.search_path import folders
from modproof.results.check_ids import Check
from modproof.system.sandbox.sandbox import Sandbox

# These checks make the software do real work. After them, a guess at the main program adds nothing.
_CHECKS_WITH_REAL_WORK = (Check.TINY_BUILD, Check.KNOWN_ANSWER)


@dataclass(frozen=True)
class Software:
    """A module's software, as a run without --deep found it."""

    package: str
    own: Footprint
    other_roots: tuple[str, ...]  # The install folders of its dependencies.
    library_path: tuple[str, ...]  # Its library folders, and those of dependencies that are not tried.
    broken: tuple[str, ...]  # Its programs that cannot start.
    allowed: tuple[str, ...]  # The site's globs for more commands to replay.
    containers: Mapping[str, str]  # The runtime for each image that it runs.


@dataclass(frozen=True)
class Agenda:
    """What to run with one module loaded."""

    env: dict[str, str] = field(default_factory=dict)
    trials: tuple[Trial, ...] = ()
    not_replayed: tuple[str, ...] = ()
    requirements: tuple[DeclaredRequirements, ...] = ()
    mpi: Mpi | None = None
    plug_ins: Libraries = field(default_factory=Libraries)
    missing_plug_in_folders: tuple[str, ...] = ()
    may_break_system_tools: bool = False
    licence_setting: str | None = None
    why_unprotected: str = ""  # Why its software could damage an install, if it could.

    @property
    def starts_containers(self) -> bool:
        """Whether this is a container module. Any command of such a module may start a container."""
        return any(trial.check == Check.CONTAINER_IMAGES for trial in self.trials)


def agenda_for(
    software: Software,
    linker: Linker,
    before: Mapping[str, str],
    uses: Mapping[str, Mapping[str, Use]],
    sandbox: Sandbox,
) -> Agenda:
    """Returns what to run for one module.

    `linker.env` is the environment with the module loaded, and `before` is the environment without it.
    """
    own, env = software.own, linker.env
    step = sanity_step_of(own.root) if own.root else SanityStep()
    files = OwnFiles(
        own, Ownership.with_sanity_paths(own.claimed_roots, own.python_path, step.paths), env, before
    )
    packages = package_folders(files, _own_folders("PYTHONPATH", software, env, before))
    commands, not_replayed = recorded_commands(step, own.root or "", env, software.allowed)
    mpi, named_program = mpi_of(files), program_named_after(software.package, files)
    trials = [
        *commands,
        *_imports(step, packages, files),
        *entry_point_trials(packages, files),
        *build_trials(files),
        *flag_trials(software.package, files, _own_folders("PKG_CONFIG_PATH", software, env, before)),
        *use_trials(uses, files, packages, named_program),
        *container_trials(software.containers, files),
        *filter(None, [two_ranks_trial(mpi) if mpi else None, cuda_compiler_trial(env, before)]),
    ]
    if not commands:
        may_guess = not any(map(_does_real_work, trials))
        if trial := main_program_trial(named_program, files, software.broken, may_guess=may_guess):
            trials.append(trial)

    plug_in_path = _plug_in_folders(software, env, before)
    roots = [*own.likely_roots, *software.other_roots]
    installs = [root for root in roots if not _is_below(root, [env["HOME"], env["TMPDIR"]])]
    return Agenda(
        env=_without_lmod_state(env),
        trials=tuple(trials),
        not_replayed=tuple(not_replayed),
        requirements=tuple(declared_requirements(packages)),
        mpi=mpi,
        plug_ins=inspect_plug_ins(plug_in_path, roots, files.ownership, linker),
        missing_plug_in_folders=tuple(folder for folder in plug_in_path if not os.path.exists(folder)),
        may_break_system_tools=may_break_system_tools(software.library_path, env, before),
        licence_setting=licence_setting(env, before, own.likely_roots),
        why_unprotected=why_unprotected(installs, sandbox),
    )


def _does_real_work(trial: Trial) -> bool:
    """Returns whether a trial will make the module's own software do real work."""
    return trial.is_own and not trial.left_out and trial.check in _CHECKS_WITH_REAL_WORK


def _plug_in_folders(software: Software, env: Mapping[str, str], before: Mapping[str, str]) -> list[str]:
    """Returns the module's own folders in variables such as HDF5_PLUGIN_PATH."""
    variables = filter(PLUG_IN_VARIABLE.fullmatch, env)
    return [folder for name in variables for folder in _own_folders(name, software, env, before)]


def _without_lmod_state(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not name.startswith(("_ModuleTable", "__LMOD"))}


def _imports(step: SanityStep, packages: Sequence[PythonFolder], files: OwnFiles) -> list[Trial]:
    """Returns the imports that EasyBuild recorded or, if there are none, one for each Python package."""
    recorded = recorded_imports(step, files.footprint.root or "", python_in(files.env))
    # EasyBuild logs this text if the easyconfig declares that a package is not meant to be imported.
    has_skipped_them = "modulename set to False" in step.text
    return recorded if recorded or has_skipped_them else installed_imports(packages)


def _own_folders(
    variable: str, software: Software, env: Mapping[str, str], before: Mapping[str, str]
) -> list[str]:
    """Returns the folders that the load added to a variable, except those in a dependency, HOME or TMPDIR."""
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
