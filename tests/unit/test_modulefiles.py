"""What is read from the text of modulefiles and their trees."""

from lab import put

from modproof.observe.modules.modulefile import Hints, hints
from modproof.observe.modules.tree import walk


def test_a_dated_rule_changes_the_tree_when_its_time_comes(place, monkeypatch):
    put(place / ".modulerc.lua", 'forbid{name = "App/1", after = "2030-06-01"}')
    marks = []
    for now in ("2030-05-01T00:00", "2030-05-31T23:59", "2030-06-01T00:00"):
        monkeypatch.setattr("time.strftime", lambda _, now=now: now)
        marks.append(walk(str(place), lua=True).rules_digest)
    assert marks[0] == marks[1] != marks[2]


def test_a_description_of_two_lines_is_no_code():
    text = 'whatis([==[Description: A compiler\n with load("Gone/1") (and more).]==])\nload("zlib/1")'
    assert hints(text) == Hints(mentions=("zlib/1",))


def test_a_file_knows_the_module_that_is_a_link_to_it(place):
    put(place / "App/.base.lua", "whatis('A template.')")
    (place / "App/1.lua").symlink_to(".base.lua")
    files = walk(str(place), lua=True).files
    assert {name: file.linked_from for name, file in files.items()} == {"App/.base": "App/1", "App/1": ""}
