"""The tests here run real module systems, toolkits and schedulers, and need root."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from lab import LAB, component, leave_out
from lab.install import installed_copy
from lab.machines import Machine
from lab.stacks import Stack


@pytest.fixture(scope="session", autouse=True)
def installed():
    if os.geteuid() != 0:
        leave_out("root")
    with installed_copy(component("dependencies")), pytest.MonkeyPatch.context() as patch:
        patch.chdir("/")  # The checkout may lie in a folder that test nodes hide.
        yield


@contextmanager
def _public_folder():
    """Makes a folder that the checking user can enter, on the lab's filesystem so that hard links work."""
    top = Path(tempfile.mkdtemp(prefix="test-", dir=LAB))
    top.chmod(0o755)
    try:
        yield top
    finally:
        shutil.rmtree(top)


@pytest.fixture
def place():
    with _public_folder() as top:
        yield top


@pytest.fixture(scope="module")
def shared_place():
    with _public_folder() as top:
        yield top


@pytest.fixture
def stack(place):
    return Stack(place / "apps")


@pytest.fixture
def machine(place):
    return Machine(place / "machine")
