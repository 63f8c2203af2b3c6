"""Writes a module tree like EasyBuild's, with real programs. 5% of the modules are broken, in ten ways.

usage: python make_tree.py DIR MODULES

The script writes DIR/modules/all, DIR/software, DIR/truth.json and DIR/list.txt. That list names each
module's program, for the tools that modproof is compared with. The same size always gives the same tree.
"""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

# Maps each planted fault to the cause that modproof must report.
FAULTS = {
    "missing_root": "root-missing",
    "missing_dep": "dependency-missing",
    "syntax": "modulefile-syntax",
    "conflict": "module-conflict",
    "missing_root_shadowed": "root-missing",
    "missing_lib": "library-missing",
    "not_executable": "not-executable",
    "version_swap": "version-swap",
    "lua_runtime": "modulefile-error",
    "dangling_symlink": "link-dangling",
}
FAULTY_NEEDS = {
    "missing_dep": 'depends_on("Removed/1.0")',
    "conflict": 'conflict("GCCcore")',
    "version_swap": 'depends_on("GCCcore/11.3.0")',
}
FAULTY_ENDINGS = {
    "syntax": 'setenv("OOPS", "unterminated)',
    "lua_runtime": 'setenv("OOPS", os.getenv("NOT_SET_HERE") .. "/x")',
}
SPINE = "zlib binutils XZ libxml2 hwloc UCX PMIx OpenMPI FFTW ScaLAPACK foss HDF5 netCDF GDAL"
MODULEFILE = """help([==[

Description
===========
{n} is a synthetic package.


More information
================
 - Homepage: https://example.org/{n}
]==])

whatis([==[Description: {n} is a synthetic package.]==])
whatis([==[Homepage: https://example.org/{n}]==])
whatis([==[URL: https://example.org/{n}]==])

local root = "{root}"

conflict("{n}")
{deps}
prepend_path("CMAKE_PREFIX_PATH", root)
prepend_path("CPATH", pathJoin(root, "include"))
prepend_path("LD_LIBRARY_PATH", pathJoin(root, "lib"))
prepend_path("LIBRARY_PATH", pathJoin(root, "lib"))
prepend_path("PATH", pathJoin(root, "bin"))
prepend_path("PKG_CONFIG_PATH", pathJoin(root, "lib/pkgconfig"))
setenv("EBROOT{u}", root)
setenv("EBVERSION{u}", "{v}")
setenv("EBDEVEL{u}", pathJoin(root, "easybuild/{n}-{full}-easybuild-devel"))
{extra}
-- Built with EasyBuild version 4.9.4
"""


class Tree:
    """Writes modulefiles and installs below the folder `top`."""

    def __init__(self, top: Path) -> None:
        self.top, self.build, self.modules = top, top / "build", {}
        self.build.mkdir(parents=True)
        (self.build / "l.c").write_text("int f(void){return 0;}")
        (self.build / "m.c").write_text('#include <stdio.h>\nint f(void);int main(){puts("1.0");return f();}')
        for library, program in (("syn", "ok"), ("gone", "nolib")):
            subprocess.run(
                ["cc", "-shared", "-fPIC", "l.c", "-o", f"lib{library}.so"], cwd=self.build, check=True
            )
            subprocess.run(["cc", "m.c", "-L.", f"-l{library}", "-o", program], cwd=self.build, check=True)

    def add(self, package: str, version: str, needs=(), program: str = "", fault: str = "") -> str:
        """Writes one module and its install, and returns the module's name."""
        name, program, needs = f"{package}/{version}", program or package.lower(), list(dict.fromkeys(needs))
        root = self.top / "software" / name
        self._install(root, root / "bin" / program, fault)
        lines = [*(f'depends_on("{each}")' for each in needs), *filter(None, [FAULTY_NEEDS.get(fault)])]
        values = {
            "n": package,
            "full": version,
            "v": version.split("-")[0],
            "u": package.upper(),
            "root": root,
        }
        file = self.top / f"modules/all/{name}.lua"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(
            MODULEFILE.format(
                **values, extra=FAULTY_ENDINGS.get(fault, ""), deps="".join(f"\n{line}\n" for line in lines)
            )
        )
        depth = max((self.modules[each]["depth"] + 1 for each in needs), default=0)
        self.modules[name] = {"program": program, "depth": depth, "fault": fault, "cause": FAULTS.get(fault)}
        return name

    def _install(self, root: Path, program: Path, fault: str) -> None:
        if fault.startswith("missing_root"):
            root.parent.mkdir(parents=True)
            return
        for folder in ("bin", "lib/pkgconfig", "include", "easybuild"):
            (root / folder).mkdir(parents=True)
        shutil.copy(self.build / "libsyn.so", root / "lib")
        if fault == "dangling_symlink":
            program.symlink_to(f"/nonexistent/{program.name}")
        else:
            shutil.copy(self.build / ("nolib" if fault == "missing_lib" else "ok"), program)
            program.chmod(0o644 if fault == "not_executable" else 0o755)


def make_tree(top: Path, size: int) -> None:
    """Writes a tree of `size` modules, with its truth.json and list.txt."""
    tree, chance, generations = Tree(top), random.Random(1), []
    tree.add("GCCcore", "11.3.0", program="gcc")
    for version in ("12.1.1", "12.4.0", "12.6.0", "12.8.0", "13.1.0"):
        tree.add("CUDA", version, program="ncu")  # These have a toolkit's name, but no real toolkit.
    for gcc in ("12.3.0", "13.2.0"):
        chain = [tree.add("GCCcore", gcc, program="gcc")]
        for package in SPINE.split():
            chain.append(tree.add(package, f"1.0-GCCcore-{gcc}", [chain[0], chain[-1]]))
        generations.append((f"1.0-GCCcore-{gcc}", chain, list(chain)))
    broken = round(size * 0.05)
    for number in range(1, size - broken - len(tree.modules) + 1):
        version, chain, pool = chance.choice(generations)
        if chance.random() < 0.10:
            tree.add(f"Tool{number:04}", "1.0")
            continue
        depth = min(14, int(chance.expovariate(1 / 5)))
        shallower = [each for each in pool if tree.modules[each]["depth"] <= depth]
        others = chance.sample(shallower, min(len(shallower), chance.randint(0, 4)))
        pool.append(tree.add(f"Pkg{number:04}", version, [chain[0], chain[depth], *others]))
    for number in range(broken):  # Nothing depends on these modules, so no other module breaks.
        fault, (version, chain, _) = list(FAULTS)[number % len(FAULTS)], generations[number % 2]
        program = "perl" if fault == "missing_root_shadowed" else ""  # The system also has a perl.
        tree.add(f"Bad{number:03}", version, [chain[0], chain[3]], program, fault)
    shutil.rmtree(tree.build)
    (top / "truth.json").write_text(json.dumps(tree.modules, indent=1))
    (top / "list.txt").write_text(
        "".join(f"{name} {each['program']}\n" for name, each in sorted(tree.modules.items()))
    )


if __name__ == "__main__":
    make_tree(Path(sys.argv[1]).resolve(), int(sys.argv[2]))
