"""The checks that a site can leave out, and those that go with them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from modproof.results.check_ids import TRAITS, names_check

_BY_SPELLING = {check.replace("-", "_"): check for check in TRAITS}


class SkippedCheck(str):
    """The id of a check that may be left out. A built-in one may have a dash or an underscore."""

    def __new__(cls, text: str) -> SkippedCheck:
        name = text.strip().removeprefix("test_")
        name = _BY_SPELLING.get(name.lower().replace("-", "_"), name)
        if name in TRAITS and not TRAITS[name].can_be_skipped:
            raise ValueError(f"the check '{name}' cannot be skipped, since a pass rests on it")
        return super().__new__(cls, name)


@dataclass(frozen=True)
class Skips:
    """The checks that are left out, each with the reason."""

    reasons: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, by_the_site: Iterable[str], by_option: Iterable[str] = ()) -> Skips:
        """Those that are named, and those that cannot be judged without them."""
        reasons = {str(name): f"left out by --skip {name}" for name in by_option}
        reasons.update((str(name), f"the site file skips {name}") for name in by_the_site)
        for check, traits in TRAITS.items():  # A check is declared after the one that it needs.
            if traits.needs in reasons:
                reasons.setdefault(check, reasons[traits.needs])
        return cls(reasons)

    def why(self, check_id: str) -> str:
        """Why this check is left out. Empty if it is not."""
        return next((why for name, why in self.reasons.items() if names_check(name, check_id)), "")
