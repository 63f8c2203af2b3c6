"""Traces each fault to the result that explains it, so that one cause makes one entry."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from modproof.engine.recorder import Judged
from modproof.results.model import DECLARED, Key, Result, Status

_EXPLAINS = (Status.FAIL, Status.ERROR)


def lay_blame(judged: Sequence[Judged]) -> list[Result]:
    by_key = {each.result.key: each for each in judged}
    roots: dict[Key, Result] = {}

    def root_of(start: Judged) -> Result:
        trail, current = {start.result.key: None}, start
        while current.result.key not in roots:
            reasons = (by_key[key] for key in current.because if key in by_key and key not in trail)
            following = next((each for each in reasons if _explains(each.result)), None)
            if following is None:
                break
            current = following
            trail[current.result.key] = None
        root = roots.get(current.result.key, current.result)
        roots.update(dict.fromkeys(trail, root))
        return root

    return [_behind(each.result, root_of(each)) if each.because else each.result for each in judged]


def _explains(result: Result) -> bool:
    return result.status in _EXPLAINS or result.cause in DECLARED


def _behind(result: Result, root: Result) -> Result:
    if root.key == result.key:
        return result
    message = f"{root.module}: {root.message}" if root.module not in (None, result.module) else root.message
    if root.status is Status.NOT_APPLICABLE:
        return dataclasses.replace(result, status=root.status, cause=root.cause, message=message, remedy="")
    return dataclasses.replace(
        result,
        status=Status.BLOCKED,
        cause=root.cause,
        scope=root.scope,
        message=message,
        remedy=root.remedy,
        blocked_by=root.key,
    )
