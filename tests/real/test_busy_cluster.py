"""The Epilog, and draining and resuming by the health check, as real slurmd runs them beside real jobs."""

import re
import shutil
import subprocess

import pytest
from lab import put
from lab.clusters import NODES, eventually, running_cluster
from lab.command import modproof, nodes_of

NODE = "ra8-3"


@pytest.fixture(scope="module")
def cluster(shared_place):
    with running_cluster(shared_place, gpus=2, with_epilog=True, health_interval=3) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def idle(cluster):
    cluster.site()
    yield
    put(cluster.top / "epilog", "#!/bin/sh\n")
    put(cluster.top / "health", "#!/bin/sh\n")
    cluster.run("scancel", "--user=root")
    cluster.run("rm", "-rf", "/tmp/modproof-epilog", where=NODE)
    eventually(lambda: not cluster.is_being_checked("--node-only"))
    shutil.rmtree(cluster.top / "modproof", ignore_errors=True)
    for record in cluster.top.glob("spool/*/modproof-returns.*"):
        record.unlink()
    cluster.wait_until_idle()


def install_epilog(cluster):
    (cluster.top / "modproof").mkdir()
    put(cluster.machines[NODE].state / "profiles")
    return put(cluster.top / "epilog", cluster.contrib("epilog"))


def profiled_gpus(cluster):
    return [re.search(r"GPU=(\S+)", line)[1] for line in cluster.machines[NODE].log("profiles")]


def runs(cluster):
    return len(list(cluster.top.glob(f"modproof/nodes/lab/{NODE}/*/*")))


def stored(cluster, command, *args):
    return modproof(command, "--site", cluster.site(), "--store", cluster.top / "modproof", *args)


def test_the_epilog_proves_each_gpu_once_and_touches_no_gpu_of_another_job(cluster):
    install_epilog(cluster)
    (first, _), (second, _) = cluster.start_job(NODE), cluster.start_job(NODE)
    sweep = ("--nodes", NODE, "--store", cluster.top / "modproof")
    assert cluster.sweep(*sweep)[NODE].causes == {"error gpu-busy"}
    assert NODE not in stored(cluster, "docs").stdout and profiled_gpus(cluster) == []

    cluster.end_jobs(second)
    (only_gpu,) = profiled_gpus(cluster)
    assert only_gpu.endswith("1") and NODE in stored(cluster, "docs").stdout
    assert stored(cluster, "report").returncode == 3  # The other GPU is still not proved.

    second, _ = cluster.start_job(NODE)
    cluster.end_jobs(second)
    assert (len(profiled_gpus(cluster)), runs(cluster)) == (1, 2)

    cluster.end_jobs(first)
    assert len(set(profiled_gpus(cluster))) == 2 and stored(cluster, "report").returncode == 0
    both, _ = cluster.start_job(NODE, gpus=2)
    cluster.sweep(*sweep)
    mail = stored(cluster, "report", "--changes-only")
    assert (mail.returncode, mail.stdout) == (0, "")
    cluster.end_jobs(both)
    assert (len(profiled_gpus(cluster)), runs(cluster)) == (2, 4)

    cluster.stack.cuda("CUDA/12.4.1-new")
    both, _ = cluster.start_job(NODE, gpus=2)
    cluster.sweep(*sweep)
    assert stored(cluster, "report").returncode == 3
    cluster.end_jobs(both)
    assert stored(cluster, "report").returncode == 0
    (cluster.stack.modules / "CUDA/12.4.1-new.lua").unlink()


def test_a_sick_gpu_is_stored_and_fails_no_epilog_and_delays_only_three_jobs(cluster):
    install_epilog(cluster)
    machine = cluster.machines[NODE]
    machine.set(cuda_error=999)
    cluster.end_jobs(cluster.start_job(NODE)[0])
    machine.set(cuda_error=0)
    assert "fail gpu-error" in nodes_of(stored(cluster, "report", "--format", "json"))[NODE].causes
    assert cluster.states()[NODE] == ("idle", "none")

    machine.set(1, processes=1)  # Something outside Slurm uses it.
    env = (
        f"SLURMD_NODENAME={NODE}",
        "SLURM_SCRIPT_CONTEXT=epilog_slurmd",
        "SLURM_JOB_ID=1",
        "SLURM_JOB_GPUS=1",
    )
    for _ in range(7):
        cluster.run("env", "-i", *env, cluster.top / "epilog", where=NODE)
    machine.set(1, processes=0)
    # The count starts again on the hour.
    assert runs(cluster) in range(1 + 3, 1 + 7) and profiled_gpus(cluster) == []


@pytest.mark.parametrize("trouble", ["no modproof", "no store", "a store that hangs"])
def test_the_epilog_never_fails(cluster, trouble):
    epilog = install_epilog(cluster)
    if trouble == "no modproof":
        put(epilog, epilog.read_text().replace(cluster.modproof, "/nowhere/modproof"))
    elif trouble == "no store":
        (cluster.top / "modproof").rmdir()
    else:
        folder = cluster.top / f"modproof/standing/lab/{NODE}"
        folder.mkdir(parents=True)
        subprocess.run(["mkfifo", folder / "unproved"], check=True)
    cluster.end_jobs(cluster.start_job(NODE)[0])
    assert cluster.states()[NODE] == ("idle", "none") and profiled_gpus(cluster) == []


def test_slurmd_drains_a_node_for_a_lost_mount_and_returns_it_under_its_jobs(cluster):
    software = cluster.stack.top / "software"
    health = put(cluster.top / "health-check", cluster.contrib("health-check"), 0o755)
    job, _ = cluster.start_job(NODE, gpus=2)
    cluster.run("mount", "-t", "tmpfs", "-o", "mode=755", "none", software, where=NODE)
    put(cluster.top / "health", f'#!/bin/sh\n[ "$SLURMD_NODENAME" != {NODE} ] || exec {health}\n')
    eventually(lambda: cluster.states()[NODE][1].startswith("modproof: tree-missing"))
    cluster.run("umount", software, where=NODE)
    eventually(lambda: cluster.states()[NODE][1] == "none")
    assert cluster.run("squeue", "-h", "-j", job, "-o", "%T") == "RUNNING"


def test_a_node_that_flaps_stays_drained_and_so_does_one_that_a_person_drained(cluster):
    machine = cluster.machines[NODE]
    for _ in range(4):
        machine.set(wrong=1)
        assert f"drained {NODE}: modproof: gpu-error" in cluster.health_check(NODE)
        machine.set(wrong=0)
        said = cluster.health_check(NODE)
    assert "node-flapping,gpu-error" in said and "returned too often" in cluster.health_check(NODE)
    cluster.sweep("--nodes", NODE, "--node-only", "--resume")
    assert f"resumed {NODE}" in cluster.said

    cluster.run("scontrol", "update", f"NodeName={NODE}", "State=DRAIN", "Reason=bad fan")
    assert "its reason is not modproof's" in cluster.health_check(NODE)
    cluster.run("scontrol", "update", f"NodeName={NODE}", "State=RESUME")


def test_a_fault_from_the_site_file_alone_drains_no_node_but_holds_one_that_a_sweep_drained(cluster):
    mistake = {"nodes": {NODE: {"gpus": {"H100-SXM": 2}}}}
    cluster.site(**mistake)
    assert "only the site file says that it has gpu-missing" in cluster.health_check(NODE)
    cluster.sweep("--nodes", NODE, "--node-only", "--drain", site=mistake)
    assert f"not resuming {NODE}: it fails with gpu-missing" in cluster.health_check(NODE)
    cluster.site()
    assert f"resumed {NODE}" in cluster.health_check(NODE)


def test_a_jobs_gpu_is_not_used_where_slurm_numbers_the_gpus_differently(cluster):
    machine = cluster.machines[NODE]
    machine.plug_in(2, NODES[NODE])  # gres.conf does not list it, so Slurm's GPU 0 may be any.
    put(machine.state / "launches")
    cluster.start_job(NODE)
    found = cluster.sweep("--nodes", NODE, "--node-only")[NODE]
    machine.pull_out(2)
    assert [each["cause"] for each in found.where(check="kernel")] == ["gpu-busy"] * 3
    assert machine.log("launches") == []


def test_a_node_without_the_site_file_does_not_lift_a_drain_that_is_based_on_it(cluster):
    cluster.sweep("--nodes", NODE, "--node-only", "--drain", site={"nodes": {NODE: {"gpus": {"H100": 4}}}})
    words = ("check", "--node-only", "--resume", "--modulepath", cluster.stack.modules)
    done = modproof(*words, inside=cluster.on(NODE), env=cluster.env)
    assert "it was drained for gpu-missing, and this check had no site file" in done.stderr
    cluster.site()
    assert f"resumed {NODE}" in cluster.health_check(NODE)


def test_a_node_does_not_resume_another_under_its_name(cluster):
    def resume_from(machine):
        words = ("check", "--site", cluster.site(), "--node-only", "--resume", "--node-name", "ra7-2")
        return modproof(*words, inside=cluster.on(machine), env=cluster.env).stderr

    cluster.machines["ra7-2"].set(wrong=1)
    cluster.health_check("ra7-2")
    assert f"not draining or resuming ra7-2: this machine is {NODE}" in resume_from(NODE)
    cluster.machines["ra7-2"].set(wrong=0)
    assert "resumed ra7-2" in resume_from("ra7-2")
