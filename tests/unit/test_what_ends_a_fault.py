"""A fault stays open until a run checks the same thing under the same conditions."""

from dataclasses import replace

import pytest
from lab.reports import node_report

from modproof.compliance.open_faults.ledger import Ledger
from modproof.history.runs import Run
from modproof.results.causes import Cause
from modproof.results.report import LookedAt
from modproof.results.result import Result, Status

WITH_A_SITE_FILE = LookedAt(site_file=True)


def is_ended(fault, *, now=None, **later):
    """Returns whether a later run ends the fault. That run passes the same check, unless `now` is given."""
    now = now or Result(fault.check, Status.PASS, fault.module)
    first = node_report("n1", fault, age=2, looked_at=WITH_A_SITE_FILE)
    second = node_report("n1", now, **{"age": 1, "looked_at": WITH_A_SITE_FILE, **later})
    return not Ledger([Run(first), Run(second)]).faults


def failed(check, cause, module=None):
    return Result.of(check, Status.FAIL, Cause(cause), "it is so", module=module)


ON_ANY_TERMS = failed("driver", "driver-not-loaded")


@pytest.mark.parametrize(
    "fault",
    [
        failed("driver", "driver-unexpected"),
        failed("gpus", "gpu-missing"),
        failed("gpus", "gpu-unexpected"),
        failed("counters", "counters-open-against-policy"),
        failed("counters", "counters-reboot-pending"),
        failed("counters", "counters-not-persistent"),
        failed("cpu_sampling", "cpu-profiling-restricted"),
        failed("cpu_sampling", "cpu-profiling-open-against-policy"),
        failed("required", "module-missing", "zlib/1.3"),
        failed("paths", "root-mismatch", "zlib/1.3"),
        failed("commands", "command-failed", "zlib/1.3"),
        failed("nvcc", "version-mismatch", "CUDA/12.6.0"),
        failed("ncu_ui", "ncu-ui-broken", "CUDA/12.6.0"),
        failed("login", "login-broken"),
        failed("gpu_can_be_profiled", "no-usable-toolkit"),
        failed("default_cuda", "default-cannot-profile"),
        failed("bench_link", "bench-slow"),
    ],
    ids=lambda fault: fault.cause,
)
def test_a_run_with_no_site_file_does_not_end_what_the_site_file_asks_for(fault):
    assert not is_ended(fault, looked_at=LookedAt())
    assert is_ended(fault)


@pytest.mark.parametrize(
    "fault",
    [
        failed("paths", "permission-denied", "zlib/1.3"),
        failed("paths", "not-executable", "zlib/1.3"),
        failed("load", "modulefile-unreadable", "zlib/1.3"),
        failed("device_files", "device-files-denied"),
        failed("counters", "counters-restricted"),
        failed("lock", "lock-blocked"),
    ],
    ids=lambda fault: fault.cause,
)
def test_another_user_does_not_end_a_fault_about_rights(fault):
    assert not is_ended(fault, user="alice")
    assert is_ended(fault)


def test_other_faults_end_with_any_ordinary_user_and_with_no_site_file():
    assert is_ended(ON_ANY_TERMS, user="alice", looked_at=LookedAt())


def test_a_run_as_root_ends_no_fault_that_a_user_had():
    assert not is_ended(ON_ANY_TERMS, user="root")
    assert not is_ended(failed("programs", "library-missing", "zlib/1.3"), user="root")


def test_a_pass_that_could_not_rule_the_fault_out_does_not_end_it():
    lost = failed("software_trees", "tree-missing")
    passed = Result("software_trees", Status.PASS)
    unsure = replace(passed, evidence={"not_ruled_out": "some modulefiles were not read"})
    assert not is_ended(lost, now=unsure, node_only=True, complete=False)
    assert is_ended(lost, now=passed, node_only=True, complete=False)


def test_a_run_with_no_site_file_ends_no_error_of_a_check_that_only_a_site_file_asks_for():
    hung = Result.of("cpu_sampling", Status.ERROR, Cause.TIMEOUT, "nsys did not end in time")
    not_asked = Result.of("cpu_sampling", Status.NOT_APPLICABLE, Cause.NOT_APPLICABLE, "no policy")
    assert not is_ended(hung, now=not_asked, looked_at=LookedAt())
    assert is_ended(hung, now=not_asked)


def test_a_process_limit_ends_with_the_run_that_met_it():
    """A run that has enough processes has no result for this check."""
    limit = Result.of("process-limit", Status.ERROR, Cause.PROCESS_LIMIT, "nobody can start 3 more processes")
    assert is_ended(limit, now=Result("driver", Status.PASS))
