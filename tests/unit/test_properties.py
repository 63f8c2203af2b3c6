"""Seeded properties: versions, reports, merging, and every parser of tool output."""

import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab import DATA, REPOSITORY, recording, seeds

from modproof.base import versions
from modproof.base.errors import InputError
from modproof.config.site import Site, parse_site
from modproof.fleet import wire
from modproof.observe.installs.binaries import dynamic_linker
from modproof.observe.installs.easybuild import easyconfig
from modproof.observe.modules import listing, modulefile, shell
from modproof.observe.nvidia import bus, counters, gpu_messages, ncu, nsys, nvcc, probe
from modproof.observe.nvidia.bench import nccl, nvbandwidth, nvshmem
from modproof.results.causes import CAUSES, Scope
from modproof.results.jsonform import parse_report, report_json
from modproof.results.report import LookedAt, NodeReport, Report
from modproof.results.result import Result, Status
from modproof.results.stack_results import split
from modproof.results.verdict import exit_code
from modproof.schedulers import allocations
from modproof.schedulers.slurm_nodes import parse_nodes
from modproof.system.process import Completed
from modproof.timing.ncu_export import read_ncu
from modproof.timing.nsys_export import read_nsys
from modproof.timing.numbers import parse_number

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


@st.composite
def nodes(draw, **header):
    own, stack = split(draw(st.lists(RESULTS, max_size=6, unique_by=lambda result: result.key)))
    return NodeReport("n1", "2026-01-05T06:00:00Z", looked_at=LookedAt(), own=own, stack=stack, **header)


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
    assert parse_number(
        f"{whole:,}".replace(",", marks[0]) + f"{marks[1]}{hundredths:02}", marks[1]
    ) == float(f"{whole}.{hundredths:02}")


@given(st.lists(nodes(), max_size=3))
def test_reports_survive_a_round_trip(listed):
    report = Report(tuple(listed))
    assert parse_report("".join(report_json(report, {})), "file") == report
    if any(result.status in (Status.FAIL, Status.ERROR) for node in listed for result in node.results):
        assert exit_code(report) > 1


@given(st.text(), st.integers(3, 20))
def test_a_truncated_frame_is_never_taken_for_a_complete_one(text, cut):
    line = wire.frame("MARK", "brief", text).strip()
    assert wire.read_frame("MARK", b"Welcome" + line) == ("brief", text)
    with pytest.raises(ValueError):
        wire.unpack(wire.pack(text)[: -cut - 1])


# Each function below runs one parser, asserts what must hold for any text, and returns what was found.
PARSERS = {}


def parser_of(*texts):
    """Registers such a function, with valid input for its parser."""

    def register(function):
        PARSERS[function] = texts
        return function

    return register


def recorded(tool, *cases):
    return [recording(tool, case)["stdout"] for case in cases]


def is_pieced_from(part, text):
    """Returns whether the text has these characters in order. Parsers drop comments, quotes or escapes."""
    remaining = iter(text)
    return all(character in remaining for character in "".join(part.split()))


SITE_FILES = [*sorted(REPOSITORY.glob("inventory/sites/*.yaml")), DATA / "format-1/site.yaml"]


@parser_of(*(path.read_text() for path in SITE_FILES))
def site_file(text):
    site = parse_site(text, "file")
    names = [*site.modules, *site.nodes]
    assert "\\" in text or all(is_pieced_from(name, text) for name in names)
    return site != Site()


@parser_of((DATA / "format-1/report.json").read_text())
def stored_report(text):
    report = parse_report(text, "file")
    assert parse_report("".join(report_json(report, {})), "file") == report
    results = [result for node in report.nodes for result in node.results]
    assert len(results) <= text.count('"check"')
    assert sum(result.status is Status.PASS for result in results) <= text.lower().count("pass")
    return results


@parser_of(seeds.SINFO)
def sinfo(text):
    listed = parse_nodes(text, "\n".join(f"NodeName={line.partition('|')[0]}" for line in text.splitlines()))
    for name, node in listed.items():
        assert node.name == name and f"{name}|{node.state}|" in text and node.reason in text
        assert all(partition in text for partition in node.partitions)
    return listed


@parser_of(seeds.SCONTROL)
def allocated_gpus(text):
    gpus = allocations.parse_gres_used(text)
    assert gpus == [allocations.ALL_GPUS] or all(gpu.isdecimal() and "IDX:" in text for gpu in gpus)
    return gpus


@parser_of(seeds.LMOD_AVAIL)
def module_avail(text):
    found = listing.parse_listing(text)
    names = [name for names in found.modules.values() for name in names]
    assert all(folder.startswith("/") for folder in found.modules)
    assert all(name in text and not name.endswith("/") for name in names)
    assert all(f"{alias}(@{target})" in text for alias, target in found.aliases.items())
    return names and found.aliases


@parser_of(*seeds.MODULEFILES)
def modulefile_hints(text):
    hints = modulefile.hints(text)
    assert len(set(hints.mentions)) == len(hints.mentions)
    assert all(is_pieced_from(name, text) for name in hints.mentions)
    return hints.mentions


@parser_of(*seeds.RC_FILES)
def default_versions(text):
    defaults = modulefile.marked_defaults(text, "zlib")
    for name in defaults:
        assert name.startswith("zlib/") and is_pieced_from(name.removeprefix("zlib/"), text)
    return defaults


@parser_of(seeds.EASYCONFIG)
def sanity_paths(text):
    paths = easyconfig.sanity_paths(text)
    for kind, choices in paths:
        assert kind in ("files", "dirs") and choices
        assert all(path and "%" not in path for path in choices)
        assert "\\" in text or all(is_pieced_from(path, text) for path in choices)
    return paths


@parser_of(seeds.LOADER_TRACE)
def loader_trace(text):
    resolution = dynamic_linker.parse_trace(text)
    assert all(f"{library} => not found" in text for library in resolution.missing)
    assert len(resolution.missing_versions) <= text.count("' not found")
    return resolution.missing and resolution.missing_versions


@parser_of(seeds.LMOD_SHELL_CODE)
def shell_code(text):
    state = shell.after_plain_assignments(text, shell.ShellState({}))
    if state is None:
        return None
    # Code that is applied without a shell must hold nothing that a shell would expand or run.
    assert not set(re.sub(r"\\.", "", text)) & set("$`'\"()<>|&*?~")
    for name, value in state.env.items():
        assert f"export {name};" in text and is_pieced_from(f"{name}={value}", text)
    return state.env


@parser_of(seeds.SHELL_REPORT)
def shell_report(text):
    state = shell.reported_state(Completed((), 0, text))
    if state is None:
        return None
    assert "PWD" not in state.env
    assert all(name in text and value in text for name, value in state.env.items())
    return state.env


@parser_of(seeds.MODPROBE)
def modprobe_file(text):
    values = counters.values_in_modprobe(text)
    assert len(values) <= text.replace("\\\n", "").count("NVreg_") and all(value >= 0 for value in values)
    return values


@parser_of(*recorded("node", "proc-version"))
def driver_version(text):
    version = bus.parse_driver_version(text)
    assert version is None or (version in text and len(versions.release(version)) > 1)
    return version


@parser_of(*recorded("ncu", "missing-program", "while-another-ncu-idles", "ncu-tmpdir-missing"))
def gpu_message(text):
    found = gpu_messages.recognise(text)
    if found:
        cause, line = found
        assert cause in CAUSES and line and "\n" not in line
    return found


@parser_of(*recorded("ncu", "ncu-version"))
def ncu_version(text):
    version = ncu.parse_version(text)
    assert version is None or f"Version {version}" in text
    return version


@parser_of(*recorded("ncu", "ncu-list-chips"))
def ncu_chips(text):
    chips = ncu.parse_chips(text)
    assert all(chip in text for chip in chips)
    return chips


@parser_of(*recorded("ncu", "profile-ok", "profile-driver-api"))
def probe_counters(text):
    values = probe.counters(Completed((), 0, text))
    if values:
        assert is_pieced_from('"fill', text) and is_pieced_from("Metric Value", text)
    assert all(str(value) in re.sub('[,"\0]', "", text) for value in values.values())
    return values


@parser_of(*recorded("nsys", "nsys-version"))
def nsys_version(text):
    version = nsys.parse_version(text)
    assert version is None or f"version {version}" in text
    return version


@parser_of(*recorded("nsys", "nsys-status-nonroot"))
def nsys_status(text):
    can_sample = nsys.parse_status(text)
    assert not can_sample or "(process-tree): OK" in text or "Sampling Environment: OK" in text
    return can_sample


@parser_of(*recorded("nvcc", "nvcc-version"))
def nvcc_version(text):
    release, version = nvcc.parse_version(text)
    assert (release, version) == (None, None) or f"release {release}, V{version}" in text
    return release


@parser_of(*recorded("nvcc", "nvcc-list-gpu-code"))
def nvcc_targets(text):
    targets = nvcc.parse_targets(text)
    assert list(targets) == sorted(set(targets)) and all(re.search(f"sm_0*{sm}", text) for sm in targets)
    return targets


@parser_of(*recorded("nccl-tests", "nccl-all-reduce", "nccl-all-gather"))
def nccl_table(text):
    table = nccl.parse_table(text)
    assert all(row.size > 0 and str(row.size) in text and row.microseconds >= 0 for row in table.rows)
    assert table.wrong != 0 or "Out of bounds values" in text
    return table.rows


@parser_of(*recorded("nvshmem", "nvshmem-barrier", "nvshmem-barrier-machine-readable"))
def nvshmem_points(text):
    points = nvshmem.parse_points(text)
    assert all(str(point.size) in text and 0 <= point.value < math.inf for point in points)
    return points


@parser_of(*recorded("nvbandwidth", "nvbandwidth-json"))
def nvbandwidth_case(text):
    case = nvbandwidth.parse_case(text, "host_to_device_memcpy_ce")
    assert [bool(case.cells), case.waived, bool(case.problem)].count(True) == 1
    assert all(math.isfinite(value) and '"Passed"' in text for _, _, value in case.cells)
    return case.cells


def valid_samples(samples, text):
    assert samples
    for sample in samples:
        assert math.isfinite(sample.total_ns) and is_pieced_from(sample.kernel, text)
    return samples


@parser_of(*recorded("ncu", "profile-ok", "profile-ok-raw", "profile-ok-text", "spin-summary"))
def ncu_export(text):
    return valid_samples(read_ncu(text, "file"), text)


@parser_of(*recorded("nsys", "nsys-stats-csv", "nsys-stats-text", "nsys-stats-trace-csv"))
def nsys_export(text):
    return valid_samples(read_nsys(text, "file"), text)


SYNTAX = [*"\n\r\0\t \"'\\,.:;|=#%$-()[]{}<>@&*!09", "null", "1e999", "9" * 5000]
# Where in the text, as a share of its length; how much is cut out there; and what is put in.
EDITS = st.tuples(
    st.integers(0, 1000), st.sampled_from([0, 1, 2, 9, 80, 99999]), st.sampled_from(["", *SYNTAX]) | st.text()
)


def damaged(text, edits):
    for thousandths, cut, inserted in edits:
        start = len(text) * thousandths // 1000
        text = text[:start] + inserted + text[start + cut :]
    return text


@pytest.mark.parametrize("parse", PARSERS)
def test_valid_input_gives_a_result(parse):
    assert PARSERS[parse]
    for text in PARSERS[parse]:
        assert parse(text)


@pytest.mark.parametrize("parse", PARSERS)
@given(choice=st.integers(0, 11), edits=st.lists(EDITS, min_size=1, max_size=3))
def test_damaged_input_gives_a_valid_result_or_is_refused(parse, choice, edits):
    texts = PARSERS[parse]
    try:
        parse(damaged(texts[choice % len(texts)], edits))
    except InputError as error:
        assert str(error).startswith("file:")


def test_a_shells_status_that_is_too_long_to_be_one_is_a_failure():
    report = seeds.SHELL_REPORT.replace("0\0LOADED", "9" * 5000 + "\0LOADED")
    assert shell.reported_state(Completed((), 0, report)).status == 1
