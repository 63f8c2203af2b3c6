"""Writes a module tree with the names, texts and dependencies of EasyBuild's 2023a easyconfigs.

usage: python benchmarks/easyconfig_tree.py EASYBUILD DIR [--size N] [--hierarchical] [--broken SHARE]

EASYBUILD is the prefix that EasyBuild 5 is installed in. The same arguments always give the same tree:

  DIR/modules/all   the modulefiles; MODULEPATH is this, or its folder Core in a hierarchy
  DIR/software      for each module: a log, a library, and a program that also links its dependencies
  DIR/list.txt      a line for each module: its name, its program, and the parents to load first
  DIR/truth.json    for each modulefile: the planted fault, and the versions that its easyconfigs swap

If the tree is larger than the 2023a generation, that generation is repeated under other versions, like the
generations of a real site.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import textwrap
from collections import Counter
from dataclasses import dataclass
from itertools import count, cycle, islice
from pathlib import Path

from binaries import MOST_LIBRARIES, Binaries
from easyconfigs import FOSS, GCC, GCCCORE, GOMPI, SYSTEM, Easyconfig, Easyconfigs
from make_tree import FAULTS, FAULTY_ENDINGS

# The planted version swap loads this zlib in place of the generation's own.
OLD_ZLIB = "zlib-1.2.11"
FAULTY_NEEDS = {
    "missing_dep": 'depends_on("Removed/1.0")',
    "conflict": 'conflict("GCCcore")',
    "version_swap": 'depends_on("zlib/1.2.11")',
}
# These modules have no real toolkit, so they must not have a toolkit's name.
RENAMED = {"CUDA": "GPUkit"}
SEARCH_PATHS = {
    "CMAKE_LIBRARY_PATH": "lib",
    "CMAKE_PREFIX_PATH": "",
    "CPATH": "include",
    "LD_LIBRARY_PATH": "lib",
    "LIBRARY_PATH": "lib",
    "PATH": "bin",
    "PKG_CONFIG_PATH": "lib/pkgconfig",
    "XDG_DATA_DIRS": "share",
}
SITE_PACKAGES = "lib/python3.11/site-packages"
EXTENSIONS = """
if convertToCanonical(LmodVersion()) >= convertToCanonical("8.2.8") then
    extensions("{}")
end

"""


def package_of(easyconfig: Easyconfig) -> str:
    return RENAMED.get(easyconfig.name, easyconfig.name)


def spelled_out(easyconfig: Easyconfig) -> str:
    """Returns the name as EasyBuild spells it in variables, before it is put in capitals."""
    return package_of(easyconfig).replace("+", "plus").replace("-", "min").replace(".", "")


def library_of(easyconfig: Easyconfig) -> str:
    """Returns the name of the module's library. The ending keeps it from hiding a system library."""
    return f"lib{spelled_out(easyconfig)}-eb.so.1"


def search_paths_of(easyconfig: Easyconfig) -> dict[str, str]:
    if easyconfig.settings.get("easyblock") in ("PythonPackage", "PythonBundle", "CargoPythonBundle"):
        return {**SEARCH_PATHS, "PYTHONPATH": SITE_PACKAGES}
    return SEARCH_PATHS


@dataclass(frozen=True)
class Flat:
    """The flat naming scheme (EasyBuildMNS), for one copy of the generation."""

    copy: int

    def version(self, easyconfig: Easyconfig) -> str:
        return self._of_this_copy(easyconfig.full_version)

    def name(self, easyconfig: Easyconfig) -> str:
        return f"{package_of(easyconfig)}/{self.version(easyconfig)}"

    def full_name(self, easyconfig: Easyconfig) -> str:
        """Returns the modulefile's path below modules/all, without `.lua`."""
        return self.name(easyconfig)

    def parents(self, easyconfig: Easyconfig) -> list[Easyconfig]:
        return []

    def depends_on(self, easyconfig: Easyconfig) -> list[Easyconfig]:
        return list(easyconfig.needs)

    def opens(self, easyconfig: Easyconfig) -> str | None:
        """Returns the folder that the module adds to MODULEPATH, if there is one."""
        return None

    def _of_this_copy(self, version: str) -> str:
        return f"{version}-copy{self.copy}" if self.copy else version


class Hierarchical(Flat):
    """The hierarchical naming scheme (HierarchicalMNS), for one copy of the generation."""

    def version(self, easyconfig: Easyconfig) -> str:
        return self._of_this_copy(easyconfig.short_version)

    def full_name(self, easyconfig: Easyconfig) -> str:
        parents = self.parents(easyconfig)
        level = ("Core", "Compiler", "MPI")[len(parents)]
        return "/".join([level, *map(self.name, [*parents, easyconfig])])

    def parents(self, easyconfig: Easyconfig) -> list[Easyconfig]:
        toolchain = easyconfig.compiled_with
        if toolchain is None:
            return []
        if easyconfig.toolchain in (GCCCORE, GCC):
            return [toolchain]
        names = ("GCC", "OpenMPI") if easyconfig.toolchain in (GOMPI, FOSS) else ("GCC",)
        return [each for each in toolchain.dependencies if each.name in names]

    def depends_on(self, easyconfig: Easyconfig) -> list[Easyconfig]:
        """Returns the dependencies and the toolchain's parts, without those that the parents load."""
        parts = easyconfig.compiled_with.dependencies if easyconfig.compiled_with else ()
        loaded = {each for parent in self.parents(easyconfig) for each in parent.closure}
        return [each for each in dict.fromkeys([*parts, *easyconfig.dependencies]) if each not in loaded]

    def opens(self, easyconfig: Easyconfig) -> str | None:
        kind, parents = easyconfig.settings.get("moduleclass"), self.parents(easyconfig)
        if kind == "compiler":
            return f"Compiler/{self.name(easyconfig)}"
        if kind == "mpi" and parents:
            return f"MPI/{self.name(parents[0])}/{self.name(easyconfig)}"
        return None


@dataclass
class Module:
    """One module of the tree, and the fault that is planted in it, if any."""

    easyconfig: Easyconfig
    scheme: Flat
    fault: str = ""

    @property
    def program(self) -> str:
        if self.fault == "missing_root_shadowed":
            return "perl"  # The system has one too.
        return f"{spelled_out(self.easyconfig)}-run"

    @property
    def loads(self) -> set[Easyconfig]:
        """Everything that a load of this module loads: itself, its parents and its dependencies."""
        below = [*self.scheme.parents(self.easyconfig), *self.scheme.depends_on(self.easyconfig)]
        return {self.easyconfig}.union(*(each.closure for each in below))

    @property
    def swaps(self) -> list[str]:
        """The modules that its easyconfigs ask for in more than one version."""
        names = {self.scheme.name(each) for each in self.loads}
        versions = Counter(name.split("/")[0] for name in names)
        return sorted(name for name in names if versions[name.split("/")[0]] > 1)

    def truth(self) -> dict:
        """Returns the module's entry for truth.json."""
        return {
            "name": self.scheme.name(self.easyconfig),
            "parents": [self.scheme.name(each) for each in self.scheme.parents(self.easyconfig)],
            "program": self.program,
            "loads": len(self.loads),
            "fault": self.fault,
            "cause": FAULTS.get(self.fault),
            "swaps": self.swaps,
        }


def with_unique_names(generation: list[Easyconfig]) -> list[Easyconfig]:
    """Returns the generation with one build for each name, the one that most modules need.

    In a hierarchy, builds that differ only in the toolchain have the same name.
    """
    scheme, kept = Hierarchical(0), {}
    needed = Counter(each for easyconfig in generation for each in easyconfig.closure)
    for easyconfig in sorted(generation, key=lambda each: -needed[each]):
        kept.setdefault(scheme.name(easyconfig), easyconfig)
    staying = set(kept.values())
    return [each for each in generation if each.closure <= staying]


def part_of(generation: list[Easyconfig], size: int, chance: random.Random) -> list[Easyconfig]:
    """Returns a random choice of at most `size` modules, which includes all their dependencies."""
    chosen: set[Easyconfig] = set()
    for easyconfig in chance.sample(generation, len(generation)):
        if len(chosen) + len(easyconfig.closure - chosen) <= size:
            chosen |= easyconfig.closure
    return [each for each in generation if each in chosen]


def choose_modules(easyconfigs: Easyconfigs, size: int, scheme: type[Flat], broken: float) -> list[Module]:
    """Returns the modules of a tree, with faults planted in the share `broken` of them."""
    generation, chance = with_unique_names(easyconfigs.generation()), random.Random(1)
    old_zlib = easyconfigs.read(OLD_ZLIB)
    modules, leaves = [Module(old_zlib, scheme(0))], []
    for copy in count():
        if len(modules) >= size:
            break
        part = part_of(generation, size - len(modules), chance)
        needed = {each for easyconfig in part for each in easyconfig.closure - {easyconfig}}
        added = [Module(each, scheme(copy)) for each in part]
        modules += added
        leaves += [each for each in added if each.easyconfig not in needed]
    plant_faults(chance.sample(leaves, len(leaves)), round(size * broken))
    return modules


def plant_faults(leaves: list[Module], number: int) -> None:
    """Plants faults in `number` of these modules. Nothing depends on them, so no other module breaks."""
    healthy = [each for each in leaves if each.easyconfig.toolchain != SYSTEM and not each.swaps]
    faults = sorted(islice(cycle(FAULTS), number), key=lambda fault: fault != "version_swap")
    for fault in faults:
        for module in healthy:
            if fault != "version_swap" or any(each.name == "zlib" for each in module.loads):
                module.fault = fault
                healthy.remove(module)
                break
        else:
            raise SystemExit(f"too few modules that nothing depends on to break {number}")


def help_and_whatis(easyconfig: Easyconfig) -> str:
    sections = {
        "Description": easyconfig.description.strip(),
        **{key.title(): easyconfig.settings.get(key, "").strip() for key in ("usage", "examples", "citing")},
        "More information": f" - Homepage: {easyconfig.homepage}",
    }
    whatis = [
        f"Description: {easyconfig.description}",
        f"Homepage: {easyconfig.homepage}",
        f"URL: {easyconfig.homepage}",
    ]
    if extensions := ", ".join(sorted(map("-".join, easyconfig.extensions), key=str.lower)):
        sections["Included extensions"] = textwrap.fill(extensions, 78)
        whatis.append(f"Extensions: {extensions}")
    text = "\n".join(f"\n\n{title}\n{'=' * len(title)}\n{body}" for title, body in sections.items() if body)
    return f"help([==[{text}\n]==])\n\n" + "".join(f"whatis([==[{line}]==])\n" for line in whatis)


def below_root(path: str) -> str:
    """Returns the Lua expression for a path below the install's root."""
    parts = ", ".join(f'"{part}"' for part in path.split("/"))
    return f"pathJoin(root, {parts})" if path else "root"


def modulefile(module: Module, root: Path, all_modules: Path) -> str:
    """Returns the text of the modulefile as EasyBuild would write it, with any planted fault."""
    easyconfig, scheme = module.easyconfig, module.scheme
    variable = spelled_out(easyconfig).upper()
    text = help_and_whatis(easyconfig)
    text += f'\nlocal root = "{root}"\n\nconflict("{package_of(easyconfig)}")\n'
    if easyconfig.extensions:
        text += EXTENSIONS.format(",".join(sorted(map("/".join, easyconfig.extensions), key=str.lower)))
    for each in scheme.depends_on(easyconfig):
        text += f'\ndepends_on("{scheme.name(each)}")\n'
    if module.fault in FAULTY_NEEDS:
        text += f"\n{FAULTY_NEEDS[module.fault]}\n"
    if opened := scheme.opens(easyconfig):
        text += f'prepend_path("MODULEPATH", "{all_modules / opened}")\n'
    text += "\n"
    for name, folder in search_paths_of(easyconfig).items():
        text += f'prepend_path("{name}", {below_root(folder)})\n'
    devel = f"easybuild/{scheme.full_name(easyconfig).replace('/', '-')}-easybuild-devel"
    text += f'\nsetenv("EBROOT{variable}", root)\n'
    text += f'setenv("EBVERSION{variable}", "{easyconfig.version}")\n'
    text += f'setenv("EBDEVEL{variable}", {below_root(devel)})\n\n'
    if module.fault in FAULTY_ENDINGS:
        text += f"{FAULTY_ENDINGS[module.fault]}\n"
    text += "-- Built with EasyBuild version 5.4.1\n"
    if easyconfig.extensions:
        text += f'setenv("EBEXTSLIST{variable}", "{",".join(map("-".join, easyconfig.extensions))}")\n'
    return text


def install_log(module: Module, root: Path) -> str:
    """Returns a log as long as that of a small real install, with the sanity step at the same position."""
    paths = {
        "files": [f"bin/{module.program}", f"lib/{library_of(module.easyconfig)}"],
        "dirs": [("lib", "lib64")],
    }
    filler = ["Environment variable PATH set to /usr/bin (previously undefined)"] * 130
    records = [
        *filler,
        "Starting sanitycheck step",
        f"Template values: installdir='{root}'",
        f"Using customized sanity check paths: {paths}",
        *filler,
        f"sanity check command {module.program} --version ran successfully! (output: )",
        "Starting cleanup step",
        *filler,
    ]
    return "".join(f"== 2023-07-12 10:11:12,000 easyblock.py:5068 INFO {record}\n" for record in records)


def install(module: Module, root: Path, binaries: Binaries) -> None:
    """Writes the module's install, with any planted fault."""
    easyconfig = module.easyconfig
    if module.fault.startswith("missing_root"):
        root.parent.mkdir(parents=True, exist_ok=True)
        return
    for folder in {"easybuild", *search_paths_of(easyconfig).values()}:
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "lib64").symlink_to("lib")
    (root / "lib" / library_of(easyconfig)).write_bytes(binaries.library(library_of(easyconfig)))
    shutil.copyfile(easyconfig.file, root / "easybuild" / easyconfig.file.name)
    (root / "easybuild/easybuild-app-20230712.101112.log").write_text(install_log(module, root))

    program = root / "bin" / module.program
    if module.fault == "dangling_symlink":
        program.symlink_to(f"/nonexistent/{program.name}")
        return
    libraries = [library_of(each) for each in (easyconfig, *easyconfig.dependencies)]
    if module.fault == "missing_lib":
        libraries.insert(1, "libgone.so.1")
    program.write_bytes(binaries.program(list(dict.fromkeys(libraries))[:MOST_LIBRARIES]))
    program.chmod(0o644 if module.fault == "not_executable" else 0o755)


def write_aliases(modules: list[Module], all_modules: Path) -> None:
    """Writes a .modulerc.lua entry for each alias that a module needs, such as Java/11."""
    aliases = {(each.scheme, need) for each in modules for need in each.easyconfig.needs if need.is_alias}
    for scheme, alias in sorted(aliases, key=lambda pair: pair[0].name(pair[1])):
        folder = (all_modules / scheme.full_name(alias)).parent
        with open(folder / ".modulerc.lua", "a") as file:
            file.write(f'module_version("{scheme.name(alias.dependencies[0])}", "{scheme.version(alias)}")\n')


def easyconfig_tree(
    easybuild: Path, top: Path, size: int, *, hierarchical: bool = False, broken: float = 0.05
) -> dict[str, dict]:
    """Writes the tree, and returns what truth.json holds."""
    modules = choose_modules(Easyconfigs(easybuild), size, Hierarchical if hierarchical else Flat, broken)
    all_modules, binaries, truth = top / "modules/all", Binaries(), {}
    for module in modules:
        easyconfig, scheme = module.easyconfig, module.scheme
        root = top / "software" / Flat(scheme.copy).name(easyconfig)
        install(module, root, binaries)
        file = all_modules / f"{scheme.full_name(easyconfig)}.lua"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(modulefile(module, root, all_modules), encoding="utf-8")
        if opened := scheme.opens(easyconfig):
            (all_modules / opened).mkdir(parents=True, exist_ok=True)
        truth[scheme.full_name(easyconfig)] = module.truth()
    write_aliases(modules, all_modules)
    (top / "truth.json").write_text(json.dumps(truth, indent=1))
    lines = (" ".join([each["name"], each["program"], *each["parents"]]) for each in truth.values())
    (top / "list.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))
    return truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("easybuild", type=Path, help="the prefix that EasyBuild 5 is installed in")
    parser.add_argument("top", type=Path, metavar="dir", help="a new or empty folder")
    parser.add_argument("--size", type=int, default=2000, help="the number of modules (default: 2000)")
    parser.add_argument("--hierarchical", action="store_true", help="HierarchicalMNS, not EasyBuildMNS")
    parser.add_argument("--broken", type=float, default=0.05, metavar="SHARE", help="(default: 0.05)")
    given = parser.parse_args()
    if given.top.exists() and any(given.top.iterdir()):
        parser.error(f"{given.top} is not empty")
    os.umask(0o022)
    truth = easyconfig_tree(
        given.easybuild, given.top.resolve(), given.size, hierarchical=given.hierarchical, broken=given.broken
    ).values()
    loads = [each["loads"] for each in truth]
    print(
        f"{len(truth)} modules, {sum(bool(each['fault']) for each in truth)} broken, "
        f"{sum(bool(each['swaps']) for each in truth)} with swaps in their easyconfigs; "
        f"a load brings {sum(loads) / len(loads):.1f} modules on average and {max(loads)} at most"
    )


if __name__ == "__main__":
    main()
