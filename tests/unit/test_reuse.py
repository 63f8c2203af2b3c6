"""Which cached loads --quick may use again."""

from dataclasses import replace

import pytest
from lab import put
from lab.facts import load, module, session, stack

from modproof.base.redaction import Secrets
from modproof.observe.modules.inputs import Command, Inputs
from modproof.observe.modules.replay import Replayer
from modproof.observe.modules.tree import Modulefile, Tree
from modproof.survey.quick.reuse import CachedLoads, Reuse
from modproof.system.scratch import Scratch

FILES = {"App/1": "a", "zlib/1": "b", "Other/1": "c"}


def trees(files, rules=""):
    found = {name: Modulefile(f"/modules/{name}.lua", digest=digest) for name, digest in files.items()}
    return {"/modules": Tree("/modules", found, rules_digest=rules)}


def app(**changes):
    paths = ("/modules/zlib/1.lua", "/modules/App/1.lua")
    return module(load=replace(load("App/1", after=["zlib/1"], files=paths), **changes))


def why_not(subject, files=None, states=None, rules=""):
    cached = CachedLoads.of(stack(subject, trees=trees(FILES)))
    answer = Reuse(cached, trees({**FILES, **(files or {})}, rules), states or {}, refusal="").load_of(
        subject
    )
    return "" if answer == subject.load else answer


def test_only_a_change_to_what_the_load_used_ends_its_reuse():
    assert why_not(app()) == why_not(app(), {"Other/1": "new", "zlib/2": "new"}) == ""
    assert why_not(app(), {"zlib/1": "new"}) == "/modules/zlib/1.lua has changed"
    assert "an rc file" in why_not(app(), rules="new")


@pytest.mark.parametrize(
    ("name", "added"), [("zlib", "zlib/2"), ("gone/1", "gone/1"), ("zlib/1.2", "zlib/1.2.3")]
)
def test_a_name_that_was_looked_up_may_come_to_mean_a_new_file(name, added):
    subject = app(inputs=Inputs(names=(name,)))
    assert (why_not(subject), why_not(subject, {added: "new"})) == (
        "",
        f"the name {name} may now lead to another file",
    )


def test_a_file_that_was_consulted_must_be_as_it_was():
    subject = app(inputs=Inputs(files={"t/flag": "absent"}))
    assert why_not(subject, states={"t/flag": "absent"}) == ""
    assert why_not(subject, states={"t/flag": "there"}) == why_not(subject) == "/flag has changed"


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"inputs": Inputs(varies="it calls posix.fork")}, "it calls posix.fork"),
        ({"inputs": Inputs(host="another node")}, "it asks for the host"),
        ({"files": ("/home/App/1.lua",)}, "in none of the trees"),
        ({"levels": ("/unwalked",)}, "it searches /unwalked"),
        ({"secrets": Secrets(("b7f2c9e1a5",))}, "secret"),
        ({"inputs": Inputs(commands=(Command("sh", "curl https://me:b7f2c9e1a5@server/"),))}, "secret"),
    ],
)
def test_what_is_never_reused(changes, why):
    assert why in why_not(app(**changes))


@pytest.fixture
def replayer(place):
    for folder in ("home", "tmp"):
        (place / folder).mkdir()
    return lambda: Replayer(session(scratch=Scratch(str(place)), env={"PATH": "/usr/bin:/bin"}))


def test_a_command_is_run_again_with_the_variables_that_the_load_had_set(place, replayer):
    env = {"PATH": "/usr/bin:/bin", "FILE": str(put(place / "answer", "yes")), "MODPROOF_NOTES": "/notes"}
    commands = (Command("sh", "cat $FILE", env), Command("sh", "touch later", env))
    cached = replayer().with_answers(Inputs(commands=commands)).commands
    assert (cached[0].env, replayer().first_change(cached)) == ({"FILE": "<scratch>/answer"}, "")
    put(place / "answer", "no")
    (place / "home/later").unlink()
    assert replayer().first_change(cached) == "`cat $FILE` gives another answer"
    assert not (place / "home/later").exists()


def test_a_command_that_works_only_once_keeps_the_load_from_being_reused(replayer):
    inputs = Inputs(commands=(Command("sh", "mkdir .", ended="well"),))
    assert replayer().with_answers(inputs) == Inputs(varies="`mkdir .` ends differently each time")
