"""Steps built from notes, in the form in which the trace scripts write them."""

from lab.facts import session
from modproof.observe.modules.command import step_of
from modproof.observe.modules.session import ShellRun
from modproof.observe.modules.shell import ShellState
from modproof.system.process import Completed


def notes(*lines):
    """Returns one note for each line. Spaces separate its words, and `-` is an empty word."""
    return [["start"], *([word * (word != "-") for word in line.split()] for line in lines)]


def asks(name, met_by="-", kind="load", existence="exists"):
    return f"asks {kind} {name} - - {met_by} {existence}"


def loads(name, *inside):
    return [f"enter {name} /modules/{name}.lua", *inside, "leave loaded"]


def shell_with(loaded):
    return ShellState({**session().env, "LOADEDMODULES": ":".join(loaded)})


def step(name, lines, before, after):
    """Returns one step of a load. `before` and `after` are the loaded modules."""
    run = ShellRun(Completed((), 0), shell_with(after), notes(*lines))
    return step_of(session(), shell_with(before), [name], run)
