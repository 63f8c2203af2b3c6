"""Seeded properties: versions, reports, merging, and every parser of tool output."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab import DATA

from modproof.base import versions
from modproof.base.errors import InputError
from modproof.config.site import parse_site
from modproof.fleet import wire
from modproof.history.merge import merge
from modproof.observe.installs import dynamic_linker, easyconfig
from modproof.observe.modules import listing, load_messages, modulefile, shell
from modproof.observe.nvidia import bus, counters, gpu_messages, ncu, nsys, nvcc, probe
from modproof.observe.nvidia.bench import nccl, nvbandwidth, nvshmem
from modproof.results.causes import Scope
from modproof.results.jsonform import parse_report, report_json
from modproof.results.model import NodeReport, Report, Result, Status, split
from modproof.results.verdict import exit_code, node_verdict
from modproof.schedulers import allocations, slurm
from modproof.system.process import Completed
from modproof.timing.ncu_export import read_ncu
from modproof.timing.nsys_export import read_nsys
from modproof.timing.numbers import reading

NUMBERS = st.lists(st.integers(0, 3000), min_size=1, max_size=4)
RESULTS = st.builds(
    Result,
    check=st.sampled_from(["load", "profile", "driver"]),
    status=st.sampled_from(Status),
    module=st.sampled_from([None, "A/1", "B/1"]),
    gpu=st.sampled_from([None, 0]),
    scope=st.sampled_from(Scope),
    message=st.text(),
    evidence=st.dictionaries(st.text(), st.integers() | st.text(), max_size=2),
)
RECORDED = [
    case["stdout"][:4000]
    for path in sorted(DATA.glob("recordings/*.json"))
    for case in json.loads(path.read_text()).values()
]
PARSERS = {
    "driver": bus.parse_driver_version,
    "modprobe": counters.values_in_modprobe,
    "easyconfig": lambda text: list(easyconfig.sanity_paths(text)),
    "gpu messages": gpu_messages.recognise,
    "avail": listing.parse_listing,
    "load messages": load_messages.recognise,
    "loader": dynamic_linker.parse_trace,
    "modulefile": modulefile.hints,
    "ncu": lambda text: (
        ncu.parse_version(text),
        ncu.parse_chips(text),
        probe.counters(Completed((), 0, text)),
    ),
    "nsys": lambda text: (nsys.parse_version(text), nsys.parse_status(text)),
    "nvcc": lambda text: (nvcc.parse_version(text), nvcc.parse_targets(text)),
    "slurm": lambda text: (allocations.parse_gres_used(text), slurm.parse_sinfo(text)),
    "shell": lambda text: (shell.plain_assignments(text, {}), shell.reported_state(Completed((), 0, text))),
    "nccl": nccl.parse_table,
    "nvshmem": nvshmem.parse_points,
    "nvbandwidth": lambda text: nvbandwidth.parse_case(text, "host_to_device_memcpy_ce"),
    "ncu export": lambda text: read_ncu(text, "file"),
    "nsys export": lambda text: read_nsys(text, "file"),
    "site": lambda text: parse_site(text, "file"),
    "report": lambda text: parse_report(text, "file"),
}


@st.composite
def damaged_output(draw):
    text = draw(st.sampled_from(RECORDED))
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(st.text(max_size=8)) + text[start + draw(st.sampled_from([0, 1, 9, 9999])) :]


@st.composite
def nodes(draw, **header):
    own, stack = split(draw(st.lists(RESULTS, max_size=6, unique_by=lambda each: each.key)))
    return NodeReport("n1", "2026-01-05T06:00:00Z", own=own, stack=stack, **header)


def dotted(numbers):
    return ".".join(map(str, numbers))


@given(NUMBERS, NUMBERS)
def test_versions_order_as_numbers(first, second):
    assert versions.release(dotted(first)) == tuple(first)
    assert (
        versions.natural_key(f"CUDA/{dotted(first)}") < versions.natural_key(f"CUDA/{dotted(second)}")
    ) == (first < second)
    assert versions.agree(dotted(first), dotted(second)) == versions.agree(dotted(second), dotted(first))


@given(st.integers(0, 10**12), st.integers(0, 99), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_in_any_locale(whole, hundredths, marks):
    assert reading(f"{whole:,}".replace(",", marks[0]) + f"{marks[1]}{hundredths:02}", marks[1]) == float(
        f"{whole}.{hundredths:02}"
    )


@given(st.lists(nodes(), max_size=3))
def test_reports_survive_a_round_trip(listed):
    report = Report(tuple(listed))
    assert parse_report("".join(report_json(report, {})), "file") == report
    if any(each.status in (Status.FAIL, Status.ERROR) for one in listed for each in one.results):
        assert exit_code(report) > 1


@given(nodes(), nodes(patterns=("A/*",), complete=False))
def test_merging_loses_no_failure(whole, part):
    merged, redone = merge(whole, part), {each.key for each in part.results if each.module}
    failures = [
        each
        for each in (*part.results, *(each for each in whole.results if each.key not in redone))
        if each.status is Status.FAIL
    ]
    assert {each.key for each in failures} == {
        each.key for each in merged.results if each.status is Status.FAIL
    }
    assert (node_verdict(merged) is Status.FAIL) == bool(failures)
    assert merge(part, whole) == whole


@given(st.text(), st.integers(3, 20))
def test_a_cut_frame_is_never_taken_for_whole(text, cut):
    line = wire.frame("MARK", "brief", text).strip()
    assert wire.read_frame("MARK", b"Welcome" + line) == ("brief", text)
    with pytest.raises(ValueError):
        wire.unpack(wire.pack(text)[: -cut - 1])


@pytest.mark.parametrize("name", PARSERS)
@given(text=damaged_output() | st.text())
def test_no_output_crashes_a_parser(name, text):
    def attempt():
        with contextlib.suppress(InputError):
            return PARSERS[name](text)
        return "refused"

    assert attempt() == attempt()


@given(damaged_output())
def test_a_counter_comes_only_from_our_kernels_row(text):
    if probe.counters(Completed((), 0, text)):
        assert '"fill' in text and "Metric Value" in text
