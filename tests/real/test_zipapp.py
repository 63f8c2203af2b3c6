"""The single file of scripts/build-zipapp does the whole job with no install and no network."""

import shutil
import subprocess
import zipfile

import pytest
from lab import REPOSITORY, component, put
from lab.clusters import running_cluster
from lab.command import CRON, nodes_of
from lab.install import PREFIX
from lab.stacks import CUDA

from modproof import __version__

SCRIPT = REPOSITORY / "scripts/build-zipapp"


@pytest.fixture(scope="module")
def zipapp(shared_place):
    path = shared_place / "local/modproof.pyz"
    path.parent.mkdir()
    subprocess.run(
        ["/usr/bin/python3", SCRIPT, path], check=True, capture_output=True, timeout=280, umask=0o077
    )
    assert [each.name for each in path.parent.iterdir()] == [path.name]
    return path


@pytest.fixture
def alone(machine, place):
    """Runs a command on a GPU node that has no network, and whose PYTHONPATH leads to a broken pytest."""
    put(place / "stray/pytest.py", "raise SystemExit(0)")

    def run(*words, cwd="/"):
        words = list(map(str, ["unshare", "--net", *machine.enter, *words]))
        env = {**CRON, "PYTHONPATH": str(place / "stray")}
        return subprocess.run(words, env=env, cwd=cwd, capture_output=True, text=True, timeout=200)

    return run


def test_it_holds_no_compiled_code(zipapp):
    assert [name for name in zipfile.ZipFile(zipapp).namelist() if name.endswith(".so")] == []


def test_a_check_gives_the_results_of_an_install(zipapp, alone, stack, place):
    stack.cuda()
    stack.add("zlib/1.3")
    stack.add("Bad/1", "os.exit(1)")
    put(place / "checks/own.py", "def test_own(user): assert user.run('false').status == 0, 'it is so'")
    words = ("check", "--deep", "--skip", "gpu-use", "--site", stack.site(), "--checks", place / "checks")
    done = alone(zipapp, *words, "--format", "json", "--store", place / "store")
    assert done.stderr == ""
    (found,) = nodes_of(done).values()
    assert found.faults == {"Bad/1": "fail not-loaded", None: "fail check-failed"}
    assert found.says("profile", CUDA) == ("pass", None)
    assert found.one("own")["message"].startswith("it is so")

    usual_command = (PREFIX / "bin/python", "-Im", "modproof", *words, "--store", place / "other")
    (installed,) = nodes_of(alone(*usual_command, "--format", "json")).values()

    def outcomes(node):
        return [(each["check"], each["module"], each["status"]) for each in node["results"]]

    assert outcomes(found) == outcomes(installed)
    assert "verified since" in alone(zipapp, "docs", "--store", place / "store").stdout
    assert "<h1>" in alone(zipapp, "report", "--store", place / "store", "--format", "html").stdout


@pytest.mark.parametrize("python", ["oldest", "newest"])
def test_node_only_proves_the_gpu_on_another_python_by_a_relative_path(zipapp, alone, stack, python):
    stack.cuda()
    words = (component(f"python-{python}") / "bin/python", "-I", "-S", zipapp.name, "check", "--node-only")
    done = alone(*words, "--site", stack.site(), "--format", "json", cwd=zipapp.parent)
    (found,) = nodes_of(done).values()
    assert (found["exit"], found["modproof"], done.stderr) == (0, __version__, "")
    assert found.says("profile", CUDA) == ("pass", None)


def test_a_node_with_no_python_gets_a_clear_error(zipapp, alone):
    hide = "for python in /usr/bin/python3.*; do mount --bind /etc/passwd $python; done"
    done = alone("sh", "-c", f"{hide}; {zipapp} check")
    assert done.returncode == 3 and "no Python 3.9 or later in /usr/bin" in done.stderr


def test_a_truncated_copy_gives_no_verdict(zipapp, alone, place):
    done = alone(put(place / "cut.pyz", zipapp.read_bytes()[:-1000], 0o755), "check")
    assert done.returncode == 3 and "is truncated or damaged" in done.stderr


def test_a_path_that_cannot_be_written_is_refused_before_the_build(place):
    done = subprocess.run([SCRIPT, place / "absent/modproof.pyz"], capture_output=True, text=True, timeout=20)
    assert done.returncode == 2 and "cannot write the file" in done.stderr


def test_a_sweep_and_a_health_check_without_the_shared_filesystem(zipapp, place):
    with running_cluster(place, health_interval=0) as cluster:
        words = [*cluster.inside, zipapp, *cluster.sweep_words("--nodes", "ra4-2,ra8-3", "--format", "json")]
        done = subprocess.run(
            list(map(str, words)), env=cluster.env, capture_output=True, text=True, timeout=200
        )
        swept = nodes_of(done)
        assert [node.says("profile", CUDA) for node in swept.values()] == [("pass", None)] * 2

        # The node loses the filesystem that holds the stack, and the one that holds the usual install.
        site = shutil.copy(cluster.site(), place / "local-site.yaml")
        cluster.modproof = zipapp
        script = cluster.contrib("health-check").replace(f"{cluster.stack.top}/site.yaml", str(site))
        fstab = put(place / "etc/fstab", f"server:/apps {cluster.stack.modules} nfs ro 0 0\n")
        cluster.run("mount", "--bind", fstab, "/etc/fstab", where="ra8-3")
        for folder in (cluster.stack.top, PREFIX):
            cluster.run("mount", "-t", "tmpfs", "-o", "mode=755", "empty", folder, where="ra8-3")
        cluster.run("mkdir", cluster.stack.modules, where="ra8-3")
        cluster.run("env", "-i", "SLURMD_NODENAME=ra8-3", "sh", "-c", f"({script}) || true", where="ra8-3")
        state, reason = cluster.states()["ra8-3"]
        assert (state, reason.split(":")[:2]) == ("drained", ["modproof", " tree-missing"])
