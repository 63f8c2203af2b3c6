"""Reads the dynamic symbols of a 64-bit ELF file of this machine.

The symbols only help to choose what the loader is asked about and which of its errors count. So a file that
cannot be read simply has no symbols.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import compress, count
from operator import not_

from modproof.observe.installs.binaries.elf import Damaged
from modproof.observe.installs.binaries.sections import Sections

_SYMBOL = struct.Struct("=IBxH16x")  # st_name, st_info, st_shndx
_SHT_DYNSYM = 11
_STB_GLOBAL = 1


def needed_symbols(path: str) -> set[bytes]:
    """Returns the symbols that a file must get from its libraries. That excludes weak symbols."""
    table, names = _tables_of(path)
    return {name for name, info in _undefined(table, names) if info >> 4 == _STB_GLOBAL}


@lru_cache(maxsize=32)
def defined_symbols(path: str) -> frozenset[bytes]:
    """Returns the symbols that a library defines."""
    table, names = _tables_of(path)
    starts = compress(memoryview(table).cast("I")[::6], _sections(table))
    find = names.find
    return frozenset([names[start : find(0, start)] for start in starts])


def _undefined(table: bytes, names: bytes) -> Iterator[tuple[bytes, int]]:
    for number in compress(count(), map(not_, _sections(table))):
        start, info, _ = _SYMBOL.unpack_from(table, number * _SYMBOL.size)
        yield names[start : names.find(0, start)], info


def _sections(table: bytes) -> memoryview:
    """Returns the st_shndx of each symbol, which is 0 for a symbol that the file does not define."""
    return memoryview(table).cast("H")[3::12]


def _tables_of(path: str) -> tuple[bytes, bytes]:
    """Returns the table of dynamic symbols, and the table of their names."""
    with suppress(OSError, Damaged, IndexError), open(path, "rb", buffering=0) as file:
        sections = Sections(file.fileno())
        for section in sections.all:
            if section.kind == _SHT_DYNSYM:
                symbols = sections.read(section)
                usable_size = len(symbols) - len(symbols) % _SYMBOL.size
                return symbols[:usable_size], sections.read(sections.all[section.link])
    return b"", b""
