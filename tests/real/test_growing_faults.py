"""Waivers that are drafted from a real check do not cover more than that check found."""

import re

import pytest
import yaml
from lab import put
from lab.command import modproof
from lab.machines import Machine

BROKEN = "#!/no/such/interpreter\n"


@pytest.fixture
def check(stack, place):
    """Returns a function that drafts waivers on its first call, and checks with them on every call."""
    waivers = []

    def run(**site):
        if not waivers:
            first = modproof("check", "--site", stack.site(**site), "--format", "json")
            terms = ("--until", "2999-01-01", "--reason", "known")
            draft = modproof("waive", put(place / "first.json", first.stdout), *terms)
            waivers.extend(yaml.safe_load(draft.stdout)["waivers"])
        return modproof("check", "--site", stack.site(**site, waivers=waivers))

    return run


def test_a_further_broken_program_is_reported_and_a_fixed_one_is_not(stack, check):
    folder = stack.add("App/1") / "bin"
    for name in ("one", "two"):
        put(folder / name, BROKEN, 0o755)
    assert check().returncode == 0
    (folder / "one").unlink()
    put(folder / "sound", "#!/bin/sh\n", 0o755)
    assert check().returncode == 0
    put(folder / "three", BROKEN, 0o755)
    done = check()
    assert done.returncode == 1 and "its waiver does not cover three" in done.stdout


def test_a_further_failed_command_is_reported_and_other_output_is_not(stack, check, place):
    stack.add("App/1")
    flag = put(place / "flag")
    site = {"modules": {"App/1": {"commands": ["sh -c 'date +%N; false'", f"test -e {flag}"]}}}
    assert check(**site).returncode == 0
    flag.unlink()
    done = check(**site)
    assert done.returncode == 2 and "its waiver does not cover test -e" in done.stdout


def test_the_report_follows_a_loss_of_gpus_that_only_the_store_knows(stack, place):
    machine = Machine(place / "machine", ["A100"] * 4)
    stack.add("App/1")
    store = ("--store", place / "store")

    def report_after_losing(index):
        machine.pull_out(index)
        stack.check(*store, site=site, inside=machine.enter)
        return modproof("report", *store, "--site", stack.site(**site), "--changes-only")

    site = {"skip_checks": ["gpu_can_be_profiled"]}
    stack.check(*store, site=site, inside=machine.enter)
    report_after_losing(3)
    draft = modproof("waive", *store, "--all", "--until", "2999-01-01", "--reason", "known")
    site.update(yaml.safe_load(draft.stdout))
    assert modproof("report", *store, "--site", stack.site(**site)).returncode == 0
    for index in (2, 1, 0):
        mail = report_after_losing(index)
        assert mail.returncode == 2 and f"{4 - index} missing GPUs (it accepts 1)" in mail.stdout
    shown = modproof("report", *store, "--site", stack.site(**site)).stdout
    assert set(re.findall(r"(\d) GPUs? on the bus", shown)) == {"0"}
