"""The manual's examples work, and it leaves no key or cause out.

Blocks marked `sh` run on a node of the test cluster. The installs are test_release's.
"""

import dataclasses
import re
import shutil
import subprocess
from pathlib import Path
from typing import get_args

import pytest
from lab import REPOSITORY, put, recording
from lab.clusters import running_cluster
from lab.command import MODPROOF, modproof
from lab.manual import PAGES, blocks

from modproof.base.records import field_types
from modproof.config.site import Site, parse_site


@pytest.fixture(scope="module")
def cluster(shared_place):
    with running_cluster(shared_place) as cluster:
        output = put(
            shared_place / "nvbandwidth.json", recording("nvbandwidth", "nvbandwidth-json")["stdout"]
        )
        put(cluster.stack.add("nvbandwidth/0.8") / "bin/nvbandwidth", f"#!/bin/sh\ncat {output}\n")
        put(shared_place / "bin/ssh", f'#!/bin/sh\nexec /usr/bin/ssh -F {shared_place}/ssh "$@"\n', 0o755)
        yield cluster


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "sh")], ids=lambda page: page.name)
def test_the_commands_run(cluster, place, page):
    put(place / "ncu.csv", recording("ncu", "spin-auto-units")["stdout"])
    put(place / "nsys.csv", recording("nsys", "nsys-stats-csv")["stdout"])
    put(place / "etc/checks/site.py", "".join(blocks(page, "python")))
    shutil.copy(REPOSITORY / "conftest.py", place)
    shutil.copytree(REPOSITORY / "checks", place / "checks")
    script = "".join(blocks(page, "sh")).replace("/shared/modproof", f"{place}/store")
    script = f"cd {place}\n{script}".replace("/etc/modproof", f"{place}/etc")
    env = {
        **cluster.env,
        "PATH": f"{cluster.top}/bin:{Path(MODPROOF).parent}:{cluster.env['PATH']}",
        "MODPROOF_SITE": str(cluster.site()),
    }
    words = [*cluster.on("ra4-2"), "bash", "-exc", script]
    done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_site_files_parse_and_links_lead_somewhere(page):
    assert all(parse_site(text, page) != Site() for text in blocks(page, "yaml"))
    for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / target).read_text())
            assert anchor in [each.strip("`").lower().replace(" ", "-") for each in headings]


def keys_of(kind):
    fields = field_types(kind) if dataclasses.is_dataclass(kind) else {}
    return {key for each in (*fields.values(), *get_args(kind)) for key in keys_of(each)} | set(fields)


def test_every_key_of_the_site_file_is_described():
    described = set(re.findall(r"`(\w+)`", (REPOSITORY / "docs/site-file.md").read_text()))
    assert keys_of(Site) - described == {"_text"}


def test_every_check_is_described():
    names = re.findall(r"def test_(\w+)", "".join(map(Path.read_text, REPOSITORY.glob("checks/test_*.py"))))
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_page_of_causes_is_the_catalogue():
    assert (REPOSITORY / "docs/causes.md").read_text() == modproof("explain").stdout
