"""Expands and folds node sets such as ra8-[3-4]. Limits their size, and the characters in a node's name."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable
from functools import lru_cache

from ClusterShell.NodeSet import ILLEGAL_GROUP_CHARS, RESOLVER_NOGROUP, NodeSet, NodeSetException
from ClusterShell.NodeUtils import GroupResolverConfig

from modproof.base.errors import InputError
from modproof.base.maskable import BadInput, Sensitive, quoted
from modproof.base.versions import natural_key

MAX_NODES = 200_000
# A name of this form cannot be mistaken for an option, a path or shell code.
NODE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}\Z")
_SYSTEM_CONFIG = "/etc/clustershell"
_SAMPLE_HOSTS = re.compile(r"example[0-9\[]")  # These hosts are in the sample groups of ClusterShell.


@lru_cache(maxsize=1024)
def expand(pattern: str) -> tuple[str, ...]:
    """Returns the names in a node set. `@group` is looked up in the site's ClusterShell configuration."""
    if _size_bound(pattern) > MAX_NODES:
        raise BadInput("the node set ", quoted(pattern), f" holds more than the limit of {MAX_NODES:,} nodes")
    resolver = _site_groups(pattern) if "@" in pattern else RESOLVER_NOGROUP
    try:
        names = tuple(NodeSet(pattern, resolver=resolver))
    except InputError:
        raise
    except Exception as error:  # The errors of the parser and of the group resolver share no base class.
        raise BadInput(quoted(pattern), " is not a node set", Sensitive(f": {error}", "")) from None
    for name in names:
        if not NODE_NAME.match(name):
            raise BadInput(Sensitive(repr(name), quoted(name).masked), " is not a node name")
    if not names:
        raise BadInput("the node set ", quoted(pattern), " is empty")
    return names


class _Groups(GroupResolverConfig):  # type: ignore[misc]
    """A group resolver that refuses ClusterShell's sample groups. Distributions install those in /etc."""

    def group_nodes(self, group: str, namespace: str | None = None) -> list[str]:
        nodes: list[str] = super().group_nodes(group, namespace)
        if nodes and all(_SAMPLE_HOSTS.match(name) for name in nodes):
            folder = os.path.dirname(self.filenames[-1])
            raise BadInput(
                "@", Sensitive(group), f" holds only ClusterShell's sample hosts; define it in {folder}"
            )
        return nodes


def _site_groups(pattern: str) -> _Groups:
    """Returns a resolver for the site's node groups. `pattern` is only for the error message.

    ClusterShell's own search is not used, because it would prefer the samples in our venv's etc/ to the
    site's groups.
    """
    user_config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    # A later file overrides an earlier one.
    files = _group_files(_SYSTEM_CONFIG, f"{user_config}/clustershell", os.environ.get("CLUSTERSHELL_CFGDIR"))
    # pip --user puts the samples in this folder, so it is used only if there is no other file.
    files = files or _group_files(os.path.expanduser("~/.local/etc/clustershell"))
    if not files:
        raise BadInput(
            quoted(pattern),
            f" names a group, but there is no readable groups.conf in {_SYSTEM_CONFIG}, "
            f"{user_config}/clustershell or $CLUSTERSHELL_CFGDIR",
        )
    return _Groups(files, ILLEGAL_GROUP_CHARS)


def _group_files(*folders: str | None) -> list[str]:
    paths = [os.path.abspath(f"{folder}/groups.conf") for folder in folders if folder]
    return [path for path in paths if os.access(path, os.R_OK)]


class Hosts:
    """A set of host names. Matching ignores letter case, and either name may leave out the domain."""

    def __init__(self, names: Iterable[str]) -> None:
        self._full = {name.lower() for name in names}
        self._short = {name.partition(".")[0] for name in self._full}

    def __contains__(self, node: str) -> bool:
        name = node.lower()
        return name in self._full or name in self._short or name.partition(".")[0] in self._full


@lru_cache(maxsize=1024)
def members(pattern: str) -> Hosts:
    """Returns the hosts of a node set, for testing with `in`."""
    return Hosts(expand(pattern))


def fold(names: Iterable[str]) -> str:
    """Returns the names as one node set, such as ra8-[3-4]. Names that cannot be folded are only joined."""
    return _folded(tuple(sorted(set(names))))


@lru_cache(maxsize=64)  # Every fault in a shared stack lists the same nodes.
def _folded(names: tuple[str, ...]) -> str:
    if not all(NODE_NAME.match(name) for name in names):
        return ",".join(names)
    try:
        folded = str(NodeSet.fromlist(names, resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        return ",".join(names)
    terms = sorted(_terms(folded), key=lambda term: natural_key(term.replace("[", "")))
    return ",".join(terms)


def _terms(pattern: str) -> list[str]:
    """Splits a node set at the commas and operators outside its brackets."""
    return re.findall(r"(?:[^,!&^\[]|\[[^\]]*\])+", pattern)


def _size_bound(pattern: str) -> int:
    """Returns an upper limit for the number of nodes in a set, from the ranges in its brackets.

    ClusterShell would have to build the whole set before it could count the nodes.
    """
    total = 0
    for term in _terms(pattern):
        brackets = re.findall(r"\[([^\]]*)\]", term)
        total += math.prod(_range_size(ranges) for ranges in brackets)
    return total


def _range_size(ranges: str) -> int:
    """Returns how many numbers a list such as 1-4,7 holds. To limit the work, only 18 digits are read."""
    size = 0
    for first, last in re.findall(r"([0-9]+)(?:\s*-\s*([0-9]+))?", ranges):
        last = last or first
        size += abs(int(last[:18]) - int(first[:18])) + 1
    return size
