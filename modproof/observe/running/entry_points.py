"""Makes the trials that import a Python distribution's commands, and its plug-ins for other software."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from modproof.observe.installs.software.programs import Importance, examine
from modproof.observe.running.distributions import Distribution, EntryPoint
from modproof.observe.running.own_files import OwnFiles
from modproof.observe.running.python_packages import PythonFolder
from modproof.observe.running.trial import Trial, script_to_write
from modproof.results.check_ids import Check

_COMMAND_GROUPS = ("console_scripts", "gui_scripts")
_PYTHON = re.compile(r"/.*/(python|pypy)[\d.]*t?")
# The software that a plug-in is for need not be installed, so only the plug-in's own modules count.
# Some software, such as fsspec, also takes an object's dotted name instead of a module.
_LOADS_PLUG_INS = """
import importlib, sys
for module, attribute in {points!r}:
    try:
        getattr(importlib.import_module(module), attribute or "__name__")
    except ImportError as error:
        missing = getattr(error, "name", None) or ""
        parent, _, last = module.rpartition(".")
        is_an_object = missing == module and hasattr(sys.modules.get(parent), last)
        if missing.split(".")[0] == module.split(".")[0] and not is_an_object:
            raise
"""


def entry_point_trials(packages: Sequence[PythonFolder], files: OwnFiles) -> list[Trial]:
    """Returns a trial for each command of the module's own distributions, and one for each one's plug-ins."""
    trials: dict[str, Trial] = {}
    for folder in packages:
        for distribution in folder.own_distributions():
            for trial in _trials_for(distribution, folder.python, files):
                trials.setdefault(trial.command, trial)
    return list(trials.values())


def _trials_for(distribution: Distribution, usual_python: str, files: OwnFiles) -> Iterator[Trial]:
    points = distribution.entry_points()
    commands = [point for point in points if point.group in _COMMAND_GROUPS]
    optional = _packages_of_extras(distribution) if commands else ()
    for point in commands:
        script = files.program(point.name)  # An installer may leave a command out.
        if python := script and (_python_of(script) or usual_python):
            # A command may just call another distribution, as TensorFlow's tensorboard command does.
            package = point.module.partition(".")[0]
            may_lack = optional if distribution.may_hold(package) else (*optional, package.lower())
            command = f"{python} -c '{_import_of(point)}'"
            yield Trial(Check.ENTRY_POINTS, f"the command {point.name}", command, may_lack=may_lack)
    plug_ins = [(point.module, point.attribute) for point in points if point not in commands]
    if plug_ins and usual_python:
        code = _LOADS_PLUG_INS.format(points=list(dict.fromkeys(plug_ins)))
        command = f"{script_to_write('load_them.py', code)}{usual_python} load_them.py"
        yield Trial(
            Check.ENTRY_POINTS, f"a plug-in of {distribution.name}", command, bearing=Importance.UNDECIDED
        )


def _import_of(point: EntryPoint) -> str:
    return f"from {point.module} import {point.attribute}" if point.attribute else f"import {point.module}"


def _python_of(script: str) -> str:
    """Returns the Python in a script's #! line, or an empty string. It need not be the Python on PATH."""
    program = examine(script)
    words = program.shebang if program else ()
    is_named = words and _PYTHON.fullmatch(words[0]) and os.path.exists(words[0])
    return shlex.join(words) if is_named else ""


def _packages_of_extras(distribution: Distribution) -> tuple[str, ...]:
    """Returns the import names of the packages that only the distribution's extras require."""
    requirements = distribution.requirements()
    of_extras = {each.name for each in requirements if "extra" in str(each.marker)}
    required = {each.name for each in requirements if not each.marker}
    return tuple(sorted({name.lower().replace("-", "_") for name in of_extras - required}))
