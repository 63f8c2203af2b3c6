"""A walk distinguishes damage from a new build, and nodes take turns at walking."""

import os
import shutil
from datetime import timedelta

import pytest
from lab import put

from modproof.base import clock
from modproof.config.site import Site
from modproof.history.files import StoreFiles
from modproof.history.pruning import prune
from modproof.history.store import Store
from modproof.observe.installs.contents.losses import Loss, LossKind, with_loss_dates
from modproof.observe.installs.contents.walks import RememberedFiles, walk_install

NAMES = ["data/chr1", "data/chr2", "doc/read me\n\udcff", "etc/settings", "a.json"]


def losses_after(place, change):
    root = place / "install"
    for name in NAMES:
        os.utime(put(root / name, "a line\n" * 10), (1, 1))
    before = walk_install(str(root), (), (), RememberedFiles()).remembered
    change(root)
    first = walk_install(str(root), (), (), before)
    assert walk_install(str(root), (), (), first.remembered).losses == first.losses
    return {os.path.relpath(loss.path, root): (loss.harm.value, loss.is_certain) for loss in first.losses}


def copy_without_a_file(root):
    old = root.rename(root.with_name("old"))
    shutil.copytree(old, root)
    (root / NAMES[2]).unlink()


def build_again(root):
    shutil.rmtree(root)
    put(root / "data/chr1", "short\n")
    put(root / "data/chr2", "")


def copy_over(root):
    for name in NAMES:
        put(root / name, "no line end" if name == "data/chr1" else "a longer line\n" * 10)


def edit_as_sed_does(root):
    put(root / "new", "short\n").rename(root / "etc/settings")


def stop_a_copy(root):
    put(root / "new", "a longer line\n" * 10).rename(root / "data/chr1")
    put(root / "new", "a line\na li").rename(root / "data/chr2")


@pytest.mark.parametrize(
    ("change", "losses"),
    [
        (copy_without_a_file, {NAMES[2]: ("lost", True)}),
        (lambda root: (root / "data/chr1").rename(root / "data/chr3"), {"data/chr1": ("lost", True)}),
        (lambda root: [os.truncate(root / name, 0) for name in NAMES], dict.fromkeys(NAMES, ("cut", True))),
        (lambda root: os.truncate(root / "etc/settings", 35), {"etc/settings": ("cut", False)}),
        (
            lambda root: [put(root / "data/chr1", "more\n" * 50), (root / "data/chr2").unlink()],
            {"data/chr2": ("lost", True)},
        ),
        (
            lambda root: (root / "etc/settings").rename(root / "etc/settings.20260105"),
            {"etc/settings": ("lost", True)},
        ),
        (
            lambda root: [shutil.rmtree(root / "etc"), (root / "etc").symlink_to("etc")],
            {"etc/settings": ("lost", True)},
        ),
        (
            lambda root: [(root / "data/chr1").unlink(), (root / "data/chr1").symlink_to("/gone")],
            {"data/chr1": ("broken", True)},
        ),
        (stop_a_copy, {"data/chr2": ("cut", True)}),
        (lambda root: put(root / "a.json", '{"threads": 8'), {"a.json": ("cut", True)}),
        (lambda root: put(root / "a.json", '{"threads": 8}'), {}),
        (copy_over, {}),
        (edit_as_sed_does, {}),
        (build_again, {}),
    ],
)
def test_what_a_change_means(place, change, losses):
    assert losses_after(place, change) == losses


def test_a_folder_called_cache_counts_only_if_it_holds_code(place):
    folders = [put(place / path).parent for path in ("lib/cache/index.js", "share/fonts/cache/3f2a.json")]
    before = walk_install(str(place), (), (), RememberedFiles()).remembered
    for folder in folders:
        shutil.rmtree(folder)
    assert [loss.path for loss in walk_install(str(place), (), (), before).losses] == [f"{place}/lib/cache"]


def test_a_folder_that_is_moved_aside_and_back_leaves_no_loss(place):
    put(place / "data/table", "text")
    walked = walk_install(str(place), (), (), RememberedFiles())
    for old, new, losses in (("data", "aside", 1), ("aside", "data", 0)):
        (place / old).rename(place / new)
        walked = walk_install(str(place), (), (), walked.remembered)
        assert len(walked.losses) == losses


def test_a_file_that_is_truncated_further_is_a_new_loss():
    def cut_to(size, known, now):
        return with_loss_dates(
            [Loss(LossKind.TRUNCATED, "/a", f"{size} of its 9 bytes")], known, "2026-01-01", now
        )

    first = cut_to(5, (), "Monday")
    assert [cut_to(size, first, "Tuesday")[0].noticed for size in (5, 0)] == ["Monday", "Tuesday"]


def test_one_node_has_a_claim_until_it_is_abandoned(place):
    files = StoreFiles(place / "store", Site())
    assert [files.claim("installs/claim", node, 60) for node in ("n1", "n10", "n1")] == [True, False, True]
    os.utime(place / "store/installs/claim", (1, 1))
    assert files.claim("installs/claim", "n10", 60)


def test_pruning_spares_what_a_slow_round_of_walks_still_needs(place):
    store = Store(place / "store", Site())
    days = {f"{'a' * 64}.json.gz": 100, f"{'b' * 64}.json.gz": 200, "accepted.json.gz": 200}
    for name, age in days.items():
        store.files.write(f"installs/{name}", [])
        time = (clock.now() - timedelta(days=age)).timestamp()
        os.utime(place / "store/installs" / name, (time, time))
    prune(store, clock.now() - timedelta(days=30))
    assert store.files.names("installs") == [f"{'a' * 64}.json.gz", "accepted.json.gz"]
