"""Each problem is traced to the one result that explains it."""

from itertools import permutations

import pytest

from modproof.engine.blame import CheckFindings, UntracedProblem, trace_root_causes
from modproof.results.causes import Scope
from modproof.results.result import Key, Result, Status


def key(name):
    return Key("load", name)


def problem(name, cause="dependency-broken", because="", status=Status.FAIL):
    """Returns a problem. Each letter of `because` names a module."""
    result = Result.of("load", status, cause, f"{cause} in {name}", module=name)
    return UntracedProblem(result, tuple(map(key, because)))


def blame(*checks):
    """Traces the problems, and returns the results by module. Each check is one problem or a list of them."""
    findings = [CheckFindings(tuple(check) if isinstance(check, list) else (check,)) for check in checks]
    return {result.module: result for result in trace_root_causes(findings)}


def blockers(results):
    return {name: result.blocked_by and result.blocked_by.module for name, result in results.items()}


def test_a_chain_leads_to_its_root_in_any_order():
    chain = [problem("A", because="B"), problem("B", because="C"), problem("C", "tree-missing")]
    for checks in permutations(chain):
        results = blame(*checks)
        assert blockers(results) == {"A": "C", "B": "C", "C": None}
    first = results["A"]
    assert (first.status, first.cause, first.scope) == (Status.BLOCKED, "tree-missing", Scope.NODE)
    assert (first.message, first.remedy) == ("C: tree-missing in C", results["C"].remedy)


def test_a_long_chain_needs_no_recursion():
    names = [chr(0x4E00 + number) for number in range(1500)]
    links = [problem(name, because=following) for name, following in zip(names, names[1:])]
    assert blockers(blame(*links, problem(names[-1])))[names[0]] == names[-1]


@pytest.mark.parametrize("status", [Status.PASS, Status.WARN, Status.NOT_APPLICABLE])
def test_only_a_fault_explains_another(status):
    results = blame(problem("A", because="BZ"), problem("B", status=status))
    assert (results["A"].status, results["A"].blocked_by) == (Status.FAIL, None)


def test_the_first_suspect_that_is_at_fault_is_blamed():
    suspects = problem("B", status=Status.WARN), problem("C", "timeout", status=Status.ERROR), problem("D")
    assert blockers(blame(problem("A", because="BCD"), *suspects))["A"] == "C"


@pytest.mark.parametrize(
    "suspects", [{"A": "A"}, {"A": "B", "B": "A"}, {"A": "B", "B": "C", "C": "A", "D": "B"}], ids=str
)
def test_a_cycle_keeps_exactly_one_fault(suspects):
    for checks in permutations(problem(name, because=because) for name, because in suspects.items()):
        results = blame(*checks)
        (root,) = [name for name, result in results.items() if result.status is Status.FAIL]
        assert blockers(results) == {**dict.fromkeys(suspects, root), root: None}


@pytest.mark.parametrize("status", [Status.FAIL, Status.WARN])
def test_an_own_problem_survives_beside_an_inherited_one(status):
    results = blame([problem("A", because="B"), problem("A", "load-warns", status=status)], problem("B"))
    assert (status, "load-warns") in [(found.status, found.cause) for found in results["A"].problems]


def test_a_dependent_is_blamed_on_the_own_problem_before_the_inherited_one():
    both = [problem("B", because="C"), problem("B", "version-swap")]
    results = blame(problem("A", because="B"), both, problem("C"))
    assert (results["A"].blocked_by, results["A"].cause) == (key("B"), "version-swap")


@pytest.mark.parametrize("cause", ["declared-refusal", "group-restricted"])
def test_a_declared_exemption_passes_down_a_chain_and_excuses_nothing_else(cause):
    results = blame(
        problem("A", because="B"),
        problem("B", because="C"),
        problem("C", cause, status=Status.NOT_APPLICABLE),
        [problem("D", because="C"), problem("D", "modulefile-prompts")],
    )
    exempt = results["A"]
    assert (exempt.status, exempt.cause, exempt.remedy) == (Status.NOT_APPLICABLE, cause, "")
    assert (results["D"].status, results["D"].cause) == (Status.FAIL, "modulefile-prompts")
