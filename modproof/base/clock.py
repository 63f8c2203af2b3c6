"""Reads and writes times and dates. Times in reports are UTC, written as 2026-01-05T06:00:00Z."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta, timezone

from modproof.base.maskable import BadValue, Sensitive, quoted

MAX_CLOCK_SKEW = timedelta(hours=1)  # How far ahead of ours another machine's clock may be.
_DAY_FORMS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %m %Y", "%m %d %Y")


def now() -> datetime:
    """Returns the current time in UTC."""
    return datetime.now(timezone.utc)


def stamp(moment: datetime) -> str:
    """Returns a time in the form that reports use, such as 2026-01-05T06:00:00Z."""
    return moment.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_recent(time: str, moment: datetime, max_age: timedelta | None) -> bool:
    """Returns whether `time` is at most `max_age` before `moment`.

    A time after `moment` does not count, unless a clock that is a little ahead explains it. If `max_age` is
    None, every time counts.
    """
    return max_age is None or -MAX_CLOCK_SKEW <= moment - parse_time(time) <= max_age


def parse_time(text: str, *, local: bool = False) -> datetime:
    """Parses an ISO 8601 time, or raises ValueError. A time without a zone is UTC unless `local` is set."""
    # Python 3.9's fromisoformat takes only some fractions of a second, no Z, and only +HH:MM.
    text = re.sub(r"\.\d+(?=[Z+-]|$)", "", text.strip().upper())
    text = text.replace("Z", "+00:00")
    text = re.sub(r"(:\d\d) ?([+-]\d\d):?(\d\d)$", r"\1\2:\3", text)
    moment = datetime.fromisoformat(text)
    if moment.tzinfo:
        return moment
    if local:
        return moment.astimezone()
    return moment.replace(tzinfo=timezone.utc)


def parse_day(text: str) -> date:
    """Parses a date in any common spelling. Raises ValueError, also if day and month could be swapped."""
    day = re.sub(r"[T ]\d\d?:\d\d.*$", "", text.strip())  # Drops a time of day.
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", day)
    day = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", day)
    words = re.sub(r"[-/., ]+", " ", day)
    readings = set()
    for form in _DAY_FORMS:
        try:
            readings.add(datetime.strptime(words, form).date())
        except ValueError:
            continue
    if len(readings) > 1:
        choices = " or ".join(sorted(map(str, readings)))
        advice = Sensitive(f"{choices}; write one of those", "two dates; write it as YYYY-MM-DD")
        raise BadValue(quoted(text), " could be ", advice)
    if not readings:
        raise BadValue(quoted(text), " is not a date; write it as YYYY-MM-DD")
    return readings.pop()
