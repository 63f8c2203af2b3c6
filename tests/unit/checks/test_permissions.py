import pytest
from lab.facts import UNKNOWN, gpu, gpus, judge, ncu, plan, toolkit

from checks import test_permissions as checks
from modproof.config.expectations import CounterAccess, CpuProfiling
from modproof.observe.nvidia.locks import Locks, UnusableLock

CLOSED = plan(node="{profiling: closed}")
LOCK = UnusableLock("/tmp/lock", "alice", 0o600)
OLD, NEW = toolkit(), toolkit(ncu=ncu(version="2025.3.1"))
AGAINST_POLICY = "counters-open-against-policy"


@pytest.mark.parametrize(
    ("access", "if_wanted_open", "if_wanted_closed"),
    [
        (CounterAccess(True, True, True), "pass", f"fail {AGAINST_POLICY}"),
        (CounterAccess(True, True, None), "pass", f"fail {AGAINST_POLICY}"),
        (CounterAccess(True, False, False), "pass", f"fail {AGAINST_POLICY}"),
        (CounterAccess(True, True, False), "warn counters-not-persistent", f"fail {AGAINST_POLICY}"),
        (CounterAccess(False, False, False), "fail counters-restricted", "pass"),
        (CounterAccess(False, True, True), "fail counters-restricted", f"warn {AGAINST_POLICY}"),
        (CounterAccess(False, False, True), "fail counters-reboot-pending", f"warn {AGAINST_POLICY}"),
        (None, "n/a no-gpu", "n/a no-gpu"),
        (UNKNOWN, "error timeout", "error timeout"),
    ],
)
def test_the_counters_now_and_after_a_reboot(access, if_wanted_open, if_wanted_closed):
    assert judge(checks.test_counters, counter_access=access).says == if_wanted_open
    assert judge(checks.test_counters, counter_access=access, plan=CLOSED).says == if_wanted_closed


def test_the_counters_evidence():
    found = judge(checks.test_counters, counter_access=CounterAccess(False, False, True, "ncu.conf"))
    assert found.evidence == {
        "open": False,
        "open_in_driver": False,
        "open_after_reboot": True,
        "set_by": "ncu.conf",
    }


@pytest.mark.parametrize(
    ("locks", "toolkits", "says"),
    [
        (Locks(), [OLD], "pass"),
        (UNKNOWN, [OLD], "error timeout"),
        (Locks(single=LOCK), [OLD, NEW], "fail lock-blocked"),
        (Locks(single=LOCK), [NEW], "warn lock-blocked"),
        (Locks(single=LOCK), [], "warn lock-blocked"),
        (Locks(per_gpu=LOCK), [OLD, NEW], "fail lock-blocked"),
        (Locks(per_gpu=LOCK), [OLD], "warn lock-blocked"),
        (Locks(nsys=LOCK), [], "pass"),
        (Locks(single=LOCK, nsys=LOCK), [OLD], "fail lock-blocked, warn lock-blocked"),
    ],
)
def test_a_lock_fails_only_if_an_installed_ncu_takes_it(locks, toolkits, says):
    assert judge(checks.test_lock, gpus=gpus(gpu()), locks=locks, toolkits=toolkits).says == says


def test_ncus_lock_does_not_matter_where_nobody_profiles():
    facts = {"locks": Locks(single=LOCK), "toolkits": [OLD]}
    assert judge(checks.test_lock, gpus=gpus(), **facts).says == "n/a no-gpu"
    assert judge(checks.test_lock, gpus=gpus(gpu()), plan=CLOSED, **facts).says == "pass"


@pytest.mark.parametrize(
    ("policy", "says"),
    [
        ("{}", "n/a not-applicable"),
        ("{cpu_sampling: open, cpu_counters: closed}", "pass"),
        ("{cpu_counters: open}", "fail cpu-profiling-restricted"),
        (
            "{cpu_sampling: closed, cpu_counters: open}",
            "fail cpu-profiling-open-against-policy, fail cpu-profiling-restricted",
        ),
    ],
)
def test_cpu_sampling_against_the_policy(policy, says):
    site = plan(node=policy)
    found = judge(checks.test_cpu_sampling, cpu_profiling=CpuProfiling(True, False, 2, True), plan=site)
    assert found.says == says
    assert found.evidence == {
        "cpu_sampling": True,
        "cpu_counters": False,
        "perf_event_paranoid": 2,
        "events_on_offer": True,
    }
    assert judge(checks.test_cpu_sampling, cpu_profiling=UNKNOWN, plan=site).says == "error timeout"


@pytest.mark.parametrize(
    ("access", "says"),
    [
        (CounterAccess(False, False, False), "n/a counters-closed-by-policy"),
        (CounterAccess(False, False, True), "n/a counters-closed-by-policy"),
        (CounterAccess(True, True, True), "pass"),
        (CounterAccess(True, True, False), "warn counters-not-persistent"),
        (CounterAccess(False, True, True), "fail counters-restricted"),
    ],
)
def test_pending_counters_may_be_closed_and_must_work_once_they_are_open(access, says):
    found = judge(checks.test_counters, counter_access=access, plan=plan(node="{profiling: pending}"))
    assert (found.says, found.evidence["open"]) == (says, access.open)
