"""Facts built from literals, and `judge`, which calls a built-in check with them.

Each builder gives a healthy fact. A test names only what is wrong with it.
"""

import inspect
import json
from dataclasses import dataclass, replace

from lab import recording
from modproof.base.accounts import Account
from modproof.base.records import to_data
from modproof.config.plan import Options, Plan
from modproof.config.site import ModuleSettings, parse_site
from modproof.engine.built_in import call_check
from modproof.engine.outcome import Problems
from modproof.observe.installs.install import Install
from modproof.observe.installs.toolkits.toolkit_files import ToolkitFiles
from modproof.observe.modules.load import Load
from modproof.observe.modules.session import Session
from modproof.observe.modules.tree import Modulefile
from modproof.observe.nvidia.bench.link import LoadedLink, WatchedLinks
from modproof.observe.nvidia.bus import Bus, BusGpu
from modproof.observe.nvidia.ncu import Ncu
from modproof.observe.nvidia.nsys import Nsys
from modproof.observe.nvidia.nvcc import Nvcc
from modproof.observe.nvidia.nvml import Device, Driver
from modproof.survey.gpus.bench import Tool
from modproof.survey.gpus.devices import GpuFacts, NodeGpus
from modproof.survey.gpus.probes import ProbeResult
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.survey.in_slurm import InSlurm
from modproof.survey.installs.module_history import ModuleHistory
from modproof.survey.installs.walks import Walks
from modproof.survey.modules.dependencies import DependencyGraph
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.process import Completed
from modproof.system.scratch import Scratch
from modproof.system.workers import Unknown

DRIVER = "580.178.04"
CUDA = "CUDA/12.4.1"
CUDA_ROOT = f"/apps/{CUDA}"
UNKNOWN = Unknown("timeout", "no answer in time")
BLOCKED = "error not-reached"  # The result of a blocked check, until it is traced to its root cause.


@dataclass
class Verdict:
    problems: list
    evidence: dict  # As it would be in JSON.

    @property
    def says(self):
        """'pass', or each problem's status and cause, as in 'fail root-missing, warn path-missing'."""
        return ", ".join(f"{problem.status.value} {problem.cause}" for problem in self.problems) or "pass"

    @property
    def message(self):
        return "; ".join(problem.message for problem in self.problems)

    @property
    def because(self):
        """The results that may explain the problems, as in 'driver' or 'load zlib/1.3'."""
        keys = [key for problem in self.problems for key in problem.because]
        return [f"{key.check} {key.module}" if key.module else key.check for key in keys]


def judge(check, **facts):
    """Calls a check with those facts that it asks for. The plan has no site file unless one is given."""
    problems, evidence = Problems(), {}
    facts = {
        "plan": plan(),
        "in_slurm": InSlurm(),
        "probes": [],
        "module_history": ModuleHistory(),
        "walks": Walks(),
        "job_script_problem": "",
        "gpus": NodeGpus(),
        "awaiting_fabric": [],
        "problems": problems,
        "evidence": evidence,
        "stack": Stack(()),
        **facts,
    }
    if "module" in facts:
        known = {each.id: each for each in (*facts["stack"].modules, facts["module"])}
        facts.update(
            any_module=facts["module"], dependency_graph=DependencyGraph(Stack(tuple(known.values())))
        )
    call_check(check, {name: facts[name] for name in inspect.signature(check).parameters}, problems)
    return Verdict(problems.found, json.loads(json.dumps(to_data(evidence))))


def plan(site="{}", *, node=None, **options):
    """Returns a plan. `site` is a site file's text, and `node` is this node's entry in a site file."""
    parsed = parse_site(f"nodes: {{n1: {node}}}" if node else site, "site.yaml")
    return Plan(Options(**options), parsed, "n1", parsed.node("n1"), Account("nobody", 65534, 65534, ()))


def session(modulepath="/modules", **changes):
    env = {"MODULEPATH": modulepath, "USER": "nobody", "HOME": "/scratch/home", "TMPDIR": "/scratch/tmp"}
    return replace(Session(env, Scratch("/scratch"), 60, ("/lmod/8.7/libexec/lmod",)), **changes)


def ran(stdout="", status=0, stderr="", *, args=("program",), timed_out=False):
    return Completed(args, status, stdout, stderr, timed_out)


def recorded(tool, case):
    answer = recording(tool, case)
    return ran(answer["stdout"], answer["exit"], answer["stderr"])


HUNG = ran(status=-15, timed_out=True)


def load(name, *, after=(), **changes):
    """Returns the load of a module that first loads the modules in `after`."""
    return replace(Load((name,), loaded=(*after, name), root=f"/apps/{name}"), **changes)


def failed_load(name, failure=None, **changes):
    return replace(Load((name,), status=1, failure=failure), **changes)


def module(name="App/1", *, needs=(), settings=None, **changes):
    """Returns the facts of a healthy module. `needs` are the facts of its dependencies."""
    names = tuple(dependency.name for dependency in needs)
    healthy = ModuleFacts(
        name,
        Modulefile(f"/modules/{name}.lua"),
        settings=ModuleSettings(**settings or {}),
        load=load(name, after=names, needs=names, pinned=names),
        install=Install(root=f"/apps/{name}", real_root=f"/apps/{name}", programs=1),
        dependencies=tuple(dependency.id for dependency in needs),
    )
    return replace(healthy, **changes)


def broken_module(name="App/1", failure=None, **changes):
    """Returns the facts of a module that does not load."""
    return module(name, **{"load": failed_load(name, failure), "install": UNKNOWN, **changes})


def stack(*modules, **changes):
    return Stack(modules, **changes)


def gpu(index=0, *, model="NVIDIA A100-SXM4-40GB", shown=True, why_untested="", bus=None, **device):
    """Returns the facts of a healthy GPU. `shown` says whether the driver lists it.

    `bus` changes what the PCI bus reports about the GPU, and `device` changes what the driver reports.
    """
    pci = f"0000:{index + 1:02x}:00.0"
    on_bus = replace(BusGpu(pci, "nvidia", model, index), **bus or {})
    in_driver = Device(index, pci, f"GPU-{index}", model, "8.0", **device) if shown else None
    return GpuFacts(index, on_bus, in_driver, why_untested)


def gpus(*cards, **changes):
    if not cards:
        return NodeGpus(**changes)
    return replace(NodeGpus(cards, Bus(kernel_driver=DRIVER), Driver(DRIVER)), **changes)


def toolkit_files(**changes):
    programs = f"{CUDA_ROOT}/bin"
    installs = (f"{CUDA_ROOT}/nsight-compute-2024.1.1",)
    healthy = ToolkitFiles(
        "cuda", CUDA_ROOT, f"{programs}/nvcc", f"{programs}/ncu", installs, f"{programs}/nsys"
    )
    return replace(healthy, **changes)


def nvcc(**changes):
    path = f"{CUDA_ROOT}/bin/nvcc"
    healthy = Nvcc(path, True, ran(args=(path,)), "12.4", "12.4.131", (80, 90), ran(), "/scratch/probe")
    return replace(healthy, **changes)


def ncu(**changes):
    path = f"{CUDA_ROOT}/bin/ncu"
    return replace(Ncu(path, on_path=True, answer=ran(args=(path,)), version="2024.1.1.0"), **changes)


def toolkit(of=None, **changes):
    """Returns the facts of a healthy toolkit. `of` is its module."""
    healthy = ToolkitFacts(
        of or module(CUDA),
        toolkit_files(),
        env={"PATH": f"{CUDA_ROOT}/bin"},
        nvcc=nvcc(),
        ncu=ncu(),
        nsys=Nsys(ran(), "2023.4.4"),
    )
    return replace(healthy, **changes)


_PROFILE = recorded("ncu", "profile-ok")


def probe(**changes):
    return replace(ProbeResult(toolkit(), gpu(), run=ran("last=93"), profile=_PROFILE), **changes)


def links(*widths):
    """Returns PCIe 5 links that have these widths under load. Each could have 16 lanes."""
    by_pci = {gpu(index).bus.pci: LoadedLink(5, width, 5, 16) for index, width in enumerate(widths)}
    return WatchedLinks(by_pci)


class Bench:
    """A fake BenchRunner. Each kind of step gives its answers in turn, and then repeats the last one."""

    def __init__(self, *runs, on=None, found=None, busy=False, links=(), builds=(), profiles=(), traces=()):
        self.gpus = on or gpus(gpu())
        self._found, self._busy = found, busy
        steps = {"run": runs, "links": links, "build": builds, "profile": profiles, "trace": traces}
        self._answers = {step: list(answers) for step, answers in steps.items()}

    def _next(self, step):
        answers = self._answers[step]
        return answers.pop(0) if len(answers) > 1 else answers[0]

    def find(self, suite, name):
        return self._found or Tool(name, {}, f"{suite}/1", getattr(plan().site.bench, suite))

    def claim(self, cards):
        busy = Unknown("gpu-busy", "a job runs on it")
        return {card: busy if self._busy else card.device.uuid for card in cards}

    def run(self, tool, args, devices, **options):
        return self._next("run")

    def links_under_load(self, tool, args, devices, again=False):
        return self._next("links")

    def build_spin_kernel(self, toolkit):
        return "spin", self._next("build")

    def profile(self, toolkit, metric, program, device):
        return self._next("profile")

    def trace(self, toolkit, program, device):
        return self._next("trace")
