"""Names the store's folders and files, and decides which spellings of a name mean the same node."""

from __future__ import annotations

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, unquote

from modproof.results.report import NodeReport

MONTH = re.compile(r"[0-9]{4}-[0-9]{2}")
_RUN_FILE = re.compile(r"(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z-(\d{20})-[0-9a-f]+\.json\.gz", re.ASCII)
_NO_CLUSTER = "%"


class NodeName(NamedTuple):
    """A node and its cluster, as a run spelled them."""

    cluster: str | None
    node: str

    @classmethod
    def of_folder(cls, folder: str) -> NodeName:
        """Returns the name that a folder belongs to. This is the reverse of `folder`."""
        cluster, node = folder.split("/")
        return cls(None if cluster == _NO_CLUSTER else unquote(cluster), unquote(node))

    @property
    def folder(self) -> str:
        """CLUSTER/NODE, percent-encoded so that it is safe as a path."""
        return f"{_quoted(self.cluster) if self.cluster else _NO_CLUSTER}/{_quoted(self.node)}"

    @property
    def short(self) -> str:
        """The node's name in lower case, without its domain."""
        host = self.node.lower().partition(".")[0]
        is_address = host.isdecimal()
        return self.node if is_address else host


@dataclass(frozen=True)
class RunName:
    """Where a run is in the store."""

    folder: str
    file: str
    time: str  # The run's start, or the time of its save if that is earlier.
    serial: int  # Higher than that of every run that was in the folder when this run was saved.

    @classmethod
    def parse(cls, folder: str, file: str) -> RunName | None:
        """Parses the name of a run's file. Returns None for any other file."""
        found = _RUN_FILE.fullmatch(file)
        if not found:
            return None
        time = "{}-{}-{}T{}:{}:{}Z".format(*found.groups())
        return cls(folder, file, time, int(found[7]))

    @classmethod
    def new(cls, folder: str, time: str, serial: int) -> RunName:
        """Returns a new name that no other writer will choose."""
        compact = re.sub("[-:]", "", time)
        return cls(folder, f"{compact}-{serial:020}-{secrets.token_hex(3)}.json.gz", time, serial)

    @property
    def month(self) -> str:
        """The folder that holds the run's file."""
        return f"nodes/{self.folder}/{self.time[:7]}"

    @property
    def path(self) -> str:
        """The run's file, relative to the store."""
        return f"{self.month}/{self.file}"

    @property
    def marker(self) -> str:
        """The file that marks the run as still needed. It is empty until the run is written."""
        return f"standing/{self.folder}/{self.file}"

    @property
    def retirement(self) -> str:
        """The file that lists what was retired of this run."""
        return f"{self.marker}.retired"


def unproved_note(folder: str) -> str:
    """Returns the name of the file that tells contrib/epilog which GPUs of a node still need a proof."""
    return f"standing/{folder}/unproved"


def identity(node: NodeReport | NodeName) -> str:
    """Returns a key that is unique for a node across clusters, such as `kay/n1`."""
    return f"{node.cluster or ''}/{node.node}"


def same_nodes(names: Iterable[NodeName]) -> list[list[NodeName]]:
    """Groups the spellings of each node.

    Letter case is ignored. A name without a domain or a cluster joins a fuller name, if there is only one.
    For example, `n1` joins `n1.example.org`.
    """
    by_short_name = defaultdict(list)
    for name in dict.fromkeys(names):
        by_short_name[name.short].append(name)
    groups = defaultdict(list)
    for alike in by_short_name.values():
        clusters = {name.cluster.lower() for name in alike if name.cluster}
        full_names = {name.node.lower() for name in alike if name.node.lower() != name.short}
        for name in alike:
            cluster = min(clusters) if len(clusters) == 1 else (name.cluster or "").lower()
            node = name.short if len(full_names) == 1 else name.node.lower()
            groups[cluster, node].append(name)
    return list(groups.values())


def cluster_of(spellings: Iterable[NodeName]) -> str | None:
    """Returns the first cluster that these spellings of a node name, or None if none has a cluster."""
    return next((name.cluster for name in spellings if name.cluster), None)


def _quoted(name: str) -> str:
    return re.sub(r"^\.", "%2E", quote(name, safe="", errors="replace"))
