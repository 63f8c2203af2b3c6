import os
import signal
from collections import Counter

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_SLOWEST_FILES = (
    "test_month",
    "test_guides",
    "test_sweep",
    "test_release",
    "test_zipapp",
    "test_manual",
    "test_profiling",
    "test_reboots",
    "test_node_only",
    "test_time_limits",
    "test_properties",
)


def pytest_sessionstart():
    os.umask(0o022)
    # A shell starts background jobs with SIGINT ignored, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Puts the slowest files first, so that the workers end together."""
    items.sort(key=lambda item: item.path.stem not in _SLOWEST_FILES)


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    for reason in sorted({report.longrepr[2] for report in skipped}):
        files = Counter(
            report.nodeid.partition("::")[0] for report in skipped if report.longrepr[2] == reason
        )
        terminalreporter.section(f"left out: {reason.removeprefix('Skipped: ')}", sep="-")
        for name, count in sorted(files.items()):
            terminalreporter.line(f"{count:4} in {name}")
