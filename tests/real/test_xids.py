"""A serious Xid keeps the node drained, whatever the driver answers. The log's records are constructed."""

import pytest
from lab.command import modproof


def log(machine, text):
    with open(machine.top / "dev/kmsg", "a") as file:
        print(f"4,1,9,-;NVRM: {text}", file=file)


def drain_reason(stack, machine):
    stack.add(f"App{len(list(stack.modules.iterdir()))}/1")
    words = ("check", "--node-only", "--timeout", "4", "--site", stack.site(), "--format", "drain-reason")
    return modproof(*words, inside=machine.enter).stdout


@pytest.mark.parametrize(("xid", "gpu", "state"), [(119, None, "hang"), (79, 0, "lost")])
def test_with_a_driver_that_hangs_or_has_lost_the_gpu(stack, machine, xid, gpu, state):
    log(machine, f"Xid (PCI:0000:01:00): {xid}, pid=7")
    machine.set(gpu, **{state: 1})
    reason = drain_reason(stack, machine)
    assert reason.startswith("modproof: ") and "xid-error" in reason and "gpu-xids@0" in reason


def test_with_a_driver_that_has_no_recovery_action_until_it_is_loaded_again(stack, machine):
    machine.set(0, old_driver=1)
    log(machine, "Xid (PCI:0000:01:00): 74, pid=7, NVLink: fatal error detected on link 6")
    assert drain_reason(stack, machine).startswith("modproof: xid-error: the kernel log has Xid 74 ")
    log(machine, "loading NVIDIA UNIX x86_64 Kernel Module  550.54.15")
    assert drain_reason(stack, machine) == ""
