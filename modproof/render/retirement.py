"""The lines that `modproof retire` prints."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from modproof.base import nodesets
from modproof.base.text import one_line
from modproof.compliance.open_faults.retiring import Retirable


def retirement_lines(items: Iterable[Retirable], verb: str) -> list[str]:
    """Returns a line for each problem, with the nodes that have it. Each line starts with `verb`."""
    nodes = defaultdict(list)
    for item in items:
        problem = item.problem
        gpu = None if problem.gpu is None else f"GPU {problem.gpu}"
        what = ": ".join(
            filter(None, (str(problem.cause or ""), problem.check, problem.module, gpu, problem.message))
        )
        nodes[item.node.cluster, f"{what}; last seen {item.last_seen[:10]}"].append(item.node.node)
    lines = []
    for (cluster, what), names in nodes.items():
        where = nodesets.fold(names) + (f" of {cluster}" if cluster else "")
        lines.append(one_line(f"{verb} on {where}: {what}", 20_000))
    return lines
