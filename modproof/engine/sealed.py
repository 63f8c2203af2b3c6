"""Runs pytest so that nothing around it can change a verdict: no variable, ini file, conftest or plugin."""

from __future__ import annotations

import dataclasses
import gc
import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pytest

from modproof.base.resources import data_folder
from modproof.engine import plugin
from modproof.engine.recorder import SITE_CHECK_STEPS, Judged, Recorder
from modproof.results.model import Result, Status
from modproof.survey.survey import Survey
from modproof.system.workers import Job, Pool, Unknown

_SEAL = ("-c", os.devnull, "--noconftest", "--import-mode=importlib", "--continue-on-collection-errors")
# Some of these would hide a failure; the rest only cost time.
_UNWANTED = (
    "cacheprovider stepwise terminal terminalprogress capture logging warnings junitxml pastebin doctest "
    "faulthandler unraisableexception threadexception subtests"
)


def judge(survey: Survey, site_files: Sequence[Path]) -> list[Judged]:
    survey.context.progress.begin("judging", 1)
    built_in = sorted(data_folder("checks").glob("test_*.py"))
    if not survey.plan.options.bench:
        built_in = [path for path in built_in if not path.stem.startswith("test_bench")]
    elif survey.plan.options.bench_only:
        built_in = [path for path in built_in if path.stem.startswith(("test_bench", "test_gpus"))]
    judged = list(_run(survey, built_in, None))
    # Each site file has a process of its own: it may hang, crash or exit.
    patience = (SITE_CHECK_STEPS + 1) * survey.session.timeout + 5
    jobs = [Job(tuple[Judged, ...], partial(_run, survey, [path], path), patience) for path in site_files]
    Pool(budget=survey.context.pool.budget).run(jobs)
    for path, job in zip(site_files, jobs):
        if isinstance(job.answer, Unknown):
            found = [
                Judged(Result.of(path.stem, Status.ERROR, job.answer.cause, f"{path}: {job.answer.message}"))
            ]
        else:
            found = list(job.answer)
        taken = {each.result.check for each in judged}
        judged += [_renamed(each, path.stem) if each.result.check in taken else each for each in found]
    return judged


def _renamed(judged: Judged, prefix: str) -> Judged:
    return Judged(dataclasses.replace(judged.result, check=f"{prefix}.{judged.result.check}"), judged.because)


def _run(survey: Survey, files: Sequence[Path], site_file: Path | None) -> tuple[Judged, ...]:
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        del os.environ[name]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    sys.dont_write_bytecode = True
    gc.freeze()  # The survey is large and stays, so the collector need not go through it again and again.
    recorder = Recorder(survey, site_file)
    with tempfile.TemporaryDirectory(dir=survey.session.scratch.top) as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", pytest.PytestWarning)  # Such as a check that returns False.
        warnings.simplefilter("ignore", pytest.PytestDeprecationWarning)
        links = [
            Path(folder, f"test_{number}_{path.stem.replace('.', '_')}.py")
            for number, path in enumerate(files)
        ]
        for link, path in zip(links, files):
            link.symlink_to(path)
        if site_file:
            survey.context.pool.budget.lifeline = None  # The parent watches it.
            os.chdir(folder)
            sys.path.append(str(site_file.parent))  # For its _helper.py files.
        unwanted = [f"-pno:{name}" for name in _UNWANTED.split()]
        places = [f"--rootdir={folder}", f"--confcutdir={folder}", f"--basetemp={folder}/tmp"]
        rewriting = f"--assert={'rewrite' if site_file else 'plain'}"
        try:
            code = pytest.main(
                [*_SEAL, *unwanted, *places, rewriting, *map(str, links)], plugins=[plugin, recorder]
            )
        except SystemExit:
            recorder.broken.append("it exits while being imported")
        else:
            if code not in (
                pytest.ExitCode.OK,
                pytest.ExitCode.TESTS_FAILED,
                pytest.ExitCode.NO_TESTS_COLLECTED,
            ):
                recorder.broken.append(f"pytest stopped early ({getattr(code, 'name', code)})")
        return tuple(recorder.judged())
