"""Installs Debian's packages with real EasyBuild, as one module for each source package.

These installs therefore have real logs, dependencies and library paths. A library that this OS already
has gets no module.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections import defaultdict
from functools import cache
from pathlib import Path

from real.stack import AS_NOBODY, SOFTWARE, run

_EASYBUILD = Path(os.environ.get("MODPROOF_LAB", "/var/tmp/modproof-lab"), "easybuild/bin")
_TAKEN_NAMES = {"hdf5": "hdf5-serial", "netcdf": "netcdf-serial"}


def install_all(top: Path, names: list[str]) -> None:
    """Downloads the packages, writes an easyconfig for each module, and runs EasyBuild."""
    work = top / "ebwork"
    for folder in ("debs", "sources", "easyconfigs", "home", "tmp"):
        (work / folder).mkdir(parents=True, exist_ok=True)
    packages, needs = _with_libraries(names)
    run(
        "apt-get",
        "download",
        *(each for listed in packages.values() for each in listed),
        cwd=work / "debs",
        check=True,
    )
    versions = {
        name: re.match(r"(?:\d+:)?([\d.]*\d)", _record(each[0])["Version"])[1]
        for name, each in packages.items()
    }
    for name, listed in packages.items():
        prefix = _unpacked(work, name, listed)
        settings = _easyconfig(
            name, prefix, versions[name], [(other, versions[other]) for other in sorted(needs[name])]
        )
        lines = ["toolchain = SYSTEM", *(f"{key} = {value!r}" for key, value in settings.items())]
        (work / f"easyconfigs/{name}-{versions[name]}.eb").write_text("\n".join(lines) + "\n")
        run("tar", "cf", work / f"sources/{name}.tar", "-C", prefix.parent, name, check=True)
        shutil.rmtree(prefix)
    _run_easybuild(top, work)


@cache
def _record(package: str) -> dict[str, str]:
    """Returns apt's fields for a package. A virtual package has none."""
    return dict(
        re.findall(r"(?m)^([\w-]+): (.*)$", run("apt-cache", "show", "--no-all-versions", package).stdout)
    )


def _with_libraries(names: list[str]) -> tuple[dict[str, list[str]], dict[str, set[str]]]:
    """Returns the packages of each module, and the modules that each module needs.

    It adds modules for the libraries that this OS lacks.
    """
    listing = run("dpkg-query", "-W", "-f", "${Package} ${db:Status-Status}\n").stdout
    installed = set(re.findall(r"(?m)^(\S+) installed$", listing))
    packages = defaultdict(list, {name: SOFTWARE[name]["debian"].split() for name in names})
    owners = {package: name for name, listed in packages.items() for package in listed}
    needs = defaultdict(set)
    waiting = [package for package, name in owners.items() if not SOFTWARE[name].get("without_libraries")]
    for package in waiting:  # The list grows as it is read.
        for library in re.findall(r"(?:^|, )(lib[\w.+-]*\d[\w.+-]*)", _record(package).get("Depends", "")):
            if library in installed or library.endswith(("-dev", "-perl", "-java")) or not _record(library):
                continue
            if library not in owners:
                source = _record(library).get("Source", library).split()[0]
                owners[library] = _TAKEN_NAMES.get(source, source)
                packages[owners[library]].append(library)
                waiting.append(library)
            needs[owners[package]] |= {owners[library]} - {owners[package]}
    return packages, needs


def _unpacked(work: Path, name: str, packages: list[str]) -> Path:
    """Unpacks the packages into the layout of one prefix, with relative links. Returns that prefix."""
    raw, prefix = work / "raw", work / "prefixes" / name

    def in_prefix(path: str) -> Path:
        return prefix / re.sub(r"^/(usr/)?(lib/)?(?(2)([\w-]+-linux-gnu/)?)", r"\2", path)

    for package in packages:
        run("dpkg", "-x", next(work.glob(f"debs/{package}_*.deb")), raw, check=True)
    for path in [path for path in raw.rglob("*") if path.is_symlink() or path.is_file()]:
        in_the_os = f"/{path.relative_to(raw)}"
        destination = in_prefix(in_the_os)
        destination.parent.mkdir(parents=True, exist_ok=True)
        if not path.is_symlink():
            path.rename(destination)
        elif not os.path.lexists(destination):
            target = os.path.normpath(os.path.join(os.path.dirname(in_the_os), os.readlink(path)))
            destination.symlink_to(os.path.relpath(in_prefix(target), destination.parent))
    shutil.rmtree(raw)
    run("find", prefix, "-xtype", "l", "-delete")
    return prefix


def _easyconfig(name: str, prefix: Path, version: str, dependencies: list[tuple[str, str]]) -> dict:
    """Returns the settings of the module's easyconfig."""
    given = SOFTWARE.get(name, {}).get("easyconfig", {})
    paths = given.get("sanity_check_paths", {"files": [], "dirs": []})
    libraries = sorted(
        str(path.relative_to(prefix)) for path in prefix.glob("lib/lib*.so.*") if path.is_symlink()
    )
    files = paths["files"] + libraries[:2]
    return {
        "easyblock": "Tarball",
        "name": name,
        "version": version,
        "homepage": "https://example.org",
        "description": f"Debian's build of {name}",
        "sources": [f"{name}.tar"],
        "keepsymlinks": True,
        "dependencies": dependencies,
        **given,
        "sanity_check_paths": {"files": files, "dirs": paths["dirs"] or ([] if files else ["lib"])},
    }


def _run_easybuild(top: Path, work: Path) -> None:
    (top / "eb").mkdir(exist_ok=True)
    run("chown", "-R", "nobody", work, top / "eb", check=True)
    settings = [
        f"HOME={work}/home",
        f"PATH=/usr/bin:/bin:/usr/sbin:{_EASYBUILD}",
        f"EB_PYTHON={_EASYBUILD}/python",
        "LMOD_CMD=/usr/share/lmod/lmod/libexec/lmod",
        "PYTHONDONTWRITEBYTECODE=1",
    ]
    places = {
        "prefix": work,
        "sourcepath": work / "sources",
        "installpath": top / "eb",
        "tmpdir": work / "tmp",
    }
    options = [*(f"--{name}={path}" for name, path in places.items()), f"--robot={work}/easyconfigs"]
    options += ["--ignore-osdeps", "--disable-trace", "--disable-rpath"]
    easyconfigs = sorted(map(str, work.glob("easyconfigs/*.eb")))
    command = ["unshare", "--net", *AS_NOBODY, *settings, "eb", *options, *easyconfigs]
    subprocess.run(command, cwd=work, stdout=subprocess.DEVNULL, timeout=1200, check=True)
