"""Manifests as installers really write them, and damaged ones."""

import os

import pytest
from lab import put
from lab.manifests import SITE_PACKAGES, conda_package, pip_package

from modproof.observe.installs.contents.manifests import manifests_in
from modproof.observe.installs.contents.walks import walk_install


def requested(root):
    return sorted(package.name for package in manifests_in(str(root)).packages if package.is_requested)


def losses(root):
    return [(loss.harm.value, loss.path) for loss in walk_install(str(root), (), (), None).losses]


@pytest.fixture
def environment(place):
    for version, (name, depends) in enumerate({"app": ["lib-z >=1"], "lib-z": [], "tool": []}.items()):
        put(place / "share" / name, "text")
        conda_package(place, name, [f"share/{name}"], version=str(version), depends=depends)
    return place


@pytest.mark.parametrize(
    ("history", "names"),
    [
        ('# update specs: ["app"]', ["app"]),
        (
            "# update specs: ['conda-forge/linux-64::app==0=h0_0[md5=ab]', \"lib-z[version='>=1,<2']\"]",
            ["app", "lib-z"],
        ),
        ("# install specs: app,tool 2.*", ["app", "tool"]),
        ("# update specs: ['app', 'tool']\n# remove specs: ['tool']", ["app"]),
        # If the history does not show what was requested, the packages that no other needs are taken.
        ("# update specs: ['app=0', 'lib-z=1', 'tool=2']", ["app", "tool"]),
        ("", ["app", "tool"]),
    ],
)
def test_condas_history_says_what_was_asked_for(environment, history, names):
    put(environment / "conda-meta/history", history + "\n")
    assert requested(environment) == names


def test_a_package_with_no_files_is_a_placeholder_for_its_dependencies(environment):
    conda_package(environment, "suite", [], version="9", depends=["app"], requested=True)
    assert requested(environment) == ["app", "suite"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"files": 3}',
        '{"files": [3]}',
        '{"files": ["a"], "paths_data": []}',
        "[" * 100_000,
        '{"files": ["../x", "", "\\ud800"]}',
        '{"files": ["a"], "paths_data": {"paths": [{"_path": "a", "size_in_bytes": Infinity}]}}',
    ],
    ids=range(8),
)
def test_a_damaged_manifest_lists_nothing(environment, text):
    put(environment / "conda-meta/odd-1-h0_0.json", text)
    put(environment / ".spack/install_manifest.json", text)
    os.mkfifo(environment / "conda-meta/pipe-1-h0_0.json")
    assert losses(environment) == []


def test_a_conda_package_that_pip_has_replaced_is_not_reported_as_lost(environment):
    old = [f"{SITE_PACKAGES}/PyTool-1.dist-info/METADATA", f"{SITE_PACKAGES}/pytool/old.py"]
    files = [put(environment / path, "text") for path in old]
    conda_package(environment, "py-tool", old)
    for file in files:
        file.unlink()
    put(environment / SITE_PACKAGES / "pytool/new.py", "text")
    pip_package(environment, "pytool", ["pytool/new.py"], version="2")
    assert losses(environment) == []


def test_a_package_for_python_is_used_through_that_python(environment):
    files = {
        "python": "lib/python3.11/os.py",
        "other": f"{SITE_PACKAGES}/other.py",
        "bindings": f"{SITE_PACKAGES}/b.py",
    }
    for version, (name, path) in enumerate(files.items(), 5):
        put(environment / path)
        is_it = name == "bindings"
        conda_package(
            environment,
            name,
            [path],
            version=str(version),
            depends=["python", "other"] * is_it,
            requested=is_it,
        )
    assert requested(environment) == ["bindings", "python"]


def test_neither_a_copy_inside_a_package_nor_condas_own_record_is_pips_work(environment):
    put(environment / SITE_PACKAGES / "plain.py")
    pip_package(environment, "plain", ["plain.py"])
    (environment / SITE_PACKAGES / "plain-1.dist-info/INSTALLER").unlink()
    pip_package(environment, "copied", ["plain.py"])
    inner = put(environment / SITE_PACKAGES / "outer/_vendor/copied-1.dist-info/METADATA")
    conda_package(environment, "outer", [str(inner.relative_to(environment))])
    manifests = manifests_in(str(environment)).with_all_packages()
    assert ([each.name for each in manifests.packages if each.is_by_pip], manifests.replaced) == (
        ["copied"],
        (),
    )


def test_what_pip_left_for_an_earlier_python_of_the_environment_is_not_reported_as_lost(environment):
    file = put(environment / SITE_PACKAGES / "tool.py")
    pip_package(environment, "tool", ["tool.py"])
    file.unlink()
    put(environment / "bin/python3.12")
    assert losses(environment) == []


def test_only_the_newest_record_of_a_distribution_counts(place):
    old, new = (put(place / SITE_PACKAGES / "tool" / name, "text") for name in ("old.py", "new.py"))
    pip_package(place, "tool", ["tool/old.py"])
    os.utime(place / SITE_PACKAGES / "tool-1.dist-info/RECORD", (1, 1))
    pip_package(place, "tool", ["tool/new.py"], version="2")
    old.unlink()
    os.truncate(new, 1)
    assert losses(place) == [("cut", str(new))]
