"""The kernel log's records here are constructed, in the form that NVIDIA documents."""

from dataclasses import replace

import pytest
from lab.facts import BLOCKED, UNKNOWN, gpu, judge

from checks import test_gpu_health as checks
from modproof.observe.nvidia.health import Health
from modproof.observe.nvidia.xids import KernelLog, parse_kernel_log

HEALTHY = Health(0, False, False, 0)
UNREAD = "n/a health-unread"
PCI = gpu().bus.pci


def says(check, log=None, **changes):
    return judge(check, gpu=gpu(), gpu_health={PCI: replace(HEALTHY, **changes)}, kernel_log=log).says


@pytest.mark.parametrize(
    ("check", "changes", "expected"),
    [
        (checks.test_gpu_recovery, {}, "pass"),
        (checks.test_gpu_recovery, {"recovery_action": None}, UNREAD),
        *(
            (checks.test_gpu_recovery, {"recovery_action": action}, "fail gpu-needs-reset")
            for action in (1, 2, 4)
        ),
        *(
            (checks.test_gpu_recovery, {"recovery_action": action}, "warn gpu-needs-reset")
            for action in (3, 99)
        ),
        (checks.test_gpu_remapping, {}, "pass"),
        (checks.test_gpu_remapping, {"repair_pending": None, "repair_failed": None}, UNREAD),
        (checks.test_gpu_remapping, {"repair_pending": True, "repair_failed": None}, "fail gpu-needs-reset"),
        (checks.test_gpu_remapping, {"repair_failed": True}, "fail gpu-memory-failed"),
        (checks.test_gpu_ecc, {}, "pass"),
        (checks.test_gpu_ecc, {"uncorrected_errors": None}, UNREAD),
        (checks.test_gpu_ecc, {"uncorrected_errors": 2}, "warn gpu-ecc-errors"),
    ],
)
def test_what_the_driver_says(check, changes, expected):
    assert says(check, **changes) == expected


@pytest.mark.parametrize(
    ("log", "changes", "expected"),
    [
        (KernelLog(), {}, "pass"),
        (KernelLog({PCI: (13, 31, 43, 45)}), {}, "pass"),
        (KernelLog({"0000:ff:00.0": (79,)}), {}, "pass"),
        (KernelLog({PCI: (119,)}), {}, "warn xid-error"),
        (KernelLog({PCI: (119,)}), {"recovery_action": None}, "fail xid-error"),
        (KernelLog({PCI: (74,)}), {"recovery_action": None}, "fail xid-error"),
        (KernelLog({PCI: (74,)}, before_reload={PCI: (74,)}), {"recovery_action": None}, "warn xid-error"),
        (KernelLog({PCI: (74,)}, before_reload={PCI: (74,)}), {"recovery_action": 1}, "fail xid-error"),
        (KernelLog({PCI: (48,)}), {"recovery_action": None}, "warn xid-error"),
        (KernelLog({PCI: (48, 120)}), {"recovery_action": None}, "fail xid-error"),
        (KernelLog({PCI: (48,)}), {"recovery_action": None, "uncorrected_errors": None}, "fail xid-error"),
        (KernelLog({PCI: (154,)}, recovery_actions={PCI: 0}), {}, "pass"),
        (KernelLog({PCI: (119,)}), {"recovery_action": 1}, "fail xid-error"),
        (KernelLog({PCI: (48,)}), {"recovery_action": None, "uncorrected_errors": 1}, "fail xid-error"),
        (KernelLog(is_complete=False), {}, UNREAD),
        (KernelLog({PCI: (79,)}, is_complete=False), {}, "warn xid-error"),
        (KernelLog(problem="not permitted"), {}, UNREAD),
        (UNKNOWN, {}, "error timeout"),
    ],
)
def test_a_serious_xid_fails_unless_there_is_a_sign_of_recovery(log, changes, expected):
    assert says(checks.test_gpu_xids, log, **changes) == expected


def test_a_gpu_that_cannot_be_asked_is_no_pass():
    for card, health, expected in (
        (gpu(shown=False), {}, BLOCKED),
        (gpu(why_untested="another job's"), {}, "n/a gpu-untested"),
        (gpu(), UNKNOWN, "error timeout"),
        (gpu(), {}, UNREAD),
    ):
        assert judge(checks.test_gpu_ecc, gpu=card, gpu_health=health).says == expected


def test_xids_come_from_the_kernels_own_records():
    log = parse_kernel_log(
        "5,0,0,-;Linux version 6.8\n"
        "4,1,9,-;NVRM: Xid (PCI:0000:3B:00): 79, pid='<unknown>', GPU has fallen off the bus.\n"
        "4,2,9,-;NVRM: Xid (PCI:0000:3b:00 GPU-I:05): 31, pid=7, name=x\n"
        "4,3,9,-;NVRM: Xid (PCI:0000:3b:00): 79, again\n"
        "12,4,9,-;NVRM: Xid (PCI:0000:3b:00): 48, written by a program\n"
        "6,5,9,-;NVRM: Xid (PCI:0000:3b:00): 13, name=x;NVRM: Xid (PCI:0000:3b:00): 95, in a process's name\n"
    )
    assert log == KernelLog({"0000:3b:00.0": (79, 31, 13)})
    assert not parse_kernel_log("6,811,9,-;later\n").is_complete
    assert parse_kernel_log("").problem


@pytest.mark.parametrize(
    ("card", "health", "log", "expected"),
    [
        (gpu(shown=False), {}, KernelLog({PCI: (79,)}), "fail xid-error"),
        (gpu(shown=False), {}, KernelLog({PCI: (119,)}, before_reload={PCI: (119,)}), "fail xid-error"),
        (gpu(shown=False), {}, KernelLog({PCI: (62, 154)}, recovery_actions={PCI: 1}), "fail xid-error"),
        (gpu(), UNKNOWN, KernelLog({PCI: (119,)}), "fail xid-error"),
        (gpu(shown=False), {}, KernelLog({PCI: (13,)}), BLOCKED),
        (gpu(why_untested="excluded"), {}, KernelLog({PCI: (79,)}), "n/a gpu-untested"),
    ],
)
def test_the_log_is_judged_without_the_driver(card, health, log, expected):
    found = judge(checks.test_gpu_xids, gpu=card, gpu_health=health, kernel_log=log)
    assert found.says == expected
    assert expected == BLOCKED or not found.because


def test_the_log_shows_what_came_before_the_last_load_of_the_driver():
    load = "4,0,9,-;NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.54.15\n"
    xid = "4,1,9,-;NVRM: Xid (PCI:0000:3b:00): {}\n".format
    asks = "154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"
    log = parse_kernel_log(load + xid(74) + xid(119) + load + xid(119) + xid(asks) + "1" + load)
    assert (log.before_reload, log.recovery_actions) == ({"0000:3b:00.0": (74,)}, {"0000:3b:00.0": 2})
