"""Damages files that a real use opens, on a private overlay, and sees whether modproof notices."""

from __future__ import annotations

import os
import random
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from real.stack import RealStack, in_one_line, run

KINDS = [
    "remove-file",
    "truncate-file",
    "remove-folder",
    "close-file",
    "close-folder",
    "move-prefix",
    "drop-line",
]
NAMED, FOUND, MISSED = "named", "found, not named", "MISSED"


def damage(stack: RealStack, names: list[str], seeds: list[str], per_kind: int) -> None:
    """Tries each kind of damage, and prints the verdicts. Only damage that breaks the real use counts."""

    @cache
    def opened_by(module: str) -> list[Path]:
        works, files = stack.use(module)
        return [file for file in files if works and stack.root(module) in file.parents]

    for seed in seeds:
        verdicts = []
        for kind in KINDS:
            choice, modules, counted = random.Random(seed + kind), stack.with_a_use(names), 0
            for module in choice.sample(modules, k=len(modules)):
                if counted == per_kind:
                    break
                if not (targets := _targets(stack, kind, module, opened_by(module))):
                    continue
                target = choice.choice(targets)
                in_private = ["unshare", "--mount", sys.executable, sys.argv[0], stack.top, "trial"]
                if output := run(*in_private, kind, module, target, check=True).stdout.strip():
                    print(f"{kind} {module} {target}: {output}".replace(str(stack.top), ""), flush=True)
                    verdicts.append(output.partition(":")[0])
                    counted += 1
        found = len(verdicts) - verdicts.count(MISSED)
        print(f"seed {seed}: {found} of {len(verdicts)} found, {verdicts.count(NAMED)} with file and repair")


def trial(stack: RealStack, kind: str, module: str, target: str) -> None:
    """Prints the verdict on one damage, or nothing if the real use still works."""
    with _overlay(stack):
        _apply_damage(stack, kind, module, target)
        if stack.use(module)[0]:
            return
    with _overlay(stack), tempfile.TemporaryDirectory() as store:
        options = ("--deep", "--store", store, module)
        before = {(fault["module"], fault["status"], fault["cause"]) for fault in stack.faults(*options)}
        _apply_damage(stack, kind, module, target)
        new = [
            each
            for each in stack.faults(*options)
            if (each["module"], each["status"], each["cause"]) not in before
        ]
    naming = [fault for fault in new if _names_the_damage(fault, kind, target) and fault["remedy"]]
    print(f"{NAMED if naming else FOUND}: {in_one_line((naming or new)[0])}" if new else MISSED)


def _names_the_damage(fault: dict, kind: str, target: str) -> bool:
    """Returns whether the message names the damaged file, the old prefix, or the dropped line's subject.

    The subject of a line is the variable that it set, or the module that it loaded.
    """
    if kind == "drop-line":
        return re.search(r'(?:\("| )([\w-]+)', target)[1] in fault["message"]
    if kind == "move-prefix":
        return bool(re.search(rf"(built for|moved from) {re.escape(target)}(?![\w-])", fault["message"]))
    return bool(re.search(rf"(^|[ /]){re.escape(os.path.basename(target))}([ ,;]|$)", fault["message"]))


def _targets(stack: RealStack, kind: str, module: str, files: list[Path]) -> list:
    """Returns the files, folders or modulefile lines that this kind of damage can be applied to."""
    if not files:
        return []
    if kind == "move-prefix":
        return [stack.root(module)]
    if kind == "drop-line":
        lines = stack.files[module].read_text().splitlines()
        return [line for line in lines if re.match("prepend.path|setenv|depends_on", line)]
    return sorted({file.parent for file in files} - {stack.root(module)}) if "folder" in kind else files


@contextmanager
def _overlay(stack: RealStack) -> Iterator[None]:
    """Mounts overlays on the stack during the block, so that the real files are not changed."""
    folders = [folder for name in ("apps", "eb", "modules") if (folder := stack.top / name).exists()]
    with tempfile.TemporaryDirectory() as work:
        for folder in folders:
            upper, scratch = Path(work, f"{folder.name}-upper"), Path(work, f"{folder.name}-work")
            upper.mkdir()
            scratch.mkdir()
            options = f"lowerdir={folder},upperdir={upper},workdir={scratch},redirect_dir=on"
            run("mount", "-t", "overlay", "-o", options, "overlay", folder, check=True)
        yield
        run("umount", *folders, check=True)


def _apply_damage(stack: RealStack, kind: str, module: str, target: str) -> None:
    modulefile = stack.files[module]
    if kind == "remove-file":
        os.unlink(target)
    elif kind == "truncate-file":
        os.truncate(target, os.path.getsize(target) // 2)
    elif kind == "remove-folder":
        shutil.rmtree(target)
    elif kind.startswith("close"):
        os.chmod(target, os.stat(target).st_mode & ~0o007)
    elif kind == "move-prefix":  # The admin has updated the modulefile too.
        os.rename(target, f"{target}-moved")
        modulefile.write_text(modulefile.read_text().replace(target, f"{target}-moved"))
    else:
        modulefile.write_text(modulefile.read_text().replace(f"{target}\n", ""))
