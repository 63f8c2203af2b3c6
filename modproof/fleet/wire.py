"""The messages between a sweep and a node, over the node command's standard input and output.

The sweep sends one line: the request, in an envelope that names the sweep's release. The node answers
in frames. A frame is a line with the request's random mark, so the output of a login banner or a
start-up file cannot be mistaken for a frame. These are the kinds of frames:

    release         the node's release of modproof; if it differs from the sweep's, the node stops
    hello           the node has started, and sends its identity
    early           the node has not rebooted yet or has not been up long enough, and stops
    brief           the node's report, with only a digest in place of the stack results
    stack           the stack results, if the sweep answers `send` rather than `have`
"""

from __future__ import annotations

import base64
import json
import zlib
from dataclasses import dataclass, field
from typing import Any

from modproof.base.memory import parse_json_if_it_fits, usable_memory
from modproof.base.records import to_data
from modproof.config.plan import Options
from modproof.fleet.release import Release, own_release

MAX_BYTES = 256 << 20
SEND = b"send\n"
HAVE = b"have\n"


@dataclass(frozen=True)
class Request:
    """Everything that a node needs to check itself for a sweep."""

    mark: str  # A random word that starts every frame of the answer.
    options: Options
    site: str = ""  # The text of the site file.
    # The files of the site's checks in base64, by relative path.
    checks: dict[str, str] = field(default_factory=dict)
    booted_after: str | None = None
    settle: float = 0.0  # Seconds that the node must have been up.
    asked_as: tuple[str, ...] = ()  # The node's names and address.
    unfit_for_root: str = ""  # Why root must not use the site file and the checks.


@dataclass(frozen=True)
class Envelope:
    """The wrapper around a request. Every release must be able to read it, so its fields never change."""

    mark: str
    release: Release
    request: Any = None  # Only a node with the same release reads the request.


def pack_request(request: Request) -> bytes:
    """Returns the line that a sweep sends to a node."""
    envelope = Envelope(request.mark, own_release(), request)
    # A node with release 1.0.0 reads the envelope as a request. These two keys make it answer `early` and
    # check nothing. The sweep recognises the release from that answer, and reports `modproof-differs`.
    return pack({**to_data(envelope), "options": {}, "booted_after": "9999"})


def pack(data: Any) -> bytes:
    """Returns the data as one line: JSON, compressed, in base64."""
    return base64.b64encode(zlib.compress(json.dumps(data).encode())) + b"\n"


def unpack(line: bytes) -> Any:
    """Returns the data in a packed line. Raises ValueError if the line is damaged or truncated."""
    unpacker = zlib.decompressobj()
    try:
        text = unpacker.decompress(base64.b64decode(line), min(MAX_BYTES, usable_memory() // 4))
        if not unpacker.eof:
            raise ValueError("truncated or too large")
        return parse_json_if_it_fits(text)
    except (zlib.error, RecursionError) as error:
        raise ValueError(error) from None


def frame(mark: str, kind: str, data: Any) -> bytes:
    """Returns one frame of a node's answer. It starts with a newline, in case a banner did not end in one."""
    return f"\n{mark} {kind} ".encode() + pack(data)


def read_frame(mark: str, line: bytes) -> tuple[str, Any] | None:
    """Returns a frame's kind and data, or None for any other line. Raises ValueError if it is damaged."""
    _, marked, rest = line.partition(f"{mark} ".encode())
    if not marked:
        return None
    kind, _, packed = rest.partition(b" ")
    return kind.decode(), unpack(packed)
