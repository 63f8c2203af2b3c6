"""Large input opens in little memory, or is refused with the reason. It never ends in a MemoryError."""

import gzip
import json
import resource
import subprocess
import sys

import pytest
from lab import put
from lab.reports import keep
from lab.world import Visit

from modproof.base.errors import InputError
from modproof.config.site import ModuleSettings, Site

NO_ROOM = "its content does not fit in the 200 MiB of memory"


def in_200_mib(*words):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))

    command = [sys.executable, "-m", "modproof", *map(str, words)]
    return subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)


def report_with(place, nodes):
    """Writes a report. `nodes` gives the JSON of each node's results."""
    with open(place / "report.json", "w") as file:
        file.write('{"schema": 1, "nodes": [')
        for number, results in enumerate(nodes):
            header = f'"node": "n{number}", "started": "2026-01-05T06:00:00Z"'
            file.write(f'{"," * bool(number)}{{{header}, "results": [{results}]}}')
        file.write("]}")
    return place / "report.json"


def loaded(module, message=""):
    return json.dumps({"check": "load", "status": "pass", "module": module, "message": message})


def test_nodes_of_the_same_type_share_their_results_in_a_report(place):
    results = ",".join(loaded(f"m{number}/1", "x" * 100) for number in range(1000))
    done = in_200_mib("report", report_with(place, [results] * 200), "--format", "nagios")
    assert done.stderr == "" and "pass=200000 " in done.stdout


@pytest.mark.parametrize(
    ("results", "why"),
    [
        (lambda: loaded("m/1", "x" * (70 << 20)), "larger than the limit of 66 MiB"),
        (lambda: '{"evidence": [' + "{}," * 5_000_000 + "{}]}", NO_ROOM),
    ],
    ids=["too large", "too many values"],
)
def test_a_report_that_cannot_fit_is_refused(place, results, why):
    done = in_200_mib("report", report_with(place, [results()]))
    assert done.returncode == 3 and f"report.json: {why}" in done.stderr


def test_a_store_file_that_cannot_fit_costs_only_its_node(place):
    run, _ = keep(place / "store", Visit(-1).report(), Visit(-1).report(node="n2"))
    run.write_bytes(gzip.compress(b'{"format":2,"data":[' + b"{}," * 5_000_000 + b"{}]}", 1))
    done = in_200_mib("report", "--store", place / "store", "--format", "nagios")
    assert NO_ROOM in done.stderr and "store-damaged" in done.stdout and "nodes_pass=1 " in done.stdout


def test_nothing_is_stored_that_could_not_be_read_again(place, monkeypatch):
    monkeypatch.setattr("modproof.history.files.MAX_BYTES", 100)
    with pytest.raises(InputError, match=r"cannot write .* larger than the limit"):
        keep(place / "store", Visit(-1).report())


def test_a_trace_with_more_launches_than_fit_is_refused(place):
    ncu = put(place / "ncu.csv", "Kernel Name,Metric Name,Metric Unit,Metric Value\nk,Duration,ns,100\n")
    nsys = put(place / "nsys.csv", "Duration (ns),GrdX,Name\n" + "100,1,k\n" * 1_000_000)
    assert f"nsys.csv: {NO_ROOM}" in in_200_mib("timing", ncu, nsys).stderr


def test_a_site_file_may_have_a_glob_for_each_of_very_many_packages():
    site = Site(modules={f"m{number}/*": ModuleSettings(known_bad=str(number)) for number in range(200_000)})
    assert (site.required_modules(), site.module("m77/1").known_bad) == ([], "77")
