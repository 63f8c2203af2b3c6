"""A site's check has the same id on every node, and never one of ours."""

import pytest
from lab import put

from modproof.config.check_names import name_of
from modproof.engine.blame import CheckFindings
from modproof.engine.site_ids import WHOLE_FILE, assign_ids
from modproof.results.result import Result, Status

TEXT = """
def test_plain(): pass
def test_sizes(size): pass
def test_load(size): pass
async def test_later(): pass
class TestMpi:
    def test_ring(self): pass
"""
NAMES = ["plain", "sizes[1]", "load[1]", "later", "TestMpi.ring"]


@pytest.fixture
def ids(place):
    """Assigns ids. Each file is given as its name, its text and the ids that its results ask for."""

    def assign(*files):
        by_file = []
        for name, text, checks in files:
            findings = [CheckFindings.of(Result(check, Status.PASS)) for check in checks]
            by_file.append((put(place / name, text), findings))
        return [findings.key.check for findings in assign_ids(by_file)]

    return assign


def test_a_name_loses_its_prefix_unless_that_is_all():
    assert [name_of("test_mpi"), name_of("testmpi"), name_of("test")] == ["mpi", "mpi", "test"]
    assert name_of("test_ring", "TestMpi") == "TestMpi.ring"


def test_our_ids_get_the_files_name_in_front(ids):
    ours = ["nvcc", "peers", "bench_nccl[all_reduce]"]
    assert ids(("site.py", "", [*ours, "mine"])) == [*(f"site.{name}" for name in ours), "mine"]


@pytest.mark.parametrize(
    ("text", "results"),
    [
        (TEXT, NAMES),
        (TEXT, []),
        (TEXT, [WHOLE_FILE]),
        (TEXT + "def (", [WHOLE_FILE]),
        (TEXT + "\0", [WHOLE_FILE]),
    ],
    ids=["works", "left out", "does not import", "does not parse", "is damaged"],
)
def test_a_later_files_ids_do_not_depend_on_how_the_first_one_ran(ids, text, results):
    found = ids(("a.py", text, results), ("b.py", TEXT, NAMES))
    assert [name for name in found if name.startswith("b.")] == [f"b.{name}" for name in NAMES]


def test_files_of_the_same_name_stay_apart(ids):
    files = [(f"{folder}/site.py", "", ["mpi", WHOLE_FILE]) for folder in "ab"]
    assert ids(*files) == ["mpi", "site.mpi", "site", "site.site"]


def test_a_broken_file_is_named_after_itself_and_renames_no_check(ids):
    assert ids(("mpi.py", "def test_mpi(): pass", [WHOLE_FILE])) == ["mpi"]
    assert ids(("peers.py", "def test_peers(): pass", [WHOLE_FILE])) == ["peers.peers"]
    assert ids(("mpi.py", "", [WHOLE_FILE]), ("site.py", "", ["mpi"])) == ["mpi", "mpi.mpi"]


def test_parameters_that_read_the_same_are_numbered(ids):
    assert ids(("site.py", "", ["size[1]"] * 3)) == ["size[1]", "size[1]#2", "size[1]#3"]
