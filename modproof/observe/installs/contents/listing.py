"""Lists the files of an install with one stat for each, in a form that is small enough to store."""

from __future__ import annotations

import os
import re
import stat
import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from modproof.observe.search_path import names_in
from modproof.system.workers import sign_of_life

_MAX_FILES = 500_000  # In one install.
_SAMPLE_SIZE, _SAMPLE_DEPTH = 6, 4
# These folders and files come and go while an install is in use. `conda clean` empties pkgs, which holds the
# file urls.txt. EasyBuild rewrites its own records when it writes a modulefile again.
_TEMPORARY_FOLDER = re.compile(
    r"(.*/)?(__pycache__|\.cache|\.git|\.snapshots?|\.trash)|(var/)?(tmp|logs?|locks)|easybuild"
)
_SOURCE_FILE = re.compile(r".*\.(h|hpp|py|pm|rb|R|jl|lua|js|mjs|ts|go|class)")
_MARKS_OF_A_CACHE = frozenset(["CACHEDIR.TAG", "urls.txt"])
_TEMPORARY_FILE = re.compile(r"\.nfs.*|.*(~|[-_.]cache(-\d+)?|\.(pyc|log|lock|pid|tmp|swp|bak|orig))")


class File(NamedTuple):
    """The state of a file when it was listed."""

    size: int  # 0 for a link.
    date: int = 0  # A short hash of the time of its last write.
    inode: int = 0  # Only the last bits of the inode number.
    # r if the checking user can read the file, x if they can also run it, - if they cannot read it, and ? for
    # a dangling link.
    rights: str = "r"
    package: str = ""  # The package or manifest that lists the file.

    @property
    def identity(self) -> tuple[int, int, int]:
        """The values that stay the same when the file is renamed."""
        return self.size, self.date, self.inode


Files = dict[str, File]  # By path.


def packed(files: Files) -> str:
    """Returns the files as one text, which takes a tenth of the memory."""
    lines = (
        f"{f.size} {f.date:x} {f.inode:x} {f.rights} {f.package}\0{path}" for path, f in sorted(files.items())
    )
    return "\0".join(lines)


def unpacked(text: str) -> Files:
    """Returns the files in a text that `packed` wrote."""
    words, files = text.split("\0"), {}
    for state, path in zip(words[::2], words[1::2]):
        size, date, inode, rights, package = state.split(" ", 4)
        files[path] = File(int(size), int(date, 16), int(inode, 16), rights, package)
    return files


def file_at(path: str) -> File:
    """Returns the state of one file. Raises OSError if the user cannot reach it."""
    return _file(path, os.lstat(path))


def files_among(paths: Iterable[str]) -> Files:
    """Returns the state of each of these paths that is a file or a link, and is not temporary."""
    files = {}
    for path in paths:
        with suppress(OSError):
            info = os.lstat(path)
            if not (stat.S_ISDIR(info.st_mode) or _TEMPORARY_FILE.fullmatch(os.path.basename(path))):
                files[path] = _file(path, info)
    return files


def sample_of(root: str, leave_out: Collection[str]) -> Files:
    """Returns a few files of an install, from outside the folders in `leave_out`.

    A new build rewrites these files too, which helps to recognise one.
    """
    paths: list[str] = []
    for name in sorted(names_in(root))[:_SAMPLE_SIZE]:
        path = f"{root}/{name}"
        for _ in range(_SAMPLE_DEPTH):
            if inside := [
                each for each in sorted(names_in(path)) if not _is_temporary_folder(each, f"{path}/{each}")
            ]:
                path = f"{path}/{inside[0]}"
        if os.path.dirname(path) not in leave_out:
            paths.append(path)
    return files_among(paths)


def walk(root: str, other_installs: Collection[str]) -> Files:
    """Returns the files below a root, by their relative paths. It leaves out caches, and follows no link."""
    files: Files = {}
    waiting = [""]
    for number, start in enumerate(waiting):  # The list grows as it is read.
        if number % 50 == 0:
            sign_of_life()
        for entry in _lasting_entries(f"{root}/{start}", is_top=not start):
            with suppress(OSError):
                if not entry.is_dir(follow_symlinks=False):
                    if not _TEMPORARY_FILE.fullmatch(entry.name):
                        files[start + entry.name] = _file(entry.path, entry.stat(follow_symlinks=False))
                elif not (
                    _is_temporary_folder(start + entry.name, entry.path) or entry.path in other_installs
                ):
                    waiting.append(f"{start}{entry.name}/")
            if len(files) % 2000 == 1999:  # One folder may hold very many files.
                sign_of_life()
            if len(files) >= _MAX_FILES:
                return files
    return files


def _is_temporary_folder(relative: str, path: str) -> bool:
    """Returns whether a folder holds only temporary files.

    A folder called cache does not count if it has source files, since it may hold the code that manages a
    cache.
    """
    if os.path.basename(relative) in ("cache", "caches"):
        return not any(map(_SOURCE_FILE.fullmatch, names_in(path)))
    return bool(_TEMPORARY_FOLDER.fullmatch(relative))


def _lasting_entries(folder: str, *, is_top: bool) -> list[os.DirEntry[str]]:
    """Returns the entries of a folder, or none if the folder is not a lasting part of the install.

    Below the top, that is so for a cache, a folder that anyone may write to (as its sticky bit shows), and a
    conda environment inside another.
    """
    with suppress(OSError), os.scandir(folder) as listing:
        entries = list(listing)
        names = {entry.name for entry in entries}
        is_apart = (
            names & _MARKS_OF_A_CACHE or "conda-meta" in names or os.stat(folder).st_mode & stat.S_ISVTX
        )
        return entries if is_top or not is_apart else []
    return []


def _file(path: str, info: os.stat_result) -> File:
    mode = info.st_mode
    date, inode = zlib.crc32(b"%d" % info.st_mtime_ns) & 0xFFFF, info.st_ino & 0xFFF
    if stat.S_ISLNK(mode) and _leads_nowhere(path):
        return File(0, date, inode, "?")
    if not stat.S_ISREG(mode):
        return File(0, date, inode)
    # The mode nearly always shows what other users may do. The kernel is asked only in the other cases.
    can_run = mode & stat.S_IXOTH or (mode & 0o110 and os.access(path, os.X_OK))
    can_read = mode & stat.S_IROTH or os.access(path, os.R_OK)
    if not can_read:
        return File(info.st_size, date, inode, "-")
    return File(info.st_size, date, inode, "x" if can_run else "r")


def _leads_nowhere(link: str) -> bool:
    try:
        os.stat(link)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return False
