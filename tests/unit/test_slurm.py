"""What is read from Slurm, and the commands that are built for it."""

import shlex

import pytest

from modproof.fleet.routes import SlurmRouter
from modproof.schedulers import allocations, slurm
from modproof.schedulers.slurm_jobs import JobSettings, srun_prefix

NODES = slurm.parse_sinfo(
    "gpu1|idle|debug|gpu:H100:2(S:0),gpu:A100:1|H100,ncu|H100|none\n"
    "gpu1|idle|batch*|gpu:H100:2(S:0),gpu:A100:1|H100,ncu|H100|none\n"
    "cpu1|mixed|batch*|(null)|(null)|(null)|none\n"
    "drained1|drained|batch*|gpu:4|(null)|(null)|bad | fan\n"
    "silent1|idle*|batch*|gpu:4|(null)|(null)|none\n"
    "sinfo: a warning\n"
)


def test_sinfo_gives_one_node_for_all_its_partitions():
    assert list(NODES) == ["gpu1", "cpu1", "drained1", "silent1"]
    assert NODES["gpu1"] == slurm.SlurmNode(
        "gpu1", "idle", ("batch", "debug"), 3, ("H100", "ncu"), ("H100",), ""
    )
    assert NODES["drained1"].reason == "bad | fan"


def test_a_job_takes_all_gpus_in_the_default_partition():
    assert shlex.join(srun_prefix("job", NODES["gpu1"], JobSettings(0.5), 1800, [])) == (
        "env srun --job-name=job --nodelist=gpu1 --nodes=1 --ntasks=1 --partition=batch --gres=gpu:3 "
        "--immediate=1 --time=31 --export=NONE --chdir=/"
    )


def test_a_job_takes_the_admins_settings():
    settings = JobSettings(120, "debug", account="ops", qos="high", reservation="r1", gres="gpu:1", cpus=4)
    assert shlex.join(srun_prefix("job", NODES["gpu1"], settings, 61, [])) == (
        "env srun --job-name=job --nodelist=gpu1 --nodes=1 --ntasks=1 --cpus-per-task=4 --partition=debug "
        "--account=ops --qos=high --reservation=r1 --gres=gpu:1 --immediate=120 --time=3 "
        "--export=NONE --chdir=/"
    )


def test_a_job_asks_for_no_gpu_on_a_node_without_one():
    assert "--gres" not in shlex.join(srun_prefix("job", NODES["cpu1"], JobSettings(1), 60, []))


def test_a_job_does_not_become_a_step_of_the_callers_job():
    variables = ["SRUN_DEBUG", "PATH", "SLURM_JOB_ID", "SLURM_CONF", "SLURM_CONF_SERVER"]
    words = srun_prefix("job", NODES["gpu1"], JobSettings(1), 60, variables)
    assert words[:6] == ["env", "-u", "SLURM_JOB_ID", "-u", "SRUN_DEBUG", "srun"]


def test_only_a_node_that_takes_jobs_gets_one(monkeypatch):
    monkeypatch.setattr(slurm, "read_nodes", lambda: NODES)
    said = []
    router = SlurmRouter(["modproof"], JobSettings(30), 60, said.append)

    job = router.route("gpu1")
    assert (job.over_ssh, job.queue_time) == (False, 30)
    assert job.command.startswith("exec env ") and job.command.endswith(" modproof check --from-sweep")
    assert router.route("nosuch").command is None
    for name in ("drained1", "silent1", "drained1"):
        assert router.route(name).over_ssh
    assert said == [
        "drained1: drained in Slurm (bad | fan), so reached by ssh",
        "silent1: idle* in Slurm, so reached by ssh",
    ]


@pytest.mark.parametrize(
    ("env", "gpus"),
    [
        ({"CUDA_VISIBLE_DEVICES": "0"}, []),
        ({"PBS_JOBID": "7", "CUDA_VISIBLE_DEVICES": "0,1"}, ["0", "1"]),
        ({"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "2"}, []),
        (
            {"SLURM_JOB_ID": "7", "SLURMD_NODENAME": "n", "SLURM_JOB_GPUS": "2", "CUDA_VISIBLE_DEVICES": "0"},
            ["2"],
        ),
        ({"SLURM_JOB_ID": "7", "SLURMD_NODENAME": "n"}, []),
    ],
)
def test_the_gpus_that_a_process_holds_through_its_job(env, gpus):
    assert allocations.gpus_of_job(env) == gpus


def test_the_permanent_step_daemon_is_no_job():
    assert allocations.is_job_step("slurmstepd: [12.batch]")
    assert not allocations.is_job_step("/usr/sbin/slurmstepd\0infinity")
