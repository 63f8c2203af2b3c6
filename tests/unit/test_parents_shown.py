"""One name under several parents gives rows that a reader can distinguish."""

from dataclasses import replace

import pytest
from lab.reports import fault, node_report

from modproof.compliance.summary.overview import Overview
from modproof.render import pages, text
from modproof.results.report import Report, Toolkit
from modproof.results.result import Result, Status

PARENTS = [("GCC/12",), ("GCC/13",), ("GCC/13", "MPI/4")]
FORMATS = [
    text.render,
    lambda view: pages.render_markdown(view, None),
    lambda view: pages.render_html(view, None),
]


def shown(render, node):
    return "".join(render(Overview(Report((node,))))).replace("\\", "")


@pytest.mark.parametrize("render", FORMATS, ids=["text", "markdown", "html"])
def test_a_finding_names_the_parents(render):
    faults = [replace(fault("modulefile-error", "App/1"), parents=parents) for parents in PARENTS]
    assert "App/1 (under GCC/12, GCC/13, GCC/13 + MPI/4): it is so" in shown(
        render, node_report("n1", *faults)
    )


@pytest.mark.parametrize("render", FORMATS, ids=["text", "markdown", "html"])
def test_the_toolkit_table_names_the_parents(render):
    profiles = [Result("profile", Status.PASS, "CUDA/12", gpu=0, parents=parents) for parents in PARENTS]
    toolkits = [Toolkit("CUDA/12", parents=parents) for parents in PARENTS]
    node = replace(node_report("n1", *profiles), toolkits=(*toolkits, Toolkit("CUDA/13", parents=PARENTS[0])))
    page = shown(render, node)
    for parents in PARENTS:
        assert page.count(f"CUDA/12 (under {' + '.join(parents)})") == 1
    assert "CUDA/13 (under" not in page
