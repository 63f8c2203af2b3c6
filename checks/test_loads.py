"""Every module loads, exactly and quietly, and leaves the versions that others need in place."""

from __future__ import annotations

from typing import Any

from modproof.base.text import some
from modproof.engine.excuses import excuse_group
from modproof.engine.outcome import blocked, error, fail, known, not_applicable, warn
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.results.model import Key
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.survey import Survey


def test_load(entry: ModuleFacts, survey: Survey, evidence: dict[str, Any]) -> None:
    if entry.reused:
        evidence["reused"] = True
    _judge_file(entry, survey)
    load = known(entry.load)
    if not load.succeeded:
        evidence["file"] = entry.file.path
        _explain_failure(entry, load, survey)
    other = next((each for each in survey.stack.loaded_by(load) if each.name == entry.name), entry)
    if other is not entry:
        warn("not-loaded", f"{other.file.path} is loaded in its place")
    _judge_versions(entry, load, survey)
    _judge_manners(entry, load)


def test_required(required: str, survey: Survey) -> None:
    stack = survey.stack
    if required in stack.named:
        return
    folder = stack.named.get(f"{short_name(required)}/*", [])
    places = [Key("module_system"), Key("module_trees"), *(each.key("load") for each in folder)]
    fail("module-missing", "the site file requires it, and it does not exist", because=places)


def _judge_file(entry: ModuleFacts, survey: Survey) -> None:
    file = entry.file
    if file.cause == "modulefile-unreadable":
        excuse_group(entry, survey.plan)
    if file.cause:
        (warn if entry.loaded else fail)(file.cause, file.problem)


def _explain_failure(entry: ModuleFacts, load: Load, survey: Survey) -> None:
    message, stack = load.message, survey.stack
    failed = [each for each in entry.dependencies if not each.loaded and _was_asked_for(each, entry, load)]
    because = [each.key("load") for each in failed]
    if load.timed_out:
        # Lmod reads every modulefile to word an error, so one that hangs also holds up this answer.
        hanging = any(
            isinstance(each.load, Load) and each.load.timed_out for each in stack.entries if each is not entry
        )
        if hanging and (gone := [name for name in entry.pinned if name not in stack.named]):
            fail("dependency-missing", f"{some(gone)} is gone", because=[Key("module_trees")])
        error("modulefile-hangs", "the load did not end in time", because=because)
    if message and message.cause == "modulefile-syntax":
        fail(
            message.cause,
            message.text,
            because=[each.key("load") for each in failed if entry.file.path not in message.text],
        )
    if message and message.cause == "dependency-missing":
        gone = [name for name in message.names if name not in stack.named and name not in stack.versions]
        if gone and not any(f"{short_name(name)}/*" in stack.named for name in gone):
            named_here = set(gone) & {*entry.file.hints.needs, *entry.settings.load_first}
            fail(
                message.cause,
                f"{some(gone)} is gone",
                because=[Key("module_trees"), *([] if named_here else because)],
            )
    if entry.settings.refuses:
        not_applicable("declared-refusal", entry.settings.refuses)
    excuse_group(entry, survey.plan)
    if failed:
        fail("dependency-broken", f"needs {failed[0].name}, which does not load", because=because)
    if load.printed:
        fail("modulefile-prints", f"the shell runs what it prints, and the load is lost: {load.printed}")
    if message and message.cause in ("module-conflict", "version-swap", "modulefile-error"):
        fail(message.cause, message.text)
    if message and entry.name not in message.names:
        fail("dependency-missing", f"{some(message.names)} cannot be loaded from here")
    instead = [name for name in load.loaded if short_name(name) == short_name(entry.name)]
    fail(
        "not-loaded",
        f"{instead[0]} is loaded instead"
        if instead
        else f"the load ends with status {load.status} and no module",
    )


def _was_asked_for(dependency: ModuleFacts, entry: ModuleFacts, load: Load) -> bool:
    """A bare name may have meant another version, which only the same complaint rules out."""
    named = (*entry.load_order, *entry.file.hints.needs, *(load.message.names if load.message else ()))
    theirs = dependency.load if isinstance(dependency.load, Load) else None
    same_trouble = theirs and (theirs.message, theirs.timed_out) == (load.message, load.timed_out)
    return dependency.name in named or dependency.name.endswith("/*") or bool(same_trouble)


def _judge_versions(entry: ModuleFacts, load: Load, survey: Survey) -> None:
    loaded = set(load.loaded)
    for user in (*entry.dependencies, entry):
        for needed in (*user.pinned, *user.parents):
            if needed in loaded or needed not in survey.stack.named:
                continue
            # Unless it gets that version when loaded alone, the demand is conditional.
            insists = user is entry or (user.loaded and needed in user.loaded.loaded)
            winner = next((name for name in load.loaded if short_name(name) == short_name(needed)), None)
            if insists and winner:
                swapped_too = [
                    each
                    for each in entry.dependencies
                    if each.loaded and user in each.dependencies and winner in each.loaded.loaded
                ]
                message = f"{winner} replaces {needed}, which {'it' if user is entry else user.name} needs"
                fail("version-swap", message, because=[each.key("load") for each in swapped_too])


def _judge_manners(entry: ModuleFacts, load: Load) -> None:
    """What a dependency does as well is that one's to answer for."""
    if load.clean:
        return
    others = {
        each: each.loaded
        for each in entry.dependencies
        if each.loaded and entry.name not in each.loaded.loaded
    }
    if load.read_stdin:
        if prompting := [each.key("load") for each, theirs in others.items() if theirs.read_stdin]:
            blocked("a dependency reads standard input", *prompting)
        fail("modulefile-prompts", "loading it reads standard input")
    if load.printed and not any(theirs.printed for theirs in others.values()):
        warn("modulefile-prints", f"it prints to stdout: {load.printed}")
    if load.status and not any(theirs.status for theirs in others.values()):
        warn("load-warns", f"it loads, yet the status is {load.status}{load.said and f': {load.said}'}")
