"""The ways in which a check reports what it found. A check that returns without a problem has passed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NoReturn, TypeVar

from modproof.observe.installs.install import Install
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.gpus.devices import GpuFacts, NodeGpus
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.system.workers import Unknown

T = TypeVar("T")
# The results that can explain why a GPU is missing.
GPU_RESULTS = (Key(Check.DRIVER), Key(Check.DEVICE_FILES), Key(Check.GPUS))


class Problems:
    """Collects the problems of one built-in check. The check continues after each problem."""

    def __init__(self) -> None:
        self.found: list[Problem] = []

    def add(self, problem: Problem) -> None:
        """Records a problem, unless the same one is already recorded."""
        if problem not in self.found:
            self.found.append(problem)

    def fail(
        self, cause: Cause, message: str, because: Iterable[Key] = (), parts: Iterable[str] = ()
    ) -> None:
        """Records that something is wrong."""
        self.add(Problem(Status.FAIL, cause, message, tuple(because), parts=tuple(parts)))

    def warn(
        self, cause: Cause, message: str, because: Iterable[Key] = (), parts: Iterable[str] = ()
    ) -> None:
        """Records that something works, but differs from what is expected or will break."""
        self.add(Problem(Status.WARN, cause, message, tuple(because), parts=tuple(parts)))

    def error(
        self, cause: Cause, message: str, because: Iterable[Key] = (), parts: Iterable[str] = ()
    ) -> None:
        """Records that the check could not find something out."""
        self.add(Problem(Status.ERROR, cause, message, tuple(because), parts=tuple(parts)))

    def add_parts(self, cause: Cause, parts: Iterable[str]) -> None:
        """Adds parts, such as the names of more broken programs, to the first problem with this cause."""
        for position, problem in enumerate(self.found):
            if problem.cause == cause:
                self.found[position] = replace(problem, parts=(*problem.parts, *parts))
                return

    def add_all(self, problems: Iterable[Problem], because: Iterable[Key] = ()) -> None:
        """Records each of these problems, with the results that may explain them."""
        because = tuple(because)
        for problem in problems:
            self.add(replace(problem, because=because))


class CheckEnded(Exception):
    """Ends a check that cannot continue. The problems that it recorded earlier still count."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(f"{problem.cause}: {problem.message}")
        self.problem = problem


def end_with_failure(cause: Cause, message: str, because: Iterable[Key] = ()) -> NoReturn:
    """Ends the check with a failure after which nothing more can be checked."""
    raise CheckEnded(Problem(Status.FAIL, cause, message, tuple(because)))


def end_with_error(cause: Cause, message: str, because: Iterable[Key] = ()) -> NoReturn:
    """Ends the check with an error, which means that it could not find out whether all is well."""
    raise CheckEnded(Problem(Status.ERROR, cause, message, tuple(because)))


def not_applicable(cause: Cause, message: str, because: Iterable[Key] = ()) -> NoReturn:
    """Ends the check because it does not apply here."""
    raise CheckEnded(Problem(Status.NOT_APPLICABLE, cause, message, tuple(because)))


def blocked(message: str, *because: Key) -> NoReturn:
    """Ends a check that cannot run because of other results.

    The report shows it as `blocked` by one of them. If none of them is a fault, it is an error, never a pass.
    """
    end_with_error(Cause.NOT_REACHED, message, because)


def known(fact: T | Unknown) -> T:
    """Returns the fact, or ends the check with an error if it could not be observed."""
    if isinstance(fact, Unknown):
        end_with_error(fact.cause, fact.message)
    return fact


def require_install(module: ModuleFacts) -> Install:
    """Returns the module's install, or blocks the check if it does not load or its software is gone."""
    if not module.loaded:
        blocked("it does not load", module.key(Check.LOAD))
    if not module.is_present:
        blocked("its software is missing or unreadable", module.key(Check.PATHS))
    return module.seen_install


def require_gpus(gpus: NodeGpus) -> list[GpuFacts]:
    """Returns the GPUs that this run may use, or ends the check with the reason that there is none."""
    if not gpus.all:
        not_applicable(Cause.NO_GPU, "no NVIDIA GPU", because=[Key(Check.GPUS)])
    if all(gpu.why_untested for gpu in gpus.all):
        not_applicable(Cause.GPU_UNTESTED, gpus.all[0].why_untested)
    if not gpus.usable:
        blocked("the driver shows no GPU", *GPU_RESULTS)
    return gpus.usable


def require_gpu(gpu: GpuFacts) -> None:
    """Ends the check unless the driver shows this GPU, and this run may use it."""
    if gpu.why_untested:
        not_applicable(Cause.GPU_UNTESTED, gpu.why_untested)
    if not gpu.device:
        blocked("the driver does not show this GPU", *GPU_RESULTS)
