"""Describes a modulefile's request for other modules, and the versions that would meet the request."""

from __future__ import annotations

from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

from modproof.base.versions import natural_key


class RequestKind(str, Enum):
    """How a modulefile asks for another module."""

    LOAD = "load"
    TRY = "try"  # The load continues if the other module does not exist.
    PREREQUISITE = "prereq"  # Depending on its settings, the module system may leave the load to the user.


class Option(NamedTuple):
    """One name in a request, as the module system understood it."""

    name: str  # It may have no version, or only the start of a version.
    low: str = ""  # The bounds of a range of versions. With a `<`, the bound itself is outside.
    high: str = ""
    met_by: str = ""  # The module of this package that was loaded after the request.
    existence: str = ""  # "exists" or "missing", if the module system looked for it.

    @property
    def wanted(self) -> str:
        """The name without variants or a range. For an alias, it is the module that the alias led to."""
        name = self.name.partition(" ")[0]  # Variants follow a space.
        package, _, versions = name.partition("@")
        if versions:
            name = package if set(versions) & set(":,") else f"{package}/{versions}"
        is_of_that_package = name.partition("/")[0].lower() == self.met_by.partition("/")[0].lower()
        return name if is_of_that_package or not self.met_by else self.met_by

    def accepts(self, module: str, full_names: Collection[str]) -> bool:
        """Returns whether a module meets this option.

        A name can be the start of a version, so lib/1 accepts lib/1.5. That is not so for a name in
        `full_names`.
        """
        wanted = self.wanted
        if module.startswith(f"{wanted}/"):
            return self._is_in_range(module.removeprefix(f"{wanted}/"))
        is_a_start = "/" in wanted and wanted not in full_names
        return module == wanted or (is_a_start and module.startswith((f"{wanted}.", f"{wanted}-")))

    def _is_in_range(self, version: str) -> bool:
        low, high = self.low.strip("<>"), self.high.strip("<>")
        if (version == low and low != self.low) or (version == high and high != self.high):
            return False
        key = natural_key(version)
        return (not low or natural_key(low) <= key) and (not high or key <= natural_key(high))


class Request(NamedTuple):
    """A module's request for another module. Any one of the options meets the request."""

    asker: str
    kind: RequestKind
    options: tuple[Option, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each option."""
        return tuple(option.name for option in self.options)

    @property
    def met(self) -> Option | None:
        """The option that was met."""
        return next((option for option in self.options if option.met_by), None)


class LoadedTest(NamedTuple):
    """A module's test of whether another module is loaded, such as `isloaded("CUDA")`."""

    asker: str
    name: str
    met_by: str = ""
