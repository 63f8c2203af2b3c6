"""Causes about the run itself and site checks."""

from modproof.results.causes.cause import Cause, Scope

CAUSES = (
    Cause(
        "timeout", Scope.NODE, "A step did not end in time", "look for a hung filesystem, or raise --timeout"
    ),
    Cause(
        "not-reached",
        Scope.NODE,
        "The run was stopped, or reached its deadline, before this check",
        "run again with more time",
    ),
    Cause(
        "no-answer",
        Scope.NODE,
        "The node gave no complete report",
        "see whether the node is up and can run modproof",
    ),
    Cause(
        "no-scratch",
        Scope.NODE,
        "No temporary folder is usable",
        "free /tmp, or set TMPDIR to a folder that the checking user can reach",
    ),
    Cause("check-failed", Scope.STACK, "A site's own check failed", "see the check's docstring"),
    Cause(
        "check-crashed",
        Scope.STACK,
        "A check raised an unexpected error, or returned a value instead of asserting",
        "correct the check",
    ),
    Cause(
        "check-skipped",
        Scope.STACK,
        "A check was skipped, which proves nothing",
        "call modproof.api.not_applicable with the reason instead",
    ),
    Cause(
        "check-file-broken",
        Scope.STACK,
        "A file of checks cannot be imported or holds no check",
        "correct the file",
    ),
    Cause("not-applicable", Scope.STACK, "The check does not apply here", "none needed"),
)
