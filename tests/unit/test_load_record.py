"""Failures, swaps and inputs, as they follow from the notes of a load."""

import pytest
from lab import put
from lab.notes import asks, loads, notes

from modproof.observe.modules.failure import FailureKind
from modproof.observe.modules.inputs import read_inputs, state_of
from modproof.observe.modules.notes import parse_notes
from modproof.observe.modules.record import Record
from modproof.observe.modules.requests import Option
from modproof.observe.modules.swaps import Swap, find_swaps

GONE = asks("gone/1", existence="missing")
ENTER, FAILS = "enter app/1 /app", ["enter lib/1 /lib", "error error broken", "leave failed"]


def test_text_from_a_modulefile_stays_one_word_and_a_truncated_note_is_left_out():
    assert parse_notes("says\ta\\tb\\nleave\\\\n\nenter\tapp") == [["says", "a\tb\nleave\\n"]]


@pytest.mark.parametrize(
    ("lines", "kind", "chain", "names"),
    [
        ([ENTER, *loads("lib/1", GONE), "leave loaded"], "missing", "app/1 lib/1", "gone/1"),
        ([ENTER, GONE, "error error nil"], "missing", "app/1", "gone/1"),
        ([ENTER, *loads("lib/1", asks("x/1", existence="missing")), GONE], "missing", "app/1", "gone/1"),
        ([ENTER, GONE, *loads("gone/1"), "error error no"], "error", "app/1", ""),
        ([ENTER, asks("gone/1", kind="try", existence="missing"), "error error no"], "error", "app/1", ""),
        ([ENTER, *FAILS, asks("lib/1"), "error stopped failed"], "error", "app/1 lib/1", ""),
        ([ENTER, *FAILS, asks("lib/1", kind="try"), "error conflict no"], "conflict", "app/1", ""),
        ([ENTER, "asks prereq a - - - -", "asks prereq b - - - -"], "prerequisite", "app/1", "a b"),
        ([ENTER, "unparsed", "error error near"], "syntax", "app/1", ""),
        ([ENTER, "enter lib/1 /lib"], "stopped", "app/1 lib/1", ""),
        ([ENTER, "error forbidden no gone/1", GONE], "forbidden", "app/1 gone/1", ""),
        (["error stopped unknown"], "missing", "", "app/1"),
    ],
)
def test_the_failure_that_explains_the_others(lines, kind, chain, names):
    failure = Record(notes(*lines)).failure("app/1")
    assert (failure.kind, failure.chain, failure.names) == (
        FailureKind(kind),
        tuple(chain.split()),
        tuple(names.split()),
    )


def test_a_folder_is_credited_to_the_module_that_adds_it():
    lines = loads("foss/1", *loads("gcc/1", "modulepath /gcc:/core"), "modulepath /mpi:/gcc:/core")
    record = Record(notes(*lines), "/core")
    assert (record.own.levels, record.actions["gcc/1"].levels) == (["/mpi"], ["/gcc"])


@pytest.mark.parametrize(
    ("option", "accepted"),
    [
        (Option("lib"), ["lib/1", "lib/1.5", "lib/2", "lib/10"]),
        (Option("lib/1.5"), ["lib/1.5"]),
        (Option("lib/1"), ["lib/1", "lib/1.5"]),
        (Option("lib", low="2"), ["lib/2", "lib/10"]),
        (Option("lib", low="1<", high="<10"), ["lib/1.5", "lib/2"]),
        (Option("lib@2 +debug"), ["lib/2"]),
        (Option("alias", met_by="lib/2"), ["lib/2"]),
    ],
)
def test_the_versions_that_meet_a_request(option, accepted):
    modules = ["lib/1", "lib/1.5", "lib/2", "lib/10", "library/1"]
    assert [module for module in modules if option.accepts(module, ())] == accepted


def swaps(*first, trial=None):
    replaces = ["unload lib/1 -", *loads("lib/2"), asks("lib/2", "lib/2")]
    record = Record(notes(*loads("app/1", *loads("lib/1"), *first, *replaces)))
    return find_swaps(record, ["lib/2", "app/1"], lambda _: trial and Record(notes(*loads("app/1", *trial))))


def test_a_swap_needs_a_request_that_still_holds():
    swap, exactly = (Swap("app/1", "lib/1", "lib/2"),), asks("lib/1", "lib/1")
    assert swaps(exactly) == swap
    assert swaps(asks("lib", "lib/1")) == swaps(exactly, "unload lib/1 deliberately") == ()


def test_a_trial_load_shows_whether_a_module_that_tests_for_another_needs_an_exact_version():
    swap, exactly = (Swap("app/1", "lib/1", "lib/2"),), asks("lib/1", "lib/1")
    assert swaps("tested lib -", exactly, trial=["tested lib lib/2"]) == ()
    assert swaps("tested lib -", exactly, trial=[exactly]) == swaps("tested lib -", exactly) == swap
    assert swaps("tested lib/1 lib/1", trial=[exactly]) == swap
    assert swaps("tested lib/1 lib/1") == ()


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        (["reads /log", "writes /log"], "it reads and writes /log"),
        (["creates /marker"], "it creates /marker"),
        (["reads /proc/self/status"], "it reads /proc/self"),
        (["reads /dev/urandom"], "it reads /dev/urandom"),
        (["runs sh make", "reads /private/output"], "it reads a temporary file"),
        (["tests /log", "writes /log", "creates /private/a", "reads /dev/null", "reads /private/b"], ""),
    ],
)
def test_uses_of_files_that_keep_a_load_from_being_reused(lines, why):
    assert read_inputs(notes(*lines), private="/private").varies == why


def test_a_link_that_leads_elsewhere_has_another_state(place):
    states = []
    for target in (put(place / "a"), put(place / "b"), place / "gone", place / "lost"):
        (place / "link").unlink(missing_ok=True)
        (place / "link").symlink_to(target)
        states.append(state_of(f"t{place}/link"))
    assert len(set(states)) == 4
