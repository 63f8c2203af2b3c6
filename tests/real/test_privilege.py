"""Root runs nothing from a module, and believes no file that a user could have planted."""

import gzip
import os
import pwd

import pytest
from lab import put
from lab.command import modproof
from lab.reports import keep, node_report

NOBODY = pwd.getpwnam("nobody").pw_uid
PAGE = "<!-- modproof:begin -->\nprivate\n<!-- modproof:end -->\n"


def test_modulefiles_run_as_the_user_and_their_names_are_data(stack, place):
    (drop := place / "drop").mkdir()
    drop.chmod(0o777)
    stack.add(
        "Who/1", f'subprocess("id -u >>{drop}/lua") execute{{cmd="id -u >>{drop}/shell", modeA={{"load"}}}}'
    )
    stack.file("odd$(touch${IFS}made)`x`;'/1")
    stack.add("Key/1", 'setenv("LICENCE_KEY", "s3cret")')
    done = modproof(
        "check",
        "--site",
        stack.site(),
        "--format",
        "json",
        "--store",
        place / "store",
        env={"TOKEN": "s3cret"},
        cwd=drop,
    )
    assert {line for name in ("lua", "shell") for line in (drop / name).read_text().split()} == {str(NOBODY)}
    assert not list(place.rglob("made"))
    stored = b"".join(gzip.decompress(path.read_bytes()) for path in place.glob("store/**/*.gz"))
    assert "s3cret" not in done.stdout and b"s3cret" not in stored


@pytest.mark.parametrize("target", ["drop/report", "drop/folder/precious"])
def test_root_writes_through_no_planted_link(place, target):
    precious = put(place / "safe/precious", "whole")
    (place / "drop").mkdir()
    for name, aim in (("report", precious), ("folder", precious.parent)):
        (place / "drop" / name).symlink_to(aim)
        os.lchown(place / "drop" / name, NOBODY, 0)
    done = modproof("list", "--output", place / target)
    assert (done.returncode, precious.read_text()) == (3, "whole")
    assert "link made by nobody" in done.stderr


def planted_link(place, text):
    """Makes a link that `nobody` owns, to a file that root owns. Returns both."""
    precious = put(place / "safe/page.md", text, 0o600)
    (link := place / "page.md").symlink_to(precious)
    os.lchown(link, NOBODY, 0)
    return link, precious


def test_a_path_through_dev_fd_does_not_bypass_the_check_for_planted_links(place):
    link, precious = planted_link(place, "whole")
    done = modproof("list", "--output", f"/dev/fd/../../..{link}")
    assert (done.returncode, precious.read_text()) == (3, "whole")
    assert "link made by nobody" in done.stderr
    assert modproof("list", "--output", "/dev/fd/1").stdout == modproof("list").stdout


@pytest.mark.parametrize("prefix", ["", "/dev/fd/../../.."])
def test_root_reads_a_page_through_no_planted_link(place, prefix):
    link, _ = planted_link(place, PAGE)
    done = modproof("docs", "--update", f"{prefix}{link}", "--check")
    assert (done.returncode, done.stdout) == (3, "") and "link made by nobody" in done.stderr
    os.lchown(link, 0, 0)
    assert "-private" in modproof("docs", "--update", f"{prefix}{link}", "--check").stdout


def test_a_page_to_compare_may_come_through_a_pipe():
    assert "-private" in modproof("docs", "--update", "/dev/stdin", "--check", input=PAGE).stdout


def test_root_takes_checks_and_site_files_only_from_trusted_owners(stack, place):
    stack.add("App/1")
    os.chown(put(place / "checks/own.py", "def test_own(): pass"), pwd.getpwnam("daemon").pw_uid, 0)
    done = modproof("check", "--site", stack.site(), "--checks", place / "checks")
    assert done.returncode == 3 and "belongs to daemon" in done.stderr
    assert stack.check("--checks", place / "checks", site={"trusted_owners": ["daemon"]}).says("own") == (
        "pass",
        None,
    )
    stack.site().chmod(0o666)
    assert "writable by everyone" in modproof("check", "--site", stack.top / "site.yaml").stderr


def test_a_planted_run_is_no_pass(place):
    (path,) = keep(place / "store", node_report())
    os.chown(path, NOBODY, 0)
    done = modproof("report", "--store", place / "store")
    assert done.returncode == 3 and "belongs to nobody" in done.stdout


def test_the_store_is_written_as_the_named_account(stack, place):
    stack.add("App/1")
    daemon = pwd.getpwnam("daemon").pw_uid
    (store := place / "store").mkdir()
    os.chown(store, daemon, 0)
    assert stack.check("--store", store, site={"store_user": "daemon"})["exit"] == 0
    assert {path.stat().st_uid for path in store.rglob("*")} == {daemon}
    assert modproof("report", "--store", store, "--site", stack.top / "site.yaml").returncode == 0
    assert (
        "must not be nobody"
        in modproof("check", "--store", store, "--site", stack.site(store_user="nobody")).stderr
    )
