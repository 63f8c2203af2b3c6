"""Runs a toolkit's nvcc: its version, its targets, and a build of the probe kernel."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from modproof.observe.modules.session import Session
from modproof.observe.search_path import folders, which
from modproof.system.process import Completed


@dataclass(frozen=True)
class Nvcc:
    path: str | None = None  # The one that the shell finds.
    own: bool = False
    answer: Completed | None = None
    release: str | None = None
    version: str | None = None
    targets: tuple[int, ...] = ()
    build: Completed | None = None
    probe: str | None = None


def parse_version(text: str) -> tuple[str | None, str | None]:
    """The CUDA release and nvcc's own version."""
    found = re.search(r"release ([0-9]{1,4}\.[0-9]{1,4}), V([0-9]{1,4}(?:\.[0-9]{1,6})+)", text)
    return (found[1], found[2]) if found else (None, None)


def parse_targets(text: str) -> tuple[int, ...]:
    return tuple(sorted({int(sm) for sm in re.findall(r"(?m)^sm_([0-9]{2,3})\s*$", text)}))


def observe_nvcc(session: Session, env: Mapping[str, str], own: str | None, sms: Collection[int]) -> Nvcc:
    path = which("nvcc", folders(env, "PATH"))
    if not (path and own and os.path.exists(own) and os.path.samefile(path, own)):
        return Nvcc(path)
    answer = session.run([path, "--version"], env)
    release, version = parse_version(answer.stdout)
    if not (answer.ok and release):
        return Nvcc(path, True, answer)
    targets = parse_targets(session.run([path, "--list-gpu-code"], env).stdout)  # From CUDA 11.1.
    probe = f"{tempfile.mkdtemp(dir=session.scratch.tmp)}/probe"
    wanted = [sm for sm in sorted(sms) if sm in targets or not targets]
    built = build(session, env, path, "kernel.cu", probe, wanted)
    if not targets and re.search("Unsupported gpu architecture", built.output):
        built = build(session, env, path, "kernel.cu", probe, [])
    return Nvcc(path, True, answer, release, version, targets, built, probe if built.ok else None)


def build(
    session: Session, env: Mapping[str, str], nvcc: str, source: str, output: str, sms: Collection[int]
) -> Completed:
    # Machine code, so that a driver older than the toolkit need not compile PTX. The PTX beside
    # it serves a GPU that this nvcc does not know.
    flags = [f"-gencode=arch=compute_{sm},code=[sm_{sm},compute_{sm}]" for sm in sms]
    return session.run([nvcc, *flags, session.scratch.file(source), "-o", output], env)
