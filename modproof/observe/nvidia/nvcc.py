"""Runs a toolkit's nvcc to get its version and its targets, and to build the probe kernel."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from modproof.observe.modules.session import Session
from modproof.observe.search_path import folders, which
from modproof.system.process import Completed

# Cuda compilation tools, release 12.4, V12.4.131
_VERSION = re.compile(r"release ([0-9]{1,4}\.[0-9]{1,4}), V([0-9]{1,4}(?:\.[0-9]{1,6})+)")
_TARGET = re.compile(r"(?m)^sm_([0-9]{2,3})\s*$")  # A line such as sm_90.


@dataclass(frozen=True)
class Nvcc:
    """The version and targets of a module's nvcc, and the result of building the probe kernel with it."""

    path: str | None = None  # The nvcc that the shell finds.
    own: bool = False  # Whether that nvcc is the module's own. Any other nvcc is not run.
    answer: Completed | None = None  # How `nvcc --version` ended.
    release: str | None = None
    version: str | None = None
    targets: tuple[int, ...] = ()
    build: Completed | None = None
    probe: str | None = None  # The path of the built probe.


def parse_version(text: str) -> tuple[str | None, str | None]:
    """Returns the CUDA release and nvcc's own version from the output of `nvcc --version`."""
    found = _VERSION.search(text)
    if not found:
        return None, None
    return found[1], found[2]


def parse_targets(text: str) -> tuple[int, ...]:
    """Returns the architectures in the output of `nvcc --list-gpu-code`, sorted. sm_90 gives 90."""
    targets = {int(sm) for sm in _TARGET.findall(text)}
    return tuple(sorted(targets))


def observe_nvcc(
    session: Session, env: Mapping[str, str], own: str | None, sms: Collection[int] | None
) -> Nvcc:
    """Runs the nvcc on PATH if it is the module's `own`, and builds the probe for `sms` if given."""
    path = which("nvcc", folders(env, "PATH"))
    if not (path and own and os.path.exists(own) and os.path.samefile(path, own)):
        return Nvcc(path)
    answer = session.run([path, "--version"], env)
    release, version = parse_version(answer.stdout)
    if not (answer.ok and release):
        return Nvcc(path, own=True, answer=answer)
    targets = parse_targets(session.run([path, "--list-gpu-code"], env).stdout)  # From CUDA 11.1.
    if sms is None:
        return Nvcc(path, own=True, answer=answer, release=release, version=version, targets=targets)
    probe = f"{tempfile.mkdtemp(dir=session.scratch.tmp)}/probe"
    wanted = [sm for sm in sorted(sms) if sm in targets or not targets]
    built = build(session, env, path, "kernel.cu", probe, wanted)
    if not targets and "Unsupported gpu architecture" in built.output:
        built = build(session, env, path, "kernel.cu", probe, [])
    return Nvcc(
        path,
        own=True,
        answer=answer,
        release=release,
        version=version,
        targets=targets,
        build=built,
        probe=probe if built.ok else None,
    )


def build(
    session: Session, env: Mapping[str, str], nvcc: str, source: str, output: str, sms: Collection[int]
) -> Completed:
    """Compiles one of the probe's source files for these architectures, and returns how nvcc ended."""
    # Build machine code, so that a driver that is older than the toolkit need not compile PTX.
    # Also include PTX, for a GPU that this nvcc does not know.
    flags = [f"-gencode=arch=compute_{sm},code=[sm_{sm},compute_{sm}]" for sm in sms]
    return session.run([nvcc, *flags, session.scratch.file(source), "-o", output], env)
