"""The manual's pages, and the examples in them."""

import re

from lab import REPOSITORY

GUIDES = sorted(REPOSITORY.glob("docs/*.md"))
REFERENCE = sorted(REPOSITORY.glob("docs/reference/*.md"))
PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *GUIDES, *REFERENCE]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
