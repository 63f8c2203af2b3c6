"""Every modulefile is listed whatever its name, and nothing else is."""

from types import SimpleNamespace

import pytest
from lab import put

from modproof.observe.modules.listing import Listing, list_modules, parse_listing
from modproof.observe.modules.tree import walk
from modproof.system.process import Completed


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("my app/1.0", "my app/1.0"),
        ("'my app/1.0'", "my app/1.0"),
        ("'my app/1.0'(default)", "my app/1.0"),
        ("my app/1.0(default) <H>", "my app/1.0"),
        ("p(x)/1", "p(x)/1"),
        ("q/1(2)", "q/1(2)"),
        ("q/1(default:stable)", "q/1"),
        ("k/1 ", "k/1 "),
    ],
)
def test_an_odd_name_is_read_in_full(tmp_path, line, name):
    put(tmp_path / name, "#%Module\n")
    assert parse_listing(f"{tmp_path}:\n{line}\n").modules == {str(tmp_path): (name,)}


@pytest.mark.parametrize("line", ["Please read /etc/motd", "App/.version.1.1", "App/.modulerc.old", "app(@)"])
def test_messages_aliases_and_spare_rc_files_are_no_modules(tmp_path, line):
    assert parse_listing(f"{tmp_path}:\n{line}\nApp/1\n").modules == {str(tmp_path): ("App/1",)}


def test_the_walk_shows_what_a_listing_leaves_out(tmp_path):
    for name in ("App/1", "App/2", "App/.version.1.1"):
        put(tmp_path / name, "#%Module\n")
    put(tmp_path / "App/3")
    assert Listing({str(tmp_path): ("App/1",)}).left_out(walk(str(tmp_path), lua=True)) == ["App/2"]


@pytest.mark.parametrize("timed_out", [False, True])
def test_a_time_out_is_distinguished_from_a_refusal(timed_out):
    session = SimpleNamespace(is_lmod=True, ask=lambda *words, **_: Completed(words, 1, timed_out=timed_out))
    listing = list_modules(session, ["/apps"], hidden=True)
    assert listing.problem and listing.timed_out is timed_out
