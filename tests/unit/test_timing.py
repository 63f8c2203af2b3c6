"""modproof timing, on what users really save."""

import json
import re

import pytest
from lab import put, recording
from lab.in_process import modproof

from modproof.base.errors import InputError
from modproof.timing.compare import compare
from modproof.timing.ncu_export import read_ncu
from modproof.timing.nsys_export import read_nsys
from modproof.timing.samples import Sample

SUMMARY = recording("nsys", "nsys-stats-csv")["stdout"]
# Constructed in the layouts of 2020, from the figures in a question on NVIDIA's forum.
FORUM_NCU = """  add(int, float*), Block Size 256, Grid Size 8, Device 0, 6 invocations
    Metric Name          Metric Unit Minimum    Maximum    Average
    gpu__time_active.avg msecond     1.400000   1.420000   1.409056
  add(int, float*), Block Size 256, Grid Size 4, Device 0, 4 invocations
    gpu__time_active.avg usecond     930.000000 940.000000 933.528000
"""
FORUM_NSYS = """ Time(%)  Total Time (ns)  Instances    Average    Minimum   Maximum          Name
 -------  ---------------  ---------  -----------  -------  ---------  -----------------
   100.0       12,513,663         10  1,251,366.3  950,000  1,450,000  add(int, float *)
"""


def german(text):
    return re.sub(r"(?<=\d)[.,](?=\d)", lambda found: ",."[found[0] == ","], text)


def french(text):
    return re.sub(r"(?<=\d)\.(?=\d)", "\u202f", german(text))


def mean(samples):
    return sum(sample.total_ns for sample in samples) / sum(sample.launches for sample in samples)


def test_the_forum_case(place):
    files = (
        put(place / "ncu.txt", FORUM_NCU.replace("\n", "\r\n").encode("utf-16")),
        put(place / "nsys.txt", FORUM_NSYS),
    )
    text = modproof("timing", *files).stdout
    assert re.search(r"1218\.8 µs +10 +1251\.4 µs +10 +-2\.6%", text)
    assert "warning: ncu measured gpu__time_active.avg" in text and "--clock-control none" in text
    assert (
        json.loads(modproof("timing", *files, "--format", "json").stdout)["kernels"][0]["ncu"]["launches"]
        == 10
    )
    assert modproof("timing", *reversed(files)).returncode == 3


@pytest.mark.parametrize("locale", [str, german, french])
@pytest.mark.parametrize("case", ["spin-auto-units", "spin-text", "spin-summary", "ncu-spin-base-units"])
def test_every_ncu_export_agrees_with_nsys(case, locale):
    (times,) = compare(read_ncu(locale(recording("ncu", case)["stdout"]), "ncu"), read_nsys(SUMMARY, "nsys"))
    assert times.ncu.launches == 10 and abs(times.gap_percent) < 1


@pytest.mark.parametrize(
    "case", ["profile-ok", "profile-ok-raw", "profile-ok-text", "profile-default-sections"]
)
def test_ncus_pages(case):
    (sample,) = read_ncu(recording("ncu", case)["stdout"], "ncu")
    assert sample.kernel == "fill(int *)" and 1000 < sample.total_ns < 4000


TEXT = recording("nsys", "nsys-stats-text")["stdout"]
TRACE = recording("nsys", "nsys-stats-trace-csv")["stdout"]


@pytest.mark.parametrize(
    "text",
    [
        SUMMARY,
        SUMMARY.replace(" (ns)", "").upper(),
        SUMMARY.replace(",", ";"),
        TRACE,
        SUMMARY + TRACE,
        TEXT,
        german(TEXT),
        french(TEXT),
    ],
    ids=["csv", "old", "semicolons", "trace", "both", "text", "german", "french"],
)
def test_every_nsys_export(text):
    samples = read_nsys(text, "nsys")
    assert (sum(sample.launches for sample in samples), mean(samples)) == (10, 1256239.5)


def test_an_ambiguous_number_is_not_guessed():
    text = '"Kernel Name","Metric Name","Metric Unit","Metric Value"\n'
    text += '"k","gpu__time_duration.sum","us","1,409"\n'
    with pytest.raises(InputError, match=r"ncu:2: '1,409' could be 1\.409 or 1409"):
        read_ncu(text, "ncu")
    assert (mean(read_ncu(text, "ncu", ",")), mean(read_ncu(text.replace('"us"', '"nsecond"'), "ncu"))) == (
        1409,
        1409,
    )


def test_kernels_match_by_name_and_overloads_stay_apart():
    ncu = [Sample("void scale<3>(float *)", 1, 1), Sample("copy", 1, 2), Sample("f(int)", 1, 3)]
    nsys = [
        Sample("void scale<(int)3>(float *)", 1, 1),
        Sample("ns::copy(char *)", 1, 2),
        Sample("f(float)", 1, 3),
        Sample("f(char)", 1, 4),
    ]
    assert [times.gap_percent for times in compare(ncu, nsys)] == [0, 0, None, None, None]


def test_nsys_rows_as_a_spreadsheet_leaves_them():
    header = "Name,Time (%),Total Time (ns),Instances\n"
    assert read_nsys(header + "add,100.0%,1.25E+07,10\n", "x") == [Sample("add", 10, 12_500_000)]
    with pytest.raises(InputError, match="x:3: 'n/a' is not a number"):
        read_nsys(header + "add,50,100,10\nmul,50,n/a,10\n", "x")
