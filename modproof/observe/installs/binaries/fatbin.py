"""Reads the architectures of the GPU code in a program or library. Nothing is decompressed.

The section .nv_fatbin is a sequence of containers, each with an entry for every architecture. NVIDIA does not
document the format, so a file with anything that we do not understand is "not judged".
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from modproof.base.versions import natural_key
from modproof.observe.installs.binaries import elf
from modproof.observe.installs.binaries.sections import Section, Sections
from modproof.results.gpu_code import GpuCode

_CONTAINER = struct.Struct("<I2xHQ")  # The magic number, its header's size and the size of its entries.
_CONTAINER_MAGIC = 0xBA55ED50
# Kind, header size, payload size, minor and major version, architecture, flags and unpacked size.
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ8xQ")
_PTX, _CUBIN, _LINKER_INPUT = 1, 2, 8
_SUFFIXES = {0: "", 0x100000: "a", 0x200000: "f"}
_SUFFIX_FLAGS, _COMPRESSED, _DEBUG = 0x300000, 0xA000, 0x2
_MAX_ENTRIES = 200_000
# nvcc adds containers with no kernel, at link time and for a .cu file that has none.
_HEAD_OF_A_CUBIN = 4096  # A cubin begins with the names of its sections.
_SMALLEST_CUBIN_WITH_A_KERNEL, _SMALLEST_PTX_WITH_A_KERNEL = 1500, 100
_CUDA_IN_A_CUBIN = re.compile(rb"Cuda compilation tools, release ([0-9]{1,2})\.")
# A cubin's ELF header has the machine and then the toolkit: 124 for CUDA 12.4. LZ4 compression leaves these
# bytes as they are.
_CUDA_IN_A_HEADER = re.compile(rb"(?s).{0,6}\x7fELF.{8,16}?\xbe\x00([\x46-\x81])\x00")
_RUNTIME = re.compile(r"libcudart\.so\.([0-9]{1,2})(\.[0-9]+)?")
_CUDA_OF_PTX = {6: 10, 7: 11, 8: 12, 9: 13}


def read_gpu_code(path: str) -> GpuCode | None:
    """Returns the GPU architectures that a file is built for, or None if it has no GPU code."""
    try:
        if not os.path.isfile(path):
            return None
        with open(path, "rb", buffering=0) as file:
            return _read(file.fileno())
    except OSError as error:
        return GpuCode(not_judged=f"cannot be read: {error.strerror}")
    except elf.Damaged:
        return GpuCode(not_judged="is truncated, or has an unknown layout")


def _read(descriptor: int) -> GpuCode | None:
    sections = Sections(descriptor)
    fatbin = sections.named(b".nv_fatbin")
    if fatbin is None:
        return None
    if fatbin.offset + fatbin.size > sections.file_size:
        raise elf.Damaged
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_RANDOM)  # Read-ahead would fetch all the code.
    reader = _Reader(descriptor)
    reader.read(fatbin)
    if linker_input := sections.named(b"__nv_relfatbin"):  # The driver can still compile and link this PTX.
        reader.add_ptx_of(linker_input)
    # Without this section, no code registers the containers. For example, cuFFT keeps most of its GPU code
    # elsewhere.
    not_judged = "" if sections.named(b".nvFatBinSegment") else "loads its GPU code by itself"
    if reader.debug_containers and not (reader.cubins or reader.ptx):
        for container in reader.debug_containers:
            reader.add(container)
        not_judged = "is a debug build, whose kernels cannot be seen"
    if not (reader.cubins or reader.ptx or not_judged):
        return None
    cubins = {f"sm_{sm}{suffix}" for sm, suffix in reader.cubins}
    ptx = {f"compute_{sm}{suffix}/{major}.{minor}" for sm, suffix, major, minor in reader.ptx}
    return GpuCode(
        cubins=tuple(sorted(cubins, key=natural_key)),
        ptx=tuple(sorted(ptx, key=natural_key)),
        cuda=_linked_runtime(descriptor) or reader.cuda,
        not_judged=not_judged,
    )


def _linked_runtime(descriptor: int) -> int | None:
    """Returns the major version of the libcudart that the file links to, or None."""
    found = next(filter(None, map(_RUNTIME.fullmatch, elf.read_elf(descriptor).libraries)), None)
    return int(found[1]) if found else None


@dataclass
class _Container:
    """The builds of one source file."""

    cubins: set[tuple[int, str]] = field(default_factory=set)
    ptx: set[tuple[int, str, int, int]] = field(default_factory=set)
    has_a_kernel: bool = False
    # It is compressed with debugging data, so its size does not show whether it has a kernel.
    is_opaque: bool = False


class _Reader:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._steps_left = _MAX_ENTRIES
        self.cubins: set[tuple[int, str]] = set()
        self.ptx: set[tuple[int, str, int, int]] = set()
        self.debug_containers: list[_Container] = []
        self.cuda: int | None = None

    def read(self, section: Section) -> None:
        """Adds the containers that have a kernel. Compressed debug builds are kept apart."""
        for container in self._containers(section):
            if container.is_opaque:
                self.debug_containers.append(container)
            elif container.has_a_kernel:
                self.add(container)

    def add(self, container: _Container) -> None:
        self.cubins |= container.cubins
        self.ptx |= container.ptx

    def add_ptx_of(self, linker_input: Section) -> None:
        """Adds the PTX in the section for the device linker, without that of NVIDIA's device runtime.

        The device runtime is in the same section. It is built for more GPUs than the program is.
        """
        for container in self._containers(linker_input):
            if container.has_a_kernel and container.cubins <= self.cubins:
                self.ptx |= container.ptx

    def _containers(self, section: Section) -> Iterator[_Container]:
        offset, end = section.offset, section.offset + section.size
        while offset + _CONTAINER.size <= end:
            magic, header_size, size = self._fields(_CONTAINER, offset)
            if magic == 0:  # The linker's padding.
                offset += 8
                continue
            start = offset + header_size
            if magic != _CONTAINER_MAGIC or header_size < _CONTAINER.size or start + size > end:
                raise elf.Damaged
            yield self._container(start, start + size)
            offset = start + size + -(header_size + size) % 8

    def _container(self, start: int, end: int) -> _Container:
        container, has_long_ptx = _Container(), False
        for offset, (kind, _, size, minor, major, sm, flags, unpacked_size) in self._entries(start, end):
            suffix = _SUFFIXES.get(flags & _SUFFIX_FLAGS)
            if kind not in (_PTX, _CUBIN, _LINKER_INPUT) or suffix is None or not 10 <= sm < 10_000:
                raise elf.Damaged
            is_compressed = bool(flags & _COMPRESSED)
            container.is_opaque |= is_compressed and bool(flags & _DEBUG)
            if kind == _CUBIN:
                container.cubins.add((sm, suffix))
                self.cuda = self.cuda or self._toolkit_of(offset, size, sm, (major, minor))
                if is_compressed:
                    container.has_a_kernel |= unpacked_size >= _SMALLEST_CUBIN_WITH_A_KERNEL
                else:
                    container.has_a_kernel = container.has_a_kernel or self._holds_a_kernel(offset, size)
            elif kind == _PTX:
                container.ptx.add((sm, suffix, major, minor))
                has_long_ptx |= (unpacked_size if is_compressed else size) >= _SMALLEST_PTX_WITH_A_KERNEL
                self.cuda = self.cuda or _CUDA_OF_PTX.get(major)
        container.has_a_kernel |= has_long_ptx and not container.cubins
        return container

    def _entries(self, offset: int, end: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Yields the offset of each payload, with the fields of its header."""
        while offset < end:
            fields = self._fields(_ENTRY, offset)
            _, header_size, size = fields[:3]
            if header_size < _ENTRY.size or offset + header_size + size > end:
                raise elf.Damaged
            yield offset + header_size, fields
            offset += header_size + size

    def _holds_a_kernel(self, offset: int, size: int) -> bool:
        head = os.pread(self._descriptor, min(size, _HEAD_OF_A_CUBIN), offset)
        return b".text." in head or (size > _HEAD_OF_A_CUBIN and b".shstrtab" not in head)

    def _toolkit_of(self, offset: int, size: int, sm: int, layout: tuple[int, int]) -> int | None:
        """Returns the major version of the CUDA toolkit that built a cubin, or None."""
        head = os.pread(self._descriptor, min(size, _HEAD_OF_A_CUBIN), offset)
        if found := _CUDA_IN_A_CUBIN.search(head):
            return int(found[1])
        if found := _CUDA_IN_A_HEADER.match(head):
            return found[1][0] // 10
        # Up to CUDA 12.9, only cubins for Blackwell have this layout.
        return 13 if layout == (1, 8) and sm < 100 else None

    def _fields(self, layout: struct.Struct, offset: int) -> tuple[int, ...]:
        self._steps_left -= 1
        data = os.pread(self._descriptor, layout.size, offset)
        if len(data) < layout.size or self._steps_left < 0:
            raise elf.Damaged
        return layout.unpack(data)
