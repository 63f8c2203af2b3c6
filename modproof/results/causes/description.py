"""What the catalogue says about one cause."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum, auto

from modproof.results.causes.cause import Cause
from modproof.results.depends_on import DependsOn

_OBJECT = re.compile(r"\{(.*?)\}")


class Scope(str, Enum):
    """Where a fault lies: with one node, or with the install that all nodes share."""

    NODE = "node"
    STACK = "stack"


class Kind(Enum):
    """What a result with this cause says about its subject."""

    ORDINARY = auto()  # None of the kinds below.
    NOT_UP = auto()  # Something that starts at boot is absent, as it also is on a node that is still booting.
    STACK_NOT_UP = auto()  # Like NOT_UP, for modules or software. The run cannot tell what is installed.
    UNUSABLE_MODULEFILE = auto()  # The module system cannot use the file, so no user sees the module.
    UNSUITABLE_TOOLKIT = auto()  # The toolkit cannot or may not profile on this GPU.
    EXEMPTION = auto()  # The site file exempts the module, and so also the modules that depend on it.
    NOT_LOOKED_AT = auto()  # The subject was not checked, so an earlier fault stays open.
    POSTPONED = auto()  # Like NOT_LOOKED_AT, but the next run may well check the subject.
    UNUSABLE_RUN = auto()  # A whole stored run cannot be used.


@dataclass(frozen=True)
class Description:
    """One entry in the catalogue: what a cause means, how to fix it, and how other rules treat it."""

    cause: Cause
    meaning: str
    fix: str  # The module's name replaces the words in braces, as in "reinstall {the software}".
    scope: Scope  # The usual scope. A single result may have another.
    kind: Kind
    depends_on: DependsOn
    profiling_only: bool  # The node still runs jobs, so a sweep drains for this only with --drain-on.
    changes_the_os: bool = False  # A diskless node would lose the fix at its next boot.
    parts_in: tuple[str, ...] = ()  # Evidence keys that list what is affected, if the check names no parts.

    @property
    def remedy(self) -> str:
        """The fix, in general words."""
        return _OBJECT.sub(r"\1", self.fix)

    def remedy_for(self, modules: str | None) -> str:
        """Returns the fix with these modules named in it, or in general words if there are none."""
        return _OBJECT.sub(lambda found: modules or found[1], self.fix)
