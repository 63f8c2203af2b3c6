"""What is read from the text of modulefiles and their trees."""

import pytest
from lab import put

from modproof.observe.modules.modulefile import hints
from modproof.observe.modules.tree import walk


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("#%Module\nif {[catch {exec test -d /x}]} { break }", True),
        ("#%Module\nif {[module-info mode load]} { source /x }", True),
        ('site.need("/x")', True),
        ('need_dir "/x"', True),
        ('if not (isloaded("A/1")) then load("A/1") end setenv("B", root.."/f(x)")', False),
        ('prepend_path("PATH", pathJoin(os.getenv("HOME"), myModuleName():lower()))', False),
    ],
)
def test_which_modulefiles_depend_on_the_machine(text, asks):
    assert hints(text).asks_the_machine is asks


def test_a_dated_rule_changes_the_tree_when_its_time_comes(place, monkeypatch):
    put(place / ".modulerc.lua", 'forbid{name = "App/1", after = "2030-06-01"}')
    marks = []
    for now in ("2030-05-01T00:00", "2030-05-31T23:59", "2030-06-01T00:00"):
        monkeypatch.setattr("time.strftime", lambda _, now=now: now)
        marks.append(walk(str(place), lua=True).fingerprint)
    assert marks[0] == marks[1] != marks[2]
