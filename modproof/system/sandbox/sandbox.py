"""Tests which ways of confining a process work on this kernel, and applies them."""

from __future__ import annotations

import glob
import os
import resource
import signal
import socket
from dataclasses import dataclass, replace
from functools import partial

from modproof.base.accounts import Account
from modproof.system.sandbox import landlock, namespaces, seccomp
from modproof.system.sandbox.kernel import forbid_new_privileges
from modproof.system.sandbox.usage import thread_limit_for
from modproof.system.workers import Pool

MAX_MEMORY = 4 << 30
# A framework such as PyTorch maps all of CUDA's libraries. Only one command with a GPU runs at a time.
_MAX_MEMORY_WITH_A_GPU = 16 << 30
_MAX_FILE_SIZE = 256 << 20
_NICENESS = 10


@dataclass(frozen=True)
class Sandbox:
    """The confinements that a sandbox uses.

    Limits on memory, processes, disk space and priority always apply.
    """

    writable: str  # The folder in which commands may write.
    user_namespace: bool = False
    mount_namespace: bool = False
    process_namespace: bool = False
    network_namespace: bool = False
    landlock: int = 0  # The version of Landlock, or 0 if it is not used.
    socket_filter: bool = False
    # This filter is applied to each command and not to the worker, which must be able to end its commands.
    signal_filter: bool = False
    with_gpus: bool = False
    kept_in_tmp: frozenset[str] = frozenset()  # The entries of the node's /tmp that the software needs.

    @property
    def stops_writes(self) -> bool:
        """Whether the sandbox stops all writes outside its own folder."""
        return self.mount_namespace or bool(self.landlock)

    @property
    def stops_the_network(self) -> bool:
        """Whether the sandbox stops connections to other machines, and to the ports of this machine."""
        return self.network_namespace or self.socket_filter

    @property
    def stops_signals(self) -> bool:
        """Whether the sandbox stops signals to processes outside it."""
        return self.process_namespace or self.landlock >= landlock.WITH_SIGNALS or self.signal_filter

    @property
    def max_memory(self) -> int:
        """The bytes of memory that one command may use."""
        return _MAX_MEMORY_WITH_A_GPU if self.with_gpus else MAX_MEMORY

    @property
    def description(self) -> str:
        """The protections in words: "writes blocked by Landlock; network blocked by ..."."""
        protections = {
            "writes": {"read-only mounts": self.mount_namespace, "Landlock": bool(self.landlock)},
            "network": {"a namespace": self.network_namespace, "seccomp": self.socket_filter},
            "signals": {
                "a namespace": self.process_namespace,
                "Landlock": self.landlock >= landlock.WITH_SIGNALS,
                "seccomp": self.signal_filter,
            },
        }
        parts = []
        for risk, means in protections.items():
            used = " and ".join(name for name, is_used in means.items() if is_used)
            parts.append(f"{risk} blocked by {used}" if used else f"{risk} not blocked")
        return "; ".join(parts)

    def for_containers(self) -> Sandbox:
        """Returns the sandbox in which to start a container.

        A container needs mounts, which Landlock forbids. So Landlock is left out if the namespaces are enough
        without it.
        """
        return replace(self, landlock=0) if self.process_namespace else self

    def enter(self, account: Account) -> None:
        """Confines this process permanently, and changes its user to `account`. Raises OSError."""
        limits = {
            resource.RLIMIT_DATA: self.max_memory,
            resource.RLIMIT_FSIZE: _MAX_FILE_SIZE,
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_NPROC: thread_limit_for(account.uid),
        }
        if self.user_namespace:
            account.become()
            namespaces.enter_user_namespace()
        if self.network_namespace:
            namespaces.enter_empty_network()
        if self.mount_namespace:
            namespaces.enter_read_only_mounts(with_gpus=self.with_gpus)
            namespaces.mount_private_space(self.writable, account, self.kept_in_tmp)
            namespaces.limit_shared_memory(self.max_memory)
        if self.process_namespace:
            namespaces.enter_own_processes()
        account.become()
        forbid_new_privileges()
        if self.landlock:
            landlock.allow_writes_only_in(self._writable_paths(), self.landlock)
        if self.socket_filter:
            seccomp.refuse_network_sockets()
        for kind, limit in limits.items():
            present, _ = resource.getrlimit(kind)
            lower = limit if present == resource.RLIM_INFINITY else min(limit, present)
            resource.setrlimit(kind, (lower, lower))
        os.nice(_NICENESS)

    def workers(self, pool: Pool, account: Account) -> Pool:
        """Returns a copy of the pool in which each worker enters the sandbox before it takes a job."""
        return replace(pool, account=account, on_start=partial(self.enter, account))

    def _writable_paths(self) -> list[str]:
        paths = [self.writable]
        if self.mount_namespace:
            paths += namespaces.SHARED_FOLDERS
        if self.with_gpus:  # CUDA names its threads through /proc.
            paths += [*glob.glob(namespaces.GPU_DEVICES), "/proc"]
        return paths


def best_sandbox(writable: str, outside: str, pool: Pool, account: Account, timeout: float) -> Sandbox:
    """Returns the strongest sandbox that works on this node. Each confinement is tested before it is added.

    `outside` is a folder in which the user can write without a sandbox. It is used to test that writes are
    stopped.
    """

    def works(sandbox: Sandbox) -> bool:
        return sandbox.workers(pool, account).one(bool, partial(_works, sandbox, outside), timeout) is True

    bare = sandbox = Sandbox(writable)
    for in_user_namespace in (False, True):
        start = replace(bare, user_namespace=in_user_namespace)
        has_processes = works(replace(start, mount_namespace=True, process_namespace=True))
        has_mounts = has_processes or works(replace(start, mount_namespace=True))
        has_network = works(replace(start, network_namespace=True))
        if has_mounts or has_network:
            sandbox = replace(
                start,
                mount_namespace=has_mounts,
                process_namespace=has_processes,
                network_namespace=has_network,
            )
            break
    version = landlock.version()
    # Version 1 of Landlock refuses every rename across folders, so use it only if nothing else stops writes.
    is_worth_it = version >= landlock.WITH_RENAMES or (version and not sandbox.mount_namespace)
    if is_worth_it and works(replace(bare, landlock=version)):
        sandbox = replace(sandbox, landlock=version)
    if not sandbox.stops_the_network:
        sandbox = replace(sandbox, socket_filter=works(replace(bare, socket_filter=True)))
    if not sandbox.stops_signals:
        sandbox = replace(sandbox, signal_filter=works(replace(bare, signal_filter=True)))
    return sandbox


def _works(sandbox: Sandbox, outside: str) -> bool:
    """Returns whether the sandbox stops what it should stop. Runs in a worker that is inside the sandbox."""
    if not _can_write_in(sandbox.writable) or (sandbox.stops_writes and _can_write_in(outside)):
        return False
    if sandbox.process_namespace:
        return os.readlink("/proc/self") == "1"
    if sandbox.signal_filter:
        seccomp.refuse_signals()
    try:
        if sandbox.signal_filter:
            os.kill(os.getpid(), signal.SIGCONT)
        if sandbox.socket_filter:
            socket.socket().close()
    except OSError:
        return True
    return not (sandbox.signal_filter or sandbox.socket_filter)


def _can_write_in(folder: str) -> bool:
    path = f"{folder}/trial-{os.getpid()}"
    try:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    except OSError:
        return False
    os.unlink(path)
    return True
