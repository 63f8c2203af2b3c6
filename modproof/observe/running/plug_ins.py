"""Checks the plug-ins on a module's search paths with the dynamic loader. None of their code runs."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from modproof.observe.installs.contents.ownership import Ownership
from modproof.observe.installs.library_folders import library_folders_below
from modproof.observe.installs.software.libraries import (
    Libraries,
    inspect_libraries,
    libraries_in,
    loader_for,
)
from modproof.observe.installs.software.linking import Linker
from modproof.observe.installs.software.programs import Importance

# Such as HDF5_PLUGIN_PATH, GDAL_DRIVER_PATH, FI_PROVIDER_PATH and OMPI_MCA_mca_base_component_path.
PLUG_IN_VARIABLE = re.compile(
    r"(?i).*(PLUG_?IN|(DRIVERS?|PROVIDER|COMPONENT|MODULE)_(PATH|DIR)|EXTRA_MODULES).*|LTDL_LIBRARY_PATH"
)


def inspect_plug_ins(
    search_path: Sequence[str], roots: Sequence[str], ownership: Ownership, linker: Linker
) -> Libraries:
    """Returns the plug-ins in these folders, with the problems that the loader finds in them.

    The program that opens a plug-in has already loaded its own libraries. So a plug-in may also use libraries
    from any of `roots`, which are the installs of the loaded modules.
    """
    # Search the subfolders too, because Qt has one for each kind of plug-in.
    paths = [
        path for top in search_path for folder in library_folders_below(top) for path in libraries_in(folder)
    ]
    if not paths:
        return Libraries()
    also_in = [*dict.fromkeys(map(os.path.dirname, paths))]
    also_in += [f"{root}/{name}" for root in roots for name in ("lib", "lib64")]
    plug_ins = inspect_libraries(paths, linker, loader_for((), linker), also_in)
    problems = []
    for problem in plug_ins.troubles:
        # Packages ship plug-ins for hardware and databases that few nodes have.
        # So the module fails only if all its plug-ins are broken.
        bearing = (
            Importance.INCIDENTAL if ownership.is_of_a_dependency(problem.program) else Importance.UNDECIDED
        )
        problems.append(replace(problem, bearing=Importance.ESSENTIAL if plug_ins.all_broken else bearing))
    return replace(plug_ins, troubles=tuple(problems))
