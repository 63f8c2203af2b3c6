"""Finds the store's cache of loads for --quick. Nodes of the same type share one file."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import replace

from modproof import __version__
from modproof.base.files import contents
from modproof.observe import host
from modproof.observe.modules.setup import ModuleSetup
from modproof.survey.context import Context
from modproof.survey.known_secrets import secrets_of_session
from modproof.survey.quick.reuse import CachedLoads
from modproof.survey.store_access import StoreCache
from modproof.system.workers import Unknown

_LAYOUT = 6  # It goes into the file's name, so that loads cached under older rules are never read.


def load_cache_of(context: Context, setup: ModuleSetup | Unknown) -> StoreCache[CachedLoads] | None:
    """Returns the cache of loads for this type of node.

    Returns None without a store, or if the module system's settings could not be read.
    """
    if isinstance(setup, Unknown):
        return None
    cache = StoreCache.named(context, _node_type_digest(context, setup), CachedLoads)
    if cache is None:
        return None
    return replace(cache, without_secrets=lambda cached: cached.without(secrets_of_session(context)))


def _node_type_digest(context: Context, setup: ModuleSetup) -> str:
    """Returns a digest of all that a load may depend on, apart from the inputs in its trace."""
    session = context.session
    variables = [(name, session.scratch.scrub(value)) for name, value in session.env.items()]
    at_login = [(name, session.scratch.scrub(value)) for name, value in session.login_env.items()]
    key = [
        __version__,
        _LAYOUT,
        setup.fingerprint,
        sorted(variable for variable in variables if variable[0] != "HOSTNAME"),
        context.plan.account.groups,
        os.uname().machine,
        os.uname().release,
        sorted(variable for variable in at_login if variable[0] != "HOSTNAME"),
        session.scratch.scrub(session.definitions.functions),
        session.other_shells,
        host.x86_level(),
        contents("/etc/os-release"),
    ]
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()
