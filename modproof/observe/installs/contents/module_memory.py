"""Remembers what a module gave its users when it was last seen, and finds what it has lost since."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace

from modproof.observe.installs.contents.installers import has_installed_since
from modproof.observe.installs.contents.listing import Files, packed, unpacked
from modproof.observe.installs.contents.losses import (
    Loss,
    LossKind,
    find_losses,
    merged_by_folder,
    with_loss_dates,
    without_moved_back,
    without_rebuilt,
)
from modproof.observe.installs.install import Commands, Install
from modproof.observe.installs.library_folders import is_system_folder
from modproof.observe.installs.software.programs import FileProblem
from modproof.results.causes import Cause


@dataclass(frozen=True)
class ModulefileSettings:
    """What a modulefile gives its users."""

    digest: str = ""  # Of the modulefile, and of the files that it includes.
    variables: dict[str, str] = field(default_factory=dict)  # The paths in each variable, joined by colons.
    functions: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()  # The modules that it loads, without their versions.

    def paths_in(self, variable: str) -> set[str]:
        """Returns the paths in a variable, or none if the variable is not set."""
        return set(filter(None, self.variables.get(variable, "").split(":")))


@dataclass(frozen=True)
class ModuleMemory:
    """What the store remembers of one module with one install.

    Whatever the module has lost stays in here, so that a loss never becomes the normal state.
    """

    roots: tuple[str, ...] = ()
    is_local: bool = False
    commands: str = ""  # As `packed` writes them.
    sample: str = ""  # See `Commands.sample`.
    never_started: tuple[str, ...] = ()  # Commands that cannot start, and were not seen to work before.
    has_had_programs: bool = False
    installation: str = ""
    distributions: str = ""
    settings: ModulefileSettings = field(default_factory=ModulefileSettings)
    losses: tuple[Loss, ...] = ()
    seen: str = ""  # The day on which the module was last seen.
    # The next three fields are from the last run in which none of the module's own software was broken.
    worked: str = ""  # The day.
    os: str = ""
    system_libraries: tuple[str, ...] = ()

    def has_lost_all_programs(self, current: ModuleMemory) -> bool:
        """Returns whether the module had programs on its PATH, and has none in `current`."""
        return self.has_had_programs and not current.has_had_programs

    def change_of_os(self, os_name: str) -> str:
        """Returns a remark for a fault's message. Empty unless the module last worked under another OS."""
        if self.os and os_name and self.os != os_name:
            return f"it worked under {self.os}, and this node has {os_name}"
        return ""


def current_memory(install: Install, settings: ModulefileSettings, os_name: str, now: str) -> ModuleMemory:
    """Returns a memory of the module as it is now, with nothing of its past."""
    commands = install.commands
    if commands.folders:  # These folders include those that a sourced script adds.
        settings = replace(settings, variables={**settings.variables, "PATH": ":".join(commands.folders)})
    memory = ModuleMemory(
        install.roots,
        install.is_local,
        commands.files,
        commands.sample,
        commands.flawed,
        _has_programs(install),
        commands.installation,
        commands.distributions,
        settings,
        with_loss_dates(declared_losses(install), (), "", now),
        seen=now[:10],
    )
    if install.is_broken:
        return memory
    return replace(memory, worked=now[:10], os=os_name, system_libraries=install.system_libraries)


def _has_programs(install: Install) -> bool:
    """Returns whether the module has a program on its PATH.

    The files of dependencies are not examined, and may not be programs. They count only if they are
    executable.
    """
    if install.own_programs:
        return True
    return any(file.rights == "x" for file in unpacked(install.commands.files).values())


def declared_losses(install: Install) -> list[Loss]:
    """Returns a loss for each program or library that the install's manifests list, and that is gone."""
    return [Loss(LossKind.LOST, path, package=package) for path, package in install.lost.items()]


def is_unchanged(before: ModuleMemory, current: ModuleMemory) -> bool:
    """Returns whether only the dates differ and no loss is known, so that there is nothing to compare."""
    return not before.losses and replace(before, seen=current.seen, worked=current.worked) == current


def updated_memory(
    before: ModuleMemory, current: ModuleMemory, install: Install, os_name: str, now: str
) -> ModuleMemory:
    """Compares a module with the earlier memory of it, and returns the memory to store, with the losses.

    This reads files, so call it in a worker.
    """
    is_reinstalled = has_installed_since(before.installation, current.installation)
    is_all_new = is_reinstalled and not install.commands.is_conda  # conda changes only some packages.
    expected = (
        {} if is_all_new else _expected_commands(before, current, install, is_reinstalled=is_reinstalled)
    )
    commands = unpacked(current.commands)
    expected = without_moved_back(expected, commands, [loss.path for loss in before.losses])
    all_before, all_now = {**unpacked(before.sample), **expected}, {**unpacked(current.sample), **commands}
    damaged = without_rebuilt(find_losses(expected, dict(commands), ""), all_before, all_now)

    if is_all_new or _are_all_rewritten(all_before, all_now):  # A new build may drop anything.
        broken, unset, settings = [], [], current.settings
    else:
        broken = [
            loss for loss in _newly_broken(before, expected, install, os_name) if loss.path not in damaged
        ]
        unset = _dropped_settings(before, current)
        settings = _expected_settings(before.settings, current.settings, unset)
    losses = [*_with_declared_losses(damaged, install), *broken, *unset]

    kept = {**commands, **{path: expected[path] for path in damaged}}
    last_good = current if current.worked and not broken else before
    with_the_install = current if _still_leads_to_install(current, unset) else before
    return replace(
        current,
        roots=with_the_install.roots,
        is_local=with_the_install.is_local,
        has_had_programs=before.has_had_programs or current.has_had_programs,
        commands=packed(kept),
        never_started=tuple(
            sorted(set(current.never_started) - damaged.keys() - {loss.path for loss in broken})
        ),
        installation=current.installation or before.installation,
        settings=settings,
        losses=with_loss_dates(losses, before.losses, before.seen, now),
        worked=last_good.worked,
        os=last_good.os,
        system_libraries=last_good.system_libraries,
    )


def _with_declared_losses(damaged: dict[str, Loss], install: Install) -> list[Loss]:
    """Adds the losses that manifests show. For the same path, a manifest's loss is the one that is kept."""
    of_manifests = {loss.path: loss for loss in declared_losses(install)}
    return merged_by_folder({**damaged, **of_manifests})


def _still_leads_to_install(current: ModuleMemory, unset: list[Loss]) -> bool:
    """Returns False if the module now has no install, or if an edit has dropped a folder from its PATH."""
    has_lost_its_path = any((loss.harm, loss.path) == (LossKind.UNSET, "PATH") for loss in unset)
    return bool(current.roots) and not has_lost_its_path


def _expected_commands(
    before: ModuleMemory, current: ModuleMemory, install: Install, *, is_reinstalled: bool
) -> Files:
    """Returns the remembered commands that must still exist.

    These are the commands in folders that the module still offers, without those that an update may have
    removed.
    """
    has_pip_worked = not set(current.distributions.split()) <= set(before.distributions.split())
    known = {loss.path for loss in before.losses}
    expected = {}
    for path, file in unpacked(before.commands).items():
        is_offered = os.path.dirname(path) in install.commands.folders or path in install.named.files
        # An update may drop a command. Removing one of the module's own packages is not an update.
        was_removed = file.package not in ("", Commands.BY_PIP, *install.commands.packages)
        was_reinstalled = is_reinstalled and not was_removed
        is_updated = has_pip_worked if file.package == Commands.BY_PIP else was_reinstalled
        if is_offered and (path in known or not is_updated):
            expected[path] = file
    return expected


def _are_all_rewritten(expected: Files, now: Files) -> bool:
    both = expected.keys() & now.keys()
    return bool(both) and all(expected[path].date != now[path].date for path in both)


def _newly_broken(before: ModuleMemory, expected: Files, install: Install, os_name: str) -> list[Loss]:
    """Returns a loss for each command or extension that worked before, and is broken now.

    Problems that fail the module anyway are left out.
    """
    new_os = before.change_of_os(os_name)
    suspects = set(install.commands.flawed).intersection(expected).difference(before.never_started)
    losses = []
    for problem in (*install.file_troubles, *install.start_troubles, *install.notes):
        is_new = problem.program in suspects and not problem.is_fatal
        if is_new and (new_os or _affects_every_node(problem, before)):
            text = f"{problem.text}; {new_os}" if new_os else problem.text
            losses.append(Loss(LossKind.BROKEN, problem.program, text, cause=problem.cause))
    if new_os and not install.is_broken:
        for library in sorted(set(install.not_in_the_os).intersection(before.system_libraries)):
            text = f"is not found, and an extension needs it; {new_os}"
            losses.append(Loss(LossKind.BROKEN, library, text, cause=Cause.LIBRARY_MISSING))
    return losses


def _affects_every_node(problem: FileProblem, before: ModuleMemory) -> bool:
    """Returns whether a problem does not depend on the node.

    Otherwise the program may only ever have started on a node with more OS packages, such as a login node.
    """
    if problem.library:
        return problem.library not in before.system_libraries
    if problem.wanted:
        prefix = os.path.dirname(os.path.dirname(problem.wanted))
        return "/" in problem.wanted and not is_system_folder(prefix)
    return problem.cause not in (Cause.CPU_UNSUPPORTED, Cause.PROGRAM_SHADOWED, Cause.STUB_LIBRARY)


def _dropped_settings(before: ModuleMemory, current: ModuleMemory) -> list[Loss]:
    """Returns the variables, functions and dependencies that an edit of the modulefile has dropped.

    If the file is unchanged, a difference comes from the node. Then only the known losses are kept.
    """
    old, new = before.settings, current.settings
    # The programs are gone, so a new folder on PATH does not replace the old one.
    if before.has_lost_all_programs(current):
        still_there = ":".join(old.paths_in("PATH") & new.paths_in("PATH"))
        new = replace(new, variables={**new.variables, "PATH": still_there})
    losses = _dropped_variables(old, new)
    losses += [Loss(LossKind.UNDEFINED, name) for name in old.functions if name not in new.functions]
    losses += [
        Loss(LossKind.UNLOADED, name, is_certain=False) for name in old.packages if name not in new.packages
    ]
    known = {(loss.harm, loss.path) for loss in before.losses}
    return [loss for loss in losses if old.digest != new.digest or (loss.harm, loss.path) in known]


def _dropped_variables(old: ModulefileSettings, new: ModulefileSettings) -> list[Loss]:
    """Returns a loss for each variable that is no longer set, or that has lost paths.

    These changes are no loss: another value, another variable for the same path, and the removal of a path
    that does not exist.
    """
    renamed = {path for name in new.variables.keys() - old.variables.keys() for path in new.paths_in(name)}
    losses = []
    for name in old.variables:
        old_paths, new_paths = old.paths_in(name), new.paths_in(name)
        if name not in new.variables or new_paths < old_paths:
            dropped = sorted(filter(os.path.exists, old_paths - new_paths - renamed))
            if dropped or not old_paths:
                losses.append(Loss(LossKind.UNSET, name, ":".join(dropped), is_certain=name == "PATH"))
    return losses


def _expected_settings(
    old: ModulefileSettings, new: ModulefileSettings, losses: list[Loss]
) -> ModulefileSettings:
    """Returns the settings that the next run must find, which include the lost ones.

    While the modulefile is unchanged, only the settings that it gives on every node are expected.
    """
    if old.digest == new.digest:
        new = ModulefileSettings(
            new.digest,
            {name: value for name, value in new.variables.items() if old.variables.get(name) == value},
            tuple(name for name in new.functions if name in old.functions),
            tuple(name for name in new.packages if name in old.packages),
        )

    def lost(kind: LossKind) -> list[str]:
        return [loss.path for loss in losses if loss.harm is kind]

    return ModulefileSettings(
        new.digest,
        {**new.variables, **{name: old.variables[name] for name in lost(LossKind.UNSET)}},
        (*new.functions, *lost(LossKind.UNDEFINED)),
        (*new.packages, *lost(LossKind.UNLOADED)),
    )
