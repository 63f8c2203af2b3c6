"""Which GPUs belong to the job when only SLURM_JOB_ID is set. scontrol's output is constructed."""

import pytest
from lab import put

from modproof.schedulers.own_job import job_holds_the_shown_gpus, may_be_adopted

SSH = {"SLURM_JOB_ID": "7"}
SALLOC = {**SSH, "SLURM_JOB_NODELIST": "n[1-2]"}
ONE, BOTH = "gpu:A100:1(IDX:1)", "gpu:A100:2(IDX:0-1)"


def job(gres, nodes="n[1-2]", state="RUNNING", number=7):
    return (
        f"JobId={number} JobName=x\n   JobState={state} Reason=None\n"
        f"     Nodes={nodes} CPU_IDs=0-3 Mem=0 GRES={gres}\n\n"
    )


@pytest.mark.parametrize(
    ("caller", "answer", "confined", "ours"),
    [
        pytest.param(SSH, job(ONE), True, True, id="confined"),
        pytest.param(SSH, "", True, True, id="confined, no answer"),
        pytest.param(SSH, job("gpu:1g.10gb:1(IDX:3)"), True, True, id="confined, MIG"),
        pytest.param(SSH, job(BOTH), False, True, id="whole node"),
        pytest.param(SSH, job(ONE), False, False, id="shared node, no cgroup"),
        pytest.param(SSH, "", False, False, id="no cgroup, no answer"),
        pytest.param(SSH, job("shard:2(IDX:0-1)"), False, False, id="shards"),
        pytest.param(SSH, job(""), True, False, id="no GPU asked for"),
        pytest.param(SSH, job(BOTH, state="COMPLETED"), False, False, id="ended"),
        pytest.param(SSH, "error: Invalid job id specified", True, False, id="long gone"),
        pytest.param(SSH, job(BOTH, number=8) + job(ONE), False, False, id="array"),
        pytest.param(SALLOC, job(BOTH, nodes="n[2-3]"), False, False, id="login node"),
        pytest.param(SALLOC, job(BOTH, nodes="n[2-3]"), True, False, id="confined login node"),
    ],
)
def test_whether_the_shown_gpus_belong_to_the_job(tmp_path, monkeypatch, caller, answer, confined, ours):
    status = int(answer.startswith("error"))
    put(tmp_path / "scontrol", f"#!/bin/sh\necho '{answer}'\nexit {status}\n", 0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert job_holds_the_shown_gpus("n1", caller, 2, confined=confined) is ours


def test_a_job_that_slurmd_started_already_knows_its_gpus():
    assert may_be_adopted(SSH)
    for caller in ({}, {**SSH, "SLURMD_NODENAME": "n1"}, {**SSH, "CUDA_VISIBLE_DEVICES": ""}):
        assert not may_be_adopted(caller)
