"""Reports the files and settings that an install or a module has lost."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from modproof.base.text import counted
from modproof.engine.outcome import Problems
from modproof.history.accepted_losses import loss_id
from modproof.observe.installs.contents.losses import Loss, LossKind
from modproof.results.causes import CAUSES, Cause
from modproof.results.evidence import Evidence
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.modules.module_facts import ModuleFacts

_CAUSES = {
    LossKind.LOST: Cause.FILE_LOST,
    LossKind.TRUNCATED: Cause.FILE_LOST,
    LossKind.UNREADABLE: Cause.FILE_LOST,
    LossKind.PERMISSION_DENIED: Cause.PERMISSION_DENIED,
    LossKind.NOT_LISTABLE: Cause.PERMISSION_DENIED,
    LossKind.NOT_EXECUTABLE: Cause.NOT_EXECUTABLE,
    LossKind.MOVED: Cause.INSTALL_MOVED,
    LossKind.UNSET: Cause.SETTING_LOST,
    LossKind.UNDEFINED: Cause.SETTING_LOST,
    LossKind.UNLOADED: Cause.SETTING_LOST,
}
_MAX_LISTED = 100


def cause_of(loss: Loss) -> Cause:
    """Returns the cause under which a loss is reported."""
    return loss.cause or _CAUSES[loss.harm]


def not_accepted(losses: Iterable[Loss], module: ModuleFacts, accepted: Collection[str]) -> list[Loss]:
    """Returns these losses without those that `modproof retire` has accepted."""
    return [
        loss for loss in losses if loss_id(module.name, str(cause_of(loss)), loss.noticed) not in accepted
    ]


def is_among(path: str, losses: Iterable[Loss]) -> bool:
    """Returns whether this file, or a folder above it, is among the losses."""
    return any(f"{path}/".startswith(f"{loss.path}/") for loss in losses)


def is_any_permission_lost(losses: Iterable[Loss]) -> bool:
    """Returns whether users have lost the right to read a file or to list a folder."""
    return any(loss.harm in (LossKind.PERMISSION_DENIED, LossKind.NOT_LISTABLE) for loss in losses)


def report_losses(
    losses: Sequence[Loss],
    module: ModuleFacts,
    problems: Problems,
    evidence: dict[str, Any],
    because: Sequence[Key] = (),
) -> None:
    """Reports these losses, with one problem for each cause. Its message names the most serious loss."""
    by_cause = defaultdict(list)
    for loss in sorted(losses, key=lambda loss: (not _is_fatal(loss), -loss.files, loss.path)):
        by_cause[cause_of(loss)].append(loss)
    for cause, same_cause in by_cause.items():
        first, listed = same_cause[0], same_cause[:_MAX_LISTED]
        message = f"{_subject(first)} {_what_happened(first)}{_history_of(first)}"
        if len(same_cause) > 1:
            message += f" (and {len(same_cause) - 1:,} more)"
        evidence.setdefault(Evidence.LOSSES, {}).update((loss.path, _what_happened(loss)) for loss in listed)
        if noticed := sorted({loss.noticed for loss in same_cause} - {""}):
            evidence.setdefault(Evidence.NOTICED, {})[cause] = noticed
        parts = [_part(loss, module) for loss in listed]
        if len(same_cause) > len(listed):
            parts.append(f"{len(same_cause) - len(listed)} more")
        status = Status.FAIL if _is_fatal(first) else Status.WARN
        problems.add(
            Problem(status, cause, message, tuple(because), remedy=_remedy(first, module), parts=tuple(parts))
        )


def _is_fatal(loss: Loss) -> bool:
    """Returns whether the loss fails the module. Otherwise it only warns.

    If a dependency's file was already missing at the first run, someone may have removed it to save space.
    """
    return loss.is_certain and (loss.is_own or bool(loss.last_seen))


def _subject(loss: Loss) -> str:
    if cause_of(loss) == Cause.SETTING_LOST:
        return "it"
    return loss.path if loss.harm is not LossKind.MOVED else f"the install in {loss.path}"


def _what_happened(loss: Loss) -> str:
    inside = f", with {counted(loss.files, 'file')}" if loss.files > 1 else ""
    truncated = f"is truncated to {loss.detail}" if loss.is_certain else f"has only {loss.detail}"
    unset = f"no longer puts {loss.detail} in {loss.path}" if loss.detail else f"no longer sets {loss.path}"
    words = {
        LossKind.LOST: f"is gone{inside}",
        LossKind.TRUNCATED: truncated,
        LossKind.PERMISSION_DENIED: f"cannot be read by ordinary users{inside}",
        LossKind.NOT_LISTABLE: f"cannot be listed by ordinary users{inside}",
        LossKind.UNREADABLE: f"cannot be read: {loss.detail}",
        LossKind.NOT_EXECUTABLE: "is no longer executable",
        LossKind.MOVED: f"was built for {loss.detail}, and its files still name that folder",
        LossKind.BROKEN: loss.detail,
        LossKind.UNSET: unset,
        LossKind.UNDEFINED: f"no longer defines the command {loss.path}",
        LossKind.UNLOADED: f"no longer loads the module {loss.path}",
    }
    return words[loss.harm]


def _history_of(loss: Loss) -> str:
    """Returns the end of the message: which package lists the file, and when the loss was not there yet."""
    listed = f"; the package {loss.package} lists it" if loss.package else ""
    if not loss.last_seen:
        return listed
    if cause_of(loss) == Cause.SETTING_LOST:
        return f"; it still did on {loss.last_seen}"
    words = {LossKind.BROKEN: "it still worked", LossKind.MOVED: "it had no problem"}
    return f"{listed}; {words.get(loss.harm, 'it was still intact')} on {loss.last_seen}"


def _part(loss: Loss, module: ModuleFacts) -> str:
    """Returns the path inside the install, which stays the same when the install moves."""
    for root in (*module.seen_install.roots, module.seen_install.root):
        if root and loss.path.startswith(f"{root}/"):
            return os.path.relpath(loss.path, root)
    return loss.path


def _remedy(loss: Loss, module: ModuleFacts) -> str:
    remedy = CAUSES[cause_of(loss)].remedy_for(module.name)
    if not loss.noticed:
        return remedy
    return f"{remedy}; if this is on purpose, run modproof retire --store DIR --module {module.name}"
