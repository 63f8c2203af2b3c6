"""Compares all files of an install with its manifests, and with what an earlier walk saw."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from modproof.base.files import contents
from modproof.observe.installs.contents.installers import has_installed_since, last_installation
from modproof.observe.installs.contents.listing import File, Files, packed, unpacked, walk
from modproof.observe.installs.contents.losses import (
    Loss,
    LossKind,
    find_losses,
    is_among_programs,
    merged_by_folder,
    without_moved_back,
    without_rebuilt,
)
from modproof.observe.installs.contents.manifests import Manifests, Package, distribution_name, manifests_in
from modproof.observe.installs.contents.moves import former_prefix
from modproof.system.workers import sign_of_life


@dataclass(frozen=True)
class RememberedFiles:
    """The files of an install, apart from those that a manifest describes in full. Lost files stay listed."""

    files: str = ""  # As `packed` writes them.
    installation: str = ""  # See `last_installation`.
    other_installs: tuple[str, ...] = ()  # The installs of other modules that lie inside this one.
    lost: tuple[str, ...] = ()  # The files that this walk found lost or damaged.


@dataclass(frozen=True)
class WalkResult:
    """What one walk found."""

    files: int = 0
    losses: tuple[Loss, ...] = ()
    unreadable_manifests: tuple[str, ...] = ()
    remembered: RememberedFiles | None = None  # What the next walk compares with.


def walk_install(
    root: str, python_path: Sequence[str], other_installs: Collection[str], before: RememberedFiles | None
) -> WalkResult:
    """Returns the losses of an install, and the files to remember for the next walk.

    Without a store, `before` is None, and only the files in manifests are checked.
    """
    manifests = manifests_in(root, python_path).with_all_packages()
    sign_of_life()
    inside = sorted({*other_installs, *(before.other_installs if before else ())})
    seen = walk(root, inside) if before else {}
    listed = _listed_files(manifests.packages)
    losses = _losses_by_manifests(listed, seen, root)
    moves = _loss_if_moved(manifests)
    unreadable = tuple(f"{root}/{each.manifest}" for each in manifests.packages if not each.is_readable)
    if before is None:
        return WalkResult(len(listed), (*moves, *merged_by_folder(losses)), unreadable)

    installation = last_installation(root) or before.installation
    expected = _still_expected(before, manifests, installation)
    expected = _without_folders(expected, inside, root)
    expected = without_moved_back(expected, seen, [*before.lost, *listed])
    since_then = without_rebuilt(find_losses(expected, seen, root), expected, seen)
    files = _files_to_remember(seen, listed)
    files.update((path, expected[path]) for path in since_then)
    remembered = RememberedFiles(packed(files), installation, tuple(inside), tuple(sorted(since_then)))
    return WalkResult(
        len(seen), (*moves, *merged_by_folder({**since_then, **losses})), unreadable, remembered
    )


def _without_folders(files: Files, folders: Sequence[str], root: str) -> Files:
    """Leaves out the files in these folders. Only the paths of the files are relative to `root`."""
    starts = tuple(f"{folder}/".removeprefix(f"{root}/") for folder in folders)
    return {path: file for path, file in files.items() if not path.startswith(starts)}


def _files_to_remember(seen: Files, listed: dict[str, Package]) -> Files:
    """Returns the readable files that no manifest describes in full, each with the manifest that lists it."""
    files: Files = {}
    for path, file in seen.items():
        package = listed.get(path)
        # A manifest does not say which files users may run.
        is_a_program = file.rights == "x" and is_among_programs(f"/{path}")
        if file.rights != "-" and (package is None or package.sizes[path] != file.size or is_a_program):
            files[path] = file._replace(package=package.manifest if package else "")
    return files


def _listed_files(packages: Sequence[Package]) -> dict[str, Package]:
    """Returns the package that lists each path.

    If two packages list one path, either may have written it last, so the one with the smaller size counts.
    """
    listed: dict[str, Package] = {}
    for package in packages:
        for path, size in package.sizes.items():
            if path not in listed or (size or 0) < (listed[path].sizes[path] or 0):
                listed[path] = package
    return listed


def _losses_by_manifests(listed: dict[str, Package], seen: Files, root: str) -> dict[str, Loss]:
    """Returns the loss of each file that a manifest lists, and that is gone or damaged."""
    expected = {path: File(package.sizes[path] or 0) for path, package in listed.items()}
    losses = {}
    for path, loss in find_losses(expected, seen, root).items():
        # EasyBuild and Spack rewrite the #! line of a script after its size was recorded.
        if loss.harm is LossKind.TRUNCATED and not loss.is_certain and contents(loss.path).startswith("#!"):
            continue
        package = listed[path]
        losses[path] = replace(loss, package=package.name, is_own=package.is_requested)
    return losses


def _loss_if_moved(manifests: Manifests) -> list[Loss]:
    """Returns a loss if the install was moved from the folder that it was built for.

    The loss is not certain if the software may still work: the old folder still exists, or no requested
    package names its prefix.
    """
    prefix = former_prefix(manifests)
    if not prefix:
        return []
    names_it = any(
        each.is_requested and (each.files_with_prefix or each.prefix) for each in manifests.packages
    )
    return [Loss(LossKind.MOVED, manifests.root, prefix, is_certain=names_it and not os.path.exists(prefix))]


def _still_expected(before: RememberedFiles, manifests: Manifests, installation: str) -> Files:
    """Returns the remembered files, without those that a new build or a new package has replaced since."""
    is_reinstalled = has_installed_since(before.installation, installation)
    present = {package.manifest for package in manifests.packages}
    by_pip = {package.name for package in manifests.packages if package.is_by_pip}
    # conda changes some packages and leaves the rest, so running it does not fix a lost file of no package.
    known = set(before.lost) if manifests.is_conda else set()
    expected = {}
    for path, file in unpacked(before.files).items():
        is_replaced = file.package in manifests.replaced or distribution_name(file.package) in by_pip
        is_known_loss = path in known and not file.package
        if file.package in present or is_known_loss or not (is_reinstalled or is_replaced):
            expected[path] = file
    return expected
