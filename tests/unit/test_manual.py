"""The manual leaves no key, check or cause out, and its links and site files are valid."""

import dataclasses
import re
from pathlib import Path
from typing import get_args

import pytest
from lab import REPOSITORY
from lab.in_process import modproof
from lab.manual import GUIDES, PAGES, REFERENCE, blocks

from modproof import __version__
from modproof.base.records import field_types
from modproof.config.site import Site, parse_site
from modproof.results.check_ids import Check


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_site_files_parse_and_links_lead_somewhere(page):
    assert all(parse_site(text, page) != Site() for text in blocks(page, "yaml"))
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_and_the_guides_are_short():
    assert sum(len(page.read_text().split()) for page in (REPOSITORY / "README.md", *GUIDES)) < 8000


def test_every_page_is_in_an_index():
    readme, index = (
        (REPOSITORY / "README.md").read_text(),
        (REPOSITORY / "docs/reference/README.md").read_text(),
    )
    assert [page.name for page in GUIDES if f"(docs/{page.name})" not in readme] == []
    assert [page.name for page in REFERENCE if f"({page.name})" not in index] == ["README.md"]


def test_the_version_heads_the_changelog_and_is_in_no_other_page_or_script():
    assert re.search(r"(?m)^## (.*)", (REPOSITORY / "CHANGELOG.md").read_text())[1] == __version__
    files = [
        *PAGES,
        *(path for name in ("contrib", "scripts", "man") for path in (REPOSITORY / name).iterdir()),
    ]
    version = re.compile(rf"(?<![\d.]){re.escape(__version__)}")
    named_in = [path.name for path in files if path.is_file() and version.search(path.read_text())]
    assert named_in == ["CHANGELOG.md"]


def keys_of(kind):
    fields = field_types(kind) if dataclasses.is_dataclass(kind) else {}
    return {key for each in (*fields.values(), *get_args(kind)) for key in keys_of(each)} | set(fields)


def test_every_key_of_the_site_file_is_described():
    described = set(re.findall(r"`(\w+)`", (REPOSITORY / "docs/reference/site-file.md").read_text()))
    assert keys_of(Site) - described == {"_text"}


def test_every_check_is_described():
    source = "".join(map(Path.read_text, REPOSITORY.glob("checks/test_*.py")))
    names = [getattr(Check, name.upper()) for name in re.findall(r"def test_(\w+)", source)]
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_page_of_causes_is_the_catalogue():
    assert (REPOSITORY / "docs/reference/causes.md").read_text() == modproof("explain").stdout
