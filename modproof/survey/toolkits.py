"""The modules that supply nvcc or ncu, and what their tools say when run."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from modproof.base.versions import agree, release
from modproof.config import inventory
from modproof.config.support import Abilities
from modproof.observe.installs.install import Install
from modproof.observe.installs.toolkit_files import ToolkitFiles
from modproof.observe.modules.load import Load
from modproof.observe.nvidia.ncu import Ncu, observe_ncu
from modproof.observe.nvidia.nsys import Nsys, observe_nsys
from modproof.observe.nvidia.nvcc import Nvcc, observe_nvcc
from modproof.results.model import Toolkit
from modproof.survey.bulk_load import Loader
from modproof.survey.context import Context
from modproof.survey.module_facts import NOT_ASKED, ModuleFacts
from modproof.system.workers import Job, Unknown


@dataclass(eq=False, repr=False)
class ToolkitFacts:
    entry: ModuleFacts
    files: ToolkitFiles | None  # None if the module is too broken to have any.
    default: bool = False
    env: dict[str, str] = field(default_factory=dict)
    nvcc: Nvcc | Unknown = NOT_ASKED
    ncu: Ncu | Unknown = NOT_ASKED
    nsys: Nsys | Unknown = NOT_ASKED

    @property
    def claimed(self) -> str | None:
        return self.entry.settings.cuda or inventory.cuda_in_name(self.entry.name)

    @property
    def kind(self) -> str:
        found = self.files.kind if self.files else "cuda"
        return "cuda" if found == "nsight-compute" and self.claimed else found

    @property
    def seen_nvcc(self) -> Nvcc:
        return self.nvcc if isinstance(self.nvcc, Nvcc) else Nvcc()

    @property
    def seen_ncu(self) -> Ncu:
        return self.ncu if isinstance(self.ncu, Ncu) else Ncu()

    @property
    def sound_ncu(self) -> str | None:
        """The command to profile with, if it is the module's own and whole."""
        ncu = self.seen_ncu
        return (
            ncu.command
            if ncu.version and not (ncu.stranger or ncu.installed_version or ncu.lacking)
            else None
        )

    @cached_property
    def cuda(self) -> str | None:
        """As exactly as it can be known. nvcc itself gives only two numbers."""
        nvcc = self.seen_nvcc
        if not nvcc.release:
            return None
        candidates = inventory.releases_matching(nvcc.release)
        shipped_in = [name for name, each in candidates.items() if each.nvcc and each.nvcc == nvcc.version]
        named = self.claimed if self.claimed in shipped_in or not shipped_in else None
        guesses = (
            self.files and self.files.declared_cuda,
            named,
            *(shipped_in if len(shipped_in) == 1 else ()),
        )
        fitting = (each for each in guesses if each and len(release(each)) > 2 and agree(each, nvcc.release))
        return next(fitting, nvcc.release)

    @property
    def abilities(self) -> Abilities:
        ncu = self.seen_ncu
        return Abilities(self.cuda or self.claimed, ncu.version, self.seen_nvcc.targets, ncu.chips)

    def record(self) -> Toolkit:
        entry, ncu = self.entry, self.seen_ncu
        named_root = entry.loaded.root if entry.loaded else entry.settings.root
        return Toolkit(
            entry.name,
            root=self.files.root if self.files else named_root,
            cuda=self.cuda,
            ncu=ncu.version,
            kind=self.kind,
            nvcc=self.seen_nvcc.version,
            nsys=self.nsys.version if isinstance(self.nsys, Nsys) else None,
            ncu_path=ncu.command,
            ncu_on_path=ncu.on_path,
            ncu_ui=ncu.ui,
            parents=entry.parents,
            default=self.default,
            hidden=entry.hidden,
            real_root=entry.install.real_root if isinstance(entry.install, Install) else None,
        )


def find_kits(entries: Sequence[ModuleFacts]) -> list[ToolkitFacts]:
    """By what is installed. The name counts only where nothing is, since that is a toolkit gone missing."""
    kits = []
    for entry in entries:
        install = entry.install if isinstance(entry.install, Install) else Install()
        settings = entry.settings
        declared = settings.cuda or settings.ncu or settings.ncu_path
        if entry.selected and (
            install.toolkit or declared or (inventory.cuda_in_name(entry.name) and not install.programs)
        ):
            files = install.toolkit
            if files is None and entry.loaded and isinstance(entry.install, Install) and not install.root_gap:
                kind = "cuda" if settings.cuda or inventory.cuda_in_name(entry.name) else "nsight-compute"
                files = ToolkitFiles(kind, entry.loaded.root or settings.root or "")
            kits.append(ToolkitFacts(entry, files))
    return kits


def run_tools(
    context: Context,
    loader: Loader,
    kits: Sequence[ToolkitFacts],
    sms: Collection[int],
    also: Sequence[Job[Any]],
) -> None:
    """`also` are other short jobs, which fit beside the compiles."""
    loads = {kit: loader.plain_job(kit.entry.load_order, whole_env=True) for kit in kits if kit.files}
    context.run("loading toolkits", list(loads.values()))
    jobs: dict[tuple[str, ToolkitFacts], Job[Any]] = {}
    session, gui = context.session, bool(context.plan.expected.gui)
    for kit, job in loads.items():
        if isinstance(job.answer, Unknown):
            kit.nvcc = kit.ncu = kit.nsys = job.answer
        elif not (isinstance(job.answer, Load) and job.answer.succeeded):
            kit.nvcc = kit.ncu = kit.nsys = Unknown("not-loaded", "it loaded once, and not a second time")
        elif kit.files:
            kit.env = env = job.answer.env
            given = kit.entry.settings.ncu_path
            jobs["nvcc", kit] = context.job(Nvcc, partial(observe_nvcc, session, env, kit.files.nvcc, sms), 3)
            jobs["ncu", kit] = context.job(Ncu, partial(observe_ncu, session, env, kit.files, given, gui), 3)
            if kit.files.nsys:
                jobs["nsys", kit] = context.job(Nsys, partial(observe_nsys, session, env, kit.files.nsys))
    slowest_first = sorted(jobs, key=lambda key: key[0] != "nvcc")
    context.run("running toolkits", [*(jobs[key] for key in slowest_first), *also])
    for (tool, kit), done in jobs.items():
        setattr(kit, tool, done.answer)
