"""Finds out whether an install is in another folder than the one that it was built for."""

from __future__ import annotations

import os
import re
from collections import Counter

from modproof.observe.installs.contents.manifests import Manifests, read_regular_file
from modproof.observe.installs.library_folders import real_folder

_PATH = re.compile(rb"(?<![\w./$)}-])(?:-[IL])?((?:/[\w.+@=-]+)+)")
_USUAL_FOLDER = re.compile(r"/(s?bin|lib|lib64|libexec|include|share|etc|var)(?=/|$)")
_LAST_FOLDER = re.compile(rf"{_USUAL_FOLDER.pattern}$")
_OF_THE_SYSTEM = ("/usr/bin/", "/usr/lib", "/usr/share/", "/bin/", "/etc/", "/dev/", "/proc/", "/sys/")
_FILES_TO_READ = 6
_LARGEST_TO_READ = 4 << 20


def former_prefix(manifests: Manifests) -> str:
    """Returns the folder that the packages were installed for. Empty if that is still the root."""
    root = manifests.root
    for package in manifests.packages:
        if package.prefix:
            return "" if real_folder(package.prefix) == root else package.prefix
    # conda does not record the prefix. It lists the files that it wrote the prefix into, so we search those.
    elsewhere: Counter[str] = Counter()
    for content in _files_with_the_prefix(manifests):
        if re.search(re.escape(os.fsencode(root)) + rb"(?![\w.+@=-])", content):
            return ""
        paths = set(map(os.fsdecode, _PATH.findall(content)))
        if any(f"{os.path.realpath(path)}/".startswith(f"{root}/") for path in paths):
            return ""
        prefixes = {_prefix_before_install_path(path, root) or _LAST_FOLDER.sub("", path) for path in paths}
        elsewhere.update(
            sorted(filter(_could_be_conda, prefixes), key=lambda prefix: (prefix in paths, prefix))
        )
    return elsewhere.most_common(1)[0][0] if elsewhere else ""


def former_prefix_in(missing: str, root: str) -> str:
    """Returns the former prefix in a missing path, if that prefix is gone.

    For /old/bin/python that is /old, provided that the install has bin/python.
    """
    prefix = _prefix_before_install_path(missing, root)
    return prefix if prefix.startswith("/") and not os.path.exists(prefix) else ""


def _prefix_before_install_path(path: str, root: str) -> str:
    """Returns the start of a path whose rest, such as /bin/python, exists in the install."""
    for found in _USUAL_FOLDER.finditer(path, 1):
        if os.path.exists(root + path[found.start() :]):
            return path[: found.start()]
    return ""


def _could_be_conda(prefix: str) -> bool:
    is_gone = prefix.count("/") > 1 and not os.path.exists(prefix) and not prefix.startswith(_OF_THE_SYSTEM)
    return is_gone or os.path.isdir(f"{prefix}/conda-meta")


def _files_with_the_prefix(manifests: Manifests) -> list[bytes]:
    """Returns the content of a few files into which conda wrote the prefix.

    Text files come first, because a binary also names the folders of its build.
    """
    paths = [path for package in manifests.packages for path in package.files_with_prefix]
    texts: list[bytes] = []
    binaries: list[bytes] = []
    for path in paths[: 8 * _FILES_TO_READ]:
        content = read_regular_file(f"{manifests.root}/{path}", _LARGEST_TO_READ)
        kind = binaries if b"\0" in content else texts
        if 0 < len(content) < _LARGEST_TO_READ and len(kind) < _FILES_TO_READ:
            kind.append(content)
        if len(texts) == _FILES_TO_READ:
            break
    return [*texts, *binaries][:_FILES_TO_READ]
