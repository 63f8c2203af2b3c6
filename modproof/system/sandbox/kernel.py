"""Makes the system calls for which Python 3.9 has no function."""

from __future__ import annotations

import ctypes
import os

_LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_NO_NEW_PRIVS = 38


def call(function: str, *arguments: int | bytes | None) -> int:
    """Calls a function of the C library. Raises OSError if it fails."""
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    returned: int = getattr(_LIBC, function)(*words)
    if returned < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
    return returned


def forbid_new_privileges() -> None:
    """Makes sure that no set-uid program gives this process or its children more rights."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
