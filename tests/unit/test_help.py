import re

import pytest

from modproof.cli.main import COMMANDS, dispatch


def help_of(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    with pytest.raises(SystemExit):
        dispatch([command, "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_the_usage_is_one_line_and_the_usual_options_are_few(command, capsys, monkeypatch):
    usage, *sections = help_of(command, capsys, monkeypatch).split("\n\n")
    (usual,) = [section for section in sections if "--help" in section]
    assert "\n" not in usage
    assert len(re.findall(r"(?m)^  -", usual)) <= 14


@pytest.mark.parametrize("command", ["check", "sweep"])
def test_rare_options_come_after_the_usual_ones(command, capsys, monkeypatch):
    text = help_of(command, capsys, monkeypatch)
    usual = [text.index(f"  {flag}") for flag in ("--deep", "--quick", "--format", "--store", "--site")]
    rare = [
        text.index(f"  {flag}") for flag in ("--plain-loads", "--probe-busy", "--drain-on", "--templates")
    ]
    assert max(usual) < min(rare)
