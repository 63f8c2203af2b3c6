"""The pages in man/ are those that the parser gives. scripts/write_man_pages.py writes them again."""

import subprocess
import sys

from lab import REPOSITORY

from modproof.cli.main import COMMANDS


def words_of_pages(folder):
    """Returns only the words of the pages, since each Python lays out a usage line in its own way."""
    return {page.name: page.read_text().split() for page in folder.iterdir()}


def test_each_command_has_a_page_that_is_up_to_date(place):
    subprocess.run([sys.executable, REPOSITORY / "scripts/write_man_pages.py", place], check=True)
    shipped = words_of_pages(REPOSITORY / "man")
    assert set(shipped) == {"modproof.1", *(f"modproof-{command}.1" for command in COMMANDS)}
    assert shipped == words_of_pages(place)


def test_no_text_is_mistaken_for_a_roff_request():
    lines = [line for page in (REPOSITORY / "man").iterdir() for line in page.read_text().splitlines()]
    assert [line for line in lines if line.startswith("'")] == []
