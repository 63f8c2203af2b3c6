"""Collects the secrets that a run knows, and keeps the text of private modulefiles out of messages."""

from __future__ import annotations

import re
import shlex

from modproof.base.redaction import Secrets
from modproof.config.site_secrets import secrets_of_site
from modproof.observe.modules.load import Load
from modproof.survey.context import Context
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack

_LINE = re.compile(r"\bline (\d+)")


def secrets_of_session(context: Context) -> Secrets:
    """Returns the secrets of the site file and of the checking user's login."""
    session = context.session
    variables = [*session.env.items(), *session.login_env.items()]
    return Secrets.joined([secrets_of_site(context.plan.site), Secrets.in_variables(variables)])


def secrets_of_stack(stack: Stack) -> Secrets:
    """Returns the secrets in the modulefiles, and in the variables that their loads set."""
    found = [module.file.secrets for module in stack.modules]
    found += [module.load.secrets for module in stack.modules if isinstance(module.load, Load)]
    return Secrets.joined(found)


def secrets_of_run(context: Context, stack: Stack) -> Secrets:
    """Returns the secrets of the site file, of the login and of the stack together."""
    return Secrets.joined([secrets_of_session(context), secrets_of_stack(stack)])


def private_source(module: ModuleFacts, stack: Stack) -> str | None:
    """Returns the path of a private modulefile that may have written the output of the load, or None.

    A modulefile is private if not all users can read it. The candidates are the module's own file, the file
    of a module in which the load failed, and the file of a dependency that does not load cleanly by itself
    either.
    """
    failure = module.load.failure if isinstance(module.load, Load) else None
    chain = failure.chain if failure else ()
    pending, seen = [module], {module.id}
    while pending:
        candidate = pending.pop(0)
        if candidate.file.is_private:
            return candidate.file.path
        for dependency in stack.dependencies_of(candidate):
            loads_cleanly = dependency.loaded and dependency.loaded.clean and dependency.name not in chain
            if dependency.id not in seen and not loads_cleanly:
                seen.add(dependency.id)
                pending.append(dependency)
    return None


def public_text(text: str, module: ModuleFacts, stack: Stack) -> str:
    """Returns a load's output for use in a message.

    If the output may come from a private modulefile, returns the command that shows it instead.
    """
    path = private_source(module, stack)
    if path is None:
        return text
    line = _LINE.search(text)
    location = f"{path}, line {line[1]}" if line else path
    command = " && ".join(f"module load {shlex.quote(name)}" for name in module.working_order)
    return f"the text is not shown, since not all users may read {location}; to see it, run: {command}"
