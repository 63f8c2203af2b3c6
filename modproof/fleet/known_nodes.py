"""What a sweep knows about each node before the node answers: its state in Slurm, its names and its GPUs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from modproof.base.nodesets import NODE_NAME
from modproof.fleet import wire
from modproof.fleet.identity import Identity, Roster, names_of
from modproof.fleet.node_states import NodeStates


class KnownNodes:
    """The nodes of one sweep. Those in `deep` get --deep, even if the other nodes do not."""

    def __init__(
        self,
        names: Sequence[str],
        states: NodeStates,
        gpus_last_seen: Mapping[str, int],
        deep: Collection[str] = (),
    ) -> None:
        self._deep = deep
        self.states = states
        self._gpus_last_seen = gpus_last_seen
        self._roster = Roster(names, states.by_name.values())

    def request_for(self, node: str, request: wire.Request, run_time: float | None) -> wire.Request:
        """Returns the sweep's request, with the values that are specific to this node filled in."""
        state = self.states.by_name.get(node)
        options = replace(
            request.options,
            node_name=node,
            deep=request.options.deep or node in self._deep,
            deadline=run_time or request.options.deadline,
            slurm_gpus=state.gres if state else None,
            slurm_features=state.active_features if state else None,
            gpus_last_seen=self._gpus_last_seen.get(node, 0),
        )
        return replace(request, options=options, asked_as=names_of(node, state))

    def address_of(self, node: str) -> str | None:
        """Returns the node's NodeAddr in Slurm, or None if that is the same as its name or is not usable."""
        state = self.states.by_name.get(node)
        return state.address if state and state.address != node and NODE_NAME.match(state.address) else None

    def is_confirmed(self, node: str, answer: Identity) -> bool:
        """Returns whether the machine that answered is known to be this node."""
        return self._roster.is_confirmed(node, self.states.by_name.get(node), answer)

    def is_refuted(self, node: str, answer: Identity) -> bool:
        """Returns whether the answer must not count as this node's."""
        return self._roster.is_refuted(node, self.states.by_name.get(node), answer)
