"""The examples of the reference pages work.

Blocks marked `sh` run on a node of the test cluster. test_release.py tests the installs.
"""

import shutil
import subprocess
from pathlib import Path

import pytest
from lab import REPOSITORY, put, recording
from lab.clusters import running_cluster
from lab.command import MODPROOF
from lab.install import copy_folder
from lab.manual import REFERENCE, blocks


@pytest.fixture(scope="module")
def cluster(shared_place):
    with running_cluster(shared_place) as cluster:
        # Many examples sweep the partition. Two models show as much as four nodes, in half the time.
        cluster.run("scontrol", "update", "PartitionName=gpu_p", "Nodes=ra4-2,ra8-3")
        output = put(
            shared_place / "nvbandwidth.json", recording("nvbandwidth", "nvbandwidth-json")["stdout"]
        )
        put(cluster.stack.add("nvbandwidth/0.8") / "bin/nvbandwidth", f"#!/bin/sh\ncat {output}\n")
        put(shared_place / "bin/ssh", f'#!/bin/sh\nexec /usr/bin/ssh -F {shared_place}/ssh "$@"\n', 0o755)
        yield cluster


@pytest.mark.parametrize(
    "page", [each for each in REFERENCE if blocks(each, "sh")], ids=lambda page: page.name
)
def test_the_commands_run(cluster, place, page):
    put(place / "ncu.csv", recording("ncu", "spin-auto-units")["stdout"])
    put(place / "nsys.csv", recording("nsys", "nsys-stats-csv")["stdout"])
    put(place / "etc/checks/site.py", "".join(blocks(page, "python")))
    shutil.copy(REPOSITORY / "conftest.py", place)
    copy_folder("checks", place)
    script = "".join(blocks(page, "sh")).replace("/shared/modproof", f"{place}/store")
    script = f"cd {place}\n{script}".replace("/etc/modproof", f"{place}/etc")
    env = {
        **cluster.env,
        "PATH": f"{cluster.top}/bin:{Path(MODPROOF).parent}:{cluster.env['PATH']}",
        "MODPROOF_SITE": str(cluster.site()),
    }
    words = [*cluster.on("ra4-2"), "bash", "-exc", script]
    done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
