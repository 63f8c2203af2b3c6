"""Decides whether an answer came from the node that was asked.

An entry in the ssh configuration or a DNS record may lead to another machine.
"""

from __future__ import annotations

import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from modproof.base.errors import InputError
from modproof.base.nodesets import Hosts
from modproof.observe import host
from modproof.schedulers import slurm
from modproof.schedulers.slurm_nodes import SlurmNode


@dataclass(frozen=True)
class Identity:
    """What a machine reports about who it is."""

    names: tuple[str, ...] = ()  # The names that its slurmd was given with -N, or else its host name.
    # Whether one of the names under which the machine was asked resolves to one of its own addresses.
    has_the_address: bool = False


def own_identity(asked_as: Sequence[str]) -> Identity:
    """Returns this machine's identity. `asked_as` has the names of the node that the caller wants."""
    names = host.slurmd_names() or [socket.gethostname()]
    # DNS can be slow, so it is asked only if none of the machine's names matches.
    has_a_matching_name = any(name in Hosts(asked_as) for name in names)
    return Identity(tuple(names), not has_a_matching_name and any(map(_is_own_address, asked_as)))


def _is_own_address(name: str) -> bool:
    with suppress(OSError, UnicodeError):
        for family, kind, _, _, address in socket.getaddrinfo(name, 0, type=socket.SOCK_DGRAM):
            with suppress(OSError), socket.socket(family, kind) as probe:
                probe.bind(address)  # Only an address of this machine can be bound. Nothing is sent.
                return True
    return False


def names_of(node: str, state: SlurmNode | None) -> tuple[str, ...]:
    """Returns the node's name, with its NodeHostname and NodeAddr."""
    names = (node, state.hostname, state.address) if state else (node,)
    return tuple(dict.fromkeys(filter(None, names)))


class Roster:
    """The names of the nodes in a sweep and in Slurm, against which a machine's identity is checked."""

    def __init__(self, in_sweep: Iterable[str], in_slurm: Iterable[SlurmNode]) -> None:
        self._in_sweep = Hosts(in_sweep)
        self._in_slurm = Hosts(name for state in in_slurm for name in (state.name, state.hostname))

    def is_confirmed(self, node: str, state: SlurmNode | None, answer: Identity) -> bool:
        """Returns whether the machine has the node's name, or has its address and is no other node."""
        if any(name in Hosts(names_of(node, state)) for name in answer.names):
            return True
        return answer.has_the_address and not self._is_another_node(state, answer)

    def is_refuted(self, node: str, state: SlurmNode | None, answer: Identity) -> bool:
        """Returns whether the answer must not count as this node's answer.

        A node that Slurm knows must be confirmed. A name that Slurm does not know may be any ssh alias, so
        that answer is refused only if the machine has the name of another node.
        """
        if self.is_confirmed(node, state, answer):
            return False
        return state is not None or self._is_another_node(state, answer)

    def _is_another_node(self, state: SlurmNode | None, answer: Identity) -> bool:
        return any(name in self._in_sweep or (state and name in self._in_slurm) for name in answer.names)


def why_not_this_machine(node: str) -> str | None:
    """Returns why this machine may not act in Slurm as the node of that name, or None if it may."""
    if node == slurm.own_node_name():
        return None
    try:
        in_slurm = slurm.read_nodes()
    except InputError as problem:
        return f"could not ask Slurm: {problem}"
    state = in_slurm.get(node)
    identity = own_identity(names_of(node, state))
    if Roster([node], in_slurm.values()).is_refuted(node, state, identity):
        return f"this machine is {identity.names[0]}"
    return None
