"""The software behind modules: real faults are found, and real installs raise no false failure."""

import json
import shutil
import subprocess
import sys

import pytest
from lab import REPOSITORY, component, module_command, put
from lab.command import check
from lab.stacks import cc, cuda_root, easybuild

MAIN = "int f(void); int main() { return f(); }"


def test_each_broken_install_gets_its_cause(stack, place):
    expected = {}

    def program(name, fault, *lines):
        root = stack.add(f"{name}/1", *lines)
        expected[f"{name}/1"] = fault
        return root / "bin" / name.lower()

    def link_against(path, symbols="V1 { f; };"):
        library = path.parent.parent / "lib/libf.so"
        script = put(place / "symbols", symbols)
        cc(library, "int f(void) { return 0; }", "-shared", "-fPIC", f"-Wl,--version-script={script}")
        return library

    shutil.rmtree(program("NoRoot", "fail root-missing").parent.parent)
    shutil.rmtree(program("Hollow", "fail root-missing").parent)
    program("Private", "fail permission-denied").parent.parent.chmod(0o750)
    program("Owner", "fail permission-denied").chmod(0o700)
    program("Plain", "fail not-executable").chmod(0o644)
    program("Empty", "fail program-corrupt").write_text("")
    cut = program("Cut", "fail program-corrupt")
    cut.write_bytes(cut.read_bytes()[:3000])
    program("Script", "fail interpreter-missing").write_text("#!/gone/python\n")
    program("Env", "fail interpreter-missing").write_text("#!/usr/bin/env gone\n")
    for name, fault, target in (
        ("Link", "fail link-dangling", "/gone"),
        ("Reach", "fail permission-denied", place / "closed/true"),
    ):
        link = program(name, fault)
        link.unlink()
        link.symlink_to(target)
    put(place / "closed/true", "#!/bin/sh\n", 0o755).parent.chmod(0o700)
    lost = program("Lib", "fail library-missing")
    cc(lost, MAIN, f"-L{link_against(lost).parent}", "-lf").parent.with_name("lib").joinpath(
        "libf.so"
    ).unlink()
    old = program("Symbol", "fail symbol-version-missing")
    cc(old, MAIN, f"-L{link_against(old, 'V2 { f; };').parent}", "-lf")
    link_against(old)
    arm = program("Arm", "fail cpu-unsupported")
    arm.write_bytes(arm.read_bytes()[:18] + b"\xb7\0" + arm.read_bytes()[20:])
    program("Perl", "fail program-shadowed", 'prepend_path("PATH", "/usr/bin")')
    put(program("Helper", "warn interpreter-missing").with_name("extra"), "#!/gone/ruby\n", 0o755)
    program("Spare", "warn path-missing", 'prepend_path("PATH", "/gone/sbin")')
    gpu = program("Gpu", None)
    cc(
        gpu,
        MAIN,
        cc(place / "libcuda.so.1", "int f(void) { return 0; }", "-shared", "-Wl,-soname,libcuda.so.1"),
    )
    cc(program("Harmless", None), f'#include <stdio.h>\nint main() {{ fopen("{place}/ran/it", "w"); }}')
    (place / "ran").mkdir(mode=0o777)
    put(program("Notes", None).with_name("setup.sh"), "#!/bin/sh\n", 0o644)
    program("Own", None, 'prepend_path("PATH", pathJoin(os.getenv("HOME"), "bin"))')
    stack.file("Bundle/1", 'depends_on("Notes/1")')
    stack.file("Headers/1", f'setenv("EBROOTHEADERS", "{put(place / "headers/include/a.h").parent.parent}")')
    stack.file("Library/1", 'prepend_path("LD_LIBRARY_PATH", "/usr/lib/gone/1/lib")')
    stack.file("Spack/1", 'prepend_path("CMAKE_PREFIX_PATH", "/opt/gone-abc/.")')
    stack.file("Template/1", f'prepend_path("LD_LIBRARY_PATH", "{place}/headers/lib")')
    stack.file("Egg/1", f'prepend_path("PYTHONPATH", "{place}/headers/include/a.h")')
    stack.file("Named/1", f'prepend_path("PATH", "{place}/nobody/bin")')
    stack.file("Mine/1", f'prepend_path("PATH", pathJoin("{place}", os.getenv("USER"), "bin"))')
    expected.update(
        {"Library/1": "fail root-missing", "Spack/1": "fail root-missing", "Named/1": "fail path-missing"}
    )
    stack.add("User/1", needs=["NoRoot/1"])
    (place / "ran").chmod(0o777)
    found = stack.check()
    assert found.faults == {name: fault for name, fault in expected.items() if fault}
    assert found.one("programs", "User/1")["blocked_by"]["module"] == "NoRoot/1"
    assert not list((place / "ran").iterdir())


def test_a_program_for_a_newer_cpu_is_found_without_running_it(stack, machine):
    cc(stack.add("Fast/1") / "bin/fast", "int main() {}", "-march=x86-64-v3", "-mneeded", "-Wl,-z,x86-64-v3")
    cpu = put(machine.top / "cpuinfo", "flags : cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3\n")
    machine.on_entry(f"mount --bind {cpu} /proc/cpuinfo")
    message = stack.check("Fast/*", inside=machine.enter).one("programs")["message"]
    assert message == "fast needs x86-64-v3; this CPU is v2"


def test_the_sites_commands_run_as_the_user(stack):
    cc(stack.add("Ill/1") / "bin/ill", "int main() { __builtin_trap(); }")
    stack.add("Fine/1")
    stack.add("Moved/1")
    commands = {
        "Ill/1": {"commands": ["ill"]},
        "Fine/1": {"commands": ["fine", "sh -c 'test $(id -un) = nobody'"]},
        "Moved/1": {"commands": ["false"], "root": "/elsewhere"},
    }
    assert stack.check(site={"modules": commands}).faults == {
        "Ill/1": "fail cpu-unsupported",
        "Moved/1": "fail command-failed, fail root-mismatch",
    }


def test_a_lost_mount_is_one_fault_of_the_node(stack):
    for name in ("A/1", "B/1", "C/1"):
        stack.add(name)
    shutil.rmtree(stack.top / "software/A")
    assert stack.check("A/*").one("paths")["scope"] == "stack"
    shutil.rmtree(stack.top / "software")
    (stack.top / "software").mkdir()
    found = stack.check()
    assert found.faults == {None: "fail tree-missing"}
    assert found.one("software_trees")["scope"] == "node"
    assert {each["status"] for each in found.where(check="paths")} == {"blocked"}


def test_one_removed_package_is_no_lost_mount(stack):
    stack.add("Fine/1")
    (stack.top / "vendor").mkdir()
    stack.add("Solver/1", root=stack.top / "vendor/suite/1")
    found = stack.check()
    assert (found.faults, found.one("paths", "Solver/1")["scope"]) == (
        {"Solver/1": "fail root-missing"},
        "stack",
    )


def test_real_software_raises_no_false_failure(stack):
    for name in ("python-oldest", "python-newest", "lmod-8.7", "cuda", "easybuild"):
        stack.add(f"{name.replace('.', '')}/1", root=component(name))
    stack.file(
        "Debian/12",
        'setenv("DEBIAN_ROOT", "/usr") prepend_path("PATH", "/usr/sbin") prepend_path("PATH", "/usr/bin")',
    )
    stack.cuda()
    found = stack.check()
    assert [each for each in found["results"] if each["status"] in ("fail", "error", "blocked")] == []
    assert len(found.modules) == 7


def test_all_ten_planted_faults_are_found_and_nothing_else(place):
    subprocess.run(
        [sys.executable, REPOSITORY / "benchmarks/make_tree.py", place / "tree", "200"], check=True
    )
    truth = json.loads((place / "tree/truth.json").read_text())
    found = check("--modulepath", place / "tree/modules/all")
    assert found.faults == {name: f"fail {each['cause']}" for name, each in truth.items() if each["fault"]}
    assert len(found.faults) == 10 and found.modules == set(truth)


RECIPE = """easyblock = 'Bundle'
name, version = '{name}', '1.0'
homepage = description = 'none'
toolchain = SYSTEM
dependencies = {needs}
postinstallcmds = ['cd %(installdir)s && mkdir bin share && cp /bin/true bin/{name} && touch share/data']
files = ['bin/%(name)s']
sanity_check_paths = {{'files': files + [('share/data', 'share/other')], 'dirs': ['share']}}
moduleclass = 'tools'
"""


@pytest.mark.parametrize(
    ("scheme", "syntax", "system"),
    [("EasyBuildMNS", "Lua", "lmod-8.6"), ("CategorizedModuleNamingScheme", "Tcl", "modules-5")],
)
def test_installs_by_real_easybuild_are_compared_with_their_sanity_paths(place, scheme, syntax, system):
    put(place / "base-1.0.eb", RECIPE.format(name="base", needs=[]))
    recipe = put(place / "app-1.0.eb", RECIPE.format(name="app", needs=[("base", "1.0")]))
    easybuild(
        place,
        recipe,
        f"--robot={place}",
        f"--module-naming-scheme={scheme}",
        f"--module-syntax={syntax}",
        "--disable-module-depends-on" if syntax == "Tcl" else "--module-depends-on",
    )
    args = (
        "--site",
        put(place / "site.yaml", f"module_command: {module_command(system)}"),
        "--modulepath",
        place / "modules/all",
    )
    found = check(*args)
    assert (found.faults, len(found.modules)) == ({}, 2)
    next(place.glob("software/**/app/1.0/share/data")).rename(
        next(place.glob("software/**/app/1.0")) / "share/moved"
    )
    assert list(check(*args).faults.values()) == ["fail sanity-path-missing"]


def test_a_hierarchy_by_real_easybuild_with_a_real_and_an_empty_cuda(place):
    cuda_root(place / "software/CUDA/12.4.0")
    recipes = ("CUDA-12.4.0.eb", "CUDA-12.6.0.eb", "zlib-1.2.13-GCCcore-12.3.0.eb")
    easybuild(
        place,
        *recipes,
        "--module-only",
        "--force",
        "--robot",
        "--accept-eula-for=CUDA",
        "--module-naming-scheme=HierarchicalMNS",
    )
    found = check("--modulepath", place / "modules/all/Core")
    assert ["GCCcore/12.3.0"] in [each["parents"] for each in found.where(check="load", module="zlib/1.2.13")]
    assert {each["status"] for each in found.where(check="load")} == {"pass"}
    # conda-forge's build is 12.4.1, which the inventory can recognise.
    assert found.faults["CUDA/12.4.0"] == "warn version-mismatch"
    assert found.faults["CUDA/12.6.0"].startswith("fail")
    assert {each["module"]: each["ncu"] for each in found["toolkits"]} == {
        "CUDA/12.4.0": "2024.1.1",
        "CUDA/12.6.0": None,
    }


def test_an_easyconfig_is_never_executed(stack, place):
    root = stack.add("App/1")
    put(
        root / "easybuild/App-1.eb",
        f"open('{place}/ran', 'w')\nsanity_check_paths = {{'files': ['bin/gone'], 'dirs': []}}",
    )
    assert stack.check("--user", "root").faults == {"App/1": "fail sanity-path-missing"}
    assert not (place / "ran").exists()
