"""What a sweep and a node say to each other, over the node command's standard input and output.

The sweep sends one line: the request. The node answers in frames, each a line that holds the
request's own mark, so that no banner or start-up file can pass for one:

    hello           it has started
    early           it has not been up long enough, and ends
    brief           its report, with the stack results named by digest
    stack           those results, if the sweep answers `send` rather than `have`
"""

from __future__ import annotations

import base64
import json
import zlib
from dataclasses import dataclass, field
from typing import Any

from modproof.config.plan import Options

MAX_BYTES = 256 << 20
SEND, HAVE = b"send\n", b"have\n"


@dataclass(frozen=True)
class Request:
    mark: str
    options: Options
    site: str = ""
    checks: dict[str, str] = field(default_factory=dict)  # Relative path -> base64.
    booted_after: str | None = None
    settle: float = 0.0
    unfit_for_root: str = ""  # Why root must not use the site file and the checks.


def pack(data: Any) -> bytes:
    return base64.b64encode(zlib.compress(json.dumps(data).encode())) + b"\n"


def unpack(line: bytes) -> Any:
    """Raises ValueError, also for a line that was cut short."""
    unpacker = zlib.decompressobj()
    try:
        text = unpacker.decompress(base64.b64decode(line), MAX_BYTES)
        if not unpacker.eof:
            raise ValueError("cut short or too large")
        return json.loads(text)
    except (zlib.error, RecursionError) as error:
        raise ValueError(error) from None


def frame(mark: str, kind: str, data: Any) -> bytes:
    return f"\n{mark} {kind} ".encode() + pack(data)


def read_frame(mark: str, line: bytes) -> tuple[str, Any] | None:
    """None for any other line. Raises ValueError for a damaged frame."""
    _, marked, rest = line.partition(f"{mark} ".encode())
    kind, _, packed = rest.partition(b" ")
    return (kind.decode(), unpack(packed)) if marked else None
