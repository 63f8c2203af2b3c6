"""Times in reports are UTC, written as 2026-01-05T06:00:00Z."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta, timezone

SLACK = timedelta(hours=1)  # How far ahead of ours another machine's clock may be.
_DAY_FORMS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def now() -> datetime:
    return datetime.now(timezone.utc)


def stamp(moment: datetime) -> str:
    return moment.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_time(text: str, *, local: bool = False) -> datetime:
    """An ISO 8601 time. One without a zone is UTC, or local if so told. Raises ValueError."""
    spelled = re.sub(r"\.\d+(?=[Z+-]|$)", "", text.strip().upper()).replace("Z", "+00:00")
    moment = datetime.fromisoformat(re.sub(r"(:\d\d) ?([+-]\d\d):?(\d\d)$", r"\1\2:\3", spelled))
    return moment if moment.tzinfo else moment.astimezone() if local else moment.replace(tzinfo=timezone.utc)


def parse_day(text: str) -> date:
    """A date in any common spelling. Raises ValueError, also where day and month could be swapped."""
    day = re.sub(r"[T ]\d\d?:\d\d.*$", "", text.strip())
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", day)
    words = " ".join(re.split(r"[-/., ]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", day)))
    readings = set()
    for form in (*_DAY_FORMS, "%d %m %Y", "%m %d %Y"):
        try:
            readings.add(datetime.strptime(words, form).date())
        except ValueError:
            continue
    if len(readings) > 1:
        raise ValueError(f"'{text}' could be {' or '.join(sorted(map(str, readings)))}; write one of those")
    if not readings:
        raise ValueError(f"'{text}' is not a date; write it as YYYY-MM-DD")
    return readings.pop()
