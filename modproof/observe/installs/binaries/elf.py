"""Reads the few ELF fields that say whether a program can start here.

Written with struct because a stack holds tens of thousands of programs, and pyelftools takes
milliseconds for each.
"""

from __future__ import annotations

import os
import struct
from dataclasses import dataclass
from typing import NamedTuple

from modproof.base.files import open_without_waiting

MAGIC = b"\x7fELF"
MACHINES = {3: "i386", 21: "ppc64le", 40: "arm", 62: "x86_64", 183: "aarch64", 243: "riscv64"}
_ET_EXEC = 2
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _PT_NOTE = 1, 2, 3, 4
_DT_NEEDED, _DT_STRTAB, _DT_RPATH, _DT_RUNPATH, _DT_VERNEED = 1, 5, 15, 29, 0x6FFFFFFE
# The type and size of the note GNU_PROPERTY_X86_ISA_1_NEEDED. A mask with a bit for each level follows.
_X86_ISA_NEEDED = struct.pack("<II", 0xC0008002, 4)
_MAX_SEGMENT = 1 << 16
_MAX_CHAIN = 512
_MAX_NAME = 512


class _Layouts(NamedTuple):
    """The struct formats that differ between 32 and 64 bits. They skip the fields that are not needed."""

    header: str  # e_type, e_machine, e_phoff, e_phentsize, e_phnum
    segment: str  # p_type, p_offset, p_vaddr, p_filesz
    dynamic_entry: str  # d_tag, d_val
    sections: str  # e_shoff, e_shentsize, e_shnum


_ELF32 = _Layouts(header="HH8xI10xHH", segment="III4xI", dynamic_entry="iI", sections="16xI10xHH")
_ELF64 = _Layouts(header="HH12xQ14xHH", segment="I4xQQ8xQ", dynamic_entry="qQ", sections="24xQ10xHH")
_VERNEED = "2xHIII"  # vn_cnt, vn_file, vn_aux, vn_next
_VERNAUX = "8xII"  # vna_name, vna_next
_IDENTITY_SIZE = 16


class Damaged(Exception):
    """Raised for an ELF file that is truncated, or whose tables make no sense."""


@dataclass(frozen=True)
class Elf:
    """What an ELF file needs from the CPU and from the dynamic loader."""

    machine: int
    is_program: bool
    interpreter: str | None
    x86_level: int
    # The tag and text of each library, search path and symbol version. Programs with the same entries resolve
    # the same way.
    dynamic_entries: tuple[tuple[int, bytes], ...]

    @property
    def libraries(self) -> list[str]:
        """The names of the libraries that the file needs directly (DT_NEEDED)."""
        return [os.fsdecode(text) for tag, text in self.dynamic_entries if tag == _DT_NEEDED]

    @property
    def run_paths(self) -> list[str]:
        """The folders in the file's RPATH and RUNPATH."""
        lists = [os.fsdecode(text) for _, text in self.run_path_entries]
        return [folder for listed in lists for folder in listed.split(":") if folder]

    @property
    def versions(self) -> set[tuple[str, bytes]]:
        """Each symbol version that the file needs, with the name of the library that must have it."""
        libraries, library, versions = self.libraries, "", set()
        for text in (text for tag, text in self.dynamic_entries if tag == _DT_VERNEED):
            if os.fsdecode(text) in libraries:
                library = os.fsdecode(text)
            else:
                versions.add((library, text))
        return versions

    @property
    def run_path_entries(self) -> tuple[tuple[int, bytes], ...]:
        """The RPATH and RUNPATH, each with its tag, because the loader treats the two differently."""
        return tuple(demand for demand in self.dynamic_entries if demand[0] in (_DT_RPATH, _DT_RUNPATH))

    def search_path(self, path: str) -> list[str]:
        """Returns `run_paths` for the file at this path, with $ORIGIN replaced by the file's folder."""
        origin = os.path.dirname(path)
        return [folder.replace("${ORIGIN}", origin).replace("$ORIGIN", origin) for folder in self.run_paths]


def is_intact(path: str) -> bool | None:
    """Returns whether an ELF file is as long as its own tables say.

    Returns None if the file is not an ELF file, or cannot be read.
    """
    try:
        with open_without_waiting(path) as file:
            return _Reader(file.fileno()).has_section_table() if file.read(len(MAGIC)) == MAGIC else None
    except OSError:
        return None
    except (Damaged, struct.error, IndexError, OverflowError, ValueError):
        return False


def read_elf(descriptor: int) -> Elf:
    """Reads an open ELF file. Raises Damaged."""
    try:
        return _Reader(descriptor).read()
    except (struct.error, IndexError, OverflowError, ValueError):
        raise Damaged from None


class _Reader:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._size = os.fstat(descriptor).st_size
        identity = os.pread(descriptor, _IDENTITY_SIZE, 0)
        self._layouts = _ELF64 if identity[4] == 2 else _ELF32
        self._byte_order = "<" if identity[5] == 1 else ">"
        self._mapped: list[tuple[int, int, int]] = []  # Address, size and offset of each loaded segment.

    def read(self) -> Elf:
        """Reads the header and the segments that it lists."""
        file_type, machine, table, entry_size, count = self._fields(self._layouts.header, _IDENTITY_SIZE)
        interpreter = None
        dynamic = b""
        x86_level = 1
        for index in range(min(count, _MAX_CHAIN)):
            kind, offset, address, size = self._fields(self._layouts.segment, table + index * entry_size)
            if kind == _PT_LOAD:
                if size and offset + size > self._size:
                    raise Damaged
                self._mapped.append((address, size, offset))
            elif kind == _PT_INTERP:
                interpreter = os.fsdecode(self._string_at(offset, size))
            elif kind == _PT_DYNAMIC:
                dynamic = self._bytes_at(offset, size)
            elif kind == _PT_NOTE:
                mask = self._bytes_at(offset, size).partition(_X86_ISA_NEEDED)[2]
                if mask:
                    x86_level = max(x86_level, mask[0].bit_length())
        return Elf(
            machine=machine,
            is_program=file_type == _ET_EXEC or interpreter is not None,
            interpreter=interpreter,
            x86_level=x86_level,
            dynamic_entries=self._dynamic_entries(dynamic),
        )

    def has_section_table(self) -> bool:
        """Returns whether the section table is there. Linkers write it last, and loading does not need it."""
        self.read()
        table, entry_size, count = self._fields(self._layouts.sections, _IDENTITY_SIZE)
        return table + entry_size * count <= self._size

    def _bytes_at(self, offset: int, size: int) -> bytes:
        if not 0 <= offset <= self._size:
            raise Damaged
        return os.pread(self._descriptor, min(size, _MAX_SEGMENT), offset)

    def _string_at(self, offset: int, max_size: int) -> bytes:
        return self._bytes_at(offset, max_size).partition(b"\0")[0]

    def _fields(self, layout: str, offset: int) -> tuple[int, ...]:
        layout = self._byte_order + layout
        return struct.unpack(layout, self._bytes_at(offset, struct.calcsize(layout)))

    def _offset_of(self, address: int) -> int:
        """Returns the offset in the file that is mapped to an address in memory."""
        for start, size, offset in self._mapped:
            if start <= address < start + size:
                return offset + address - start
        raise Damaged

    def _dynamic_entries(self, dynamic: bytes) -> tuple[tuple[int, bytes], ...]:
        """Returns the tag and text of each library, search path and symbol version in the segment."""
        values = {}
        names = []  # Each item is a tag and a position in the string table.
        for tag, value in struct.iter_unpack(self._byte_order + self._layouts.dynamic_entry, dynamic):
            if tag == 0:
                break
            values[tag] = value
            if tag in (_DT_NEEDED, _DT_RPATH, _DT_RUNPATH):
                names.append((tag, value))
        if _DT_STRTAB not in values:
            return ()
        if _DT_VERNEED in values:
            for position in self._version_names(self._offset_of(values[_DT_VERNEED])):
                names.append((_DT_VERNEED, position))

        string_table = self._offset_of(values[_DT_STRTAB])
        dynamic_entries = []
        for tag, position in names:
            max_size = _MAX_SEGMENT if tag in (_DT_RPATH, _DT_RUNPATH) else _MAX_NAME
            dynamic_entries.append((tag, self._string_at(string_table + position, max_size)))
        return tuple(dynamic_entries)

    def _version_names(self, offset: int) -> list[int]:
        """Returns the string table positions of each library's name, and of the versions needed from it."""
        names = []
        for _ in range(_MAX_CHAIN):
            version_count, library, to_first_version, to_next_library = self._fields(_VERNEED, offset)
            names.append(library)
            version_offset = offset + to_first_version
            for _ in range(min(version_count, _MAX_CHAIN)):
                name, to_next_version = self._fields(_VERNAUX, version_offset)
                names.append(name)
                version_offset += to_next_version
            if not to_next_library:
                break
            offset += to_next_library
        return names
