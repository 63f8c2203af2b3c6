"""Each built-in check declares its traits, and they agree with the manual."""

import re
from dataclasses import replace

import pytest
from lab import REPOSITORY

from modproof.config.skips import SkippedCheck, Skips
from modproof.results.causes import Scope
from modproof.results.check_ids import NODE_ONLY_CHECKS, TRAITS, Check, is_site_check
from modproof.results.check_traits import About, Runs


def test_no_id_lacks_its_traits():
    assert [value for name, value in vars(Check).items() if name.isupper()] == list(TRAITS)


def test_all_that_can_drain_or_hold_a_node_runs_under_node_only():
    expected = """
        module_system module_trees modules_found software_trees login gpus driver device_files counters lock
        cpu_sampling gpu-recovery gpu-remapping gpu-ecc gpu-xids kernel profile gpu_can_be_profiled
    """
    assert set(expected.split()) <= set(NODE_ONLY_CHECKS)
    assert [check for check in NODE_ONLY_CHECKS if TRAITS[check].scope is not Scope.NODE] == []


@pytest.mark.parametrize("runs", [Runs.FULL, Runs.DEEP])
@pytest.mark.parametrize("slip", [{}, {"scope": Scope.STACK}, {"about": About.MODULE}], ids=str)
def test_a_check_of_the_node_cannot_be_left_out_of_node_only(runs, slip):
    with pytest.raises(ValueError, match="must run under --node-only"):
        replace(TRAITS[Check.GPU_XIDS], runs=runs, **slip)


def test_a_check_with_a_function_runs_when_its_file_does():
    """The files of benchmarks are run only when asked for, and a benchmark is known by its id."""
    with_a_function = set()
    for path in REPOSITORY.glob("checks/test_*.py"):
        for name in re.findall(r"(?m)^def test_(\w+)", path.read_text()):
            check = getattr(Check, name.upper())
            is_a_benchmark = TRAITS[check].runs is Runs.BENCH
            assert is_a_benchmark == path.name.startswith("test_bench") == check.startswith("bench_"), check
            with_a_function.add(check)
    elsewhere = (Runs.DOCTOR, Runs.ADDED)
    assert with_a_function == {check for check, traits in TRAITS.items() if traits.runs not in elsewhere}


@pytest.mark.parametrize(
    "check",
    [
        "module_system",
        "modules_found",
        "load",
        "checks",
        "scratch",
        "answer",
        "scheduler",
        "store",
        "complete",
        "reported",
        "fresh",
    ],
)
def test_a_check_that_a_pass_depends_on_cannot_be_skipped(check):
    with pytest.raises(ValueError, match="cannot be skipped"):
        SkippedCheck(check)


def test_skipping_a_check_skips_those_that_need_it():
    after_the_kernel = ["profile", "gpu_can_be_profiled", "default_cuda", "gpu-use"]
    assert list(Skips.of(["kernel"]).reasons) == ["kernel", *after_the_kernel]
    assert list(Skips.of(["profile"]).reasons) == ["profile", "gpu_can_be_profiled", "default_cuda"]


def test_only_a_check_with_variants_owns_ids_with_brackets():
    assert not is_site_check("bench_nccl[all_reduce]")
    assert is_site_check("bench_link[4]") and is_site_check("load[4]")
