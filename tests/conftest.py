import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from lab import LAB
from lab.machines import Machine
from lab.stacks import Stack

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_sessionstart():
    if os.geteuid() != 0 or not (LAB / "easybuild.done").exists():
        pytest.exit("the tests need root and the real components; run scripts/test", returncode=1)
    os.umask(0o022)


def pytest_collection_modifyitems(items):
    """The longest files first, so that the workers end together."""
    items.sort(
        key=lambda item: item.path.stem not in ("test_sweep", "test_release", "test_manual", "test_profiling")
    )


@contextmanager
def _public_folder():
    """One that the checking user can enter, on the lab's filesystem so that hard links work."""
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
