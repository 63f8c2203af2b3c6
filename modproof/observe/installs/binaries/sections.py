"""Reads the section table of a 64-bit ELF file in this machine's byte order."""

from __future__ import annotations

import os
import struct
from typing import NamedTuple

from modproof.observe.installs.binaries.elf import MAGIC, Damaged

_HEADER = struct.Struct("=40xQ10xHHH")  # e_shoff, e_shentsize, e_shnum, e_shstrndx
_SECTION = struct.Struct("=II16xQQI20x")
_MAX_READ = 64 << 20


class Section(NamedTuple):
    """One entry of the table."""

    name_offset: int
    kind: int
    offset: int
    size: int
    link: int


class Sections:
    """The sections of an open ELF file. Any other kind of file has no sections. Raises Damaged."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.file_size = os.fstat(descriptor).st_size
        self.all: list[Section] = []
        self._names = b""
        header = os.pread(descriptor, _HEADER.size, 0)
        if not header.startswith(MAGIC + b"\x02"):
            return
        if len(header) < _HEADER.size:
            raise Damaged
        offset, entry_size, count, names_index = _HEADER.unpack(header)
        if not count:
            return
        if (
            entry_size != _SECTION.size
            or names_index >= count
            or offset + entry_size * count > self.file_size
        ):
            raise Damaged
        table = os.pread(descriptor, entry_size * count, offset)
        self.all = list(map(Section._make, _SECTION.iter_unpack(table)))
        self._names = self.read(self.all[names_index])

    def read(self, section: Section) -> bytes:
        """Returns the content of a section, or its first 64 MiB."""
        if section.offset + section.size > self.file_size:
            raise Damaged
        return os.pread(self._descriptor, min(section.size, _MAX_READ), section.offset)

    def named(self, name: bytes) -> Section | None:
        """Returns the first section with this name, or None."""
        if name not in self._names:
            return None
        return next(
            (section for section in self.all if self._names.startswith(name + b"\0", section.name_offset)),
            None,
        )
