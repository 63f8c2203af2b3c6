"""Checks that a CUDA toolkit has the libraries and headers of its components, and that they load by name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping

from modproof.base.files import contents
from modproof.config.inventory import ToolkitLibrary
from modproof.observe.installs.footprint import Footprint
from modproof.observe.installs.library_folders import (
    is_system_folder,
    library_folders_below,
    real_folder,
    system_libraries,
)
from modproof.observe.installs.software.libraries import inspect_libraries, loader_for
from modproof.observe.installs.software.linking import Linker
from modproof.observe.installs.software.programs import FileProblem, Importance
from modproof.observe.search_path import folders, names_in
from modproof.results.causes import Cause

_COMPONENT = re.compile(r'"(\w+)"\s*:\s*\{')


def component_problems(
    root: str, own: Footprint, linker: Linker, libraries: Mapping[str, ToolkitLibrary]
) -> tuple[FileProblem, ...]:
    """Returns the problems of a toolkit's components, such as cuBLAS.

    A toolkit declares a component in its version.json, or by having one of the component's headers.
    """
    if is_system_folder(root):  # The system's packages spread a toolkit over many folders.
        return ()
    toolkit = _Toolkit(root, own, linker)
    problems = (
        problem for name, library in libraries.items() for problem in toolkit.problems_of(name, library)
    )
    found = dict.fromkeys(problems)
    lost = tuple(os.path.basename(problem.program) for problem in found if problem.cause == Cause.FILE_LOST)
    return tuple(problem for problem in found if not problem.library.startswith(lost))


class _Toolkit:
    def __init__(self, root: str, own: Footprint, linker: Linker) -> None:
        self.root = root
        self.own = own
        self.linker = linker
        self.declared = set(_COMPONENT.findall(contents(f"{root}/version.json")))
        tops = [root, *(f"{root}/targets/{target}" for target in sorted(names_in(f"{root}/targets")))]
        self.include_folders = [f"{top}/include" for top in tops]
        self.usual_folders = [f"{top}/{lib}" for top in tops for lib in ("lib64", "lib")]
        self.search_path = [path for path in folders(linker.env, "LD_LIBRARY_PATH") if not _is_stubs(path)]
        linker.used.add(f"{root}/version.json")
        linker.searched.update(self.include_folders, self.usual_folders)

    def problems_of(self, name: str, library: ToolkitLibrary) -> Iterator[FileProblem]:
        """Yields the problems of one library, such as libcublas, and of its headers."""
        headers = {header: self.header_path(header) for header in library.headers}
        is_declared = library.component in self.declared or any(headers.values())
        if is_declared:
            yield from self.header_problems(headers, library)
        files = _files_of(name, [*self.search_path, *self.usual_folders])
        if not files:
            elsewhere = [path for path in library_folders_below(self.root) if f"{name}.so" in names_in(path)]
            files = _files_of(name, [path for path in elsewhere if not _is_stubs(path)])
        if files:
            yield from self.loading_problems(files)
        elif is_declared:  # A copy in the OS does not help, because it belongs to another toolkit.
            yield self.lost_file_problem(f"lib64/{name}.so", library)

    def header_problems(
        self, headers: Mapping[str, str | None], library: ToolkitLibrary
    ) -> Iterator[FileProblem]:
        """Yields a problem for each header that has no path, or that users cannot read."""
        for header, path in headers.items():
            if not path:
                yield self.lost_file_problem(f"include/{header}", library)
            elif not os.access(path, os.R_OK):
                yield FileProblem(Cause.PERMISSION_DENIED, "is not readable by ordinary users", path)

    def loading_problems(self, files: list[str]) -> Iterator[FileProblem]:
        """Yields the problems that stop a library from loading, by its path or by its name."""
        folder, name = os.path.split(files[0])
        yield from inspect_libraries(files, self.linker, loader_for((), self.linker), [folder]).troubles
        if folder in self.search_path or any(os.path.basename(file) in system_libraries() for file in files):
            return
        linked_from = map(real_folder, filter(None, self.own.additions.get("LIBRARY_PATH", "").split(":")))
        if not self.own.library_path and real_folder(folder) in linked_from:
            return  # The site links with RPATH.
        if self.own.library_path:
            importance = Importance.ESSENTIAL
        elif name.startswith("libcudart."):
            # With no library path at all, the site may expect static linking, which is nvcc's default.
            importance = Importance.INCIDENTAL
        else:
            importance = Importance.UNDECIDED
        text = f"does not load by name, since {folder} is not on LD_LIBRARY_PATH"
        yield FileProblem(Cause.OFF_SEARCH_PATH, text, files[0], library=name, bearing=importance)

    def header_path(self, header: str) -> str | None:
        paths = [f"{folder}/{header}" for folder in self.include_folders if header in names_in(folder)]
        self.linker.used.update(paths)
        return next(filter(os.path.exists, paths), None)

    def lost_file_problem(self, path: str, library: ToolkitLibrary) -> FileProblem:
        text = f"is gone, and the toolkit's component {library.component} needs it"
        return FileProblem(Cause.FILE_LOST, text, f"{self.root}/{path}")


def _is_stubs(folder: str) -> bool:
    return "stubs" in folder.split("/")


def _files_of(name: str, places: list[str]) -> list[str]:
    """Returns a library's file and links, from the first folder that has any."""
    for folder in places:
        if found := sorted(file for file in names_in(folder) if f"{file}.".startswith(f"{name}.so.")):
            return [f"{folder}/{file}" for file in found]
    return []
