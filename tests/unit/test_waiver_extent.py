"""A drafted waiver covers the fault as it was, or less of it, and never more."""

import dataclasses
import errno
import json

import pytest
import yaml
from lab import put
from lab.facts import gpu, gpus, judge, plan, session, stack
from lab.in_process import modproof
from lab.reports import keep, node_report, saved

from checks import test_gpu_health as health_checks
from checks import test_gpus as gpu_checks
from checks import test_module_system as tree_checks
from modproof.observe.gaps import Gap, GapKind
from modproof.observe.modules.tree import Tree
from modproof.observe.nvidia.health import Health
from modproof.observe.nvidia.xids import KernelLog
from modproof.results.causes import Scope
from modproof.results.report import Gpu
from modproof.results.result import Result, Status
from modproof.schedulers.slurm_nodes import Gres
from modproof.survey.in_slurm import InSlurm

TERMS = ("--until", "2999-01-31", "--reason", "known")


def result_of(check, verdict, **where):
    evidence = {**verdict.evidence, "parts": {each.cause: list(each.parts) for each in verdict.problems}}
    return Result.worst_of(
        Result.of(check, each.status, each.cause, each.message, evidence=evidence, **where)
        for each in verdict.problems
    )


def on_the_bus(count, hidden=0, **facts):
    cards = [gpu(index, shown=index >= hidden) for index in range(count)]
    facts = facts or {"plan": plan(node="{gpus: {A100: 4}}")}
    return result_of("gpus", judge(gpu_checks.test_gpus, gpus=gpus(*cards), **facts))


def against_slurm(count, last_seen=0):
    return on_the_bus(count, in_slurm=InSlurm(Gres.parse("gpu:4")), plan=plan(gpus_last_seen=last_seen))


def health(check, name, xids=(), errors=0):
    pci = gpu().bus.pci
    facts = {"gpu_health": {pci: Health(0, False, False, errors)}, "kernel_log": KernelLog({pci: xids})}
    return result_of(name, judge(check, gpu=gpu(), **facts), gpu=0)


def xids(*numbers):
    return health(health_checks.test_gpu_xids, "gpu-xids", xids=numbers)


def ecc(errors):
    return health(health_checks.test_gpu_ecc, "gpu-ecc", errors=errors)


def without_fabric(*indexes):
    waiting = [gpu(index) for index in indexes]
    return result_of("driver", judge(gpu_checks.test_driver, gpus=gpus(gpu()), awaiting_fabric=waiting))


def having(check, cause, module=None, message="it is so", **evidence):
    return Result.of(check, Status.FAIL, cause, message, module=module, evidence=evidence)


def programs(*names, text="needs libz.so.1"):
    problems = {f"/apps/zlib/1.3/bin/{name}": text for name in names}
    return having("programs", "library-missing", "zlib/1.3", f"{len(names)} {text}", programs=problems)


def module_trees(*with_io_errors):
    """Returns a result in which the tree /apps/mod is missing, and these trees give errors."""
    trees = {
        folder: Tree(folder, problem=f"{folder}/x: I/O error", error_number=errno.EIO)
        for folder in with_io_errors
    }
    facts = stack(gaps=(Gap("/apps/mod", GapKind.MISSING, "/apps/mod"),), trees=trees)
    found = judge(
        tree_checks.test_module_trees, session=session(), stack=facts, plan=plan(modulepath=("/apps/mod",))
    )
    return result_of("module_trees", found)


def listing(check, cause, key, module=None):
    return lambda *names: having(check, cause, module, ", ".join(names), **{key: list(names)})


def imports(*names):
    return having("package-imports", "import-failed", "zlib/1.3", failed=dict.fromkeys(names, "exited 1"))


def slow(value, *cells):
    limits = [{"name": "host_to_device", "cell": cell, "value": value, "unit": "GB/s"} for cell in cells]
    return having("bench_nvbandwidth[host_to_device]", "bench-slow", None, str(value), missed_limits=limits)


def narrow(*widths):
    best = {"generation": 5, "max_generation": 5, "max_width": 16}
    links = {f"GPU {index}": {**best, "width": width} for index, width in enumerate(widths)}
    return having("bench_link", "link-degraded", links=links)


def logins(*shells, scope=Scope.STACK):
    problems = [Result.of("login", Status.FAIL, "login-broken", shell, scope=scope) for shell in shells]
    return Result.worst_of(problems)


def by_name(make):
    return make("/a", "/b"), make("/b"), make("/a", "/b", "/c")


def draft(place, problem, *options):
    done = modproof("waive", saved(place / "known.json", node_report("n1", problem)), *TERMS, *options)
    put(place / "site.yaml", done.stdout)
    return done


def report(place, problem, *options):
    path = saved(place / "later.json", node_report("n1", problem))
    return modproof("report", path, "--site", place / "site.yaml", *options)


@pytest.mark.parametrize(
    ("known", "no_more", "more"),
    [
        (on_the_bus(2), on_the_bus(3), on_the_bus(1)),
        (on_the_bus(3), on_the_bus(4, hidden=1), on_the_bus(3, hidden=1)),
        (on_the_bus(4, hidden=1), on_the_bus(3), on_the_bus(0)),
        (against_slurm(3), against_slurm(3, last_seen=4), against_slurm(2)),
        (xids(64), xids(13, 31, 64), xids(64, 79)),
        (ecc(2), ecc(1), ecc(40)),
        (without_fabric(0, 1), without_fabric(1), without_fabric(1, 2)),
        (programs("a", "b"), programs("a", text="needs libz.so.2"), programs("a", "c")),
        (imports("import a", "import b"), imports("import b"), imports("import c")),
        by_name(listing("paths", "sanity-path-missing", "missing_sanity_paths", "zlib/1.3")),
        by_name(listing("load", "dependency-missing", "missing_modules", "zlib/1.3")),
        by_name(listing("device_files", "device-files-denied", "denied")),
        by_name(listing("device_files", "device-files-missing", "missing")),
        by_name(listing("module_trees", "tree-missing", "unusable")),
        (module_trees("/sw/a"), module_trees(), module_trees("/sw/a", "/apps/mod2")),
        by_name(listing("software_trees", "tree-missing", "folders")),
        by_name(listing("spider_cache", "cache-stale", "uncached")),
        (slow(20.0, "GPU 0"), slow(19.5, "GPU 0"), slow(20.0, "GPU 0", "GPU 1")),
        (narrow(8, 8, 16), narrow(16, 8, 16), narrow(8, 8, 8)),
        (logins("bash", "zsh"), logins("zsh"), logins("bash", "tcsh", "zsh")),
    ],
    ids=lambda problem: problem.cause,
)
def test_more_of_a_fault_is_not_covered(place, known, no_more, more):
    draft(place, known, "--all")
    assert [report(place, problem).returncode for problem in (known, no_more)] == [0, 0]
    grown = report(place, more)
    assert grown.returncode in (1, 2) and "it has grown, and its waiver does not cover" in grown.stdout


def test_a_fault_that_has_outgrown_its_waiver_drains_and_is_mailed_once(place):
    draft(place, on_the_bus(3), "--all")
    options = ("--store", place / "store", "--site", place / "site.yaml", "--changes-only")
    mails = []
    for age, count in ((0.3, 3), (0.2, 0), (0.1, 0)):
        keep(place / "store", node_report("n1", on_the_bus(count), age=age))
        mails.append(modproof("report", *options).stdout)
    assert mails[0] == mails[2] == ""
    assert "broke  n1: gpu-missing" in mails[1] and "not cover 4 missing GPUs (it accepts 1)" in mails[1]
    assert "modproof: gpu-missing" in report(place, against_slurm(0), "--format", "drain-reason").stdout


def test_a_fault_with_no_waiver_is_mailed_again_only_when_it_grows(place):
    mails = []
    for age, count in ((0.5, 4), (0.4, 3), (0.3, 1), (0.2, 1), (0.1, 2)):
        keep(place / "store", node_report("n1", *([against_slurm(count)] if count < 4 else []), age=age))
        mails.append(modproof("report", "--store", place / "store", "--changes-only").stdout)
    assert ["broke  n1: gpu-missing" in mail for mail in mails[1:3]] == [True, True] and mails[3:] == ["", ""]


def test_the_reason_goes_when_the_waiver_is_widened_or_removed(place):
    draft(place, programs("a"))
    grown = put(place / "grown.json", report(place, programs("a", "b"), "--format", "json").stdout)
    assert modproof("report", grown, "--site", place / "site.yaml").stdout.count("it has grown") == 1
    wider = modproof("waive", grown, "--site", place / "site.yaml", *TERMS).stdout
    for site, code in ((wider, 0), ("waivers: []", 2)):
        done = modproof("report", grown, "--site", put(place / "site.yaml", site))
        assert done.returncode == code and "it has grown" not in done.stdout


def test_a_waiver_for_a_harmless_fault_does_not_cover_one_that_drains(place):
    draft(place, logins("bash"))
    assert report(place, logins("bash")).returncode == 0
    done = report(place, logins("bash", scope=Scope.NODE))
    assert done.returncode == 2 and "does not cover a fault that drains the node" in done.stdout


def test_what_would_drain_is_drafted_only_when_asked_for(place):
    done = draft(place, on_the_bus(3))
    assert (done.returncode, done.stdout) == (0, "waivers: []\n")
    assert "n1: gpu-missing gets no waiver, since it drains the node" in done.stderr
    (waiver,) = yaml.safe_load(draft(place, on_the_bus(3), "--all").stdout)["waivers"]
    assert waiver["extent"] == {"missing GPUs": 1, "drain": 1}


def test_gpus_that_only_the_report_misses_have_an_extent_too(place):
    def with_gpus(count):
        cards = tuple(Gpu("H100", "9.0", index) for index in range(count))
        return saved(place / "r.json", node_report("n1", gpus=cards))

    expects = "nodes: {n1: {gpus: {H100: 4}}}\n"
    site = ("--site", put(place / "site.yaml", expects))
    put(place / "site.yaml", expects + modproof("waive", with_gpus(3), *site, *TERMS, "--all").stdout)
    assert [modproof("report", with_gpus(count), *site).returncode for count in (3, 2)] == [0, 2]


def test_one_modules_parts_are_not_accepted_for_another(place):
    def node(first, second):
        return node_report("n1", imports(first), dataclasses.replace(imports(second), module="CUDA/12.6.0"))

    put(place / "site.yaml", modproof("waive", saved(place / "r.json", node("a", "b")), *TERMS).stdout)
    assert modproof(
        "report", saved(place / "r.json", node("b", "b")), "--site", place / "site.yaml"
    ).returncode


def test_a_waiver_without_an_extent_covers_any_and_is_pointed_out_if_it_stops_a_drain(place):
    terms = "reason: known, until: 2999-01-01"
    put(place / "site.yaml", f"waivers: [{{cause: gpu-missing, {terms}}}, {{module: zlib/*, {terms}}}]")
    done = report(place, programs("a", "b"))
    assert done.returncode == 0 and "extent" not in done.stdout
    done = report(place, on_the_bus(2))
    assert done.returncode == 0
    suggestion = done.stdout.partition("to limit it, add ")[2].splitlines()[0]
    put(place / "site.yaml", f"waivers: [{{cause: gpu-missing, {suggestion}, {terms}}}]")
    assert [report(place, on_the_bus(count)).returncode for count in (2, 1)] == [0, 2]


def test_each_problem_gets_its_own_message_back(place):
    def login_in(text):
        (node,) = json.loads(text)["nodes"]
        (login,) = [result for result in node["results"] if result["check"] == "login"]
        return [login, *login["evidence"]["other_problems"]]

    draft(place, logins("bash"))
    grown = report(place, logins("bash", "zsh"), "--format", "json").stdout
    worst, other = login_in(grown)
    assert (worst["evidence"]["message_before_waiver"], other["message_before_waiver"]) == ("bash", "zsh")

    no_waivers = ("--site", put(place / "site.yaml", "waivers: []"), "--format", "json")
    reworded = grown.replace("it has grown", "other words")
    restored = modproof("report", put(place / "grown.json", reworded), *no_waivers).stdout
    assert [problem["message"] for problem in login_in(restored)] == ["bash", "zsh"]
    assert "message_before_waiver" not in restored


def test_the_parts_of_an_odd_node_are_its_traits_without_their_values(place):
    def cluster(odd_driver):
        drivers = {"n1": odd_driver, "n2": "580.95.05", "n3": "580.95.05"}
        return saved(place / "r.json", *(node_report(name, driver=each) for name, each in drivers.items()))

    site = put(place / "site.yaml", modproof("waive", cluster("570.86.10"), *TERMS).stdout)
    (waiver,) = yaml.safe_load(site.read_text())["waivers"]
    assert waiver["extent"] == {"the driver": 1}
    assert modproof("report", cluster("575.57.08"), "--site", site).returncode == 0
