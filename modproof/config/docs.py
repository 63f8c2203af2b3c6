"""The site file's `docs` section: what a generated page says beyond the version table."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from modproof.config.values import AbsolutePath


class Section(str, Enum):
    VERSIONS = "versions"
    MODULE_USE = "module-use"
    NODES = "nodes"
    TMPDIR = "tmpdir"
    GUI = "gui"
    CPU = "cpu"
    CLUSTERS = "clusters"
    JOBS = "jobs"


@dataclass(frozen=True)
class ClusterDocs:
    """How users get a GPU there. Modules and GPUs stand in until the cluster has reported."""

    modules: tuple[str, ...] = ()
    gpus: dict[str, int] = field(default_factory=dict)
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    shell: str = "/bin/bash -l"
    gres: str = "gpu:{model}:{count}"


@dataclass(frozen=True)
class DocsSettings:
    sections: tuple[Section, ...] = (Section.VERSIONS,)
    interactive: str = "srun{partition} --gres={gres} --nodelist={node} --pty bash -l"
    tmpdir: str = "/tmp/$USER"
    module_use: tuple[AbsolutePath, ...] = ()
    jump_host: str | None = None
    ssh_node: str | None = None
    clusters: dict[str, ClusterDocs] = field(default_factory=dict)
