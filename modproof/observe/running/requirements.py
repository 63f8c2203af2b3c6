"""Compares the requirements that a module's Python distributions declare with what its Python finds."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from modproof.base.text import some
from modproof.observe.running.distributions import Distribution, distributions_in
from modproof.observe.running.failures import Failure
from modproof.observe.running.python_packages import PythonFolder
from modproof.observe.running.runner import Runner
from modproof.observe.running.trial import Outcome, Trial
from modproof.observe.search_path import names_in
from modproof.results.check_ids import Check

# Prints the search path, and the values that a requirement's condition may test.
_QUERY_SCRIPT = """import json, platform, sys
print(json.dumps([sys.path, dict(
    python_version="%d.%d" % sys.version_info[:2],
    python_full_version=platform.python_version(),
    implementation_version=platform.python_version(),
    implementation_name=platform.python_implementation().lower(),
    platform_python_implementation=platform.python_implementation(),
)]))"""


@dataclass(frozen=True)
class DeclaredRequirements:
    """The module's own distributions that have requirements, and the Python that runs them."""

    python: str
    distributions: tuple[Distribution, ...]

    def trial_for(self, distribution: Distribution) -> Trial:
        """Returns a trial that represents the comparison in the report.

        Its command is never run. A user can run it to see the same problem.
        """
        return Trial(
            Check.PYTHON_REQUIREMENTS, distribution.name, f"{self.python} -m pip check", is_own=False
        )


def declared_requirements(packages: Sequence[PythonFolder]) -> list[DeclaredRequirements]:
    """Returns the distributions that have requirements, grouped by their folder of packages."""
    declared = []
    for folder in packages:
        with_requirements = [each for each in folder.own_distributions() if _binding_requirements(each)]
        if with_requirements and folder.python:
            declared.append(DeclaredRequirements(folder.python, tuple(with_requirements)))
    return declared


def compare_requirements(
    declared: DeclaredRequirements, runner: Runner, env: Mapping[str, str]
) -> tuple[Outcome, ...]:
    """Compares each distribution's requirements with what is installed, and returns an outcome for each.

    It runs in a worker that is inside the sandbox.
    """
    with runner.empty_folder() as folder:
        done = runner.run(f"{declared.python} -c '{_QUERY_SCRIPT}'", env, folder).done
    try:
        search_path, markers = json.loads(done.stdout.strip().rpartition("\n")[2])
    except (ValueError, TypeError):
        why = f"{declared.python} {done.complaint}"
        return tuple(Outcome(declared.trial_for(each), not_judged=why) for each in declared.distributions)
    python = _Python([folder for folder in search_path if folder], markers, declared.distributions)
    outcomes = []
    for distribution in declared.distributions:
        unmet = list(python.unmet_requirements(distribution))
        failure = Failure(f"requires {some(unmet, 2)}") if unmet else None
        outcomes.append(Outcome(declared.trial_for(distribution), failure))
    return tuple(outcomes)


def _binding_requirements(distribution: Distribution) -> list[Requirement]:
    """Returns the requirements to compare. There are none if conda or the OS installed the distribution."""
    return [] if distribution.is_by_a_package_manager else distribution.requirements()


class _Python:
    """What one Python has installed."""

    def __init__(
        self, search_path: Sequence[str], markers: Mapping[str, str], own: Sequence[Distribution]
    ) -> None:
        self._search_path = search_path
        self._markers = {**markers, "extra": ""}
        self._own = {distribution.name for distribution in own}
        self._installed: dict[str, Distribution] = {}
        for folder in reversed(search_path):
            self._installed.update(distributions_in(folder))

    def unmet_requirements(self, top: Distribution) -> Iterator[str]:
        """Yields a description of each requirement that is not met.

        It also follows the requirements of the dependencies that are installed in the same folder.
        """
        waiting, seen = [top], set(self._own)
        for distribution in waiting:  # The list grows as it is read.
            through = "" if distribution is top else f" through {distribution.name}"
            for requirement in filter(self._applies, _binding_requirements(distribution)):
                found = self._installed.get(canonicalize_name(requirement.name))
                if found is None:
                    if not self._has_files_of(requirement.name):
                        yield f"{requirement.name}{through}, which is not installed"
                elif not _satisfies(found.version, requirement):
                    yield f"{requirement.name}{requirement.specifier}{through}, and gets {found.version}"
                elif found.name not in seen and found.folder == top.folder:
                    seen.add(found.name)
                    waiting.append(found)

    def _applies(self, requirement: Requirement) -> bool:
        try:
            return not requirement.marker or requirement.marker.evaluate(self._markers)
        except (UndefinedComparison, UndefinedEnvironmentName, InvalidVersion):
            return False

    def _has_files_of(self, name: str) -> bool:
        """Returns whether a package's files are there. Some have no metadata, such as CMake builds."""
        wanted = name.lower().replace("-", "_")
        entries = (entry for folder in self._search_path for entry in names_in(folder))
        return any(entry.lower().partition(".")[0] == wanted for entry in entries)


def _satisfies(version: str, requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(Version(version.replace("_", "+")), prereleases=True)
    except InvalidVersion:
        return True
