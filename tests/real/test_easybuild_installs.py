"""Software that real EasyBuild installed is compared with what its log recorded."""

import gzip
import re
import shutil
from contextlib import contextmanager

import pytest
from lab import put
from lab.command import check, modproof
from lab.easybuild_installs import SITE_PACKAGES, install_with_easybuild


@pytest.fixture(scope="module")
def top(shared_place):
    install_with_easybuild(shared_place)
    return shared_place


def checked(top, *args):
    return check("--modulepath", top / "modules/all", *args)


@contextmanager
def without(*paths):
    for path in paths:
        path.rename(path.with_name(f".{path.name}.away"))
    try:
        yield
    finally:
        for path in paths:
            path.with_name(f".{path.name}.away").rename(path)


def test_healthy_installs_pass_and_the_summary_says_what_ran(top):
    found = checked(top, "--deep")
    assert (found["exit"], len(found.modules)) == (0, 5)
    assert found.one("package-imports", "pybits/2024")["evidence"]["passed"] == 3
    assert found.one("sanity-commands", "jq/1.6")["evidence"] == {
        "ran": ["jq --version"],
        "passed": 1,
        "not_replayed": ["echo 1 | jq -e ."],
    }
    shallow = modproof("check", "--modulepath", top / "modules/all").stdout
    assert "5 of 5 modules working (0 ran, 5 only load and link)" in shallow
    deep = modproof("check", "--modulepath", top / "modules/all", "--deep", "-v").stdout
    assert "(5 ran, 0 only load and link)" in deep and "not replayed: jq/1.6: echo 1 | jq -e ." in deep


def test_a_site_can_allow_more_commands(top, place):
    site = put(place / "site.yaml", "deep: true\nmodules: {jq/*: {replay: ['echo * | jq *']}}")
    assert checked(top, "--site", site).one("sanity-commands", "jq/1.6")["evidence"]["passed"] == 2


def test_lost_paths_that_only_the_log_resolves_are_reported(top):
    software = top / "software"
    with without(software / "jq/1.6/share/doc/jq/copyright", software / "tabulate/0.9.0" / SITE_PACKAGES):
        assert checked(top).faults == {
            "jq/1.6": "fail sanity-path-missing",
            "tabulate/0.9.0": "fail sanity-path-missing",
        }


def test_a_compressed_log_is_unpacked_once(top, place):
    root = top / "software/jq/1.6"
    (log,) = root.glob("easybuild/*.log")
    packed = put(log.with_name(f"{log.name}.gz"), gzip.compress(log.read_bytes()))
    try:
        with without(log, root / "share/doc/jq/copyright"):
            assert checked(top, "--store", place / "store").faults == {"jq/1.6": "fail sanity-path-missing"}
            packed.chmod(0o600)
            assert checked(top, "--store", place / "store").faults == {"jq/1.6": "fail sanity-path-missing"}
            assert checked(top).faults == {}
    finally:
        packed.unlink()


def test_broken_packages_are_found_by_running_and_stay_open_until_a_deep_run(top, place):
    packages, store = top / "software/pybits/2024" / SITE_PACKAGES, ("--store", place / "store")
    with without(packages / "yaml", packages / "numpy.libs"):
        assert checked(top).faults == {}
        found = checked(top, "--deep", *store)
    fault = found.one("package-imports", "pybits/2024")
    assert (fault["status"], fault["scope"], list(fault["evidence"]["failed"])) == (
        "fail",
        "stack",
        ["import yaml", "import numpy"],
    )
    assert re.search(r"repeat: module load pybits/2024 && python\S* -c 'import yaml\S*'$", fault["message"])
    checked(top, *store)
    assert modproof("report", *store).returncode == 2
    checked(top, "--deep", *store)
    assert modproof("report", *store).returncode == 0


def test_a_recorded_command_that_fails_now(top, place):
    main = top / "software/tabulate/0.9.0" / SITE_PACKAGES / "tabulate/__init__.py"
    shutil.copy(main, place / "kept.py")
    main.write_text("")
    try:
        assert checked(top, "--deep").faults == {
            "tabulate/0.9.0": "fail file-lost, fail sanity-command-failed"
        }
    finally:
        shutil.copy(place / "kept.py", main)
