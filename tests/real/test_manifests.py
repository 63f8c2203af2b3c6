"""An install's manifest or log decides which problems count, and which files the install must have."""

import json
import os
import shutil

from lab import component, put
from lab.command import modproof
from lab.manifests import SITE_PACKAGES, conda_package, pip_package, spack_manifest
from lab.stacks import cc, easybuild, library

CALLS_F, F = "int f(void); int main() { return f(); }", "int f(void) { return 0; }"


def environment(stack, name):
    """Makes a conda environment whose module has a different name from its packages."""
    root = stack.add(f"{name}/1")
    (root / "bin" / name.lower()).rename(root / "bin/solve")
    put(root / "bin/solve-config", f"#!/bin/sh\necho -I{root}/include\n", 0o755)
    put(root / "bin/to-ruby", "#!/usr/bin/env no-such-ruby\n", 0o755)
    put(root / "share/solver/table", "x" * 1000)
    own = ["bin/solve", "bin/solve-config", "bin/to-ruby", "share/solver/table"]
    conda_package(
        root, "solver", own, depends=["extra >=2", "solver-tools"], requested=True, with_the_prefix=own[1:2]
    )
    shutil.copy("/bin/true", root / "bin/convert")
    conda_package(root, "solver-tools", ["bin/convert"])
    shutil.copyfile("/bin/true", root / "bin/su-tool")
    put(root / "share/extra/data", "y" * 1000)
    conda_package(root, "extra", ["bin/su-tool", "share/extra/data"], version="2")
    return root


def test_a_problem_in_own_software_fails_and_one_in_a_dependency_is_a_note(stack, place):
    environment(stack, "Healthy")
    (environment(stack, "Deleted") / "bin/solve").unlink()
    os.truncate(environment(stack, "Part") / "bin/convert", 3000)
    gone = library(place / "libgone.so", F)
    cc(environment(stack, "Added") / "bin/by-hand", CALLS_F, gone)
    gone.unlink()
    promised = environment(stack, "Promised")
    put(promised / "bin/to-ruby", "#!/usr/bin/env extra\n", 0o755)
    found = stack.check()
    assert found.faults == {
        "Deleted/1": "fail file-lost",
        "Part/1": "fail program-corrupt",
        "Added/1": "fail library-missing",
        "Promised/1": "fail interpreter-missing",
    }
    said = modproof("check", "--site", stack.site(), "-v", "Healthy/1")
    assert said.returncode == 0
    notes = [
        line.split("/bin/")[1] for line in said.stdout.splitlines() if line.startswith("note: Healthy/1")
    ]
    assert sorted(notes) == [
        "su-tool is not executable",
        "to-ruby needs the interpreter 'no-such-ruby', which is not on PATH",
    ]


def test_a_deep_run_compares_the_install_with_its_manifest(stack):
    environment(stack, "Healthy")
    (environment(stack, "Lost") / "share/solver/table").unlink()
    os.truncate(environment(stack, "Cut") / "share/solver/table", 500)
    (environment(stack, "Closed") / "share/solver").chmod(0o750)
    (environment(stack, "Trimmed") / "share/extra/data").unlink()
    old = environment(stack, "Moved")
    stack.add("Moved/1", root=old.rename(old.with_name("1-new")))
    linked = environment(stack, "Linked")
    stack.add("Linked/1", root=linked.rename(linked.with_name("1-new")))
    linked.symlink_to("1-new")

    by_pip = stack.add("Pip/1")
    put(by_pip / SITE_PACKAGES / "tool/data.bin", "z" * 100)
    put(by_pip / "bin/script", f"#!{'/' * 40}bin/sh\nexit 0\n", 0o755)
    pip_package(by_pip, "tool", ["tool/data.bin", "../../../bin/script"])
    put(by_pip / "bin/script", "#!/bin/sh\nexit 0\n", 0o755)  # EasyBuild rewrites that line.
    (by_pip / SITE_PACKAGES / "tool/data.bin").chmod(0o640)
    by_spack = stack.add("Spack/1")
    put(by_spack / "include/a.h", "int a;\n")
    spack_manifest(by_spack)
    shutil.rmtree(by_spack / "include")

    assert stack.check().faults == {}
    found = stack.check("--deep")
    assert found.faults == {
        **dict.fromkeys(["Lost/1", "Cut/1", "Spack/1"], "fail file-lost"),
        **dict.fromkeys(["Closed/1", "Pip/1"], "fail permission-denied"),
        "Trimmed/1": "warn file-lost",
        "Moved/1": "fail install-moved",
    }
    assert "table is truncated to 500 of its 1,000 bytes" in found.one("install-files", "Cut/1")["message"]
    assert f"was built for {old}," in found.one("install-files", "Moved/1")["message"]
    assert found.one("install-files", "Pip/1")["evidence"]["parts"] == {
        "permission-denied": [f"{SITE_PACKAGES}/tool/data.bin"]
    }


def test_a_manifest_that_cannot_be_read_excuses_no_program_and_proves_no_file(stack):
    records = {}
    for name in ("Broken", "Closed"):
        root = environment(stack, name)
        (root / "bin/to-ruby").unlink()
        (root / "bin/su-tool").chmod(0o755)
        shutil.copy("/bin/true", root / "bin/view")
        conda_package(root, "viewer", ["bin/view"], version="3", requested=True)
        records[name] = root / "conda-meta/solver-1-h0_0.json"
    os.truncate(records["Broken"], records["Broken"].stat().st_size - 20)
    os.truncate(records["Broken"].parents[1] / "bin/solve", 3000)
    records["Closed"].chmod(0o600)
    by_pip = stack.add("Pip/1")
    records["Pip"] = put(by_pip / SITE_PACKAGES / "tool-1.dist-info/RECORD")
    records["Spack"] = put(stack.add("Spack/1") / ".spack/install_manifest.json", '{"/apps')

    found = stack.check("--deep")
    assert found.faults == {"Broken/1": "fail program-corrupt"}
    for name, record in records.items():
        result = found.one("install-files", f"{name}/1")
        assert (result["status"], result["cause"]) == ("n/a", "not-compared")
        assert result["message"].startswith(f"{record} is damaged or users cannot read it")


def test_real_manifests_raise_no_alarm_and_show_a_copy(stack, place):
    stack.add("Python/3", root=component("python-oldest"))
    shutil.copytree(component("python-oldest"), place / "copy", symlinks=True, copy_function=os.link)
    stack.add("Copy/3", root=place / "copy")
    found = stack.check("--deep", "--skip", "package-imports", "--skip", "system-tools")
    assert found.faults == {"Copy/3": "warn install-moved"}
    assert found.one("install-files", "Python/3")["evidence"]["counted"]["files"] > 1000


def test_an_unreadable_or_truncated_library_is_named(stack):
    libraries = {}
    for name in ("Closed", "Cut"):
        root = stack.add(f"{name}/1")
        libraries[name] = library(root / "lib/libf.so.1", F)
        cc(root / "bin" / name.lower(), CALLS_F, libraries[name])
    libraries["Closed"].chmod(0o750)
    os.truncate(libraries["Cut"], 5000)
    found = stack.check()
    assert found.faults == {"Closed/1": "fail permission-denied", "Cut/1": "fail program-corrupt"}
    for name, path in libraries.items():
        assert f"{name.lower()} needs {path}, which is" in found.one("programs", f"{name}/1")["message"]


BUNDLE = """easyblock = 'Bundle'
name, version = 'suite', '1.0'
homepage = description = 'none'
toolchain = SYSTEM
default_easyblock = 'Tarball'
sanity_check_all_components = True
components = [('part', '1', {
    'sources': ['part.tar'], 'start_dir': 'part', 'install_type': 'merge',
    'sanity_check_paths': {'files': ['bin/main', 'share/data'], 'dirs': []},
})]
sanity_check_paths = {'files': ['share/notes'], 'dirs': []}
"""


def test_easybuilds_log_names_the_own_software_of_a_bundle(stack, place):
    for name in ("share/data", "share/notes"):
        put(place / "part" / name, "text\n")
    for name in ("main", "side"):
        put(place / "part/bin" / name, "#!/bin/sh\n", 0o755)
    shutil.make_archive(place / "part", "tar", place, "part")
    easybuild(place, put(place / "suite-1.0.eb", BUNDLE))
    root, site = place / "software/suite/1.0", {"modulepath": [str(place / "modules/all")]}
    put(root / "bin/side", "#!/gone/sh\n", 0o755)
    assert stack.check(site=site).faults == {}
    put(root / "bin/main", "#!/gone/sh\n", 0o755)
    (root / "share/data").unlink()
    assert stack.check(site=site).faults == {
        "suite/1.0": "fail interpreter-missing, fail sanity-path-missing"
    }


def test_a_toolkit_has_the_components_that_it_declares(stack):
    def toolkit(version, *components):
        root = stack.top / "software/CUDA" / version
        put(root / "bin/nvcc", "#!/bin/sh\n", 0o755)
        put(root / "version.json", json.dumps({name: {"version": "1"} for name in components}))
        for header in ("cublas_v2.h", "cublas_api.h", "cublasLt.h"):
            put(root / "include" / header)
        library(
            root / "lib/libcublas.so.12",
            "int f(void); int g(void) { return f(); }",
            library(root / "lib/libcublasLt.so.12", F),
        )
        return stack.add(f"CUDA/{version}", root=root)

    toolkit("1", "libcublas")
    toolkit("2", "libcublas", "libcufft")
    (toolkit("3") / "include/cublas_api.h").unlink()
    (toolkit("4") / "lib/libcublasLt.so.12").unlink()
    elsewhere = toolkit("5")
    (elsewhere / "lib").rename(elsewhere / "lib64")
    put(stack.add("CUDA/12.2.0") / "bin/cuobjdump", "#!/bin/sh\n", 0o755)
    found = stack.check()
    said = {each["module"]: each["cause"] for each in found.where(check="module-contents")}
    assert said == {
        "CUDA/1": None,
        "CUDA/2": "file-lost",
        "CUDA/3": "file-lost",
        "CUDA/4": "file-lost",
        "CUDA/5": "off-search-path",
    }
    assert found.says("nvcc", "CUDA/12.2.0") == ("fail", "nvcc-missing")
