"""Each guide's commands work on the test cluster, and print what the guide shows.

The tests share one cluster and run in order, as a reader would follow the guides.
"""

import shutil
import subprocess
from unittest import mock

import pytest
from lab import DATA, REPOSITORY, put, recording
from lab.clusters import NODES, running_cluster
from lab.guides import Guide
from lab.install import copy_folder
from lab.manual import GUIDES
from lab.stacks import CUDA, cc, library

from modproof import __version__

NODE = "ra4-2"
OLD_RELEASE = DATA / "releases/modproof-1.0.0-py3-none-any.whl"


@pytest.fixture(scope="module")
def cluster(shared_place):
    # The real toolkit here is CUDA 12.4, which the default rules do not allow on an H100.
    all_a100 = mock.patch.dict(NODES, dict.fromkeys(NODES, "A100"))
    with all_a100, running_cluster(shared_place, health_interval=0, with_logins=True) as cluster:
        stack = cluster.stack
        stack.add("HDF5/1.14", stack.call("whatis", "Description: A data format"), needs=["zlib/1.3"])
        stack.add("GROMACS/2024.1", needs=["FFTW/3.3.10"])
        lost = library(shared_place / "libhts.so.1", "int f(void) { return 0; }")
        cc(stack.add("SAMtools/1.21") / "bin/samtools", "int f(void); int main() { return f(); }", lost)
        lost.unlink()
        for folder in ("srv/docs", "var/www/html", "shared"):
            (shared_place / folder).mkdir(parents=True)
        yield cluster


@pytest.fixture
def guide(cluster, request):
    name = request.node.name.removeprefix("test_").replace("_", "-")
    return Guide(f"{name}.md", cluster)


def test_each_guide_is_followed_here():
    assert [page.name for page in GUIDES if f"test_{page.stem.replace('-', '_')}" not in globals()] == []


def test_first_check(guide):
    guide.step(2, on=NODE)
    guide.step(on=NODE)
    guide.step(on=NODE)
    guide.step(2)
    guide.step()
    guide.step()
    guide.step()
    guide.assert_finished()


def test_docs_page(guide, cluster):
    guide.step()
    guide.type_next()
    guide.step()
    guide.step()
    catalogue = guide.output
    guide.type_next()
    assert (cluster.top / "srv/docs/software.md").read_text() == catalogue
    guide.assert_finished()


def test_nightly(guide, cluster):
    guide.step()
    sweep = guide.last_command
    guide.type_next()
    guide.type(guide.last_command)
    assert guide.output == ""
    install = cluster.stack.top / "software/HDF5"
    install.rename(cluster.top / "HDF5")
    guide.type(sweep, 2)
    guide.type(guide.last_command, 2)
    guide.compare()
    guide.type_next(2)
    (cluster.top / "HDF5").rename(install)
    assert "HDF5/1.14" in (cluster.top / "var/www/html/modproof.html").read_text()
    guide.type(sweep)
    guide.assert_finished()


def test_user_ticket(guide, cluster):
    home = cluster.top / "users-home"
    home.mkdir()
    shutil.chown(home, "nobody")
    login = f"export HOME={home}; . /etc/profile; module load {CUDA}; export TMPDIR=/scratch/gone"
    as_the_user = {"on": NODE, "as_a_user": True, "before": f"path=$PATH; {login}; PATH=$PATH:$path"}
    guide.step()
    guide.step(2, **as_the_user)
    guide.step(**as_the_user)
    machine = cluster.machines[NODE]
    machine.counters(open=False)
    machine.replay({"stdout": "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission", "exit": 1})
    try:
        guide.step(2, on=NODE)
    finally:
        machine.counters(open=True)
        machine.replay(recording("ncu", "profile-ok"))
    guide.assert_finished()


def test_reboot(guide, cluster):
    cluster.run("scontrol", "update", "NodeName=ra8-4", "State=DRAIN", "Reason=bad DIMM")
    cluster.machines["ra7-2"].pull_out(0)
    guide.type_next()
    guide.step(2, shorten=lambda command: command.replace("--wait 10", "--wait 1 --settle 0"))
    guide.step()
    cluster.machines["ra7-2"].plug_in(0, "A100")
    guide.step()
    assert cluster.states()["ra8-4"] == ("drained", "bad DIMM")
    cluster.run("scontrol", "update", "NodeName=ra8-4", "State=RESUME")
    cluster.wait_until_idle()
    guide.assert_finished()


def test_new_install(guide, cluster):
    stack = cluster.stack
    root = stack.top / "software/FFTW/3.3.10"
    put(root / "bin/fftw", (stack.top / "software/zlib/1.3/bin/zlib").read_bytes(), 0o700)
    stack.add("FFTW/3.3.10", under=stack.top / "staging/all", root=root)
    guide.step(2, on=NODE)
    guide.step(on=NODE)
    guide.step(on=NODE)
    guide.step(1, on=NODE)
    guide.assert_finished()


def test_upgrade(guide, cluster):
    """The install of release 1.0.0 writes the store, and one node keeps that install."""
    prefix, checkout = cluster.top / "opt/modproof", cluster.top / "checkout"
    subprocess.run(["/usr/bin/python3", "-m", "venv", prefix], check=True)
    subprocess.run([prefix / "bin/pip", "install", "-q", OLD_RELEASE], check=True, capture_output=True)
    shutil.copytree(prefix, cluster.top / "opt/old", symlinks=True)
    cluster.run("mount", "--bind", cluster.top / "opt/old", prefix, where="ra8-4")
    shutil.rmtree(cluster.top / "shared/modproof")
    shutil.rmtree(cluster.stack.modules / "SAMtools")
    (cluster.top / "etc/modproof/site.yaml").unlink()
    guide.type("modproof init --output /etc/modproof/site.yaml", on=NODE)
    guide.type("modproof --version; modproof sweep --partition gpu_p --store /shared/modproof")
    assert guide.output.startswith("modproof 1.0.0\n")

    for folder in ("modproof", "checks", "inventory", "reports", "man"):
        copy_folder(folder, checkout)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, checkout)
    guide.type_next(cwd=checkout)
    guide.type("modproof --version; man modproof-check")
    assert guide.output.startswith(f"modproof {__version__}\n") and "--node-only" in guide.output
    installed = {
        path.relative_to(prefix).parts[3:] for path in prefix.glob("lib/*/*/modproof/survey/**/*.py")
    }
    assert installed == {
        path.relative_to(checkout).parts for path in checkout.glob("modproof/survey/**/*.py")
    }
    guide.step()
    guide.step(3)
    guide.assert_finished()
