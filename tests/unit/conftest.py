"""The tests here need nothing but the project's Python environment."""

import pytest


@pytest.fixture
def place(tmp_path):
    return tmp_path


@pytest.fixture(autouse=True)
def no_site_file_of_this_machine(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("MODPROOF_TRACEBACK", "1")
    monkeypatch.delenv("MODPROOF_SITE", raising=False)
    monkeypatch.setattr("modproof.config.site.DEFAULT_PATH", tmp_path_factory.getbasetemp() / "no-site.yaml")
