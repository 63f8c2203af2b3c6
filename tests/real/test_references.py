"""The files that a module refers to in functions, aliases, wrappers and variables, and what it depends on."""

import json
import struct

import pytest
from lab import put
from lab.command import modproof
from lab.manifests import SITE_PACKAGES
from lab.stacks import Stack, cc, library

CALLS_F, F = "int f(void); int main() { return f(); }", "int f(void) { return 0; }"


@pytest.mark.parametrize("system", ["lmod-8.6", "lmod-newest", "modules-5"])
def test_functions_aliases_and_variables(place, system):
    stack = Stack(place / "apps", system)
    healthy, gone = stack.add("Sound/1"), stack.top / "software/Gone/1"
    runtime = put(place / "bin/apptainer", "#!/bin/sh\n", 0o755)
    header = struct.pack("<32x10s70xqq", b"SIF_MAGIC", 128, 100)
    images = {"whole": put(place / "whole.sif", header + bytes(100)), "cut": put(place / "cut.sif", header)}

    def function(name, code, *lines):
        define = f"set-function run {{{code}}}" if stack.tcl else f"set_shell_function('run', [[{code}]], '')"
        stack.file(f"{name}/1", *lines, define)

    function("Function", f'{healthy}/bin/sound "$@"')
    function("FunctionGone", 'echo starting; $TOP/bin/gone "$@"', stack.call("setenv", "TOP", healthy))
    function("Builtin", "cd ..")
    for name, image in {**images, "gone": place / "gone.sif"}.items():
        function(f"Image-{name}", f'{runtime} $OPTIONS exec -B /a:/b {image} tool "$@"')
    function("NoRuntime", f'singularity run {images["whole"]} "$@"')
    stack.file("Alias/1", stack.call("set_alias", "run", f"{gone}/run --fast"))
    stack.file("Data/1", stack.call("setenv", "SITE_DATA_DIR", gone))
    stack.add(
        "Extra/1",
        stack.call("setenv", "EXTRA_TABLES", gone),
        stack.call("prepend_path", "MANPATH", stack.top / "software/Extra/1/man"),
    )
    stack.file(
        "Cache/1",
        stack.call("prepend_path", "PATH", healthy / "bin"),
        stack.call("setenv", "CACHE_HOME", "/no/cache"),
    )
    stack.add("Preload/1", stack.call("prepend_path", "LD_PRELOAD", f"{gone}/libgone.so"))
    stack.file("Settings/1", stack.call("setenv", "OMP_NUM_THREADS", "1"))
    stack.file("Bundle/1", stack.call("depends_on", "Sound/1"))
    found = stack.check()
    assert found.faults == {
        **dict.fromkeys(
            ["FunctionGone/1", "Image-gone/1", "NoRuntime/1", "Alias/1"], "fail wrapped-program-missing"
        ),
        "Image-cut/1": "fail program-corrupt",
        "Data/1": "fail path-missing",
        "Extra/1": "warn path-missing",
        "Preload/1": "fail library-missing",
    }
    unseen = [
        each["module"] for each in found.where(check="paths") if "nothing_to_look_at" in each["evidence"]
    ]
    assert {"Builtin/1", "Settings/1"} == set(unseen) - {"Data/1"}
    report = put(place / "report.json", json.dumps({"schema": 1, "nodes": [found]}))
    assert "2 only load and have no files to check" in modproof("report", report).stdout


def test_scripts_and_libraries_that_only_look_broken_or_healthy(stack, place):
    def script(name, text):
        put(stack.add(f"{name}/1") / "bin" / name.lower(), text, 0o755)

    script("Writer", "#!/bin/sh\ncat >job.sh <<'END'\nexec /local/solver input\nEND\n")
    sbang = put(place / "bin/sbang", "#!/bin/sh\n", 0o755)
    script("Sbang", f"#!/bin/sh {sbang}\n#!{place}/gone/bin/python3\n")
    script("LongPath", f"#!/bin/sh\n'''exec' {place}/gone/bin/python \"$0\" \"$@\"\n' '''\n")
    runtime = stack.add("Runtime/1")  # As in a JDK, its program loads the library that the others need.
    library(
        runtime / "lib/libpart.so",
        "int f(void); int g(void) { return f(); }",
        library(runtime / "lib/server/libvm.so", F),
    )
    (runtime / "lib/libdesktop.so").symlink_to("/usr/lib/absent/libdesktop.so")
    python = stack.add("Python/3")
    (python / "bin/python3.11").symlink_to("python")
    for name, lines in {
        "Bindings": [],
        "Reached": [f'prepend_path("PYTHONPATH", "{stack.top}/software/Reached/1/{SITE_PACKAGES}")'],
    }.items():
        put(stack.add(f"{name}/1", *lines, needs=["Python/3"]) / SITE_PACKAGES / "bindings.py")
    assert stack.check().faults == {
        "Sbang/1": "fail interpreter-missing",
        "LongPath/1": "fail wrapped-program-missing",
        "Bindings/1": "warn off-search-path",
    }


def test_a_library_is_tried_with_the_loader_that_its_rpath_leads_to(stack, place):
    says_so = '#include <stdio.h>\nint main() { puts("libmark.so => not found"); }'
    cc(place / "prefix/lib64/ld-linux-x86-64.so.2", says_so, "-static")
    library(place / "foo/lib/libfoo.so", F, f"-Wl,-rpath,{place}/prefix/lib64")
    stack.file("foo/1", f'setenv("EBROOTFOO", "{place}/foo")')
    assert "libmark.so" in stack.check().one("programs")["message"]


def test_impact_knows_each_way_to_use_another_modules_files(stack, place):
    base = stack.add("Base/1")
    linked = stack.add("Link/1")
    cc(linked / "bin/link", CALLS_F, library(base / "lib/libbase.so", F))
    (linked / "lib").mkdir()
    (linked / "lib/libbase.so").symlink_to(base / "lib/libbase.so")
    stack.add("Nested/1", root=put(base / "addon/bin/nested", "#!/bin/sh\n", 0o755).parent.parent)
    stack.add("Sourcing/1", f'source_sh("bash", "{put(base / "env.sh", "export Z=1")}")')
    put(stack.modules / "Tcl/1", f"#%Module\nsource {put(base / 'part.tcl', 'set z 1')}\n")
    (stack.modules / "Alias").mkdir()
    (stack.modules / "Alias/1.lua").symlink_to("../Base/1.lua")
    stack.add("Other/1")
    report = put(place / "report.json", json.dumps({"schema": 1, "nodes": [stack.check()]}))
    effects = json.loads(modproof("impact", report, "--remove", "Base/1", "--format", "json").stdout)[
        "effects"
    ]
    breaking = {each["name"] for each in effects if (each["kind"], each["outlook"]) == ("module", "breaks")}
    assert breaking == {"Link/1", "Nested/1", "Sourcing/1", "Tcl/1", "Alias/1"}


def test_packages_for_the_systems_python_take_the_libraries_of_that_python(stack, place):
    root = stack.add("Client/1")
    (root / "bin/python3").symlink_to("/usr/bin/python3")  # As in a venv.
    put(root / SITE_PACKAGES / "client.py", "import ssl\n")
    put(stack.add("Helper/1") / "bin/plot", "#!/usr/bin/python3\n", 0o755)
    found = stack.check()
    report = put(place / "report.json", json.dumps({"schema": 1, "nodes": [found]}))
    plan = modproof("impact", report, "--remove", "libssl.so").stdout
    assert "Client/1: it takes libssl.so" in plan and "Helper/1" not in plan


def test_an_upgrade_of_the_os_is_planned_reported_and_named_in_the_fault(stack, place):
    layer, store = place / "layer", place / "store"
    cc(stack.add("App/1") / "bin/app", CALLS_F, library(layer / "libold.so.1", F))
    stack.add("User/1", needs=["App/1"])
    stack.add("Other/1")
    extension = stack.add("Bindings/1") / SITE_PACKAGES / "bindings.so"
    library(extension, "int f(void); int g(void) { return f(); }", layer / "libold.so.1")

    def on(version, node, *, has_library):
        release = put(place / f"os-release-{version}", f'NAME="Some Linux"\nVERSION_ID="{version}"\n')
        mounts = f"mount --bind {release} /etc/os-release"
        if has_library:
            mounts += f"; lib=/usr/lib/x86_64-linux-gnu; mount -t overlay -o lowerdir={layer}:$lib os $lib"
            mounts += f"; ldconfig -XC {place}/cache; mount --bind {place}/cache /etc/ld.so.cache"
        inside = ["unshare", "--mount", "sh", "-ec", f'PATH=$PATH:/sbin; {mounts}; exec "$@"', "-"]
        found = stack.check("--store", store, "--node-name", node, inside=inside)
        return found, put(place / f"{node}-{version}.json", json.dumps({"schema": 1, "nodes": [found]}))

    found, before = on("8.9", "n1", has_library=True)
    assert (found.faults, found["os"]) == ({}, "Some Linux 8.9")
    plan = modproof("impact", before, "--remove", "libold.so.1")
    assert plan.returncode == 1
    assert (
        "App/1: it takes libold.so.1 from the OS" in plan.stdout and "User/1: it needs App/1" in plan.stdout
    )
    assert "Other/1" not in plan.stdout
    assert "No module is known" not in plan.stdout
    mistyped = modproof("impact", before, "--remove", "libodl.so.1")
    assert mistyped.returncode == 0
    assert "take libodl.so.1 from the OS; the nearest name that one takes is libold.so.1" in mistyped.stdout

    found, after = on("9.4", "n1", has_library=False)
    assert found.one("programs", "App/1")["message"].endswith(
        "it worked under Some Linux 8.9, and this node has Some Linux 9.4"
    )
    assert "it worked under Some Linux 8.9" in found.one("module-contents", "Bindings/1")["message"]
    assert "n1: Some Linux 8.9 -> Some Linux 9.4" in modproof("diff", before, after).stdout
    other_node = put(place / "n2.json", before.read_text().replace('"node": "n1"', '"node": "n2"'))
    said = modproof("report", after, other_node).stdout
    assert "n1: broken under Some Linux 9.4, and working under Some Linux 8.9: App/1" in said
