"""What a sweep says of a node that it could not check: a busy one, or one with another modproof."""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest
from lab import put
from lab.clusters import eventually, running_cluster
from lab.command import MODPROOF, modproof, nodes_of
from lab.install import PYTHON

from modproof import __version__
from modproof.base import clock
from modproof.fleet import wire

CHEAP = "zlib/*"
AS_A_JOB = (CHEAP, "--via", "slurm", "--queue-time", "1")
# What a node with 1.0.0 does with the sweep's line. It ignores the keys that it does not know.
FIRST_RELEASE = """
from modproof.fleet import wire
request = wire.unpack(sys.stdin.buffer.readline())
booted = "2026-01-05T06:00:00Z"
if "options" not in request:
    sys.exit("modproof: the sweep's request did not arrive whole: 'options' is missing")
if booted <= (request.get("booted_after") or ""):
    why = f"it has not rebooted since {request['booted_after']}; it booted at {booted}"
    sys.stdout.buffer.write(wire.frame(request["mark"], "early", why))
    sys.exit(3)
sys.stdout.buffer.write(wire.frame(request["mark"], "hello", None))
open(f"{sys.argv[0]}.worked", "w")
"""
LATER_RELEASE = """
import modproof
modproof.__version__ = "7.0.0"
from modproof.cli.main import main
main()
"""
WITH_ANOTHER_OPTION = """
import dataclasses
from modproof.config import plan
fields = [("new", "bool", False)]
plan.Options = dataclasses.make_dataclass("Options", fields, bases=(plan.Options,), frozen=True)
plan.Options.__module__ = plan.__name__
from modproof.cli.main import main
main()
"""


@pytest.fixture(scope="module")
def cluster(shared_place):
    with running_cluster(shared_place) as cluster:
        yield cluster


@contextmanager
def others_job(cluster, node, *options):
    cluster.run("sbatch", "-w", node, *options, "-o", "/dev/null", "-J", node, "--wrap", "sleep 100")
    try:
        eventually(lambda: cluster.run("squeue", "-h", "-n", node, "-o", "%T") == "RUNNING")
        yield
    finally:
        cluster.run("scancel", f"--name={node}")


def test_a_node_full_of_jobs_is_busy_and_is_stored_with_its_boot(cluster, place):
    stored = ("--store", place / "store")
    with others_job(cluster, "ra8-3", "--gres=gpu:1"), others_job(cluster, "ra8-4", "--exclusive"):
        nodes = cluster.sweep(*AS_A_JOB, "--nodes", "ra8-[3-4]", *stored, "--drain")
        assert [cluster.states()[name][0] for name in nodes] == ["mixed", "allocated"]
    for name, node in nodes.items():
        assert [(each["check"], each["cause"]) for each in node["results"]] == [("answer", "gpu-busy")]
        shown = cluster.run("env", "SLURM_TIME_FORMAT=%s", "scontrol", "show", "node", name)
        assert clock.parse_time(node["booted"]).timestamp() == int(re.search(r"BootTime=(\d+)", shown)[1])
        assert node["exit"] == 3
    report = nodes_of(modproof("report", "--site", cluster.site(), *stored, "--format", "json"))
    assert [node.says("answer")[1] for node in report.values()] == ["gpu-busy"] * 2


@pytest.mark.parametrize(
    "mistake",
    [("--constraint", "A100"), ("--gres", "gpu:9"), ("--gres", "none", "--remote-command", "/gone/modproof")],
    ids=["refused constraint", "refused gres", "started and failed"],
)
def test_a_job_that_fails_for_another_reason_is_no_answer_on_a_busy_node_too(cluster, mistake):
    with others_job(cluster, "ra8-3", "--gres=gpu:1"):
        assert cluster.sweep(*AS_A_JOB, "--nodes", "ra8-3", *mistake)["ra8-3"].causes == {"error no-answer"}


def test_a_job_that_waits_beside_an_idle_node_is_no_answer(cluster):
    cluster.wait_until_idle()
    nodes = cluster.sweep(*AS_A_JOB, "--nodes", "ra8-3", "--srun-options=--begin=now+600")
    assert nodes["ra8-3"].causes == {"error no-answer"}


def test_a_busy_node_that_goes_down_while_the_job_waits_is_no_answer(cluster):
    words = cluster.sweep_words(*AS_A_JOB, "--queue-time", "4", "--nodes", "ra7-2", "--format", "json")
    command = [*cluster.inside, MODPROOF, *map(str, words)]
    with others_job(cluster, "ra7-2", "--gres=gpu:1"):
        sweep = subprocess.Popen(command, env=cluster.env, stdout=subprocess.PIPE, text=True)
        eventually(lambda: "PENDING" in cluster.run("squeue", "-h", "-o", "%T"))
        for state in ("DRAIN", "DOWN"):  # DOWN alone ends when its slurmd next registers.
            cluster.run("scontrol", "update", "NodeName=ra7-2", f"State={state}", "Reason=bad fan")
        (node,) = json.loads(sweep.communicate(timeout=60)[0])["nodes"]
    cluster.run("scontrol", "update", "NodeName=ra7-2", "State=RESUME")
    assert [each["cause"] for each in node["results"]] == ["no-answer"]


@pytest.mark.parametrize(
    ("code", "version", "via"),
    [
        (FIRST_RELEASE, "1.0.0", "ssh"),
        (FIRST_RELEASE, "1.0.0", "slurm"),
        (LATER_RELEASE, "7.0.0", "ssh"),
        (WITH_ANOTHER_OPTION, __version__, "ssh"),
    ],
    ids=["older", "older as a job", "newer", "same version with other options"],
)
def test_a_node_with_another_modproof_does_no_work_and_is_left_as_it_is(cluster, place, code, version, via):
    program = put(place / "other", f"#!{PYTHON}\nimport sys\n{code}", 0o755)
    reason = "modproof: gpu-missing: it is so [checks: gpus]"
    cluster.run("scontrol", "update", "NodeName=ra4-2", "State=DRAIN", f"Reason={reason}")
    words = ("--nodes", "ra4-2,ra8-4", "--via", via, "--remote-command", program, "--drain", "--resume")
    nodes = cluster.sweep(*words, "--deep", "--store", place / "store")
    states = cluster.states()
    cluster.run("scontrol", "update", "NodeName=ra4-2", "State=RESUME")

    assert (states["ra4-2"][1], states["ra8-4"][1]) == (reason, "none")
    for name, node in nodes.items():
        assert (node.causes, node["modproof"], node["exit"]) == ({"error modproof-differs"}, version, 3)
        assert re.findall(r"modproof ([\d.]+)", node.one("answer")["message"]) == [version, __version__]
        assert cluster.machines[name].log("launches") == []
    assert not (place / "other.worked").exists()


def test_a_sweep_checks_the_file_that_it_was_given(cluster, place):
    put(place / "modules/zlib/1.3.lua", "this is not Lua (")
    words = cluster.sweep_words("modules/zlib/1.3.lua", "--nodes", "ra8-3", "--format", "json")
    nodes = nodes_of(modproof(*words, inside=cluster.inside, env=cluster.env, cwd=place))
    assert nodes["ra8-3"].faults == {"zlib/1.3": "fail modulefile-syntax"}


def test_a_node_refuses_a_request_that_names_no_release():
    request = {"mark": "MARK", "options": {"patterns": ["zlib"]}, "site": "", "booted_after": None}
    done = modproof("check", "--from-sweep", input=wire.pack(request).decode())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (3, "", 1)
    assert "'release' is missing; do both sides run the same modproof?" in done.stderr
