"""Names that sites script against. Each list in data/contract.json may grow, and never shrink."""

import argparse
import ast
import dataclasses
import json
import re
from pathlib import Path
from typing import get_args

import jinja2
import pytest
from lab import DATA, REPOSITORY
from lab.in_process import modproof
from lab.reports import fault, keep, node_report

from modproof import api
from modproof.base.records import field_types
from modproof.cli.main import build_parser
from modproof.config.site import Site
from modproof.results.causes import CAUSES
from modproof.results.check_ids import Check
from modproof.results.result import Status
from modproof.results.verdict import EXIT_CODES

RELEASED = json.loads((DATA / "contract.json").read_text())
CHECK_IDS = {value for name, value in vars(Check).items() if name.isupper()}


def command_lines():
    """Yields each command, flag and choice, as in 'check --format json'."""
    (commands,) = [
        action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction)
    ]
    for command, parser in commands.choices.items():
        yield command
        for action in parser._actions:
            for flag in action.option_strings or [action.metavar or action.dest]:
                yield f"{command} {flag}"
                yield from (f"{command} {flag} {choice}" for choice in action.choices or ())


def site_keys(kind=Site, prefix=""):
    if dataclasses.is_dataclass(kind):
        for name, field_type in field_types(kind).items():
            if not name.startswith("_"):
                yield f"{prefix}{name}"
                yield from site_keys(field_type, f"{prefix}{name}.")
    for argument in get_args(kind):
        yield from site_keys(argument, prefix)


def json_paths(value, prefix=""):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{prefix}{key}"
            yield from json_paths(item, f"{prefix}{key}.")
    elif isinstance(value, list):
        for item in value:
            yield from json_paths(item, prefix)


def attribute_paths(value, prefix, depth=3):
    """Yields the keys, fields and properties that a template can reach, each after its owner's name."""
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from attribute_paths(item, prefix, depth)
        return
    if isinstance(value, dict):
        members = value
    elif dataclasses.is_dataclass(value):
        names = [name for name in dir(value) if not name.startswith("_")]
        members = {name: getattr(value, name) for name in names if not callable(getattr(value, name))}
    else:
        return
    for name, member in members.items():
        if isinstance(name, str) and name.isidentifier():
            yield f"{prefix}.{name}"
            if depth:
                yield from attribute_paths(member, name, depth - 1)


def words_in_source():
    for path in (*REPOSITORY.glob("modproof/**/*.py"), *REPOSITORY.glob("checks/*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
            elif isinstance(node, ast.keyword):
                yield node.arg


def api_names():
    for name in api.__all__:
        yield name
        owner = getattr(api, name)
        if isinstance(owner, type):
            members = {*dir(owner), *getattr(owner, "__annotations__", ())}
            yield from (f"{name}.{member}" for member in members if not member.startswith("_"))


@pytest.fixture
def store(place):
    broken = fault("root-missing", "zlib/1.3")
    figures = [{"name": "host_to_device", "cell": "GPU 0", "value": 50.0, "unit": "GB/s"}]
    slow = dataclasses.replace(fault("bench-slow", check="bench_link"), evidence={"figures": figures})
    keep(place / "store", node_report(age=1), node_report("ra8-3", broken, slow))
    (place / "site.yaml").write_text("waivers: [{module: Gone/1, reason: old, until: 2999-01-01}]")
    return ["--store", str(place / "store"), "--site", str(place / "site.yaml")]


def output_names(store):
    for words in (["report", *store], ["docs", *store], ["list"]):
        yield from json_paths(json.loads(modproof(*words, "--format", "json").stdout), f"{words[0]}: ")
    for command in ("report", "docs"):
        yield f"{command}: " + modproof(command, *store, "--format", "csv").stdout.splitlines()[0]
    for metric, labels in re.findall(
        r"(?m)^(\w+)(.*)", modproof("report", *store, "--format", "prometheus").stdout
    ):
        yield from (f"{metric} {label}" for label in re.findall(r"(\w+)=", labels))
    yield from re.findall(r"\w+=", modproof("report", *store, "--format", "nagios").stdout)


def template_names(store, monkeypatch):
    names, render = set(), jinja2.Template.render

    def recording_render(template, values):
        names.update(attribute_paths(values, template.name.partition(".")[0]))
        names.update(f"| {name}" for name in template.environment.filters.keys() - jinja2.filters.FILTERS)
        return render(template, values)

    monkeypatch.setattr(jinja2.Template, "render", recording_render)
    modproof("report", *store, "--format", "html")
    modproof("docs", *store, "--sections", "versions,module-use,nodes,tmpdir,gui,cpu,clusters,jobs")
    return names


def lost(topic, names):
    return sorted(set(RELEASED[topic]) - set(names))


def test_commands_and_flags():
    assert lost("command lines", command_lines()) == []


def test_statuses_and_exit_codes():
    assert lost("statuses", [status.value for status in Status]) == []
    assert {status.value: code for status, code in EXIT_CODES.items()} == RELEASED["exit codes"]


def test_causes():
    assert lost("causes", CAUSES) == []


def test_check_ids():
    assert lost("check ids", CHECK_IDS) == []


def test_a_new_check_id_can_rename_no_sites_check():
    assert [name for name in CHECK_IDS - set(RELEASED["check ids"]) if "-" not in name] == []


def test_evidence_keys():
    assert lost("evidence keys", words_in_source()) == []


def test_site_file_keys():
    assert lost("site keys", site_keys()) == []


def test_the_api_for_site_checks():
    assert lost("api", api_names()) == []


def test_the_plugin_path():
    assert RELEASED["plugin"] in (REPOSITORY / "conftest.py").read_text()
    assert Path(REPOSITORY, *RELEASED["plugin"].split(".")).with_suffix(".py").is_file()


def test_json_keys_columns_and_metrics(store):
    assert lost("output", output_names(store)) == []


def test_what_templates_see(store, monkeypatch):
    assert lost("templates", template_names(store, monkeypatch)) == []
