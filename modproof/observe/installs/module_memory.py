"""What a module gave its users when it was last seen, and what of that it has lost."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace

from modproof.observe.installs.install import Commands, Install
from modproof.observe.installs.installers import has_installed_since
from modproof.observe.installs.library_folders import is_system_folder
from modproof.observe.installs.listing import Files, packed, unpacked
from modproof.observe.installs.losses import (
    Harm,
    Loss,
    dated,
    folded,
    harm_to,
    without_moved_back,
    without_rebuilt,
)
from modproof.observe.installs.programs import Trouble
from modproof.results.causes import Cause


@dataclass(frozen=True)
class Settings:
    """What a modulefile gives its users."""

    digest: str = ""  # Of the file, and of those that it includes.
    variables: dict[str, str] = field(default_factory=dict)  # The paths in each, joined by colons.
    functions: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()  # Those that it loads, without their versions.

    def paths_in(self, variable: str) -> set[str]:
        """Empty for a variable that is not set."""
        return set(filter(None, self.variables.get(variable, "").split(":")))


@dataclass(frozen=True)
class ModuleMemory:
    """One module with one install. What it has lost stays in here, so that a loss never becomes normal."""

    roots: tuple[str, ...] = ()
    is_local: bool = False
    commands: str = ""  # As `packed` writes them.
    sample: str = ""
    never_started: tuple[str, ...] = ()
    has_had_programs: bool = False
    installation: str = ""
    distributions: str = ""
    settings: Settings = field(default_factory=Settings)
    losses: tuple[Loss, ...] = ()
    seen: str = ""  # The day.
    # These three are from the last run in which nothing of its own software was broken.
    worked: str = ""  # The day.
    os: str = ""
    system_libraries: tuple[str, ...] = ()

    def has_lost_all_programs(self, fresh: ModuleMemory) -> bool:
        """Whether it had programs on its PATH, and `fresh` has none."""
        return self.has_had_programs and not fresh.has_had_programs

    def change_of_os(self, os_name: str) -> str:
        """Words for a fault on a node with this OS. Empty unless the module last worked under another."""
        if self.os and os_name and self.os != os_name:
            return f"it worked under {self.os}, and this node has {os_name}"
        return ""


def first_memory(install: Install, settings: Settings, os_name: str, now: str) -> ModuleMemory:
    """The module as it is now, with nothing known of its past."""
    commands = install.commands
    if commands.folders:  # These include the folders that a sourced script adds.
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
        dated(declared_losses(install), (), "", now),
        seen=now[:10],
    )
    if install.is_broken:
        return memory
    return replace(memory, worked=now[:10], os=os_name, system_libraries=install.system_libraries)


def _has_programs(install: Install) -> bool:
    """What a manifest gives to a dependency is not examined, and may be no program at all."""
    if install.own_programs:
        return True
    return any(file.rights == "x" for file in unpacked(install.commands.files).values())


def declared_losses(install: Install) -> list[Loss]:
    """The programs and libraries that its manifests list, and that are gone."""
    return [Loss(Harm.LOST, path, package=package) for path, package in install.lost.items()]


def is_unchanged(before: ModuleMemory, fresh: ModuleMemory) -> bool:
    """Whether only the dates differ, so that there is nothing to compare."""
    return not before.losses and replace(before, seen=fresh.seen, worked=fresh.worked) == fresh


def compared(
    before: ModuleMemory, fresh: ModuleMemory, install: Install, os_name: str, now: str
) -> ModuleMemory:
    """The memory to keep, with the losses. It looks at files, so call it in a worker."""
    is_reinstalled = has_installed_since(before.installation, fresh.installation)
    is_all_new = is_reinstalled and not install.commands.is_conda  # conda changes only some packages.
    was = {} if is_all_new else _expected_commands(before, fresh, install, is_reinstalled=is_reinstalled)
    commands = unpacked(fresh.commands)
    was = without_moved_back(was, commands, [loss.path for loss in before.losses])
    all_before, all_now = {**unpacked(before.sample), **was}, {**unpacked(fresh.sample), **commands}
    harmed = without_rebuilt(harm_to(was, dict(commands), ""), all_before, all_now)
    is_rebuilt = is_all_new or _are_all_rewritten(all_before, all_now)

    broken = [] if is_rebuilt else _newly_broken(before, was, install, os_name)
    broken = [loss for loss in broken if loss.path not in harmed]
    unset = [] if is_rebuilt else _no_longer_given(before, fresh)
    of_manifests = {loss.path: loss for loss in declared_losses(install)}
    losses = [*folded({**harmed, **of_manifests}), *broken, *unset]

    kept = {**commands, **{path: was[path] for path in harmed}}
    settings = fresh.settings if is_rebuilt else _expected_settings(before.settings, fresh.settings, unset)
    last_good = fresh if fresh.worked and not broken else before
    has_lost_its_path = any((loss.harm, loss.path) == (Harm.UNSET, "PATH") for loss in unset)
    with_the_install = fresh if fresh.roots and not has_lost_its_path else before
    return replace(
        fresh,
        roots=with_the_install.roots,
        is_local=with_the_install.is_local,
        has_had_programs=before.has_had_programs or fresh.has_had_programs,
        commands=packed(kept),
        never_started=tuple(
            sorted(set(fresh.never_started) - harmed.keys() - {loss.path for loss in broken})
        ),
        installation=fresh.installation or before.installation,
        settings=settings,
        losses=dated(losses, before.losses, before.seen, now),
        worked=last_good.worked,
        os=last_good.os,
        system_libraries=last_good.system_libraries,
    )


def _expected_commands(
    before: ModuleMemory, fresh: ModuleMemory, install: Install, *, is_reinstalled: bool
) -> Files:
    """Those that the module still leads to, without those that an installer may have taken away."""
    has_pip_worked = not set(fresh.distributions.split()) <= set(before.distributions.split())
    known = {loss.path for loss in before.losses}
    expected = {}
    for path, file in unpacked(before.commands).items():
        is_offered = os.path.dirname(path) in install.commands.folders or path in install.named.files
        # An update may drop a command. Removing one of the module's own packages is no update.
        was_removed = file.package not in ("", Commands.BY_PIP, *install.commands.packages)
        is_updated = has_pip_worked if file.package == Commands.BY_PIP else is_reinstalled and not was_removed
        if is_offered and (path in known or not is_updated):
            expected[path] = file
    return expected


def _are_all_rewritten(was: Files, now: Files) -> bool:
    both = was.keys() & now.keys()
    return bool(both) and all(was[path].date != now[path].date for path in both)


def _newly_broken(before: ModuleMemory, was: Files, install: Install, os_name: str) -> list[Loss]:
    """The commands and extensions that no record makes a failure, and that worked before."""
    new_os = before.change_of_os(os_name)
    suspects = set(install.commands.flawed).intersection(was).difference(before.never_started)
    losses = []
    for trouble in (*install.file_troubles, *install.start_troubles, *install.notes):
        is_new = trouble.program in suspects and not trouble.is_fatal
        if is_new and (new_os or _is_so_on_every_node(trouble, before)):
            text = f"{trouble.text}; {new_os}" if new_os else trouble.text
            losses.append(Loss(Harm.BROKEN, trouble.program, text, cause=trouble.cause))
    if new_os and not install.is_broken:
        for library in sorted(set(install.not_in_the_os).intersection(before.system_libraries)):
            text = f"is not found, and an extension needs it; {new_os}"
            losses.append(Loss(Harm.BROKEN, library, text, cause=Cause.LIBRARY_MISSING))
    return losses


def _is_so_on_every_node(trouble: Trouble, before: ModuleMemory) -> bool:
    """It may have started only on a node with more packages of the OS, such as a login node."""
    if trouble.library:
        return trouble.library not in before.system_libraries
    if trouble.wanted:
        return "/" in trouble.wanted and not is_system_folder(
            os.path.dirname(os.path.dirname(trouble.wanted))
        )
    return trouble.cause not in (Cause.CPU_UNSUPPORTED, Cause.PROGRAM_SHADOWED, Cause.STUB_LIBRARY)


def _no_longer_given(before: ModuleMemory, fresh: ModuleMemory) -> list[Loss]:
    """What an edit of the modulefile has dropped. With the same file, only the node can differ."""
    old, new = before.settings, fresh.settings
    if before.has_lost_all_programs(fresh):  # Then a new folder on PATH is no substitute for the old.
        still_there = ":".join(old.paths_in("PATH") & new.paths_in("PATH"))
        new = replace(new, variables={**new.variables, "PATH": still_there})
    losses = _dropped_variables(old, new)
    losses += [Loss(Harm.UNDEFINED, name) for name in old.functions if name not in new.functions]
    losses += [
        Loss(Harm.UNLOADED, name, is_certain=False) for name in old.packages if name not in new.packages
    ]
    known = {(loss.harm, loss.path) for loss in before.losses}
    return [loss for loss in losses if old.digest != new.digest or (loss.harm, loss.path) in known]


def _dropped_variables(old: Settings, new: Settings) -> list[Loss]:
    """Another value, another name for the same path, or the end of a path that does not exist is no loss."""
    renamed = {path for name in new.variables.keys() - old.variables.keys() for path in new.paths_in(name)}
    losses = []
    for name in old.variables:
        old_paths, new_paths = old.paths_in(name), new.paths_in(name)
        if name not in new.variables or new_paths < old_paths:
            dropped = sorted(filter(os.path.exists, old_paths - new_paths - renamed))
            if dropped or not old_paths:
                losses.append(Loss(Harm.UNSET, name, ":".join(dropped), is_certain=name == "PATH"))
    return losses


def _expected_settings(old: Settings, new: Settings, losses: list[Loss]) -> Settings:
    """What is lost stays expected. Of one file, only what it gives on every node is."""
    if old.digest == new.digest:
        new = Settings(
            new.digest,
            {name: value for name, value in new.variables.items() if old.variables.get(name) == value},
            tuple(name for name in new.functions if name in old.functions),
            tuple(name for name in new.packages if name in old.packages),
        )

    def lost(harm: Harm) -> list[str]:
        return [loss.path for loss in losses if loss.harm is harm]

    return Settings(
        new.digest,
        {**new.variables, **{name: old.variables[name] for name in lost(Harm.UNSET)}},
        (*new.functions, *lost(Harm.UNDEFINED)),
        (*new.packages, *lost(Harm.UNLOADED)),
    )
