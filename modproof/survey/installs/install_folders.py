"""Decides which folders are the install of each module, so that a walk covers those and no others."""

from __future__ import annotations

from bisect import bisect, bisect_left
from collections.abc import Iterator
from pathlib import PurePath

from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack


class InstallFolders:
    """The install folders and module trees of a stack.

    An install or tree inside another install does not belong to the outer one.
    """

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._roots: set[str] = set()
        for module in stack.modules:
            self._roots.update(_folders_with_its_name(module) or module.seen_install.roots)
        self._in_order = sorted({*self._roots, *stack.trees})

    def inside(self, folder: str) -> list[str]:
        """Returns the installs and module trees below a folder."""
        first = bisect(self._in_order, f"{folder}/")
        end = bisect_left(self._in_order, f"{folder}0")  # "0" is the character after "/".
        return self._in_order[first:end]

    def folders_to_walk(self, module: ModuleFacts) -> list[str]:
        """Returns the folders that belong to the module.

        A guessed root is left out if it contains other installs. For example, a PATH of /apps/bin gives the
        guess /apps, which holds the software of the whole site.
        """
        install = module.seen_install
        if install.root or install.has_manifest:
            return list(install.roots)
        folders = _folders_with_its_name(module)
        for guess in install.roots or filter(self._is_a_data_folder, install.named.folders):
            if not self.inside(guess) and set(_with_parent_folders(guess)).isdisjoint(folders):
                folders.append(guess)
        return folders

    def _is_a_data_folder(self, folder: str) -> bool:
        """Returns whether the folder is in a software tree, but is not part of an install."""
        is_in_an_install = any(
            above in self._roots and not self.inside(above) for above in _with_parent_folders(folder)
        )
        return self._stack.is_in_a_software_tree(folder) and not is_in_an_install


def _folders_with_its_name(module: ModuleFacts) -> list[str]:
    """Returns the folders named after a module that declares no root, such as /apps/tool/1.2."""
    install, name = module.seen_install, module.name.lower()
    if install.root or install.has_manifest or "/" not in name:
        return []
    endings = (f"/{name}", f"/{name.replace('/', '-')}")
    files = (*install.named.files, *install.named.started)
    starts = (*install.roots, *(str(PurePath(file).parent) for file in files))
    return sorted(
        {
            folder
            for start in starts
            for folder in _with_parent_folders(start)
            if folder.lower().endswith(endings)
        }
    )


def _with_parent_folders(folder: str) -> Iterator[str]:
    yield folder
    yield from map(str, PurePath(folder).parents)
