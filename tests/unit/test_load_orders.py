"""The search for prerequisites, against a small model of a module system."""

import pytest
from lab.notes import asks, step

from modproof.observe.modules.load_orders import find_order


class System:
    """Each module is a list of rules, such as `prereq a b`, `conflict a`, `tests a`, `opens` or `fails`."""

    def __init__(self, modules):
        self.modules, self.runs = modules, 0

    def versions_of(self, package):
        return sorted((name for name in self.modules if name.startswith(f"{package}/")), reverse=True)

    def run(self, order):
        self.runs += 1
        steps, loaded = [], []
        for name in order:
            lines, after = self.load(name, loaded)
            steps.append(step(name, lines, loaded, after or []))
            if after is None:
                break
            loaded = after
        return steps

    def load(self, name, loaded):
        def version(wanted):
            return next((each for each in loaded if f"{each}/".startswith(f"{wanted}/")), None)

        full = name if name in self.modules else next(iter(self.versions_of(name)), None)
        if full is None:
            return [asks(name, existence="missing")], None
        lines = [f"enter {full} /{full}"]
        for rule, *names in map(str.split, self.modules[full]):
            is_loaded = any(map(version, names))
            if rule == "prereq":
                lines.append(
                    "asks prereq " + " ".join(f"{each} - - {version(each) or '-'} -" for each in names)
                )
            lines += [
                f"tested {each} {version(each) or '-'}" for each in names if rule in ("tests", "avoids")
            ]
            lines += ["modulepath /level"] * (rule == "opens")
            if rule == "fails" or (names and is_loaded == (rule in ("conflict", "avoids"))):
                kind = {"prereq": "prerequisite", "conflict": "conflict"}.get(rule, "error")
                return [*lines, f"refuses {rule}", f"error {kind} {rule}"], None
        return [*lines, "leave loaded"], [
            *(each for each in loaded if each != version(full.split("/")[0])),
            full,
        ]


def search(app, **others):
    system = System({"app/1": app, **{name.replace("_", "/"): rules for name, rules in others.items()}})
    order, steps = find_order(("app/1",), system.run, system.versions_of)
    return " ".join(order), steps[-1].failure, system.runs


@pytest.mark.parametrize(
    ("app", "others", "order"),
    [
        ([], {}, "app/1"),
        (["prereq b"], {"a_1": [], "b_1": ["prereq a/1"]}, "a/1 b app/1"),
        (["prereq gone/1 a/1"], {"a_1": []}, "a/1 app/1"),
        (["prereq a"], {"a_1": [], "a_2": ["fails"]}, "a/1 app/1"),
        (["prereq a", "prereq b"], {"a_1": [], "a_2": [], "b_1": ["prereq a/1"]}, "a/1 b app/1"),
        (["prereq a", "prereq b"], {"a_1": [], "a_2": [], "b_1": ["conflict a/2"]}, "a/1 b app/1"),
        (["tests a", "tests b"], {"a_1": [], "b_1": []}, "a b app/1"),
        (["avoids b", "tests a"], {"a_1": [], "b_1": []}, "a app/1"),
        (["tests a gone"], {"a_1": []}, "a app/1"),
    ],
)
def test_an_order_that_works_is_found(app, others, order):
    assert search(app, **others)[:2] == (order, None)


def test_a_module_that_loads_at_once_costs_one_run():
    assert search([])[2] == 1


def test_the_failure_that_got_furthest_is_reported():
    order, failure, _ = search(["prereq a", "prereq b"], a_1=[], a_2=["fails"], b_1=["fails"])
    assert (order, failure.culprit) == ("a/1 b app/1", "b/1")


def test_a_guess_that_does_not_help_hides_no_error():
    order, failure, _ = search(["avoids a", "fails"], a_1=[])
    assert (order, failure.text) == ("app/1", "fails")


def test_a_prerequisite_in_the_modules_own_level_is_not_reported_as_gone():
    assert search(["prereq a"])[1].kind == "missing"
    assert search(["opens", "prereq a"])[1].kind == "prerequisite"


def test_the_search_ends_on_prerequisites_that_need_each_other_and_on_many_choices():
    assert search(["prereq a"], a_1=["prereq b"], b_1=["prereq a"])[1].kind == "prerequisite"
    versions = {f"{package}_{number}": [] for package in "abcd" for number in range(9)}
    _, failure, runs = search([*(f"prereq {package}" for package in "abcd"), "fails"], **versions)
    assert failure.text == "fails" and runs < 400
