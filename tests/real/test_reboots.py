"""A healthy node and a sick one go through each kind of reboot, under real slurmctld and slurmd."""

import re
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from lab import REPOSITORY, put
from lab.clusters import eventually, running_cluster
from lab.command import MODPROOF, modproof
from lab.manual import blocks

HEALTHY, SICK, BOTH = "ra7-2", "ra8-4", "ra7-2,ra8-4"
NO_HEALTH_CHECK = "#!/bin/sh\n"


@pytest.fixture(scope="module")
def cluster(shared_place):
    # Only the check at slurmd's start runs, so no result comes from a later check.
    with running_cluster(shared_place, return_to_service=1, health_interval=3600) as cluster:
        put(shared_place / "bin/ssh", f'#!/bin/sh\nexec /usr/bin/ssh -F {shared_place}/ssh "$@"\n', 0o755)
        yield cluster


@pytest.fixture(autouse=True)
def in_service(cluster):
    cluster.site()
    put(cluster.top / "health", cluster.contrib("health-check"))
    cluster.before_slurmd = None
    cluster.wait_until_idle()


@contextmanager
def without_its_gpu(cluster):
    cluster.machines[SICK].pull_out(0)
    try:
        yield
    finally:
        cluster.machines[SICK].plug_in(0, "H100")


def flags(cluster, name):
    return set(re.search(r" State=(\S+)", cluster.run("scontrol", "-o", "show", "node", name))[1].split("+"))


def wait_until_back(cluster):
    away = {"REBOOT_REQUESTED", "REBOOT_ISSUED", "POWERING_UP", "POWERED_DOWN", "NOT_RESPONDING"}
    eventually(lambda: not away & (flags(cluster, HEALTHY) | flags(cluster, SICK)), 60)


def submit_jobs(cluster, place):
    """Submits a job that waits for each node, and leaves a file if it ever runs."""
    for name in (HEALTHY, SICK):
        cluster.run("sbatch", "-w", name, "-o", "/dev/null", "-D", place, "--wrap", f"touch {name}.ran")


def assert_only_the_healthy_one_works(cluster, place):
    eventually((place / f"{HEALTHY}.ran").exists, 60)
    assert cluster.states()[SICK][1].startswith("modproof: gpu-missing: 0 GPUs on the bus, and Slurm's Gres")
    assert cluster.run("squeue", "-h", "-w", SICK, "-t", "running,completing") == ""
    assert not (place / f"{SICK}.ran").exists()
    cluster.run("scancel", "--user=root")


def resume(cluster, *args):
    cluster.sweep("--nodes", BOTH, "--node-only", "--resume", *args)
    return cluster.said


@pytest.mark.parametrize("how", ["", "ASAP", "nextstate=RESUME reason=kernel"])
def test_scontrol_reboot(cluster, place, how):
    with without_its_gpu(cluster):
        cluster.run("scontrol", "reboot", *how.split(), BOTH)
        eventually(lambda: "REBOOT_ISSUED" in flags(cluster, SICK))
        submit_jobs(cluster, place)
        wait_until_back(cluster)
        assert_only_the_healthy_one_works(cluster, place)
        assert f"not resuming {SICK}: it fails with gpu-missing\n" in resume(cluster)
    assert f"resumed {SICK}" in resume(cluster)


def test_a_node_that_was_to_stay_down_does_not_return_itself(cluster):
    with without_its_gpu(cluster):
        cluster.run("scontrol", "reboot", "nextstate=DOWN", SICK)
        wait_until_back(cluster)
        assert cluster.states()[SICK][1].startswith("modproof: gpu-missing")
    assert "Slurm also has it down" in cluster.health_check(SICK)
    assert f"resumed {SICK}" in resume(cluster)


def test_the_boot_unit_does_it_without_a_health_check(cluster, place):
    unit = (REPOSITORY / "contrib/modproof-boot.service").read_text()
    words = shlex.split(re.search(r"ExecStart=\S+(.*)", unit)[1])
    put(cluster.top / "health", NO_HEALTH_CHECK)
    cluster.before_slurmd = [MODPROOF, *words, "--site", cluster.site()]
    # Slurm knows this node under another name than its host name.
    cluster.machines[HEALTHY].set(cuda_error=999)
    cluster.run("scontrol", "reboot", "ASAP", BOTH)
    wait_until_back(cluster)
    cluster.machines[HEALTHY].set(cuda_error=0)
    assert cluster.states()[HEALTHY][1].startswith("modproof: gpu-error")
    assert cluster.states()[SICK] == ("idle", "none")
    assert f"resumed {HEALTHY}" in resume(cluster)


def test_a_reboot_behind_slurms_back(cluster, place):
    with without_its_gpu(cluster):
        for name in (HEALTHY, SICK):
            cluster.power_off(name)
            cluster.boot(name)
        eventually(lambda: "DOWN" in flags(cluster, HEALTHY) and "DRAIN" in flags(cluster, SICK))
        submit_jobs(cluster, place)
        assert "Slurm has it down (Node unexpectedly rebooted); see --resume-rebooted" in resume(cluster)
        assert f"resumed {HEALTHY}" in resume(cluster, "--resume-rebooted")
        assert_only_the_healthy_one_works(cluster, place)
    assert f"resumed {SICK}" in resume(cluster)


def test_power_saving(cluster, place):
    cluster.run("scontrol", "update", f"NodeName={BOTH}", "State=POWER_DOWN")
    eventually(lambda: all("POWERED_DOWN" in flags(cluster, name) for name in (HEALTHY, SICK)))
    for via in ("slurm", "ssh"):
        nodes = cluster.sweep("--nodes", BOTH, "--node-only", "--via", via, "--store", place / "store")
        assert nodes[HEALTHY].says("answer") == ("error", "node-asleep")
    assert "POWERED_DOWN" in flags(cluster, HEALTHY) and not (place / "store").exists()

    # The fault shows only in a kernel, on a GPU that is already allocated to the job which woke the node.
    cluster.machines[SICK].set(cuda_error=999)
    for name in (HEALTHY, SICK):
        job = ("-w", name, "--gres=gpu:1", "-o", "/dev/null", "-D", place, "--wrap", f"touch {name}.ran")
        cluster.run("sbatch", *job)
    wait_until_back(cluster)
    cluster.machines[SICK].set(cuda_error=0)
    eventually((place / f"{HEALTHY}.ran").exists, 90)
    assert cluster.states()[SICK][1].startswith("modproof: gpu-error")
    assert not (place / f"{SICK}.ran").exists()
    cluster.run("scancel", "--user=root")
    eventually(lambda: cluster.run("squeue", "-h") == "")
    assert f"resumed {SICK}" in resume(cluster)


def test_a_maintenance_reservation(cluster, place):
    when = ("StartTime=now", "Duration=60", "Users=daemon", "Flags=MAINT,IGNORE_JOBS")
    cluster.run("scontrol", "create", "reservation", "ReservationName=work", f"Nodes={BOTH}", *when)
    eventually(lambda: "MAINTENANCE" in flags(cluster, SICK))
    submit_jobs(cluster, place)
    with without_its_gpu(cluster):
        cluster.run("scontrol", "reboot", BOTH)
        said = resume(cluster, "--via", "slurm", "--wait", "0.4", "--settle", "0")
        assert f"{HEALTHY}: maint in Slurm, so reached by ssh" in said
        assert f"not resuming {SICK}: it fails with gpu-missing" in said
        assert f"a maintenance reservation holds {BOTH} until it ends" in said
        cluster.run("scontrol", "delete", "ReservationName=work")
        assert_only_the_healthy_one_works(cluster, place)
    assert f"resumed {SICK}" in resume(cluster)


def test_a_pending_reboot_is_not_cancelled(cluster):
    cluster.run("sbatch", "-w", SICK, "-o", "/dev/null", "--wrap", "sleep 100")
    eventually(lambda: cluster.run("squeue", "-h", "-o", "%T") == "RUNNING")
    cluster.run("scontrol", "reboot", "ASAP", SICK)
    said = resume(cluster, "--resume-matching", ".")
    assert f"not resuming {SICK}: a reboot is pending, and resuming would cancel it" in said
    assert "REBOOT_REQUESTED" in flags(cluster, SICK)
    cluster.run("scancel", "--user=root")
    wait_until_back(cluster)


def test_the_manuals_commands_finish_the_job_with_no_health_check(cluster, place):
    def run(command):
        command = command.replace("/shared/modproof", f"{place}/store").replace(
            "'gpu[01-64]'", f"{BOTH},ra8-3"
        )
        command = command.replace("--wait 30", "--wait 0.4 --settle 0")
        path = f"{cluster.top}/bin:{Path(MODPROOF).parent}:{cluster.env['PATH']}"
        env = {**cluster.env, "PATH": path, "MODPROOF_SITE": str(cluster.site(nodes=new_driver))}
        words = [*cluster.inside, "bash", "-c", command]
        return subprocess.run(words, env=env, capture_output=True, text=True, timeout=100).stdout

    new_driver = {BOTH: {"driver": "580"}}
    reboot_and_sweep, second_sweep = blocks(REPOSITORY / "docs/reference/draining.md", "shell")
    put(cluster.top / "health", NO_HEALTH_CHECK)
    cluster.run("scontrol", "update", "NodeName=ra8-3", "State=DRAIN", "Reason=bad DIMM")
    cluster.machines[SICK].driver("575.57.08")
    said = run(reboot_and_sweep)
    cluster.machines[SICK].driver("580.178.04")
    assert f"resumed {HEALTHY}" in said
    assert f"not resuming {SICK}: it fails with driver-unexpected" in said
    assert cluster.states()[SICK][1].startswith("modproof: driver-unexpected")
    assert f"resumed {SICK}" in run(second_sweep)
    assert cluster.states()["ra8-3"] == ("drained", "bad DIMM")
    cluster.run("scontrol", "update", "NodeName=ra8-3", "State=RESUME")
    cluster.wait_until_idle()


def test_a_node_that_registered_without_its_gpu_returns_after_the_repair(cluster):
    def restart_slurmd():
        cluster.kill_slurmd(SICK)
        cluster.slurmds[SICK].wait(20)
        cluster.start_slurmd(SICK)

    put(cluster.top / "health", NO_HEALTH_CHECK)
    original = (cluster.top / "gres.conf").read_text()
    with without_its_gpu(cluster):
        cluster.sweep("--nodes", SICK, "--node-only", "--drain")
        put(cluster.top / "gres.conf", re.sub(f"NodeName={SICK} .*", "", original))
        restart_slurmd()
        eventually(lambda: "INVALID_REG" in flags(cluster, SICK))
    put(cluster.top / "gres.conf", original)
    assert "restart slurmd" in resume(cluster, "--resume-rebooted")
    restart_slurmd()
    eventually(lambda: "INVALID_REG" not in flags(cluster, SICK))
    assert f"resumed {SICK}" in resume(cluster, "--resume-rebooted")


def test_a_configless_node_asks_the_controller_that_slurmds_options_name(cluster):
    def check(options):
        # Without slurm.conf, Slurm's commands look for munge's socket at its usual place.
        script = f"""
            mount -t tmpfs none /run; mount -t tmpfs none /etc/default; mkdir /run/munge
            ln -s {cluster.top}/munge/socket /run/munge/munge.socket.2
            echo 'SLURMD_OPTIONS="{options}"' >/etc/default/slurmd
            exec "$@"
        """
        inside = [*cluster.on(SICK), "unshare", "--mount", "sh", "-ec", script, "-"]
        return modproof("check", "--node-only", "--site", cluster.site(), inside=inside)

    assert "Slurm could not be asked" in check("").stdout
    with without_its_gpu(cluster):
        done = check("--conf-server 127.0.0.1")
    assert done.returncode == 2 and "Slurm's Gres has 1" in done.stdout
