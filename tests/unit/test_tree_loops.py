"""The walk of a module tree distinguishes ordinary links from loops, and lone loops from endless ones."""

import pytest
from lab import put

from modproof.observe.modules.tree import walk


def walked(place, links):
    for name in ("all/A/1", "all/B/1"):
        put(place / "tree" / f"{name}.lua", "-- a module")
    put(place / "other/C/1.lua", "-- a module")
    for name, target in links.items():
        (place / "tree" / name).parent.mkdir(exist_ok=True)
        (place / "tree" / name).symlink_to(target)
    (place / "mount").symlink_to("tree")
    return walk(str(place / "mount"), lua=True)


@pytest.mark.parametrize(
    "links",
    [
        {"all/a": "A", "all/b": "B", "all/A/b": "../B"},
        {"tools/A": "../all/A", "tools/1.lua": "../all/A/1.lua"},
        {"more": "../other", "all/more": "../../other"},
        {"all/A/default": ".", "all/.git": "."},
    ],
)
def test_ordinary_links_are_no_loops(place, links):
    tree = walked(place, links)
    assert not (tree.loop_names or tree.endless_because or any(file.cause for file in tree.files.values()))


@pytest.mark.parametrize(
    ("links", "findings"),
    [
        ({"self": "."}, 1),
        ({"all/A/up": "../.."}, 1),
        ({"all/A/self": ".", "all/a": "A"}, 1),
        ({"all/A/up": "..", "a": "all/A"}, 1),
        ({"all/A/b": "../B", "all/B/a": "../A"}, 1),
        ({"all/A/self": ".", "all/B/self": "."}, 2),
    ],
)
def test_a_lone_loop_is_one_broken_file(place, links, findings):
    tree = walked(place, links)
    assert not tree.endless_because and {"all/A/1", "all/B/1"} <= set(tree.files)
    assert len([file for file in tree.files.values() if file.cause]) == findings


@pytest.mark.parametrize(
    "links",
    [
        {"a": ".", "b": "."},
        {"all/A/up": "..", "all/B/up": ".."},
        {"all/A/self": ".", "all/A/up": ".."},
        {"above": ".."},
        {"root": "/"},
    ],
)
def test_endless_loops_are_named(place, links):
    because = walked(place, links).endless_because
    assert all(f"/tree/{name}" in because for name in links)


def test_folders_that_all_link_to_each_other_do_not_hold_up_the_walk(place):
    links = {
        f"d{here}/to{there}": f"../d{there}" for here in range(14) for there in range(14) if here != there
    }
    assert walked(place, links).endless_because
