"""Reads and writes the file of one run.

The run's results about modules go into a separate file, which runs with the same results share.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from modproof.base.records import RecordError, from_data, to_data
from modproof.history.files import Damaged, StoreFiles
from modproof.history.memory import Memory
from modproof.history.names import MONTH, RunName
from modproof.history.runs import Run
from modproof.results.jsonform import brief_data, read_brief, read_results
from modproof.results.stack_results import StackResults
from modproof.results.upgrade import upgraded_record


class RunFiles:
    """Lists, reads and writes the files of runs."""

    def __init__(self, files: StoreFiles) -> None:
        self._files = files
        self._stacks: dict[str, StackResults] = {}

    def names(self, folder: str) -> Iterator[RunName]:
        """Yields the names of a node's runs, the last name first.

        There is one folder for each month, so this stays fast as the store grows.
        """
        months = filter(MONTH.fullmatch, self._files.names(f"nodes/{folder}"))
        for month in reversed(list(months)):
            for file in reversed(self._files.names(f"nodes/{folder}/{month}")):
                name = RunName.parse(folder, file)
                if name and name.time.startswith(month):
                    yield name

    def read(self, name: RunName) -> Run:
        """Reads one run with its stack results. Raises Damaged."""
        try:
            record = upgraded_record(self._files.read(name.path))
            report, digest = read_brief(record["run"])
            memory = from_data(Memory, record["memory"])
            previous = _run_names(name.folder, record["previous"]) if "previous" in record else None
            kept = _run_names(name.folder, record.get("kept", []))
            return Run(replace(report, stack=self._read_stack(digest)), name, memory, previous, kept=kept)
        except (RecordError, KeyError, AttributeError) as error:
            raise Damaged(f"{self._files.top / name.path}: not a stored run: {error}") from None

    def write(self, name: RunName, run: Run) -> None:
        """Writes a run whose stack results are in the store already."""
        record = {
            "run": brief_data(run.report),
            "memory": to_data(run.memory),
            "previous": [earlier.file for earlier in run.previous or ()],
            "kept": [earlier.file for earlier in run.kept],
        }
        self._files.write(name.path, record, version=2)

    def write_stack(self, stack: StackResults) -> None:
        """Writes these results. If an intact file has them already, only its date is renewed."""
        with suppress(Damaged, RecordError):
            self._read_stack(stack.digest)
            if self._files.touch(stack_file(stack.digest)):
                return
        self._files.write(stack_file(stack.digest), to_data(stack.results))
        self._stacks[stack.digest] = stack

    def _read_stack(self, digest: str) -> StackResults:
        if digest not in self._stacks:
            results = read_results(self._files.read(stack_file(digest)))
            self._stacks[digest] = StackResults(results)
        return self._stacks[digest]


def _run_names(folder: str, files: object) -> tuple[RunName, ...]:
    return tuple(filter(None, (RunName.parse(folder, file) for file in from_data(tuple[str, ...], files))))


def stack_file(digest: str) -> str:
    """Returns the name of the file that holds the stack results with this digest."""
    return f"stacks/{digest}.json.gz"
