"""One rule says where ncu works, and a busy GPU is not mailed as a change."""

import json
import re
from dataclasses import replace

import pytest
from lab import put
from lab.in_process import modproof
from lab.reports import days_ago, fault, keep, node_report, silence

from modproof.config.plan import Options
from modproof.config.site import load_site
from modproof.doctor.advice import _profiling_nodes
from modproof.fleet.earlier_runs import EarlierRuns
from modproof.results.report import Gpu, LookedAt, NodeReport
from modproof.results.result import Result, Status
from modproof.results.stack_results import StackResults

H100 = Gpu("NVIDIA H100 80GB HBM3", "9.0", 0, "GPU-a", "0000:01:00.0")
NO_GPU = Result.of("gpus", Status.FAIL, "gpu-missing", "0 GPUs on the bus, and Slurm's Gres has 1")


def run(age, *results, name="n1", **header):
    return node_report(name, Result("gpus", Status.PASS), *results, age=age, **{"gpus": (H100,), **header})


def busy(age, *results, **header):
    return run(age, *results, **{"counters": "busy", **header})


def node_only(report):
    """Turns a run into a --node-only run, which tries one toolkit and judges no module."""
    own = tuple(result for result in report.own if result.module in (None, "CUDA/12.10.0"))
    cut = {"own": own, "stack": StackResults(), "toolkits": report.toolkits[:1], "planned": len(own)}
    return replace(report, complete=False, node_only=True, **cut)


def without_its_gpu(report, *results):
    own = (*results, *(result for result in report.own if result.gpu is None and result.check != "gpus"))
    return replace(report, gpus=(), own=own, planned=len(own) + len(report.stack.results))


def too_busy(age, booted):
    placeholder = NodeReport.unchecked("n1", "lab", "answer", "gpu-busy", "jobs fill it")
    return replace(placeholder, started=days_ago(age), booted=days_ago(booted))


class Lab:
    def __init__(self, place):
        self.store, self.site = place / "store", put(place / "site.yaml", "cluster: lab")

    def keep(self, *runs):
        keep(self.store, *runs)

    def says(self, command, *args):
        return modproof(command, "--store", self.store, "--site", self.site, *args)

    def lists_n1(self):
        """Returns whether ncu is said to work on n1.

        The page, its JSON, the HTML, the metrics, doctor and --features must agree.
        """
        site = load_site(self.site)
        (cluster,) = json.loads(self.says("docs", "--format", "json").stdout)["clusters"]
        cells = [cell for row in cluster["toolkits"] for cell in row["profiling"].values()]
        (feature,) = EarlierRuns((self.store,), site, Options()).profiling([replace(silence(0), node="n1")])
        metrics = self.says("report", "--format", "prometheus").stdout
        answers = {
            "n1" in self.says("docs", "--sections", "nodes").stdout,
            any("n1" in cell["nodes"] for cell in cells),
            "ncu works on n1" in self.says("report", "--format", "html").stdout,
            'modproof_ncu_works{cluster="lab",node="n1"} 1.0' in metrics,
            _profiling_nodes(self.store, site, "login") == "n1",
            feature.works,
        }
        (answer,) = answers
        return answer


@pytest.fixture
def lab(place):
    return Lab(place)


def test_a_proof_holds_through_a_busy_month_and_nothing_is_mailed(lab):
    lab.keep(run(31))
    assert lab.says("report", "--changes-only", "--max-age", "1000").stdout == ""
    lab.keep(*(busy(age) for age in range(30, -1, -1)))
    mail = lab.says("report", "--changes-only", "--prune", "7")
    assert (mail.returncode, mail.stdout) == (0, "") and lab.lists_n1()
    assert f"verified since {days_ago(31)[:10]}" in lab.says("docs").stdout


CHANGES = {
    "boot": busy(0, boot_id="boot-2"),
    "driver": busy(0, driver="590.1"),
    "GPU": busy(0, gpus=(replace(H100, uuid="GPU-b"),)),
    "MIG": busy(0, gpus=(replace(H100, mig=True),)),
    "counters": run(0, counters="closed"),
    "lost GPU": without_its_gpu(run(0), NO_GPU),
    "lost GPU that nobody expects": without_its_gpu(
        run(0), Result.of("gpus", Status.NOT_APPLICABLE, "no-gpu", "")
    ),
    "hung driver": busy(0, fault("driver-hangs", status=Status.ERROR)),
    "GPU needs a reset": busy(0, replace(fault("gpu-needs-reset", check="gpu-recovery"), gpu=0)),
    "DCGM": run(
        0, replace(fault("counters-in-use", "CUDA/12.10.0", check="profile"), gpu=0), counters="busy"
    ),
}


@pytest.mark.parametrize("kind", [replace, node_only], ids=["full", "node only"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_node_leaves_the_list_at_the_next_run_of_any_kind(lab, change, kind):
    lab.keep(run(1))
    assert lab.lists_n1()
    lab.keep(kind(CHANGES[change]))
    assert not lab.lists_n1()


def test_a_new_ncu_needs_a_new_proof(lab):
    lab.keep(run(1), busy(0, toolkits={"CUDA/12.10.0": "2025.3.0", "CUDA/12.6.0": "2024.3.0"}))
    (cluster,) = json.loads(lab.says("docs", "--format", "json").stdout)["clusters"]
    assert [row["profiling"]["H100"]["nodes"] for row in cluster["toolkits"]] == [[], ["n1"]]


def test_a_proof_that_has_ended_does_not_return_with_the_old_state(lab):
    lab.keep(run(1), node_only(run(0.5, counters="closed")), busy(0))
    assert not lab.lists_n1() and lab.says("report").returncode == 3


def test_a_reboot_that_only_a_node_only_run_saw_leaves_a_busy_node_unproved(lab):
    lab.keep(run(1), node_only(busy(0.5, boot_id="boot-2")))
    mail = lab.says("report", "--changes-only")
    assert (mail.returncode, mail.stdout) == (3, "")
    lab.keep(node_only(run(0, boot_id="boot-2")))
    assert lab.lists_n1() and lab.says("report").returncode == 0


@pytest.mark.parametrize(
    "harmless",
    [
        fault("driver-unexpected"),
        replace(NO_GPU, evidence={"site_file_alone": True}),
        replace(fault("module-system-missing", check="module_system"), evidence={"site_file_alone": True}),
        fault("check-failed", check="scratch_space"),
        fault("tree-missing", check="software_trees"),
    ],
    ids=lambda result: result.cause,
)
def test_a_fault_that_does_not_stop_a_profile_keeps_the_node_listed(lab, harmless):
    lab.keep(run(1), node_only(busy(0, harmless)))
    assert lab.lists_n1()


@pytest.mark.parametrize(("tree", "is_listed"), [("/apps", False), ("/appz", True)])
def test_a_lost_tree_takes_the_node_off_and_a_mistyped_one_does_not(lab, tree, is_listed):
    lost = fault("tree-missing", check="module_trees")
    usual = LookedAt(("/apps",), ("/apps",))
    lab.keep(run(1, looked_at=usual), node_only(busy(0.5, lost, toolkits={}, looked_at=LookedAt((tree,)))))
    assert lab.lists_n1() == is_listed
    lab.keep(node_only(busy(0, looked_at=usual)))
    assert lab.lists_n1()


def test_a_waived_loss_of_one_gpu_keeps_the_node_listed(lab):
    lab.keep(run(0, NO_GPU))
    assert not lab.lists_n1()
    put(lab.site, "waivers: [{cause: gpu-missing, reason: ordered, until: 2999-01-01}]")
    assert lab.lists_n1()


def test_a_node_that_has_stopped_reporting_leaves_the_list(lab):
    lab.keep(run(3), replace(silence(0.5), node="n1"))
    assert not lab.lists_n1()
    lab.keep(node_only(busy(0.1)))
    assert lab.lists_n1()


def test_a_node_that_was_never_proved_is_no_fault_and_no_pass(lab):
    lab.keep(busy(0), run(0, name="n2", counters="closed"))
    html, metrics = (lab.says("report", "--format", name) for name in ("html", "prometheus"))
    assert "1 busy and not yet proved: n1" in html.stdout and "0 of 2 nodes healthy" in html.stdout
    assert "GPUs of n1 were in use" in html.stdout and len(re.findall("node at fault", html.stdout)) == 1
    assert "gpu-busy" not in metrics.stdout
    assert 'modproof_node_verdict{cluster="lab",node="n1"} 3.0' in metrics.stdout
    assert 'modproof_node_awaits_proof{cluster="lab",node="n1"} 1.0' in metrics.stdout
    assert 'modproof_node_awaits_proof{cluster="lab",node="n2"} 0.0' in metrics.stdout
    mail = lab.says("report", "--changes-only").stdout
    assert "gpu-busy" not in mail and "n1  (busy, so not yet proved)" in mail
    assert "does not work" not in lab.says("docs").stdout


def test_a_node_too_busy_for_the_sweeps_job_keeps_its_proof_until_it_reboots(lab):
    lab.keep(run(1), too_busy(0.5, booted=9))
    assert lab.lists_n1() and lab.says("report").returncode == 0
    lab.keep(too_busy(0.2, booted=0.3))
    assert not lab.lists_n1() and lab.says("report").returncode == 3


def test_a_node_that_jobs_fill_for_days_is_no_pass_and_is_not_mailed(lab):
    lab.keep(run(5), *(too_busy(age, booted=9) for age in (4, 3, 2, 1, 0.1)))
    mail = lab.says("report", "--changes-only")
    assert (mail.returncode, mail.stdout) == (3, "") and lab.lists_n1()
    assert "jobs have filled it since" in lab.says("report").stdout


def test_a_pending_node_joins_the_page_by_itself(lab):
    put(lab.site, "nodes: {n1: {profiling: pending}}")
    lab.keep(run(1, counters="closed"))
    page = lab.says("docs").stdout
    assert "more nodes will come" in page and "not enabled yet" in page and not lab.lists_n1()
    lab.keep(node_only(run(0, boot_id="boot-2")))
    assert lab.lists_n1() and "more nodes will come" not in lab.says("docs").stdout


def test_the_page_offers_a_constraint_only_while_it_leads_to_good_nodes(lab):
    lab.keep(run(1, features=("ib", "ncu")), run(1, name="n2", features=("ncu",)))
    page = lab.says("docs").stdout
    assert page.count("--constraint=ncu") == 4 and "--nodelist" not in page
    lab.keep(run(0, name="n2", features=("ncu",), counters="closed"))
    page = lab.says("docs").stdout
    assert "--constraint" not in page and "--nodelist=n1" in page
    put(lab.site, "docs: {feature: ib}")
    assert "--constraint=ib" in lab.says("docs").stdout


def test_counters_that_close_again_are_mailed_once_even_where_they_may_be_closed(lab):
    def with_counters(age, is_open):
        status, cause = (
            (Status.PASS, None) if is_open else (Status.NOT_APPLICABLE, "counters-closed-by-policy")
        )
        evidence = {"open": is_open, "open_in_driver": is_open}
        return run(age, Result("counters", status, cause=cause, evidence=evidence), toolkits={})

    put(lab.site, "cluster: lab\nnodes: {n1: {profiling: pending}}")
    mails = []
    for age, is_open in ((0.4, False), (0.3, True), (0.2, False), (0.1, False)):
        lab.keep(with_counters(age, is_open))
        mails.append(lab.says("report", "--changes-only").stdout)
    assert "counters n1: open -> closed" in mails.pop(2) and mails == ["", "", ""]
