"""Sweeps of a real Slurm and real sshds, whose nodes differ."""

import json
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from lab import put
from lab.clusters import ALL, NODES, eventually, running_cluster
from lab.command import MODPROOF, modproof, running
from lab.stacks import CUDA

CHEAP = "zlib/*"  # Leaves the toolkit out, where a test is not about it.


@pytest.fixture(scope="module")
def cluster(shared_place):
    with running_cluster(shared_place) as cluster:
        yield cluster


@contextmanager
def unmounted(cluster, *names):
    software = cluster.stack.top / "software"
    for name in names:
        cluster.run("mount", "-t", "tmpfs", "-o", "mode=755", "none", software, where=name)
    try:
        yield
    finally:
        for name in names:
            cluster.run("umount", software, where=name)


@contextmanager
def closed_counters(cluster, name):
    cluster.machines[name].counters(open=False)
    try:
        yield
    finally:
        cluster.machines[name].counters(open=True)


def causes(nodes):
    return {name: each.causes for name, each in nodes.items() if each.causes}


def started(cluster, *args, site=None):
    words = [*cluster.inside, MODPROOF, *map(str, cluster.sweep_words("--format", "json", *args, site=site))]
    return subprocess.Popen(words, env=cluster.env, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize("via", ["ssh", "slurm"])
def test_nodes_that_differ_and_the_sites_own_checks(cluster, place, via):
    put(place / "own.py", "def test_travels(user):\n    assert user.run('id', '-un').stdout == 'nobody\\n'\n")
    with closed_counters(cluster, "ra8-3"), unmounted(cluster, "ra7-2"):
        nodes = cluster.sweep("--nodes", ALL, "--via", via, "--checks", place)
    assert causes(nodes) == {"ra8-3": {"fail counters-reboot-pending"}, "ra7-2": {"fail tree-missing"}}
    assert nodes["ra8-4"].says("profile") == nodes["ra4-2"].says("travels") == ("pass", None)
    assert (set(nodes), nodes["ra4-2"]["exit"]) == (set(NODES), 2)


def test_every_node_appears_whatever_ssh_does(cluster):
    nodes = cluster.sweep(CHEAP, "--nodes", "inner1,innerdead,refused,hung,stranger", "--timeout", "4")
    assert causes(nodes) == {
        name: {"error no-answer"} for name in ("innerdead", "refused", "hung", "stranger")
    }
    assert nodes["inner1"].modules == {"zlib/1.3"}
    assert "Host key verification failed" in nodes["stranger"].one("answer")["message"]
    assert "refused" in nodes["refused"].one("answer")["message"].lower()


def test_dropped_connections_are_tried_again(cluster):
    assert causes(cluster.sweep(CHEAP, "--nodes", "crowded[1-4]")) == {}
    assert "past MaxStartups" in (cluster.top / "daemons.log").read_text()


@pytest.mark.parametrize(
    ("command", "said"), [("/gone/modproof", "is its filesystem mounted?"), ("true", "exit code 0")]
)
def test_a_node_without_a_report_is_no_pass(cluster, command, said):
    words = cluster.sweep_words("--nodes", "ra8-[3-4]", "--remote-command", command)
    done = modproof(*words, inside=cluster.inside, env=cluster.env)
    assert done.returncode == 3
    assert re.search(rf"ra8-\[3-4\]: .*{re.escape(said)}", done.stdout)


def test_the_odd_node_is_pointed_out(cluster):
    cluster.machines["ra8-4"].driver("575.57.08")
    try:
        nodes = cluster.sweep(CHEAP, "--partition", "gpu_p")
    finally:
        cluster.machines["ra8-4"].driver("580.178.04")
    assert causes(nodes) == {"ra8-4": {"warn odd-node"}}


def test_an_interrupted_sweep_keeps_what_it_has_and_leaves_nothing_running(cluster, place):
    slow = {
        "modules": {
            "zlib/1.3": {"commands": ["sh -c 'grep -q A100 /proc/driver/replay/0.model || sleep 71'"]}
        }
    }
    with started(cluster, CHEAP, "--nodes", "ra4-2,ra8-3", "--store", place / "store", site=slow) as sweep:
        eventually(lambda: running("sleep 71") and list(place.glob("store/nodes/lab/ra4-2/*/*.gz")))
        sweep.send_signal(signal.SIGINT)
        first = put(place / "first.json", sweep.communicate(timeout=30)[0])
    assert sweep.returncode == 3
    assert [len(each["results"]) > 1 for each in json.loads(first.read_text())["nodes"]] == [True, False]
    eventually(lambda: not running("sleep 71") and not cluster.is_being_checked(), 15)


def test_a_rerun_takes_only_the_nodes_that_did_not_pass(cluster, place):
    with closed_counters(cluster, "ra8-3"):
        modproof(
            *cluster.sweep_words(
                "--nodes", "ra8-[3-4]", "--format", "json", "--output", place / "first.json"
            ),
            inside=cluster.inside,
            env=cluster.env,
        )
    before = len(cluster.machines["ra8-4"].log("launches"))
    nodes = cluster.sweep("--rerun", place / "first.json")
    assert (set(nodes), causes(nodes)) == ({"ra8-3", "ra8-4"}, {})
    assert len(cluster.machines["ra8-4"].log("launches")) == before
    assert (nodes["ra8-3"]["reused"], nodes["ra8-4"]["reused"]) == (False, True)
    nodes = cluster.sweep("--rerun", place / "first.json", "--booted-after", "now")
    assert causes(nodes) == {name: {"error no-answer"} for name in nodes}


def test_waiting_retries_a_node_until_it_is_ready(cluster):
    machine = cluster.machines["ra8-3"]
    machine.set(0, fabric=2)
    with started(cluster, CHEAP, "--nodes", "ra8-3", "--wait", "0.5", "--settle", "0") as sweep:
        eventually(cluster.is_being_checked)
        eventually(lambda: not cluster.is_being_checked())
        machine.set(0, fabric=0)
        sweep.communicate(timeout=60)
    assert sweep.returncode == 0
    early = cluster.sweep("--nodes", "ra8-3", "--booted-after", "now")["ra8-3"]
    assert "has not rebooted" in early.one("answer")["message"]


def test_no_job_stays_queued_and_the_gpu_of_another_job_is_not_used(cluster):
    cluster.wait_until_idle()
    cluster.run(
        "sbatch", "-w", "ra8-3", "--gres=gpu:1", "-o", "/dev/null", "-J", "theirs", "--wrap", "sleep 100"
    )
    try:
        eventually(lambda: cluster.run("squeue", "-h", "-o", "%T") == "RUNNING")
        assert causes(cluster.sweep("--nodes", "ra8-3,nosuch", "--via", "slurm", "--queue-time", "1")) == {
            "ra8-3": {"error gpu-busy"},
            "nosuch": {"error no-answer"},
        }
        with started(cluster, "--nodes", "ra8-3", "--via", "slurm") as sweep:
            eventually(lambda: "PENDING" in cluster.run("squeue", "-h", "-o", "%T"))
            sweep.send_signal(signal.SIGINT)
            sweep.communicate(timeout=30)
        assert cluster.run("squeue", "-h", "-o", "%j") == "theirs"
        assert causes(cluster.sweep("--nodes", "ra8-3")) == {"ra8-3": {"error gpu-busy"}}
    finally:
        cluster.run("scancel", "--name=theirs")
    cluster.wait_until_idle()


def test_fail_drain_fix_resume(cluster, place):
    cluster.run("scontrol", "update", "NodeName=ra4-2", "State=DRAIN", "Reason=bad fan")
    with closed_counters(cluster, "ra8-3"), unmounted(cluster, "ra7-2", "ra4-2"):
        cluster.sweep(CHEAP, "--nodes", ALL, "--drain", "--dry-run")
        assert "would drain ra7-2: modproof: tree-missing" in cluster.said
        cluster.sweep(CHEAP, "--nodes", ALL, "--drain", "--drain-on", "counters-reboot-pending")
        assert "--max-drain 100" in cluster.said
        assert [name for name, (state, _) in cluster.states().items() if state != "idle"] == ["ra4-2"]
        nodes = cluster.sweep(CHEAP, "--nodes", ALL, "--via", "slurm", "--drain")
        assert (
            nodes["ra4-2"].says("scheduler") == ("n/a", "node-drained") and "ra4-2: drained" in cluster.said
        )
        states = cluster.states()
        assert states["ra7-2"][1].startswith("modproof: tree-missing: ") and states["ra4-2"] == (
            "drained",
            "bad fan",
        )
        assert states["ra8-3"][1] == "none"
        cluster.sweep(CHEAP, "--nodes", "ra8-3", "--drain", "--drain-on", "counters-reboot-pending")
        cluster.sweep("--nodes", "ra7-2,ra8-3", "--resume")
        assert cluster.said.count("not resuming") == 2
    # A fault of the stack holds no node.
    cluster.sweep(
        "--nodes", ALL, "--via", "slurm", "--resume", "--features", site={"modules": {"Gone/1": None}}
    )
    assert "resumed ra7-2,ra8-3" in cluster.said and cluster.states()["ra4-2"][0] == "drained"
    for line in re.findall(r"(?m)^scontrol .*", cluster.said):
        cluster.run(*shlex.split(line))
    assert cluster.run("sinfo", "-h", "-n", "ra8-3", "-o", "%b") == "H100,ncu"
    cluster.sweep("--nodes", "ra8-3", "--store", place / "store")
    page = modproof("docs", "--site", cluster.site(), "--store", place / "store").stdout
    assert "#SBATCH --constraint=ncu" in page
    cluster.sweep("--nodes", "ra4-2", "--resume-matching", "fan$")
    cluster.wait_until_idle()


def test_a_node_returns_only_when_every_check_that_drained_it_has_passed(cluster, place):
    own = "import pytest\n@pytest.mark.scope('node')\ndef test_fan(module): assert {}\n"
    put(place / "own.py", own.format(False))
    with unmounted(cluster, "ra8-3"):
        cluster.sweep(CHEAP, "--nodes", "ra8-3", "--drain")
    cluster.sweep(CHEAP, "--nodes", "ra8-3", "--drain", "--checks", place)
    assert cluster.states()["ra8-3"][1].endswith("[checks: software_trees fan@zlib/1.3]")
    cluster.sweep("--nodes", "ra8-3", "--resume")
    assert "drained for the check fan" in cluster.said
    put(place / "own.py", own.format(True))
    undecided = put(place / "undecided.py", "import pytest\ndef test_pump(): pytest.skip('no sensor')\n")
    waiver = {"waivers": [{"cause": "check-skipped", "reason": "on order", "until": "2999-01-01"}]}
    found = cluster.sweep("--nodes", "ra8-3", "--resume", "--checks", place, site=waiver)["ra8-3"]
    undecided.unlink()
    assert found["exit"] == 0 and "did not finish, or had an error" in cluster.said
    passed = put(
        place / "passed.json",
        json.dumps({"schema": 1, "nodes": [*cluster.sweep("--nodes", "ra8-3").values()]}),
    )
    cluster.sweep("--rerun", passed, "--resume", "--checks", place)
    cluster.wait_until_idle()


def test_a_stored_fault_holds_a_node_until_it_is_checked_again(cluster, place):
    own = "import pytest\n@pytest.mark.scope('node')\ndef test_fan(): assert {}\n"
    put(place / "checks/own.py", own.format(False))
    stored = ("--nodes", "ra8-3", "--store", place / "store")
    cluster.sweep(CHEAP, *stored, "--checks", place / "checks")
    cluster.run("scontrol", "update", "NodeName=ra8-3", "State=DRAIN", "Reason=maintenance")
    cluster.sweep(*stored, "--resume-matching", "maintenance")
    assert "not resuming ra8-3: it failed with check-failed on" in cluster.said
    put(place / "checks/own.py", own.format(True))
    cluster.sweep(*stored, "--resume-matching", "maintenance", "--checks", place / "checks")
    cluster.wait_until_idle()


def test_root_on_a_node_takes_no_check_that_others_could_have_written(cluster, place):
    """The admin is an ordinary user here, and root there."""
    put(place / "checks/own.py", "def test_own(): pass", 0o666)
    key = put(place / "key", (cluster.top / "user").read_bytes(), 0o600)
    shutil.chown(key, "daemon")
    config = (cluster.top / "ssh").read_text().replace(f"{cluster.top}/user", str(key)) + "  User root\n"
    words = ("--nodes", "ra8-3", "--ssh-config", put(place / "ssh", config), "--checks", place / "checks")
    as_admin = ("setpriv", "--reuid=daemon", "--regid=daemon", "--clear-groups")
    done = modproof("sweep", *words, inside=[*cluster.inside, *as_admin], cwd="/")
    assert done.returncode == 3 and "writable by everyone" in done.stdout


def test_two_commands_give_the_page_and_the_report_and_a_change_is_reported_once(cluster, place):
    site = {
        "docs": {
            "sections": ["versions", "tmpdir", "nodes", "jobs"],
            "clusters": {"lab": {"partition": "gpu_p"}},
        }
    }
    common = ("--site", cluster.top / "apps/site.yaml", "--store", place / "store")

    def products():
        cluster.sweep("--nodes", ALL, "--quick", *common[2:], site=site)
        return modproof("docs", *common, "--format", "mediawiki").stdout, modproof(
            "report", *common, "--format", "html"
        ).stdout

    page, report = products()
    assert "ra7-2,ra8-&#91;3-4&#93;" in page and "verified since" in page and "Nodes: ✓ healthy" in report
    assert modproof("report", *common, "--changes-only").stdout == ""
    script = re.search(r"(?s)```\n(#!.*?)```", modproof("docs", *common).stdout)[1]
    put(place / "program", f"#!/bin/sh\necho $LOADEDMODULES $CUDA_VISIBLE_DEVICES >{place}/ran\n", 0o755)
    cluster.run(
        "sbatch",
        "-D",
        place,
        put(
            place / "job.sh",
            script.replace("module load", f"module use {cluster.stack.modules}\nmodule load"),
        ),
    )
    assert eventually(lambda: (place / "ran").exists() and (place / "ran").read_text()) == f"{CUDA} 0\n"
    cluster.wait_until_idle()
    with closed_counters(cluster, "ra8-4"):
        page, report = products()
    assert "but not on ra8-4" in page and "Nodes: ✗ faults" in report
    first_mail, again = (modproof("report", *common, "--changes-only") for _ in range(2))
    assert "broke  ra8-4: counters-reboot-pending" in first_mail.stdout
    assert (again.stdout, again.stderr, again.returncode) == ("", "", 2)


def test_the_health_check_drains_only_its_own_broken_node(cluster, place):
    cluster.site()
    health = put(place / "health-check", cluster.contrib("health-check"), 0o755)
    assert cluster.run("env", "-i", health, "nhc", where="ra8-3") == ""
    with unmounted(cluster, "ra8-3"):
        with pytest.raises(subprocess.CalledProcessError) as failure:
            cluster.run("env", "-i", health, "nhc", where="ra8-3")
        assert failure.value.stdout.startswith("modproof: tree-missing")
        put(cluster.top / "health", f'#!/bin/sh\n[ "$SLURMD_NODENAME" != ra8-3 ] || exec {health}\n')
        eventually(lambda: cluster.states()["ra8-3"][1].startswith("modproof: tree-missing"))
        put(cluster.top / "health", "#!/bin/sh\n")
        eventually(lambda: not cluster.is_being_checked("--node-only"))
    cluster.machines["ra8-3"].set(0, processes=1)
    assert cluster.run("env", "-i", health, "nhc", where="ra8-3") == ""  # A mount needs no idle GPU.
    cluster.machines["ra8-3"].set(0, processes=0)
    cluster.machines["ra8-3"].set(wrong=1)
    with pytest.raises(subprocess.CalledProcessError):
        cluster.run("env", "-i", health, "nhc", where="ra8-3")
    cluster.machines["ra8-3"].set(0, processes=1)
    cluster.machines["ra8-3"].set(wrong=0)
    # The check is inconclusive, so NHC must not resume the node.
    with pytest.raises(subprocess.CalledProcessError):
        cluster.run("env", "-i", health, "nhc", where="ra8-3")
    cluster.machines["ra8-3"].set(0, processes=0)
    assert cluster.run("env", "-i", health, "nhc", where="ra8-3") == ""
    cluster.run("scontrol", "update", "NodeName=ra8-3", "State=RESUME")
    cluster.wait_until_idle()


def test_a_slurmd_killed_in_mid_job_is_no_answer(cluster):
    slow = {"modules": {"zlib/1.3": {"commands": ["sleep 72"]}}}
    with started(
        cluster, CHEAP, "--nodes", "ra8-4", "--via", "slurm", "--deadline", "60", "--drain", site=slow
    ) as sweep:
        eventually(lambda: running("sleep 72"))
        cluster.kill_slurmd("ra8-4")
        report = json.loads(sweep.communicate(timeout=120)[0])
    assert (sweep.returncode, [each["cause"] for each in report["nodes"][0]["results"]]) == (3, ["no-answer"])
    assert not cluster.states()["ra8-4"][1].startswith("modproof")
    eventually(lambda: not running("sleep 72"), 70)


def test_an_answer_from_another_machine_resumes_nothing(cluster, place):
    crossed = (
        (cluster.top / "ssh").read_text().replace("Host ra8-3\n  Port 22202", "Host ra8-3\n  Port 22200")
    )
    reason = "Reason=modproof: gpu-missing: it is so [checks: gpus]"
    cluster.run("scontrol", "update", "NodeName=ra7-2,ra8-3", "State=DRAIN", reason)
    words = ("--nodes", "ra7-2,ra8-3", "--node-only", "--resume")
    nodes = cluster.sweep(*words, "--ssh-config", put(place / "ssh", crossed))
    assert causes(nodes) == {"ra8-3": {"error wrong-node"}}
    assert nodes["ra8-3"].one("answer")["message"] == "ssh leads to ra4-2"
    assert "resumed ra7-2\n" in cluster.said and "not resuming ra8-3" in cluster.said
    cluster.sweep(*words)
    assert "resumed ra8-3" in cluster.said


def test_a_node_that_lost_a_card_is_held_by_what_the_store_saw(cluster, place):
    machine = cluster.machines["ra8-3"]
    words = ("--nodes", "ra8-3", "--node-only", "--store", place / "store", "--drain", "--resume")
    machine.plug_in(1, "H100")
    machine.set(1, lost=1)
    cluster.sweep(*words)
    machine.pull_out(1)
    for _ in range(2):
        assert "the store last saw 2" in cluster.sweep(*words)["ra8-3"].one("gpus")["message"]
        assert "not resuming ra8-3: it fails with gpu-missing" in cluster.said
    retire = (
        "--site",
        cluster.site(),
        "--store",
        place / "store",
        "--nodes",
        "ra8-3",
        "--cause",
        "gpu-missing",
    )
    assert modproof("retire", *retire).returncode == 0
    cluster.sweep(*words)
    assert "resumed ra8-3" in cluster.said


def test_a_job_fits_a_short_partition_and_takes_a_constraint(cluster):
    eventually(lambda: cluster.states()["ra8-3"][0] == "idle")
    words = (CHEAP, "--partition", "short", "--via", "slurm", "--queue-time", "5")
    assert causes(cluster.sweep(*words, "--constraint", "H100", "--srun-options=--mem-per-cpu=100")) == {}
    assert causes(cluster.sweep(*words, "--constraint", "A100")) == {"ra8-3": {"error no-answer"}}


def test_one_node_of_each_type_runs_the_software_and_the_metrics_show_it(cluster, place):
    store = ("--store", place / "store")
    nodes = cluster.sweep("--nodes", ALL, "--deep-per-type", *store, "zlib/*")
    deep = [name for name, node in nodes.items() if node["deep"]]
    assert sorted(NODES[name] for name in deep) == ["A100", "H100"]
    metrics = modproof("report", *store, "--format", "prometheus").stdout
    for name in nodes:
        state = "runs" if name in deep else "links"
        assert f'modproof_modules{{cluster="lab",node="{name}",state="{state}"}} 1.0' in metrics
