"""The argument parser, and the sections of a command's --help."""

from __future__ import annotations

import argparse
from enum import Enum
from typing import Any, NoReturn

from modproof.base.errors import InputError


class Topic(Enum):
    """The sections that follow a command's usual options, in this order."""

    NODES = "reaching nodes"
    SLURM = "draining and resuming in Slurm"
    SCOPE = "choosing the checks"
    SETTING = "module trees, user and node name"
    OUTPUT = "output"
    LIMITS = "speed and time limits"


class Parser(argparse.ArgumentParser):
    """A parser whose --help has sections. An option that is added to no section is listed first."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, allow_abbrev=False)
        self._sections = {topic: self.add_argument_group(topic.value) for topic in Topic}

    def section(self, topic: Topic) -> argparse._ArgumentGroup:
        """Returns the group to which options about this topic are added."""
        return self._sections[topic]

    def shorten_usage(self) -> None:
        """Shortens the usage line to the positional arguments, since the options are listed below it."""
        words = ["%(prog)s [OPTION ...]"]
        for action in self._actions:
            if not action.option_strings:
                name = str(action.metavar or action.dest.upper())
                words.append({"*": f"[{name} ...]", "?": f"[{name}]"}.get(str(action.nargs), name))
        self.usage = " ".join(words)

    def error(self, message: str) -> NoReturn:
        """Raises InputError, since argparse would exit 2, which here means that a fault was found."""
        raise InputError(f"{message} (see '{self.prog} --help')")
