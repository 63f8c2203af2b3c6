"""Each report format, read by a real reader of it, with hostile text in every field."""

import csv
import io
import os
import re
import shutil
import subprocess

import junitparser
import pytest
from lab import LAB, REPOSITORY, put
from lab.command import modproof
from lab.reports import fault, keep, node_report, saved
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families
from selenium import webdriver
from selenium.webdriver.common.by import By

from modproof.render.formats import FORMATS
from modproof.results.model import Result, Status

HOSTILE = '=1+1 <script>document.title="owned"</script> [a](http://x) *b* | `c` "}\\ \x1b[2J\x07\n# d'
PROMTOOL = LAB / "promtool/usr/bin/promtool"


@pytest.fixture
def hostile(place):
    bad = fault("root-missing", HOSTILE, message=HOSTILE)
    own = Result(
        HOSTILE, Status.FAIL, cause=HOSTILE, message=HOSTILE, remedy=HOSTILE, evidence={HOSTILE: HOSTILE}
    )
    return saved(
        place / "r.json",
        node_report(HOSTILE, bad, own, cluster=HOSTILE, toolkits={HOSTILE: HOSTILE}),
        node_report("n2"),
    )


def rendered(path, name):
    done = modproof("report", path, "--format", name)
    assert done.returncode == 2
    return done.stdout


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_has_the_same_exit_code_and_no_terminal_escape(hostile, name):
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", rendered(hostile, name))


def test_markdown(hostile):
    page = MarkdownIt("commonmark").enable("table").render(rendered(hostile, "markdown"))
    assert set(re.findall(r"<(\w+)", page)) <= {
        "h1",
        "h2",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "ul",
        "li",
        "strong",
    }
    assert "[a](http://x) *b* | `c`" in page


def test_csv(hostile):
    rows = list(csv.DictReader(io.StringIO(rendered(hostile, "csv"))))
    assert sum(row["status"] == "fail" for row in rows) == 2
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_junit(hostile):
    suites = list(junitparser.JUnitXml.fromstring(rendered(hostile, "junit").encode()))
    assert sorted((suite.failures, suite.skipped) for suite in suites) == [(0, 1), (2, 0)]
    assert (
        sum(
            isinstance(each, junitparser.Failure)
            for suite in suites
            for case in suite
            for each in case.result
        )
        == 2
    )


def test_nagios(hostile):
    assert re.fullmatch(r"MODPROOF CRITICAL - [^|\n]+ \| (\w+=\d+ ?)+\n", rendered(hostile, "nagios"))


def test_prometheus(hostile):
    text = rendered(hostile, "prometheus")
    subprocess.run([PROMTOOL, "check", "metrics"], input=text, text=True, check=True)
    subprocess.run([PROMTOOL, "check", "rules", REPOSITORY / "contrib/alerts.yml"], check=True)
    families = {each.name: each.samples for each in text_string_to_metric_families(text)}
    assert {each.labels["cause"] for each in families["modproof_faults"]} == {"root-missing", "other"}
    assert set(re.findall(r"modproof_\w+", (REPOSITORY / "contrib/alerts.yml").read_text())) <= set(families)


def test_a_site_overrides_a_template_and_text_stays_text(hostile, place):
    put(place / "own/report.html.j2", "<b>{{ report.nodes[0].cluster }}</b>")
    page = modproof("report", hostile, "--format", "html", "--templates", place / "own").stdout
    assert page.startswith("<b>=1+1 &lt;script&gt;")
    put(place / "own/report.html.j2", "\n{% if %}")
    assert (
        "report.html.j2:2:"
        in modproof("report", hostile, "--format", "html", "--templates", place / "own").stderr
    )


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as opened:
        yield opened


def test_html_in_a_browser(browser, hostile, place):
    browser.get(put(place / "hostile.html", rendered(hostile, "html")).as_uri())
    assert browser.title.startswith("FAIL") and len(browser.find_elements(By.TAG_NAME, "script")) == 1

    nodes = [
        node_report(f"n{number}", counters="closed" if number == 777 else "open") for number in range(1000)
    ]
    keep(place / "store", node_report("n777", age=1), *nodes)
    modproof("report", "--store", place / "store", "--format", "html", "--output", place / "large.html")
    browser.get((place / "large.html").as_uri())

    def shown(selector):
        return [each.text for each in browser.find_elements(By.CSS_SELECTOR, selector) if each.is_displayed()]

    assert shown("h1") == ["✗ FAIL"] and shown(".grid tbody th") == ["n777", "n[0-776,778-999] (999)"]
    assert shown("dd") == [] and browser.find_elements(By.CSS_SELECTOR, "#trend rect title")
    browser.find_element(By.TAG_NAME, "summary").click()
    assert "counters" in shown("dd")
    browser.find_element(By.ID, "filter").send_keys("n500")
    assert (shown(".cause"), shown(".grid tbody th")) == ([], ["n[0-776,778-999] (999)"])
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert len(browser.print_page()) > 1000
