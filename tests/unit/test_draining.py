"""Which nodes are drained, resumed and given the profiling feature, judged without Slurm."""

import re
import time
from dataclasses import replace

import pytest
from lab.reports import fault, node_report, silence

from modproof.base.errors import InputError
from modproof.compliance.profiling.where_ncu_works import profiling_in
from modproof.fleet.actions import act
from modproof.fleet.decisions import Drain, Notice, Resume, decide_drains, decide_resumes
from modproof.fleet.drain_options import DrainOptions
from modproof.fleet.features import feature_settings
from modproof.results.report import LookedAt, Report
from modproof.results.result import Result, Status
from modproof.schedulers import slurm
from modproof.schedulers.slurm_nodes import SlurmNode

NO_DRIVER = fault("driver-not-loaded")
REASON = "modproof: driver-not-loaded: it is so [checks: driver]"
COUNTERS_REASON = "modproof: counters-restricted: users cannot profile [checks: counters]"
DRAIN = DrainOptions(drain=True)
RESUME = DrainOptions(resume=True)


def states(*names, state="idle", flags="IDLE", features=(), **more):
    node = SlurmNode("", state, frozenset(flags.split("+")), **more)
    node = replace(node, available_features=features, active_features=features)
    return {name: replace(node, name=name) for name in names}


def drained(*names, reason=REASON):
    return states(*names, state="drained", flags="IDLE+DRAIN", reason=reason)


def broken(*names):
    return [node_report(name, NO_DRIVER) for name in names]


def fixed(name, *faults, **header):
    return node_report(name, Result("driver", Status.PASS), *faults, **header)


def test_nodes_with_the_same_fault_are_drained_together():
    nodes = [*broken("n1", "n2"), node_report("n3")]
    assert decide_drains(nodes, states("n1", "n2", "n3"), DRAIN, 8) == [Drain(("n1", "n2"), REASON)]


@pytest.mark.parametrize(
    "node",
    [
        node_report("ra8-3", fault("root-missing", "zlib/1.3")),
        node_report("ra8-3", fault("driver-not-loaded", status=Status.WARN)),
        node_report("ra8-3", fault("driver-not-loaded", status=Status.WAIVED)),
        node_report("ra8-3", counters="closed"),
        node_report("ra8-3", counters="busy"),
        silence(0),
    ],
    ids=["stack fault", "warning", "waived", "profiling only", "error", "no answer"],
)
def test_only_a_failure_of_the_node_drains_it(node):
    assert decide_drains([node], states("ra8-3"), DRAIN, 1) == []


def test_a_profiling_cause_drains_when_it_is_named():
    drain_options = DrainOptions(drain=True, drain_on=("counters-restricted",))
    decisions = decide_drains([node_report("n1", counters="closed")], states("n1"), drain_options, 1)
    assert decisions == [Drain(("n1",), COUNTERS_REASON)]


@pytest.mark.parametrize(
    ("known", "why"),
    [
        ({}, "Slurm knows no such node"),
        (drained("n1", reason="bad fan"), "already drained (bad fan)"),
        (
            states("n1", state="reboot^", flags="DOWN+DRAIN+REBOOT_ISSUED", reason="fan"),
            "already reboot^ (fan)",
        ),
        (drained("n1"), f"already drained ({REASON})"),
    ],
)
def test_a_node_that_is_unknown_or_has_a_reason_is_not_changed(known, why):
    assert decide_drains(broken("n1"), known, DRAIN, 1) == [Notice(f"not draining n1: {why}")]


def test_the_limit_stops_new_drains_but_not_additions_to_our_reason():
    known = {**states("n1", "n2"), **drained("n3", reason=COUNTERS_REASON)}
    refusal = "drained nothing: 2 nodes of 7 is above 25%; if that is meant, run again with --max-drain 100"
    assert decide_drains(broken("n1", "n2", "n3"), known, DRAIN, 7) == [
        Drain(("n3",), "modproof: counters-restricted,driver-not-loaded: it is so [checks: counters driver]"),
        Notice(refusal, failed=True),
    ]


def test_only_fixed_nodes_that_are_out_of_service_are_resumed():
    nodes = [fixed("n1"), fixed("n2"), fixed("n3"), fixed("unknown")]
    assert decide_resumes(nodes, {**drained("n1", "n2"), **states("n3")}, RESUME) == [Resume(("n1", "n2"))]


def test_a_fault_of_the_stack_holds_no_node():
    node = fixed("n1", fault("root-missing", "zlib/1.3"))
    assert decide_resumes([node], drained("n1"), RESUME) == [Resume(("n1",))]


@pytest.mark.parametrize(
    ("node", "reason", "why"),
    [
        (fixed("n1"), "bad fan", "its reason is not modproof's (bad fan); see --resume-matching"),
        (fixed("n1", complete=False), REASON, "its check did not finish, or had an error"),
        (
            fixed("n1", counters="busy"),
            "modproof: gpu-error: it is so [checks: profile@0]",
            "it was drained for the check profile@0, which did not run to a pass; a GPU is busy",
        ),
        (fixed("n1", fault("driver-unexpected", check="ours")), REASON, "it fails with driver-unexpected"),
        (
            fixed("n1", looked_at=LookedAt()),
            "modproof: driver-unexpected: it is so [checks: driver]",
            "it was drained for driver-unexpected, and this check had no site file",
        ),
        (node_report("n1", NO_DRIVER), REASON, "it fails with driver-not-loaded"),
        (fixed("n1", counters="closed"), COUNTERS_REASON, "it fails with counters-restricted"),
        (node_report("n1"), REASON, "it was drained for the check driver, which did not run to a pass"),
        (
            node_report("n1"),
            "modproof: slow: it is so [checks: bench_nccl]",
            "it was drained for the check bench_nccl, which did not run to a pass; add --bench",
        ),
    ],
)
def test_a_node_that_is_not_proven_stays_drained(node, reason, why):
    assert decide_resumes([node], drained("n1", reason=reason), RESUME) == [Notice(f"not resuming n1: {why}")]


def test_a_drain_by_someone_else_is_lifted_if_its_reason_matches():
    drain_options = DrainOptions(resume=True, resume_matching=re.compile("fan$"))
    assert decide_resumes([fixed("n1")], drained("n1", reason="bad fan"), drain_options) == [Resume(("n1",))]


def test_an_active_feature_is_available_at_every_step():
    nodes = [node_report("n1", counters="closed"), node_report("n2"), node_report("n3")]
    known = {**states("n1", "n2", features=("ncu", "H100")), **states("n3", features=("H100",))}
    assert feature_settings(profiling_in(Report(tuple(nodes))).values(), "ncu", known) == [
        "# profiling is proved; slurm.conf: NodeName=n[2-3] Features=H100,ncu",
        "scontrol update 'NodeName=n[2-3]' AvailableFeatures=H100,ncu",
        "scontrol update 'NodeName=n[2-3]' ActiveFeatures=H100,ncu",
        "# profiling is not proved; slurm.conf: NodeName=n1 Features=H100",
        "scontrol update NodeName=n1 ActiveFeatures=H100",
        "scontrol update NodeName=n1 AvailableFeatures=H100",
    ]


@pytest.mark.parametrize("node", [node_report(counters="busy"), silence(0)], ids=["busy", "silent"])
def test_an_inconclusive_run_takes_no_feature_away(node):
    lines = feature_settings(
        profiling_in(Report((node,))).values(), "ncu", states("ra8-3", features=("ncu",))
    )
    assert lines == ["# profiling is proved on no node"]


def drain_one_and_resume_one(monkeypatch, command, dry_run=False):
    monkeypatch.setattr(slurm, "read_nodes", lambda only: {**states("n1"), **drained("n2")})
    monkeypatch.setattr(slurm, "command", command)
    return act([*broken("n1"), fixed("n2")], DrainOptions(drain=True, resume=True, dry_run=dry_run), 2, list)


def refuse(*words):
    raise InputError("scontrol exited 1")


def test_decisions_become_scontrol_commands(monkeypatch):
    commands = []
    notices = drain_one_and_resume_one(monkeypatch, lambda *words: commands.append(words))
    assert notices == [Notice(f"drained n1: {REASON}"), Notice("resumed n2")]
    assert commands == [
        ("scontrol", "update", "NodeName=n1", "State=DRAIN", f"Reason={REASON}"),
        ("scontrol", "update", "NodeName=n2", "State=RESUME"),
    ]


def test_a_dry_run_runs_no_command(monkeypatch):
    notices = drain_one_and_resume_one(monkeypatch, refuse, dry_run=True)
    assert notices == [Notice(f"would drain n1: {REASON}"), Notice("would resume n2")]


def test_a_command_that_fails_is_reported(monkeypatch):
    assert drain_one_and_resume_one(monkeypatch, refuse) == [
        Notice("could not drain n1: scontrol exited 1", failed=True),
        Notice("could not resume n2: scontrol exited 1", failed=True),
    ]


def test_a_reason_that_an_admin_has_added_to_is_neither_resumed_nor_rewritten():
    edited = f"{COUNTERS_REASON} keep drained"
    known = drained("n1", reason=edited)
    assert decide_resumes([fixed("n1")], known, RESUME) == [
        Notice(f"not resuming n1: its reason has been edited ({edited})")
    ]
    assert decide_drains(broken("n1"), known, DRAIN, 1) == [
        Notice(f"not draining n1: already drained ({edited})")
    ]


@pytest.mark.parametrize(
    ("flags", "next_state", "reason", "new_reason", "through_reboot"),
    [
        ("DOWN+REBOOT_ISSUED", "", "reboot requested : reboot issued", REASON, True),
        ("DOWN+DRAIN+REBOOT_ISSUED", "UNDRAIN", "Reboot ASAP : reboot issued", REASON, True),
        ("DOWN+REBOOT_ISSUED", "RESUME", "kernel : reboot issued", REASON, True),
        ("DOWN+DRAIN+REBOOT_ISSUED", "RESUME", f"{REASON} : reboot issued", REASON, True),
        ("DOWN+DRAIN+REBOOT_ISSUED", "DOWN", "maintenance : reboot issued", "maintenance", True),
        ("DOWN+NOT_RESPONDING", "", "Not responding", REASON, False),
        ("DOWN", "", "bad fan", "bad fan", False),
        ("MIXED+REBOOT_REQUESTED", "", "reboot requested", REASON, False),
    ],
)
def test_a_sick_node_gets_a_drain_that_lasts(flags, next_state, reason, new_reason, through_reboot):
    known = states("n1", flags=flags, next_state=next_state, reason=reason)
    assert decide_drains(broken("n1"), known, DRAIN, 1) == [Drain(("n1",), new_reason, through_reboot)]


def test_a_hung_driver_drains_no_running_node_and_keeps_a_rebooted_one_out():
    nodes = [node_report("n1", fault("driver-hangs", status=Status.ERROR))]
    assert decide_drains(nodes, states("n1"), DRAIN, 1) == []
    (drain,) = decide_drains(nodes, states("n1", flags="DOWN+REBOOT_ISSUED"), DRAIN, 1)
    assert drain.reason.startswith("modproof: driver-hangs")


def test_only_a_sweep_drains_for_what_all_nodes_may_have():
    login = replace(fault("login-broken", check="login"), evidence={"may_be_shared": True})
    nodes = [node_report("n1", login)]
    assert decide_drains(nodes, states("n1"), replace(DRAIN, decided_on_the_node=True), 1) == [
        Notice("not draining n1: all nodes may have login-broken, so a sweep must decide")
    ]
    assert isinstance(decide_drains(nodes, states("n1"), DRAIN, 1)[0], Drain)


@pytest.mark.parametrize(
    ("state", "why"),
    [
        ({"flags": "MIXED+DRAIN+MAINTENANCE+REBOOT_REQUESTED"}, "a reboot is pending"),
        ({"flags": "DOWN+FAIL+REBOOT_ISSUED"}, "it is rebooting"),
        ({"flags": "IDLE+DRAIN+INVALID_REG"}, "its slurmd found less"),
        ({"flags": "IDLE+DRAIN", "boot_time": time.time() + 3600}, "it has rebooted since its check"),
    ],
)
def test_slurms_own_state_can_hold_a_fixed_node(state, why):
    notice = decide_resumes([fixed("n1")], states("n1", reason=REASON, **state), RESUME)[0]
    assert notice.text.startswith(f"not resuming n1: {why}")


@pytest.mark.parametrize(
    ("flags", "reason", "is_resumed"),
    [
        ("IDLE+DRAIN", f"{REASON} : reboot issued", True),
        ("DOWN", "Node unexpectedly rebooted", True),
        ("DOWN", "reboot requested : reboot issued : reboot complete", True),
        ("DOWN", "bad fan : reboot issued : reboot complete", False),
        ("IDLE+DRAIN", "reboot issued", False),
    ],
)
def test_slurms_remarks_are_distinguished_from_an_admins_reason(flags, reason, is_resumed):
    drain_options = replace(RESUME, resume_rebooted=True)
    decisions = decide_resumes([fixed("n1")], states("n1", flags=flags, reason=reason), drain_options)
    assert (decisions == [Resume(("n1",))]) == is_resumed


@pytest.mark.parametrize(
    "slip",
    [
        fault("driver-unexpected"),
        replace(fault("gpu-missing", check="gpus"), evidence={"site_file_alone": True}),
    ],
    ids=lambda slip: slip.cause,
)
def test_only_a_sweep_drains_for_a_fault_from_the_site_file_alone(slip):
    nodes = [node_report("n1", slip)]
    assert decide_drains(nodes, states("n1"), replace(DRAIN, decided_on_the_node=True), 1) == [
        Notice(f"not draining n1: only the site file says that it has {slip.cause}, so a sweep must decide")
    ]
    assert isinstance(decide_drains(nodes, states("n1"), DRAIN, 1)[0], Drain)


def test_a_busy_gpu_holds_no_node_that_we_drained_for_something_else():
    busy = [fixed("n1", counters="busy")]
    assert decide_resumes(busy, drained("n1"), RESUME) == [Resume(("n1",))]
    (notice,) = decide_resumes(
        busy, drained("n1", reason="fan"), replace(RESUME, resume_matching=re.compile("fan"))
    )
    assert notice.text.endswith("had an error (gpu-busy)")


@pytest.mark.parametrize(("expected", "is_resumed"), [({}, False), ({"gres": 0}, False), ({"gres": 1}, True)])
def test_a_node_that_cannot_count_its_gpus_does_not_return_itself(expected, is_resumed):
    node = node_report("n1", Result("gpus", Status.PASS, evidence={"expected": expected}))
    known = drained("n1", reason="modproof: gpu-missing: the store last saw 2 [checks: gpus]")
    decisions = decide_resumes([node], known, replace(RESUME, decided_on_the_node=True))
    assert (decisions == [Resume(("n1",))]) == is_resumed


@pytest.mark.parametrize(
    ("reason", "is_slurms"),
    [
        ("gres/gpu count reported lower than configured (0 < 1)", True),
        ("gres/gpu:H100 count too low (3 < 4) : reboot complete", True),
        ("Low CPUs, Low RealMemory (reported:1 < 100.00% of configured:2)", True),
        ("Low RealMemory, DIMM ordered", False),
    ],
)
def test_the_reason_of_an_invalid_registration_is_slurms_own(reason, is_slurms):
    known = drained("n1", reason=reason)
    assert isinstance(decide_resumes([fixed("n1")], known, RESUME)[0], Notice)
    decisions = decide_resumes([fixed("n1")], known, replace(RESUME, resume_rebooted=True))
    assert (decisions == [Resume(("n1",))]) == is_slurms
