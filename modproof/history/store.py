"""Keeps runs in a folder that many nodes write to at once. docs/reference/store.md has the format.

The file of a run is never changed, and each save writes a marker for its own run. So no save can undo
another.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from modproof.base import clock
from modproof.base.errors import InputError
from modproof.base.records import RecordError, from_data, to_data
from modproof.config.site import Site
from modproof.history.files import Damaged, StoreFiles
from modproof.history.names import NodeName, RunName, cluster_of, same_nodes
from modproof.history.run_files import RunFiles
from modproof.history.runs import History, Retirement, Run
from modproof.results.report import NodeReport
from modproof.results.upgrade import are_enough_runs_of_format_1

_REPLACED = "replaced"
_SAVED = "saved"  # The content of a marker whose run has been written.


class Store:
    """The runs of all nodes. The package `compliance` decides which of them are still needed."""

    def __init__(self, top: Path, site: Site) -> None:
        self.files = StoreFiles(top, site)
        self.runs = RunFiles(self.files)

    def nodes(self) -> list[list[NodeName]]:
        """Returns, for each node, the spellings of its name under which it has a folder."""
        return same_nodes(self._folders)

    def spellings_of(self, name: NodeName) -> list[NodeName]:
        """Returns the spellings under which this node has a folder, including the given one."""
        alike = self._folders_by_short_name.get(name.short, [])
        return next(group for group in same_nodes([name, *alike]) if name in group)

    def history(self, spellings: Sequence[NodeName], *, with_runs_before: bool = False) -> History:
        """Reads the runs of one node that are still needed."""
        history = History(cluster_of(spellings), spellings[0].node)
        readers = [_FolderReader(self, name.folder, history) for name in spellings]
        for reader in readers:
            if not reader.is_replaced:
                reader.read()
        last_saves = [(reader, run) for reader in readers if (run := reader.last_saved)]
        if last_saves:
            reader, latest = max(last_saves, key=lambda pair: pair[1].time or "")
            history.memory = latest.memory
            if with_runs_before:
                history.runs_before = [run for run in history.runs if run is not latest]
                history.runs_before += reader.replaced_by(latest)
        return history

    def history_at(self, spellings: Sequence[NodeName], time: str, *, or_first: bool = False) -> History:
        """Reads the runs that made up the node's state at that time.

        With `or_first`, a node that had no run yet gets its first run.
        """
        history = History(cluster_of(spellings), spellings[0].node)
        names: list[RunName] = []
        for spelling in spellings:
            for name in self.runs.names(spelling.folder):
                names.append(name)
                if name.time <= time:
                    break
        earlier = [name for name in names if name.time <= time]
        if earlier or (or_first and names):
            last = max(earlier, key=_start) if earlier else min(names, key=_start)
            _FolderReader(self, last.folder, history).read_as_of(last)
        return history

    def recent_runs(self, history: History, folder: str, count: int) -> list[Run]:
        """Reads the last `count` runs of a folder, except those that are unreadable or in the history."""
        known = {run.name for run in history.runs}
        names = [name for name, _ in zip(self.runs.names(folder), range(count)) if name not in known]
        return _FolderReader(self, folder, History(history.cluster, history.name)).readable(names)

    def new_run(self, report: NodeReport, history: History) -> tuple[RunName, Run]:
        """Returns a name and a Run for a report that is about to be added to this history."""
        folder = NodeName(report.cluster, report.node).folder
        previous = [*(run.name for run in history.runs if run.name), *history.lost]
        known = [*previous, *history.marked, *history.retired]
        serial = 1 + max((name.serial for name in known if name.folder == folder), default=0)
        name = RunName.new(folder, min(report.started, clock.stamp(clock.now())), serial)
        return name, Run(report, name, previous=tuple(old for old in previous if old.folder == folder))

    def add(self, name: RunName, run: Run, history: History, needed: Collection[RunName]) -> None:
        """Writes a new run. Of the runs that were read, only those in `needed` stay marked."""
        # Markers come first, and the new one last, so that a crash at any point hides no run.
        for older in sorted(set(needed) - {name, *history.marked}, key=lambda older: older.serial):
            self.files.write(older.marker, _SAVED)
        self.files.write_bytes(name.marker, b"")
        kept = tuple(older for older in needed if older.folder == name.folder and older != name)
        try:
            self.runs.write(name, replace(run, kept=kept))
        except BaseException:
            self.files.remove(name.marker)
            raise
        with suppress(InputError):  # The run is saved, and counts with an empty marker too.
            self.files.write(name.marker, _SAVED)
        # An empty marker with no run is not removed, since another save may be writing that run.
        was_read = [*(old.name for old in history.runs if old.name), *history.lost, *history.retired]
        with suppress(OSError, InputError):  # One marker too many costs only time.
            self._note_replaced({name.folder, *(older.folder for older in was_read)}, needed)
            for older in was_read:
                if older not in needed:
                    self.files.remove(older.marker)
            self._remove_temporary_files(name)

    def retire(self, name: RunName, retirement: Retirement) -> None:
        """Notes which parts of a run no longer count. The run's own file is not changed."""
        self.files.write(name.retirement, to_data(retirement))

    def _note_replaced(self, folders: Iterable[str], needed: Collection[RunName]) -> None:
        """Writes the file `replaced` for each folder with no needed run, and removes it for the others.

        Without that file, a folder with no marker would be read again from its last run.
        """
        in_use = {name.folder for name in needed}
        for folder in folders:
            if folder in in_use:
                self.files.remove(f"standing/{folder}/{_REPLACED}")
            else:
                self.files.write_bytes(f"standing/{folder}/{_REPLACED}", b"")

    def _remove_temporary_files(self, name: RunName) -> None:
        now = self.files.modified(name.path)
        for folder in (name.month, f"standing/{name.folder}", "stacks", "loads", "."):
            self.files.remove_temporary_files(folder, now)

    @cached_property
    def _folders(self) -> list[NodeName]:
        """The nodes that have a folder of runs, and those whose folder was deleted while a run was needed."""
        folders = self._folders_in("nodes")
        removed = set(self._folders_in("standing")) - set(folders)
        folders += filter(self._marks_a_saved_run, sorted(removed))
        return [NodeName.of_folder(folder) for folder in folders]

    def _folders_in(self, top: str) -> list[str]:
        folders = []
        for cluster in self.files.names(top):
            folders += [f"{cluster}/{node}" for node in self.files.names(f"{top}/{cluster}")]
        return folders

    def _marks_a_saved_run(self, folder: str) -> bool:
        for file in self.files.names(f"standing/{folder}"):
            name = RunName.parse(folder, file)
            if name and self.files.has_content(name.marker) and not self.files.exists(name.retirement):
                return True
        return False

    @cached_property
    def _folders_by_short_name(self) -> dict[str, list[NodeName]]:
        by_short_name: dict[str, list[NodeName]] = {}
        for name in self._folders:
            by_short_name.setdefault(name.short, []).append(name)
        return by_short_name


def _start(name: RunName) -> str:
    return name.time


class _FolderReader:
    """Reads the needed runs of one node's folder into a history."""

    def __init__(self, store: Store, folder: str, history: History) -> None:
        self._store = store
        self._folder = folder
        self._history = history
        self._index = store.files.names(f"standing/{folder}")
        self._runs: dict[RunName, Run] = {}
        self.marked = list(filter(None, (RunName.parse(folder, file) for file in self._index)))

    @property
    def is_replaced(self) -> bool:
        """Whether runs under another spelling of the node's name have replaced all runs of this folder."""
        return _REPLACED in self._index and not self.marked

    @property
    def last_saved(self) -> Run | None:
        return max(self._runs.values(), key=lambda run: run.serial, default=None)

    def read(self) -> None:
        """Adds the folder's needed runs to the history, and notes those that are damaged or retired."""
        history = self._history
        history.marked += self.marked
        unfinished = self._read_marked()
        found = [name for name in self.marked if name in self._runs or name in history.retired]
        if self._lacks_markers(has_found_a_run=bool(found)):
            self._read_unmarked()
        if latest := self.last_saved:
            # If someone removed a marker, the faults of its run must not disappear.
            unmarked = [name for name in latest.kept if name not in self._runs]
            self._runs.update((run.name, run) for run in self.readable(unmarked) if run.name)
            # An older run loses its marker only after the newer run is written. So the newer run was deleted.
            if not found and latest.previous is not None:
                for name in unfinished:
                    self._add_run(name, is_needed=True)
        history.runs += self._runs.values()

    def read_as_of(self, name: RunName) -> None:
        """Reads one run, and the runs that were still needed when it was saved, unless they were pruned."""
        if run := self._add_run(name, is_needed=True):
            self._history.runs += [*self.readable(run.kept), run]

    def replaced_by(self, latest: Run) -> list[Run]:
        """Returns the runs that were needed before this run was saved, and are no longer needed."""
        return self.readable([name for name in latest.previous or () if name not in self._runs])

    def readable(self, names: Sequence[RunName]) -> list[Run]:
        """Returns those of these runs that exist, are intact and are not retired."""
        runs = []
        for name in names:
            with suppress(Damaged):
                if run := self._read_run(name):
                    runs.append(run)
        return runs

    def _read_marked(self) -> list[RunName]:
        """Reads the marked runs. Returns the markers whose save is in progress, or has crashed."""
        unfinished = []
        for name in self.marked:
            if self._was_written(name):
                self._add_run(name, is_needed=True)
            else:
                unfinished.append(name)
        # If a later run lists a run as previous, that run was written, even if its marker is empty.
        named = {name for run in self._runs.values() for name in run.previous or ()}
        for name in unfinished:
            if name in named:
                self._add_run(name, is_needed=True)
        return [name for name in unfinished if name not in named]

    def _was_written(self, name: RunName) -> bool:
        """Returns whether a marked run has a file, or once had one."""
        files = self._store.files
        if files.exists(name.path) or f"{name.file}.retired" in self._index:
            return True
        if not files.has_content(name.marker):
            return False
        # The save may have ended just now. NFS remembers that a name was missing until its folder is opened.
        files.names(f"nodes/{name.folder}")
        files.names(name.month)
        return True

    def _lacks_markers(self, *, has_found_a_run: bool) -> bool:
        """Returns whether the folder has runs, and the markers led to none or miss the newest one."""
        newest = next(self._store.runs.names(self._folder), None)
        if newest is None:
            return False
        last_marked = max((name.serial for name in self.marked), default=-1)
        return not has_found_a_run or newest.serial > last_marked

    def _read_unmarked(self) -> None:
        """Reads runs backwards from the last name, since a store may lack its markers, as after a copy."""
        taken: list[Run] = []
        for name in self._store.runs.names(self._folder):
            run = self._add_run(name, is_needed=not taken)
            if run is None:
                if name in self._history.retired and name not in self.marked:
                    break
                continue
            taken.append(run)
            if run.previous is not None:
                self._runs.update((old.name, old) for old in self.replaced_by(run) if old.name)
                break
            if are_enough_runs_of_format_1([old.report for old in taken]):
                break

    def _add_run(self, name: RunName, *, is_needed: bool) -> Run | None:
        """Reads a run and notes it in the history. Returns None if it is damaged or retired."""
        history = self._history
        if name in self._runs or name in history.lost:
            return self._runs.get(name)
        try:
            if name in self.marked:
                self._store.files.require_trusted(f"standing/{self._folder}")
            run = self._read_run(name)
        except Damaged as problem:
            history.skipped.append(problem)
            if is_needed:
                history.lost[name] = problem
            return None
        if run is None:
            history.retired.append(name)
        else:
            self._runs[name] = run
        return run

    def _read_run(self, name: RunName) -> Run | None:
        """Reads a run with what was retired of it. Returns None if all of it is retired. Raises Damaged."""
        retirement = Retirement()
        if f"{name.file}.retired" in self._index:
            with suppress(Damaged, RecordError):  # If that file is damaged, the faults are open again.
                retirement = from_data(Retirement, self._store.files.read(name.retirement))
        if retirement.whole:
            return None
        return replace(self._store.runs.read(name), retirement=retirement)
