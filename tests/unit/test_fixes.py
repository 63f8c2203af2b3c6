"""A fix names the things that it applies to."""

import pytest
from lab.in_process import modproof
from lab.reports import fault, node_report, saved

from modproof.base.mounts import Mounts
from modproof.results.causes import CAUSES


def test_faults_of_the_same_kind_share_one_fix_that_names_them_all(place):
    faults = [fault("root-missing", name) for name in ("A/1", "B/2")]
    assert faults[0].remedy == "reinstall A/1, or remove the module"
    text = modproof("report", saved(place / "r.json", node_report("n1", *faults))).stdout
    assert "A/1, B/2: it is so" in text and "fix: reinstall A/1, B/2, or remove the module" in text


def test_a_modules_name_is_not_read_as_a_pattern():
    assert CAUSES["program-corrupt"].remedy_for(r"a\1{b}") == r"reinstall a\1{b}"


@pytest.mark.parametrize(
    ("kinds", "is_diskless"),
    [
        ({"/": "xfs", "/tmp": "tmpfs"}, False),
        ({"/": "overlay"}, False),
        ({"/": "tmpfs"}, True),
        ({"/": "nfs4"}, True),
        ({"/": "overlay", "/run/rootfsbase": "squashfs"}, True),
    ],
)
def test_which_roots_are_diskless(kinds, is_diskless):
    assert Mounts((), kinds).is_diskless is is_diskless
