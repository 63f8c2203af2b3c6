"""Reports and pages in the programs that people read them with: Chromium, promtool and pandoc."""

import os
import shutil
import subprocess

import mwparserfromhell
import pytest
from lab import REPOSITORY, component, put
from lab.command import modproof
from lab.pages import EVERY_SECTION, assert_a_table_and_no_markup_from_outside, report_with_a_hostile_module
from lab.reports import hostile_report, keep, node_report
from selenium import webdriver
from selenium.webdriver.common.by import By


def test_prometheus_accepts_the_metrics_and_the_alerts(place):
    promtool = component("promtool") / "usr/bin/promtool"
    metrics = modproof("report", hostile_report(place), "--format", "prometheus").stdout
    assert "modproof_faults" in metrics
    subprocess.run([promtool, "check", "metrics"], input=metrics, text=True, check=True)
    subprocess.run([promtool, "check", "rules", REPOSITORY / "contrib/alerts.yml"], check=True)


def test_a_wiki_sees_a_table_and_no_markup_from_outside(place):
    text = modproof(
        "docs", report_with_a_hostile_module(place), "--format", "mediawiki", *EVERY_SECTION
    ).stdout
    tree = mwparserfromhell.parse(text)
    assert not (tree.filter_templates() or tree.filter_wikilinks() or tree.filter_external_links())
    page = subprocess.check_output(["pandoc", "-f", "mediawiki", "--wrap=none"], input=text, text=True)
    assert_a_table_and_no_markup_from_outside(page)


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


def test_html_in_a_browser(browser, place):
    browser.get(
        put(
            place / "hostile.html", modproof("report", hostile_report(place), "--format", "html").stdout
        ).as_uri()
    )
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
