"""The docs page as a site publishes it, and the catalogue."""

import csv
import dataclasses
import io
import json

from lab.in_process import modproof
from lab.pages import visible_text
from lab.reports import HOSTILE, fault, installed, keep, node_report, node_with, saved, silence
from markdown_it import MarkdownIt

from modproof.results.result import Key, Result, Status

CATALOGUE = ("--sections", "catalogue")


def catalogue(*source):
    data = json.loads(modproof("docs", *source, *CATALOGUE, "--format", "json").stdout)
    return {each["module"]: each for each in data["clusters"][0]["catalogue"]}


def test_the_page_is_complete_with_no_site_file(place):
    page = modproof("docs", saved(place / "r.json", node_report())).stdout
    for words in (
        "NVIDIA's profiler for CUDA kernels",
        "(https://docs.nvidia.com/nsight-compute/NsightComputeCli/index.html)",
        "To profile on Hopper GPUs (H100), use CUDA 12.6 or later.",
        "srun --gres=gpu:H100:1 --nodelist=ra8-3 --pty bash -l",
        "\nncu --launch-count 10 ./program",
        "#SBATCH --nodelist=ra8-3\n\nmodule load CUDA/12.6.0",
        "ssh ra8-3 nvidia-smi -L",
        "Application Executable",
    ):
        assert words in page


def test_a_section_with_nothing_to_say_is_left_out(place):
    closed = modproof("docs", saved(place / "r.json", node_report(counters="closed"))).stdout
    assert "does not work" in closed and "## Nodes where" not in closed and "## Profiling a" not in closed
    assert modproof("docs", place / "r.json", "--sections", "cpu,module-use").stdout == ""


def test_a_cluster_with_no_cuda_gets_no_page_from_the_inventory(place):
    assert modproof("docs", saved(place / "r.json", node_report(toolkits={}, gpus=()))).stdout == ""


def test_every_visible_module_is_listed(place):
    *solver, code = installed(
        "Solver/2", parents=("GCC/13", "MPI/4"), description="Solves", code={"cubins": []}
    )
    code = dataclasses.replace(code, evidence={"runs": {"H100": "jit", "V100": "does-not-run"}})
    broken = fault("root-missing", "Old/1", check="paths")
    blocked = Result(
        "programs", Status.BLOCKED, "Above/1", cause="root-missing", blocked_by=Key("paths", "Old/1")
    )
    modules = (
        solver,
        code,
        installed("Secret/1", hidden=True),
        "Old/1",
        "Above/1",
        "Mixed/1",
        broken,
        blocked,
    )
    here = node_with(*modules, fault("root-missing", "Mixed/1", check="paths"))
    report = saved(place / "r.json", here, node_with(*modules, name="n2"))
    page = modproof("docs", report, *CATALOGUE).stdout
    loads = "module load GCC/13 && module load MPI/4 && module load Solver/2"
    assert f"| Solver | 2 | `{loads}` | loads and links | H100 (by JIT) | Solves |" in page
    assert "| broken on n1 |" in page and "Secret" not in page
    assert [catalogue(report)[name]["state"] for name in ("Old/1", "Above/1")] == ["broken", "broken"]


def test_an_inconclusive_night_changes_nothing_and_a_deep_fault_stays_open(place):
    deep = fault("import-failed", "App/1", check="package-imports")
    runs = [
        node_with("App/1", deep, name="ra8-3", age=1, deep=True),
        node_with("App/1", name="ra8-3", age=0.5),
    ]
    keep(place / "store", *runs, silence(0))
    assert catalogue("--store", place / "store")["App/1"]["state"] == "broken"


def test_it_needs_a_report():
    assert modproof("docs", *CATALOGUE).returncode == 3


def test_a_description_stays_text(place):
    report = saved(place / "r.json", node_with(installed("A/1", description=HOSTILE)))
    page = MarkdownIt("commonmark").enable("table").render(modproof("docs", report, *CATALOGUE).stdout)
    assert "<script" not in page and "[a](http://x) *b* | `c`" in visible_text(page)
    assert "<script>document" not in modproof("report", report, "--format", "html").stdout
    rows = csv.DictReader(io.StringIO(modproof("docs", report, *CATALOGUE, "--format", "csv").stdout))
    assert next(rows)["description"].startswith("'=1+1")
