"""The checks that a site skips, and the checks that are then skipped because they need those."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from modproof.base.maskable import BadValue
from modproof.results.check_ids import TRAITS, names_check

_BY_SPELLING = {check.replace("-", "_"): check for check in TRAITS}


class SkippedCheck(str):
    """The id of a check that may be skipped. A built-in id may be written with dashes or underscores."""

    def __new__(cls, text: str) -> SkippedCheck:
        name = text.strip().removeprefix("test_")
        name = _BY_SPELLING.get(name.lower().replace("-", "_"), name)
        if name in TRAITS and not TRAITS[name].can_be_skipped:
            raise BadValue(f"the check '{name}' cannot be skipped, since a pass depends on it")
        return super().__new__(cls, name)


@dataclass(frozen=True)
class Skips:
    """The checks that are skipped, each with the reason."""

    reasons: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, by_the_site: Iterable[str], by_option: Iterable[str] = ()) -> Skips:
        """Returns the checks that the site file or --skip names, and the checks that need those."""
        reasons = {str(name): f"left out by --skip {name}" for name in by_option}
        reasons.update((str(name), f"the site file skips {name}") for name in by_the_site)
        # One pass is enough, because a check is declared after the check that it needs.
        for check, traits in TRAITS.items():
            if traits.needs in reasons:
                reasons.setdefault(check, reasons[traits.needs])
        return cls(reasons)

    def why(self, check_id: str) -> str:
        """Returns why this check is skipped, or an empty string if it is not."""
        return next((why for name, why in self.reasons.items() if names_check(name, check_id)), "")
