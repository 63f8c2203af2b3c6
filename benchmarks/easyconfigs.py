"""Reads one generation of EasyBuild's bundled easyconfigs, as a graph of runtime dependencies.

Easyconfigs are Python code. This file executes them, as EasyBuild does, so use only an EasyBuild that
you trust.
"""

from __future__ import annotations

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

SYSTEM = ("system", "system")
GCCCORE, GCC = ("GCCcore", "12.3.0"), ("GCC", "12.3.0")
GFBF, GOMPI, FOSS = ("gfbf", "2023a"), ("gompi", "2023a"), ("foss", "2023a")
# If a dependency names no toolchain, it is looked for in these toolchains, in this order.
SUBTOOLCHAINS = {
    SYSTEM: (SYSTEM,),
    GCCCORE: (GCCCORE,),
    GCC: (GCC, GCCCORE),
    GFBF: (GFBF, GCC, GCCCORE),
    GOMPI: (GOMPI, GCC, GCCCORE),
    FOSS: (FOSS, GOMPI, GFBF, GCC, GCCCORE),
}
CONSTANTS = {"SYSTEM": {"name": "system", "version": "system"}, "OS_TYPE": "Linux", "ARCH": "x86_64"}
# The templates that give a dependency's version: %(pyver)s and %(pyshortver)s.
VERSION_TEMPLATES = {"CUDA": "cuda", "Java": "java", "Perl": "perl", "Python": "py", "R": "r"}


class Unresolved(Exception):
    """An easyconfig cannot be installed within the generation."""


@dataclass(frozen=True, eq=False, repr=False)
class Easyconfig:
    """One easyconfig, with its dependencies resolved."""

    file: Path
    name: str
    version: str
    full_version: str  # It includes the toolchain and the suffix.
    toolchain: tuple[str, str]
    compiled_with: Easyconfig | None
    dependencies: tuple[Easyconfig, ...]
    description: str
    homepage: str
    extensions: tuple[tuple[str, ...], ...]  # Each is a name, and a version if it has one.
    settings: dict

    @property
    def short_version(self) -> str:
        return self.full_version.replace("-{}-{}".format(*self.toolchain), "", 1)

    @property
    def is_alias(self) -> bool:
        """Whether this is only another name for its one dependency, with no modulefile, such as Java/11."""
        return self.settings.get("easyblock") == "ModuleRC"

    @property
    def needs(self) -> tuple[Easyconfig, ...]:
        return (self.compiled_with, *self.dependencies) if self.compiled_with else self.dependencies

    @cached_property
    def closure(self) -> frozenset[Easyconfig]:
        """This module and all the modules that it loads."""
        own = frozenset() if self.is_alias else frozenset([self])
        return own.union(*(each.closure for each in self.needs))


class Easyconfigs:
    """The easyconfigs that come with an EasyBuild install. Each is read when it is first needed."""

    def __init__(self, easybuild: Path) -> None:
        self._files = {file.stem: file for file in sorted(easybuild.glob("easybuild/easyconfigs/?/*/*.eb"))}
        self._read: dict[str, Easyconfig] = {}
        if not self._files:
            raise SystemExit(f"no easyconfigs in {easybuild}/easybuild/easyconfigs")

    def generation(self) -> list[Easyconfig]:
        """Returns everything that the generation's toolchains build, and the system modules that it needs."""
        labels = ["-{}-{}".format(*toolchain) for toolchain in SUBTOOLCHAINS]
        found: set[Easyconfig] = set()
        for stem in self._files:
            if any(label in stem for label in labels):
                with suppress(Unresolved):
                    found |= self.read(stem).closure
        return sorted(found, key=lambda each: each.file.name)

    def read(self, stem: str) -> Easyconfig:
        """Returns the easyconfig with this file name, such as `zlib-1.2.11`."""
        if stem not in self._read:
            self._read[stem] = self._parse(self._files[stem])
        return self._read[stem]

    def _parse(self, file: Path) -> Easyconfig:
        settings = _evaluate(file)
        name, toolchain = settings["name"], _toolchain(settings["toolchain"])
        if toolchain not in SUBTOOLCHAINS:
            raise Unresolved(file.name)
        wanted = [each for each in map(_for_this_cpu, settings.get("dependencies", ())) if each[1]]
        templates = _templates(settings, wanted)
        dependencies = tuple(dict.fromkeys(self._resolve(each, toolchain, templates) for each in wanted))
        easyconfig = Easyconfig(
            file=file,
            name=name,
            version=settings["version"],
            full_version=file.stem[len(name) + 1 :],
            toolchain=toolchain,
            compiled_with=None if toolchain == SYSTEM else self.read("-".join(toolchain)),
            dependencies=dependencies,
            description=_filled(settings["description"], templates),
            homepage=_filled(str(settings["homepage"]), templates),
            extensions=tuple(_extension(each, templates) for each in settings.get("exts_list", ())),
            settings=settings,
        )
        if not easyconfig.is_alias and sum(each.name == name for each in easyconfig.closure) > 1:
            raise Unresolved(f"{file.name} needs another version of itself")
        return easyconfig

    def _resolve(self, wanted: tuple, parent: tuple[str, str], templates: dict[str, str]) -> Easyconfig:
        name, version, suffix = (*wanted, "")[:3]
        for toolchain in [_toolchain(wanted[3])] if len(wanted) > 3 else SUBTOOLCHAINS[parent]:
            label = "" if toolchain == SYSTEM else "-{}-{}".format(*toolchain)
            stem = _filled(f"{name}-{version}{label}{suffix}", templates)
            if stem in self._files:
                return self.read(stem)
        raise Unresolved(f"{name}-{version}{suffix}")


def _evaluate(file: Path) -> dict:
    """Executes an easyconfig, and returns its variables.

    EasyBuild's other constants matter only for downloads and builds, so each gets its own name as its value.
    """
    source = file.read_text(encoding="utf-8")
    settings = {word: word for word in re.findall(r"\b[A-Z][A-Z0-9_]+\b", source)} | CONSTANTS
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(compile(source, file, "exec"), settings)
    return settings


def _toolchain(given) -> tuple[str, str]:
    if given is True:
        return SYSTEM
    name, version = (given["name"], given["version"]) if isinstance(given, dict) else given
    return SYSTEM if name == "system" else (name, version)


def _for_this_cpu(wanted: tuple) -> tuple:
    """Returns the dependency with its version for x86_64, if the version depends on the architecture."""
    name, version, *rest = wanted
    if isinstance(version, dict):
        version = version.get("arch=x86_64", version.get("arch=*"))
    return (name, version, *rest)


def _templates(settings: dict, wanted: list[tuple]) -> dict[str, str]:
    """Returns the values of EasyBuild's templates, such as %(version)s."""
    name, version = settings["name"], settings["version"]
    templates = {
        "name": name,
        "namelower": name.lower(),
        "version": version,
        "version_major": version.split(".")[0],
        "version_major_minor": ".".join(version.split(".")[:2]),
        "github_account": settings.get("github_account", name.lower()),
    }
    for other, its_version, *_ in wanted:
        if prefix := VERSION_TEMPLATES.get(other):
            templates[f"{prefix}ver"] = its_version
            templates[f"{prefix}shortver"] = ".".join(its_version.split(".")[:2])
    templates["versionsuffix"] = _filled(settings.get("versionsuffix", ""), templates)
    return templates


def _filled(text: str, templates: dict[str, str]) -> str:
    """Returns the text with the known templates filled in."""
    return re.sub(r"%\((\w+)\)s", lambda found: templates.get(found[1], found[0]), text)


def _extension(given, templates: dict[str, str]) -> tuple[str, ...]:
    parts = (given,) if isinstance(given, str) else given[:2]
    return tuple(_filled(part, templates) for part in parts if part)
