"""Holds the facts about a toolkit: a module that supplies nvcc or ncu."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from modproof.base.versions import agree, release
from modproof.config import inventory
from modproof.config.site import ModuleSettings
from modproof.config.support import Abilities
from modproof.observe.installs.toolkits.toolkit_files import ToolkitFiles
from modproof.observe.nvidia.ncu import Ncu
from modproof.observe.nvidia.nsys import Nsys
from modproof.observe.nvidia.nvcc import Nvcc
from modproof.results.report import Toolkit
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.system.workers import NOT_STARTED, Unknown


def is_toolkit(module: ModuleFacts) -> bool:
    """Returns whether a selected module has a toolkit, or should have one by the site file or its name."""
    if not module.selected:
        return False
    install = module.seen_install
    if install.toolkit or is_declared_a_toolkit(module.settings):
        return True
    # The name counts only if the install has no programs, or has the remains of a toolkit.
    return bool(inventory.cuda_in_name(module.name)) and (install.has_cuda_tools or not install.programs)


def is_declared_a_toolkit(settings: ModuleSettings) -> bool:
    """Returns whether the site file declares a CUDA or an ncu for the module."""
    return bool(settings.cuda or settings.ncu or settings.ncu_path)


@dataclass(frozen=True, eq=False, repr=False)
class ToolkitFacts:
    """A CUDA toolkit, NVHPC or a stand-alone Nsight Compute, behind one module."""

    module: ModuleFacts
    files: ToolkitFiles | None  # None if the module is too broken to have any.
    default: bool = False  # Its name without the version loads it.
    env: dict[str, str] = field(default_factory=dict)  # With the module loaded; empty if that failed.
    nvcc: Nvcc | Unknown = NOT_STARTED
    ncu: Ncu | Unknown = NOT_STARTED
    nsys: Nsys | Unknown = NOT_STARTED

    @property
    def claimed_cuda(self) -> str | None:
        """The CUDA version that the site file or the module's name gives."""
        return self.module.settings.cuda or inventory.cuda_in_name(self.module.name)

    @property
    def kind(self) -> str:
        """The kind of toolkit: `cuda`, `nvhpc` or `nsight-compute`."""
        if not self.files or (self.files.kind == "nsight-compute" and self.claimed_cuda):
            return "cuda"
        return self.files.kind

    @property
    def seen_nvcc(self) -> Nvcc:
        """The facts from nvcc, or an empty record if there are none."""
        return self.nvcc if isinstance(self.nvcc, Nvcc) else Nvcc()

    @property
    def seen_ncu(self) -> Ncu:
        """The facts from ncu, or an empty record if there are none."""
        return self.ncu if isinstance(self.ncu, Ncu) else Ncu()

    @property
    def nsys_path(self) -> str | None:
        """The module's nsys, if it has one."""
        return self.files.nsys if self.files else None

    @property
    def usable_ncu(self) -> str | None:
        """The ncu command to profile with. None unless it runs, belongs to the module and is complete."""
        ncu = self.seen_ncu
        if not ncu.version or ncu.foreign_command or ncu.installed_version or ncu.lacking:
            return None
        return ncu.command

    @cached_property
    def cuda(self) -> str | None:
        """The measured CUDA version, such as 12.4.1.

        nvcc gives only two numbers. The third comes from another source that agrees with those two.
        """
        nvcc = self.seen_nvcc
        if not nvcc.release:
            return None
        releases = inventory.releases_matching(nvcc.release)
        shipped_in = [name for name, known in releases.items() if known.nvcc and known.nvcc == nvcc.version]
        candidates = [self.files.declared_cuda if self.files else None]
        if self.claimed_cuda in shipped_in or not shipped_in:
            candidates.append(self.claimed_cuda)
        if len(shipped_in) == 1:
            candidates.append(shipped_in[0])
        for candidate in candidates:
            if candidate and len(release(candidate)) > 2 and agree(candidate, nvcc.release):
                return candidate
        return nvcc.release

    @property
    def abilities(self) -> Abilities:
        """The versions and targets that decide on which GPUs the toolkit is expected to work."""
        ncu = self.seen_ncu
        return Abilities(self.cuda or self.claimed_cuda, ncu.version, self.seen_nvcc.targets, ncu.chips)

    def record(self) -> Toolkit:
        """Returns the toolkit in the form for the report."""
        module, ncu = self.module, self.seen_ncu
        named_root = module.loaded.root if module.loaded else module.settings.root
        return Toolkit(
            module.name,
            root=self.files.root if self.files else named_root,
            cuda=self.cuda,
            ncu=ncu.version,
            kind=self.kind,
            nvcc=self.seen_nvcc.version,
            nsys=self.nsys.version if isinstance(self.nsys, Nsys) else None,
            ncu_path=ncu.command,
            ncu_on_path=ncu.on_path,
            ncu_ui=ncu.ui,
            parents=module.parents,
            default=self.default,
            hidden=module.hidden,
            real_root=module.seen_install.real_root,
        )
