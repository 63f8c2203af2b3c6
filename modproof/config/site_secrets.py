"""Finds the values in a site file that no report may show."""

from __future__ import annotations

from modproof.base.redaction import Secrets
from modproof.config.privacy import is_private
from modproof.config.site import Site


def secrets_of_site(site: Site) -> Secrets:
    """Returns the secrets in the site file's variables, commands and launchers."""
    private, bench = is_private(site.text), site.bench
    found = [Secrets.in_variables(site.environment.items(), all_private=True)]
    for tool in (bench.nvbandwidth, bench.nccl, bench.nvshmem):
        found.append(Secrets.in_variables(tool.environment.items(), all_private=private))
    for launcher in filter(None, (bench.nccl.launcher, bench.nvshmem.launcher)):
        found.append(Secrets.in_command(launcher, all_private=private))
    for settings in site.modules.values():
        found += map(Secrets.in_command, settings.commands)
    return Secrets.joined(found)
