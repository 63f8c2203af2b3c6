"""A busy cluster with the files of contrib/ meets a month's events in 16 days, and a model judges each day.

The model knows what was done to the nodes, and when each GPU was idle. It reads none of modproof's results.
"""

import random
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import pytest
from ClusterShell.NodeSet import NodeSet
from lab import put
from lab.clusters import NODES, eventually, running_cluster
from lab.install import PYTHON
from lab.stacks import CUDA

SEED = 27
GPUS = 2
# The modproof command, with its clock moved by the number of days in the file `day`.
LAUNCHER = """#!{python}
from datetime import timedelta
from modproof.base import clock
from modproof.cli.main import main
real_now, days = clock.now, timedelta(days=int(open("{top}/day").read()))
clock.now = lambda: real_now() + days
main()
"""
SITE_FILE_MISTAKES = {
    "driver": {"nodes": {",".join(NODES): {"driver": "590"}}},
    "model": {"nodes": {",".join(NODES): {"gpus": {"H100-80GB-SXM": GPUS}}}},
    "module_command": {"module_command": "/opt/lmod/8.7.1/libexec/lmod"},
}


@dataclass
class Node:
    counters_are_open: bool = False
    has_lost_a_gpu: bool = False
    has_profiled: bool = False  # Since its last boot.
    jobs: list = field(default_factory=list)


@dataclass
class Model:
    nodes: dict
    outage: bool = False
    mistake: str = ""

    def is_healthy(self, name):
        return not (self.outage or self.nodes[name].has_lost_a_gpu)

    def sees_an_idle_gpu(self, name):
        node = self.nodes[name]
        node.has_profiled |= node.counters_are_open and not self.outage and self.mistake != "module_command"

    @property
    def where_users_can_profile(self):
        return {name for name, node in self.nodes.items() if node.has_profiled and self.is_healthy(name)}

    @property
    def problems(self):
        return self.outage, self.mistake, [node.has_lost_a_gpu for node in self.nodes.values()]


class Month:
    """Applies each event to both the cluster and the model."""

    def __init__(self, cluster, dice):
        self.cluster, self.dice = cluster, dice
        self.model = Model({name: Node() for name in NODES})
        top = cluster.top
        cluster.modproof = put(top / "bin/modproof", LAUNCHER.format(python=PYTHON, top=top), 0o755)
        put(top / "bin/ssh", f'#!/bin/sh\nexec /usr/bin/ssh -F {top}/ssh "$@"\n', 0o755)
        put(top / "epilog", cluster.contrib("epilog"))
        put(top / "cuda.md", "<!-- modproof:begin -->\n<!-- modproof:end -->\n")
        (top / "modproof").mkdir()
        # Nsight Compute alone, since a compile on each node and each day would take minutes.
        stack = cluster.stack
        ncu = stack.top / "software" / CUDA / "nsight-compute-2024.1.1"
        shutil.rmtree(stack.modules / "CUDA")
        stack.file("Nsight-Compute/2024.1.1", stack.call("prepend_path", "PATH", ncu))
        for machine in cluster.machines.values():
            machine.counters(open=False)
        self.edit_site_file("")

    def edit_site_file(self, mistake):
        self.model.mistake = mistake
        nodes = {name: {"gpus": {model: GPUS}, "profiling": "pending"} for name, model in NODES.items()}
        wrong_settings = SITE_FILE_MISTAKES.get(mistake, {})
        self.cluster.site(**{**wrong_settings, "nodes": {**nodes, **wrong_settings.get("nodes", {})}})

    def file_server(self, is_up):
        self.model.outage = not is_up
        words = ("umount",) if is_up else ("mount", "-t", "tmpfs", "-o", "mode=755", "none")
        for name in NODES:
            self.cluster.run(*words, self.cluster.stack.top / "software", where=name)

    def lose_a_gpu(self, name):
        self.model.nodes[name].has_lost_a_gpu = True
        self.cluster.machines[name].pull_out(GPUS - 1)

    def reboot(self, name):
        """Reboots a node, which comes back with all its GPUs and with open counters."""
        node, machine = self.model.nodes[name], self.cluster.machines[name]
        for job in node.jobs:
            self.cluster.end_jobs(job)
        self.cluster.power_off(name)
        if node.has_lost_a_gpu:
            machine.plug_in(GPUS - 1, NODES[name])
        machine.counters(open=True)
        self.cluster.boot(name)
        eventually(lambda: self.cluster.states()[name][0] in ("idle", "drained"))
        self.model.nodes[name] = Node(counters_are_open=True)

    def work(self, name, ends_a_job, wanted_jobs):
        """Plays a day on one node: the health check runs, a job may end, and others start."""
        node = self.model.nodes[name]
        self.cluster.run("rm", "-rf", "/tmp/modproof-epilog", where=name)  # More than an hour has passed.
        self.cluster.health_check(name)
        if ends_a_job and node.jobs and not node.has_lost_a_gpu:
            self.cluster.end_jobs(node.jobs.pop(0))
            self.model.sees_an_idle_gpu(name)
        while self.model.is_healthy(name) and len(node.jobs) < wanted_jobs:
            node.jobs.append(self.cluster.start_job(name)[0])

    def day(self):
        plans = [(name, self.dice.random() < 0.3, GPUS - (self.dice.random() < 0.2)) for name in NODES]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda plan: self.work(*plan), plans))

    def night(self):
        """Runs the cron file, and returns what cron would mail."""
        for name, node in self.model.nodes.items():
            if len(node.jobs) < GPUS and not node.has_lost_a_gpu:
                self.model.sees_an_idle_gpu(name)
        cluster = self.cluster
        commands = re.findall(r"(?m)^[0-9 *]+root (.*)", cluster.contrib("modproof.cron"))
        env = {**cluster.env, "MODPROOF_SITE": f"{cluster.stack.top}/site.yaml"}
        env["PATH"] = f"{cluster.top}/bin:{env['PATH']}"
        words = [*cluster.inside, "sh", "-c", "exec 2>&1\n" + "\n".join(commands)]
        return subprocess.run(words, env=env, capture_output=True, text=True, timeout=200).stdout

    def nodes_on_the_page(self):
        section = (self.cluster.top / "cuda.md").read_text().partition("## Nodes where ncu works")[2]
        section = section.partition("\n## ")[0]
        listed = NodeSet.fromlist(re.findall(r"(?m)^\| \w+ \| `([^`]+)`", section))
        return set(listed), "more nodes will come" in section


def events_of(month, dice):
    """Returns the events of each day. A problem lasts a night or two, and ends before the next begins."""
    names = dice.sample(list(NODES), len(NODES))
    first, second, third, last = ([partial(month.reboot, name)] for name in names)
    fix_site_file = partial(month.edit_site_file, "")
    problems = [
        (partial(month.lose_a_gpu, names[0]), partial(month.reboot, names[0])),
        (partial(month.file_server, is_up=False), partial(month.file_server, is_up=True)),
        *((partial(month.edit_site_file, mistake), fix_site_file) for mistake in SITE_FILE_MISTAKES),
    ]
    # Two nights outlast `max_age_hours`.
    nights = dice.sample([1, 1, 1, 2, 2], len(problems))
    dice.shuffle(problems)
    spells = [[[begin], *[[]] * (count - 1), [end]] for (begin, end), count in zip(problems, nights)]
    return [[], first + second, *chain(*spells[:2]), third, *chain(*spells[2:]), last]


@pytest.mark.timeout(900)
def test_a_month(place):
    dice = random.Random(SEED)
    with running_cluster(place, gpus=GPUS, with_epilog=True, health_interval=0) as cluster:
        month = Month(cluster, dice)
        model, days = month.model, events_of(month, dice)
        busy_gpus, pages = 0, []
        for day, events in enumerate(days):
            put(cluster.top / "day", day)
            before = model.problems
            for event in events:
                event()
            month.day()
            mail = month.night()

            in_service = {name for name, (_, reason) in cluster.states().items() if reason == "none"}
            assert in_service == set(filter(model.is_healthy, NODES)), (day, cluster.states())
            listed, promises_more = month.nodes_on_the_page()
            assert listed == model.where_users_can_profile, (day, model, mail)
            assert promises_more or all(node.counters_are_open for node in model.nodes.values()), day
            assert bool(mail) == (model.problems != before), (day, model, mail)
            assert "gpu-busy" not in mail, (day, mail)
            busy_gpus += sum(len(node.jobs) for node in model.nodes.values())
            pages.append(frozenset(listed))
    assert busy_gpus > 0.8 * len(days) * GPUS * len(NODES)
    assert len(set(pages)) > 4 and pages[-1] == set(NODES)
