"""Filters system calls with seccomp. The filters replace the namespaces that a kernel does not offer."""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Callable
from dataclasses import dataclass

from modproof.system.sandbox.kernel import call


@dataclass(frozen=True)
class _Calls:
    """The kernel's id for one architecture, and the numbers of its system calls."""

    architecture: int
    socket: int
    kill: int
    queue_signal: int
    socketcall: int | None = None  # An older system call that performs every operation on sockets.


# Each machine also runs the 32-bit programs of its family, whose calls have other numbers.
_CALLS = {
    "x86_64": (_Calls(0xC000003E, 41, 62, 129), _Calls(0x40000003, 359, 37, 178, socketcall=102)),
    "aarch64": (_Calls(0xC00000B7, 198, 129, 138), _Calls(0x40000028, 281, 37, 178)),
}
_PIDFD_SEND_SIGNAL, _IO_URING_SETUP = 424, 425  # The same on every architecture.
_SYS_SOCKET = 1
_PR_SET_SECCOMP, _FILTER_MODE = 22, 2
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24  # Offsets in what a filter sees.

# A step is one BPF instruction: the operation, the number of steps to skip if its test is true, the number
# to skip if its test is false, and its value.
_Steps = list[tuple[int, int, int, int]]
_ALLOW: _Steps = [(_RETURN, 0, 0, 0x7FFF0000)]


def refuse_network_sockets() -> None:
    """Forbids this process and its children to open network sockets. Raises OSError.

    Local sockets stay allowed, because looking up a user needs them.
    """
    _install(_rules_for_sockets)


def refuse_signals() -> None:
    """Forbids this process and its children to signal a process outside their own group. Raises OSError.

    The calls that signal one thread stay allowed, since `abort` and `raise` need them.
    """
    _install(_rules_for_signals)


def _rules_for_sockets(calls: _Calls) -> _Steps:
    unreachable = _fail_with(errno.ENETUNREACH)
    only_local = [
        *_when(_FIRST_ARGUMENT, socket.AF_UNIX, _ALLOW),
        *_when(_FIRST_ARGUMENT, socket.AF_NETLINK, _ALLOW),
        *unreachable,
    ]
    steps = _when(_NUMBER, calls.socket, only_local)
    if calls.socketcall:  # A filter cannot see which kind of socket this call asks for.
        steps += _when(_NUMBER, calls.socketcall, _when(_FIRST_ARGUMENT, _SYS_SOCKET, unreachable))
    # io_uring can open sockets too.
    return steps + _when(_NUMBER, _IO_URING_SETUP, _fail_with(errno.ENOSYS))


def _rules_for_signals(calls: _Calls) -> _Steps:
    refuse = _fail_with(errno.EPERM)
    to_own_group, with_signal_0 = _when(_FIRST_ARGUMENT, 0, _ALLOW), _when(_SECOND_ARGUMENT, 0, _ALLOW)
    return [
        *_when(_NUMBER, calls.kill, [*to_own_group, *with_signal_0, *refuse]),
        *_when(_NUMBER, calls.queue_signal, refuse),
        *_when(_NUMBER, _PIDFD_SEND_SIGNAL, refuse),
    ]


def _when(offset: int, value: int, then: _Steps) -> _Steps:
    """Returns steps that run `then` only if the system call's data has `value` at `offset`."""
    return [(_LOAD, 0, 0, offset), (_JUMP_IF_EQUAL, 0, len(then), value), *then]


def _fail_with(number: int) -> _Steps:
    return [(_RETURN, 0, 0, 0x00050000 | number)]


def _install(rules_for: Callable[[_Calls], _Steps]) -> None:
    if os.uname().machine not in _CALLS:
        raise OSError(errno.ENOSYS, "no filter for this architecture")
    steps = []
    for calls in _CALLS[os.uname().machine]:
        steps += _when(_ARCHITECTURE, calls.architecture, [*rules_for(calls), *_ALLOW])
    steps += _fail_with(errno.ENOSYS)
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
    call("prctl", _PR_SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)
