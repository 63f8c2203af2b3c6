"""The site file's `docs` section: what the generated page has besides the table of versions."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from modproof.config.values import AbsolutePath


class Section(str, Enum):
    """A section that the generated page can have."""

    ABOUT = "about"
    VERSIONS = "versions"
    MODULE_USE = "module-use"
    NODES = "nodes"
    TMPDIR = "tmpdir"
    PROFILING = "profiling"
    GUI = "gui"
    CPU = "cpu"
    CLUSTERS = "clusters"
    JOBS = "jobs"
    CATALOGUE = "catalogue"


_DEFAULT_SECTIONS = (
    Section.ABOUT,
    Section.VERSIONS,
    Section.NODES,
    Section.TMPDIR,
    Section.PROFILING,
    Section.GUI,
)


@dataclass(frozen=True)
class ClusterDocs:
    """How users get a GPU on one cluster. `modules` and `gpus` are used until the cluster has reports."""

    modules: tuple[str, ...] = ()
    gpus: dict[str, int] = field(default_factory=dict)
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    shell: str = "/bin/bash -l"
    gres: str = "gpu:{model}:{count}"


@dataclass(frozen=True)
class DocsSettings:
    """The page's sections, and the site's own commands and paths to show in them."""

    sections: tuple[Section, ...] = _DEFAULT_SECTIONS
    interactive: str = "srun{partition} --gres={gres} --nodelist={node} --pty bash -l"
    feature: str = "ncu"  # The feature in Slurm that marks the nodes where ncu works.
    tmpdir: str = "/tmp/$USER"
    module_use: tuple[AbsolutePath, ...] = ()
    jump_host: str | None = None
    ssh_node: str | None = None
    clusters: dict[str, ClusterDocs] = field(default_factory=dict)
