import errno

import pytest
from lab.facts import (
    BLOCKED,
    CUDA,
    UNKNOWN,
    broken_module,
    failed_load,
    judge,
    load,
    module,
    plan,
    session,
    stack,
    toolkit,
)

from checks import test_module_system as checks
from modproof.observe.gaps import Gap, GapKind
from modproof.observe.installs.install import Install
from modproof.observe.modules.failure import Failure, FailureKind
from modproof.observe.modules.login import Login
from modproof.observe.modules.setup import ModuleSetup
from modproof.observe.modules.tree import Tree
from modproof.survey.installs.lost_trees import LostTrees
from modproof.survey.modules.defaults import Default

APP = module()
DELETED = module("App/2", install=Install(root_gap=Gap("/apps/App/2", GapKind.MISSING, "/apps/App/2")))
ABSENT = Gap("/opt/modules", GapKind.MISSING, "/opt/modules")
UNMOUNTED = Gap("/sw/all/modules", GapKind.MISSING, "/sw")
CLOSED = Gap("/private/modules", GapKind.DENIED, "/private")
HEALTHY = {
    "session": session(),
    "session_failure": None,
    "stack": stack(APP),
    "defaults": (),
    "lost_trees": LostTrees(),
    "logins": {"bash": Login(has_module=True, loaded=(CUDA,))},
    "default_cuda": toolkit(),
}


def judged(check, **facts):
    return judge(check, **{**HEALTHY, **facts})


def tree(*modules, **changes):
    return {"/modules": Tree("/modules", {found.name: found.file for found in modules}, **changes)}


def test_the_module_system_answers():
    found = judged(checks.test_module_system, stack=stack(fast_loads=3, plain_loads_because="a hook"))
    assert found.says == "pass"
    assert found.evidence == {
        "command": "/lmod/8.7/libexec/lmod",
        "fast_loads": 3,
        "plain_loads_because": "a hook",
    }


@pytest.mark.parametrize(
    ("facts", "says"),
    [
        ({"session": session(command=())}, "fail module-system-missing"),
        ({"session": session(command=()), "session_failure": UNKNOWN}, "error timeout"),
        ({"stack": stack(listing_problem="a bad .modulerc")}, "fail modulefile-error"),
    ],
)
def test_a_module_system_that_does_not_answer(facts, says):
    assert judged(checks.test_module_system, **facts).says == says


@pytest.mark.parametrize(
    "check",
    [
        checks.test_module_trees,
        checks.test_modules_found,
        checks.test_spider_cache,
        checks.test_defaults,
        checks.test_login,
    ],
)
def test_no_module_system_blocks_the_rest(check):
    found = judged(check, session=session(command=()))
    assert (found.says, found.because) == (BLOCKED, ["module_system"])


@pytest.mark.parametrize(
    ("gaps", "if_named", "if_found"),
    [
        ((), "pass", "pass"),
        ((ABSENT,), "fail tree-missing", "warn tree-missing"),
        ((UNMOUNTED,), "fail tree-missing", "fail tree-missing"),
        ((Gap("/etc/modulefiles", GapKind.MISSING, "/etc/modulefiles"),), "fail tree-missing", "pass"),
        (
            (UNMOUNTED, CLOSED),
            "fail tree-missing, fail modulefile-unreadable",
            "fail tree-missing, warn tree-missing",
        ),
    ],
)
def test_a_tree_that_the_site_named_must_be_there(gaps, if_named, if_found):
    named = judged(checks.test_module_trees, stack=stack(gaps=gaps), plan=plan(modulepath=("/modules",)))
    assert (named.says, named.evidence["modulepath"]) == (if_named, ["/modules"])
    assert named.evidence.get("unusable", []) == [gap.folder for gap in gaps]
    assert judged(checks.test_module_trees, stack=stack(gaps=gaps)).says == if_found


@pytest.mark.parametrize(
    ("error_number", "says"),
    [(errno.ENOENT, "pass"), (errno.EACCES, "fail modulefile-unreadable"), (errno.EIO, "fail tree-missing")],
)
def test_a_walk_that_was_interrupted(error_number, says):
    trees = tree(problem="it broke off", error_number=error_number)
    assert judged(checks.test_module_trees, stack=stack(trees=trees)).says == says


def test_a_tree_that_gave_no_answer_is_reported_beside_a_lost_one():
    found = judged(checks.test_module_trees, stack=stack(gaps=(UNMOUNTED,), missing_listings=(UNKNOWN,)))
    assert found.says == "fail tree-missing, error timeout"


def test_finding_no_module_of_the_site_is_an_error():
    assert judged(checks.test_modules_found).says == "pass"
    for modules in (stack(), stack(module("lmod"), module("settarg"))):
        found = judged(checks.test_modules_found, stack=modules)
        assert (found.says, found.because) == ("error no-modules", ["module_trees"])


def test_every_pattern_must_match():
    found = judged(checks.test_modules_found, stack=stack(module(), unmatched=("Ap", "Gone/1")))
    assert found.message == "no module matches 'Ap'; no module matches 'Gone/1'"


def test_the_spider_cache():
    def cache_of(*names, modules=(APP,)):
        setup = ModuleSetup({"/cache/spiderT.lua": tuple(f"/modules/{name}" for name in names)})
        return judged(checks.test_spider_cache, stack=stack(*modules, trees=tree(*modules), setup=setup))

    assert cache_of().says == "n/a not-applicable"
    assert cache_of("App/1.lua", "App/default", modules=[APP, broken_module("Bad/1")]).says == "pass"
    stale = cache_of("Old/1.lua")
    assert stale.says == "warn cache-stale"
    assert stale.evidence == {"removed": ["/modules/Old/1.lua"], "uncached": ["App/1"]}
    assert judged(checks.test_spider_cache, stack=stack(setup=UNKNOWN)).says == "error timeout"


def defaults(*resolved, modules=(APP, DELETED), aliases=(), marked=(), **facts):
    found = stack(*modules, aliases=dict.fromkeys(aliases, ""), trees=tree(defaults=marked))
    return judged(checks.test_defaults, stack=found, defaults=resolved, **facts)


def test_a_default_that_works():
    found = defaults(Default("App", load("App/1"), APP), marked=("App/1",))
    assert (found.says, found.evidence) == ("pass", {"resolved": {"App": "App/1"}})


def test_a_broken_default_warns_only_while_another_version_works():
    broken = Default("App", load("App/2"), DELETED)
    assert defaults(broken).says == "warn default-broken"
    assert defaults(Default("App", failed_load("App"), None)).says == "warn default-broken"
    assert defaults(broken, modules=[DELETED]).says == "pass"
    assert defaults(broken, lost_trees=LostTrees((UNMOUNTED,))).because == ["software_trees"]


def test_no_verdict_on_a_default_that_is_exempt_or_was_not_checked():
    for changes in ({"settings": {"refuses": "licensed"}}, {"selected": False}):
        target = module("App/2", install=UNKNOWN, **changes)
        assert defaults(Default("App", load("App/2"), target), modules=[APP, target]).says == "pass"


def test_an_alias_fails_only_if_it_finds_no_module():
    dead = Default("app", failed_load("app", Failure(FailureKind.MISSING, names=("Gone/1",))), None)
    assert defaults(dead, aliases=["app"]).says == "fail default-broken"
    failure = Failure(FailureKind.ERROR, "no licence", chain=("App/1",))
    alias = Default("app", failed_load("app", failure), None)
    assert defaults(alias, aliases=["app"], modules=[broken_module()]).says == "warn default-broken"


def test_a_dead_alias_hides_neither_a_lost_mark_nor_a_name_that_gave_no_answer():
    resolved = Default("slow", UNKNOWN, None), Default("app", failed_load("app"), None)
    found = defaults(*resolved, aliases=["app"], marked=("App/9",))
    assert found.says == "error timeout, fail default-broken, warn default-broken"
    assert found.evidence["problems"] == [
        "the alias 'app' leads to no module",
        "App/9 is marked as the default, and does not exist",
    ]


def test_a_login():
    found = judged(checks.test_login)
    assert (found.says, found.evidence) == ("pass", {"shells": ["bash"]})
    assert judged(checks.test_login, logins={}).says == "n/a not-applicable"
    for default in (None, toolkit(broken_module(CUDA))):
        logins = {"bash": Login(has_module=True)}
        assert judged(checks.test_login, logins=logins, default_cuda=default).says == "pass"


@pytest.mark.parametrize(
    ("login", "words"),
    [(Login("it hangs"), "it hangs"), (Login(), "no module command"), (Login(has_module=True), CUDA)],
)
def test_each_broken_login_is_reported(login, words):
    found = judged(checks.test_login, logins={"bash": UNKNOWN, "zsh": login})
    assert found.says == "error timeout, fail login-broken" and words in found.message
