"""Works out what each loaded module itself adds, and has that looked at on disk."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from modproof.observe.installs.install import Footprint, Gap, Install, inspect
from modproof.observe.modules.load import LEADS, Load
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.session import Session, is_per_user
from modproof.observe.search_path import folders
from modproof.survey.context import Context
from modproof.survey.module_facts import ModuleFacts


def inspect_installs(context: Context, entries: Sequence[ModuleFacts], *, has_driver: bool) -> None:
    def look(entry: ModuleFacts, load: Load) -> Install:
        own = _footprint(entry, load, context.session)
        return inspect(own, load.env, has_driver=has_driver, timeout=context.session.timeout)

    jobs = {
        entry: context.job(Install, partial(look, entry, entry.loaded), 2)
        for entry in entries
        if entry.loaded
    }
    context.run("looking at installs", list(jobs.values()))
    for entry, job in jobs.items():
        entry.install = job.answer


def _footprint(entry: ModuleFacts, load: Load, session: Session) -> Footprint:
    def is_shared(folder: str) -> bool:
        return not is_per_user(folder, session.env, by_name=entry.file.hints.asks_for_the_user)

    root = load.root if load.root and is_shared(load.root) else entry.settings.root
    # In a cycle, each would take the other's folders for its dependency's.
    others = [
        each.loaded.env for each in entry.dependencies if each.loaded and entry.name not in each.loaded.loaded
    ]

    def own(variable: str) -> tuple[str, ...]:
        theirs = {each for env in (session.env, *others) for each in env.get(variable, "").split(":")}
        added = (each for each in load.env.get(variable, "").split(":") if each.startswith("/"))
        kept = (each for each in added if each not in theirs or (root and each == f"{root}/bin"))
        return tuple(filter(is_shared, folders({variable: ":".join(kept)}, variable)))

    leads = () if root else tuple(each for variable in LEADS for each in own(variable))
    return Footprint(root, own("PATH"), own("LD_LIBRARY_PATH"), leads)


def main_gap(entry: ModuleFacts) -> Gap | None:
    """The gap that takes the whole module with it."""
    install = entry.install
    if not isinstance(install, Install):
        return None
    return install.root_gap or (install.path_gaps[0] if install.path_gaps and not install.programs else None)


def lost_trees(entries: Sequence[ModuleFacts]) -> dict[str, list[ModuleFacts]]:
    """Places where a whole tree of software is gone, as after a lost mount, with their modules."""
    behind: dict[str, list[ModuleFacts]] = defaultdict(list)
    gaps: dict[str, Gap] = {}
    for entry in entries:
        gap = main_gap(entry)
        # NAME/VERSION lies below a tree; a gap nearer than that is one package's own.
        depth = os.path.relpath(gap.folder, gap.point).count("/") + 1 if gap else 0
        if gap and (gap.kind == "unreadable" or (gap.kind == "missing" and depth >= 2)):
            behind[gap.point].append(entry)
            gaps[gap.point] = gap
    loaded = sum(1 for entry in entries if entry.loaded)

    def is_tree(point: str, lost: list[ModuleFacts]) -> bool:
        packages = {short_name(entry.name).lower() for entry in lost}
        if len(packages) == 1 and not gaps[point].mount:
            # While other software works, this is more likely a removed package than a mount.
            its_own_folder = os.path.basename(point).lower() in packages.pop().split("/")
            if its_own_folder or len(lost) < loaded:
                return False
        return gaps[point].may_be_a_mount or (len(lost) > 1 and 2 * len(lost) >= loaded)

    return {point: lost for point, lost in behind.items() if is_tree(point, lost)}
