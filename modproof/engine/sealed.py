"""Runs pytest sealed off, so that no variable, ini file, conftest.py or plugin can change a verdict."""

from __future__ import annotations

import gc
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import pytest

from modproof.base.resources import ARCHIVE, data_folder
from modproof.config.check_names import repeated_checks
from modproof.config.plan import Options
from modproof.engine import built_in, plugin
from modproof.engine.archived_checks import ArchivedChecks
from modproof.engine.blame import CheckFindings
from modproof.engine.recorder import Recorder
from modproof.engine.site_ids import WHOLE_FILE, assign_ids
from modproof.engine.site_recorder import TIMEOUTS_PER_CHECK, SiteRecorder
from modproof.results.result import Result, Status
from modproof.survey.survey import Survey
from modproof.system.workers import Job, Pool, Unknown

_SEAL = ("-c", os.devnull, "--noconftest", "--import-mode=importlib", "--continue-on-collection-errors")
# Some of pytest's own plugins would hide a failure, and the rest only cost time.
_UNWANTED_PLUGINS = (
    "cacheprovider stepwise terminal terminalprogress capture logging warnings junitxml pastebin doctest "
    "faulthandler unraisableexception threadexception subtests"
)
# A site's checks may use these plugins. The built-in checks do not, and each takes time to load.
_UNUSED_BY_OUR_CHECKS = (
    "unittest debugging tmpdir legacypath monkeypatch recwarn skipping setuponly setupplan"
)
_NORMAL_ENDINGS = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


def run_built_in_checks(survey: Survey) -> list[CheckFindings]:
    """Runs the checks in checks/ and returns what they find.

    They run in this process, and each fact is gathered when a check first asks for it.
    """
    folder = data_folder("checks")
    names = sorted(file.name for file in folder.iterdir() if fnmatchcase(file.name, "test_*.py"))
    wanted = [name for name in names if _is_asked_for(name, survey.plan.options)]
    words = ["--assert=plain", *_without(_UNUSED_BY_OUR_CHECKS)]
    recorder = Recorder(survey)
    with _away_from_the_working_folder():
        if ARCHIVE:
            _run_pytest([*words, os.devnull], "/", recorder, built_in, ArchivedChecks(wanted))
        else:
            # We pass the folder and ignore files in it. Given files, pytest would scan the folder for each.
            words += [f"--ignore={folder / name}" for name in names if name not in wanted]
            _run_pytest([*words, str(folder)], str(folder), recorder, built_in)
    return recorder.findings()


@contextmanager
def _away_from_the_working_folder() -> Iterator[None]:
    """Changes to / for the duration of the block.

    pytest returns to the working folder by its name. That fails if the folder was removed, is covered by a
    mount, or we may not enter it.
    """
    try:
        handle = os.open(".", os.O_PATH)
    except OSError:
        handle = os.open("/", os.O_PATH)
    os.chdir("/")
    try:
        yield
    finally:
        os.fchdir(handle)
        os.close(handle)


def run_site_checks(survey: Survey, files: Sequence[Path]) -> list[CheckFindings]:
    """Runs a site's checks and returns what they find.

    Each file runs in its own process, since it may hang, crash or exit.
    """
    if not files:
        return []
    _ = survey.gpus, survey.stack  # Gather these now, so that each process need not gather them again.
    survey.context.progress.begin("running the site's checks", len(files))
    timeout = (TIMEOUTS_PER_CHECK + 1) * survey.session.timeout + 5
    jobs = [Job(tuple[CheckFindings, ...], partial(_run_site_file, survey, path), timeout) for path in files]
    answers = Pool(budget=survey.context.pool.budget).run(jobs, survey.context.progress.advance)
    by_file = []
    for path, job in zip(files, jobs):
        found = answers[job]
        if isinstance(found, Unknown):
            found = (
                CheckFindings.of(
                    Result.of(WHOLE_FILE, Status.ERROR, found.cause, f"{path}: {found.message}")
                ),
            )
        by_file.append((path, found))
    return assign_ids(by_file)


def _is_asked_for(file_name: str, options: Options) -> bool:
    """Returns whether this file of built-in checks runs with these options."""
    if file_name.startswith("test_bench"):
        return options.bench
    # A benchmark that cannot run is blamed on the GPUs and the driver, so those are checked too.
    return file_name == "test_gpus.py" or not options.bench_only


def _run_site_file(survey: Survey, path: Path) -> tuple[CheckFindings, ...]:
    """Runs one file of a site's checks. It is called in a worker, so it may change the process's state."""
    survey.context.pool.budget.lifeline = None  # The parent process already watches it.
    os.umask(0o002)  # In a work folder, the check and the user can then change each other's files.
    sys.path.append(str(path.parent))  # The file may import _helper.py files beside it.
    recorder = SiteRecorder(survey, path)
    for name in repeated_checks(path):
        recorder.note_broken(f"{name} is defined twice, so the first never runs")
    with tempfile.TemporaryDirectory(dir=survey.session.scratch.top) as folder:
        os.chdir(folder)
        # pytest gets a link to the file, so that it reads nothing else in the site's folder.
        link = Path(folder, f"test_{path.stem.replace('.', '_')}.py")
        link.symlink_to(path)
        # Whatever pytest still makes itself, as for `tmpdir_factory`, is removed with the folder.
        _run_pytest(["--assert=rewrite", f"--basetemp={folder}/tmp", str(link)], folder, recorder)
    return tuple(recorder.findings())


def _without(plugins: str) -> list[str]:
    return [f"-pno:{name}" for name in plugins.split()]


def _run_pytest(arguments: Sequence[str], folder: str, recorder: Recorder, *more_plugins: object) -> None:
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        del os.environ[name]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    sys.dont_write_bytecode = True
    gc.freeze()  # The objects that exist now last the whole run, so the garbage collector can skip them.
    unwanted = _without(_UNWANTED_PLUGINS)
    words = [*_SEAL, *unwanted, f"--rootdir={folder}", f"--confcutdir={folder}", *arguments]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", pytest.PytestWarning)  # Such as a check that returns False.
        warnings.simplefilter("ignore", pytest.PytestDeprecationWarning)
        try:
            code = pytest.main(words, plugins=[plugin, recorder, *more_plugins])
        except SystemExit:
            recorder.note_broken("it exits while being imported")
            return
    if code not in _NORMAL_ENDINGS:
        recorder.note_broken(f"pytest stopped early ({getattr(code, 'name', code)})")
