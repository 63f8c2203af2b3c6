"""Reads the few ELF fields that say whether a program can start here.

Written with struct because a stack holds tens of thousands of programs, and pyelftools takes
milliseconds for each.
"""

from __future__ import annotations

import os
import struct
from dataclasses import dataclass

MAGIC = b"\x7fELF"
MACHINES = {3: "i386", 21: "ppc64le", 40: "arm", 62: "x86_64", 183: "aarch64", 243: "riscv64"}
_ET_EXEC = 2
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _PT_NOTE = 1, 2, 3, 4
_DT_NEEDED, _DT_STRTAB, _DT_RPATH, _DT_RUNPATH, _DT_VERNEED = 1, 5, 15, 29, 0x6FFFFFFE
_X86_ISA_NEEDED = struct.pack("<II", 0xC0008002, 4)
_MAX_SEGMENT = 1 << 16
_MAX_CHAIN = 512


class Damaged(Exception):
    pass


@dataclass(frozen=True)
class Elf:
    machine: int
    is_program: bool
    interpreter: str | None
    x86_level: int
    # Libraries, search paths and symbol versions: programs alike in these load alike.
    demands: tuple[tuple[int, bytes], ...]


def read_elf(descriptor: int) -> Elf:
    try:
        return _Reader(descriptor).read()
    except (struct.error, IndexError, OverflowError, ValueError):
        raise Damaged from None


class _Reader:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.size = os.fstat(descriptor).st_size
        identity = os.pread(descriptor, 16, 0)
        self.wide, self.order = identity[4] == 2, "<" if identity[5] == 1 else ">"
        self.mapped: list[tuple[int, int, int]] = []

    def bytes_at(self, offset: int, size: int) -> bytes:
        if not 0 <= offset <= self.size:
            raise Damaged
        return os.pread(self.descriptor, min(size, _MAX_SEGMENT), offset)

    def fields(self, layout: str, offset: int) -> tuple[int, ...]:
        return struct.unpack(self.order + layout, self.bytes_at(offset, struct.calcsize(self.order + layout)))

    def read(self) -> Elf:
        kind, machine, table, entry_size, entries = self.fields(
            "HH12xQ14xHH" if self.wide else "HH8xI10xHH", 16
        )
        interpreter, dynamic, level = None, b"", 1
        for index in range(min(entries, _MAX_CHAIN)):
            segment, offset, address, size = self.fields(
                "I4xQQ8xQ" if self.wide else "III4xI", table + index * entry_size
            )
            if segment == _PT_LOAD:
                if size and offset + size > self.size:
                    raise Damaged
                self.mapped.append((address, size, offset))
            elif segment == _PT_INTERP:
                interpreter = os.fsdecode(self.bytes_at(offset, size).partition(b"\0")[0])
            elif segment == _PT_DYNAMIC:
                dynamic = self.bytes_at(offset, size)
            elif segment == _PT_NOTE:
                mask = self.bytes_at(offset, size).partition(_X86_ISA_NEEDED)[2][:1]
                level = max(level, mask[0].bit_length() if mask else 1)
        demands = self.demands(dynamic) if interpreter else ()
        return Elf(machine, kind == _ET_EXEC or interpreter is not None, interpreter, level, demands)

    def offset_of(self, address: int) -> int:
        for start, size, offset in self.mapped:
            if start <= address < start + size:
                return offset + address - start
        raise Damaged

    def demands(self, dynamic: bytes) -> tuple[tuple[int, bytes], ...]:
        entries = []
        for tag, value in struct.iter_unpack(self.order + ("qQ" if self.wide else "iI"), dynamic):
            if tag == 0:
                break
            entries.append((tag, value))
        tags = dict(entries)
        if _DT_STRTAB not in tags:
            return ()
        names = [entry for entry in entries if entry[0] in (_DT_NEEDED, _DT_RPATH, _DT_RUNPATH)]
        if _DT_VERNEED in tags:
            names += [(_DT_VERNEED, name) for name in self.version_names(self.offset_of(tags[_DT_VERNEED]))]
        strings = self.offset_of(tags[_DT_STRTAB])
        sizes = {_DT_RPATH: _MAX_SEGMENT, _DT_RUNPATH: _MAX_SEGMENT}
        return tuple(
            (tag, self.bytes_at(strings + at, sizes.get(tag, 512)).partition(b"\0")[0]) for tag, at in names
        )

    def version_names(self, offset: int) -> list[int]:
        names = []
        for _ in range(_MAX_CHAIN):
            versions, library, first, following = self.fields("2xHIII", offset)
            names.append(library)
            version_offset = offset + first
            for _ in range(min(versions, _MAX_CHAIN)):
                name, step = self.fields("8xII", version_offset)
                names.append(name)
                version_offset += step
            if not following:
                break
            offset += following
        return names
