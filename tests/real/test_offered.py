"""What any install offers by itself: entry points, requirements, wrappers, pkg-config files and images."""

import shutil
import subprocess

import pytest
from lab import component, put
from lab.command import modproof
from lab.stacks import library

SITE = "lib/python3/site-packages"


def distribution(stack, name, files, requires=(), commands=(), plug_ins=(), version="1", root=None):
    """Installs a Python distribution as its own module, or else into `root`."""
    if root is None:
        root = stack.top / "software" / name
        paths = f'prepend_path("PYTHONPATH", "{root / SITE}")' + f'prepend_path("PATH", "{root}/bin")' * bool(
            commands
        )
        stack.file(f"{name}/1", f'setenv("{name.upper()}_ROOT", "{root}")', paths)
    for path, text in {"__init__.py": "", **files}.items():
        put(root / SITE / name / path, text)
    metadata = root / SITE / f"{name}-{version}.dist-info"
    put(metadata / "METADATA", "".join(f"Requires-Dist: {each}\n" for each in requires))
    scripts = "".join(f"{each} = {name}.{each}:main\n" for each in commands)
    put(metadata / "entry_points.txt", f"[console_scripts]\n{scripts}[host.plugins]\n" + "\n".join(plug_ins))
    for each in commands:
        put(root / "bin" / each, f"#!/usr/bin/python3\nfrom {name}.{each} import main\nmain()\n", 0o755)
    return root


def test_entry_points_load_and_optional_ones_raise_no_alarm(stack):
    works, lacks = "def main(): pass", "import gone"
    distribution(stack, "none", {"a.py": lacks}, commands=["a"])
    distribution(stack, "some", {"b.py": works, "c.py": lacks}, commands=["b", "c"])
    distribution(stack, "extra", {"d.py": lacks}, ["gone; extra == 'cli'"], commands=["d"])
    expects = "try: import gone\nexcept ImportError as error: raise ImportError('install it') from error"
    distribution(stack, "expects", {"e.py": works, "f.py": expects}, commands=["e", "f"])
    distribution(stack, "eager", {"g.py": "import sys; sys.exit('usage: g FILE')"}, commands=["g"])
    distribution(stack, "hostless", {"plug.py": "import host"}, plug_ins=["a = hostless.plug"])
    distribution(stack, "dotted", {"__init__.py": "class Plug: pass"}, plug_ins=["a = dotted.Plug"])
    leads = distribution(stack, "leads", {}, commands=["h"]) / SITE / "leads-1.dist-info"
    put(leads / "entry_points.txt", "[console_scripts]\nh = board.main:run")
    put(leads / "RECORD", "leads/__init__.py,,\n")
    distribution(stack, "plugless", {}, plug_ins=["a = plugless.plug:Plug"])
    assert stack.check("--deep").faults == {
        "none/1": "fail import-failed",
        "some/1": "warn import-failed",
        "plugless/1": "warn import-failed",
    }


def test_declared_requirements_are_compared_with_what_the_python_finds(stack):
    distribution(stack, "lacks", {}, ["gone>=1"])
    distribution(stack, "old", {}, version="1.5", root=distribution(stack, "stale", {}, ["old>=2"]))
    healthy = distribution(
        stack, "sound", {}, ["New_Name>=2", "bare", "gone; python_version < '3'", "x; extra == 'a'"]
    )
    distribution(stack, "new_name", {}, version="2.0+local", root=healthy)
    put(healthy / SITE / "bare.py")
    found = stack.check("--deep")
    assert found.faults == dict.fromkeys(["lacks/1", "stale/1"], "warn requirement-unmet")
    assert found.one("python-requirements", "stale/1")["message"].startswith(
        "stale requires old>=2, and gets 1.5;"
    )


def test_a_venv_counts_as_run_only_by_its_packages(stack):
    for name in ("Empty", "Tool"):
        root = stack.top / "software" / name
        subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", root], check=True)
        stack.file(f"{name}/1", f'prepend_path("PATH", "{root}/bin")')
    put(next(root.glob("lib/*/site-packages")) / "tool/__init__.py")
    nagios = modproof("check", "--site", stack.site(), "--deep", "--format", "nagios").stdout
    assert "1 module ran, 1 only load and link" in nagios
    assert nagios.endswith(" modules_ran=1 modules_only_linked=1\n")


def library_module(stack, name, libs="", header="", requires=""):
    root = stack.top / "software" / name
    library(root / f"lib/lib{name}.so", "int f(void) { return 0; }")
    put(root / f"include/{name}.h", header)
    fields = f"Name: {name}\nDescription: a\nVersion: 1\nRequires: {requires}\nCflags: -I{root}/include\n"
    put(root / f"lib/pkgconfig/{name}.pc", f"{fields}Libs: -L{root}/lib -l{name} {libs}\n")
    stack.file(f"{name}/1", f'setenv("{name.upper()}_ROOT", "{root}")')
    with open(stack.modules / f"{name}/1.lua", "a") as file:
        print(f'prepend_path("PKG_CONFIG_PATH", "{root}/lib/pkgconfig")', file=file)
    return root


def test_each_pkg_config_file_and_config_script_builds_a_program(stack):
    library_module(stack, "plain")
    library_module(stack, "cxx", header="#include <vector>")
    library_module(stack, "wide", header="#ifndef WIDTH\n#error WIDTH must be defined\n#endif")
    variants = library_module(stack, "variants") / "lib/pkgconfig"
    put(
        variants / "variants-tbb.pc",
        (variants / "variants.pc").read_text().replace("Requires:", "Requires: tbb"),
    )
    library_module(stack, "unlinked", libs="-lgone")
    library_module(stack, "unmet", requires="gone")
    library_module(stack, "headless", header='#include "gone.h"')
    script = "#!/bin/sh\ncase $1 in\n--cflags) ;;\n--libs) echo -lgone ;;\nesac\n"
    put(stack.add("Script/1") / "bin/script-config", script, 0o755)
    found = stack.check("--deep")
    assert found.faults == dict.fromkeys(
        ["unlinked/1", "unmet/1", "headless/1", "Script/1"], "warn build-failed"
    )
    assert found.says("tiny-build", "cxx/1") == found.says("tiny-build", "wide/1") == ("pass", None)
    assert list(found.one("tiny-build", "variants/1")["evidence"]["notes"]) == ["variants-tbb.pc"]


def test_a_library_wrapper_builds_with_its_header_and_verbose_shows_how(stack):
    for name, compiler, header in (
        ("Sound", "gcc", ""),
        ("Absent", "icx", ""),
        ("Cut", "gcc", "#include <H5A.h>"),
    ):
        root = stack.add(f"{name}/1")
        put(root / "include/hdf5.h", header)
        put(root / "bin/h5pcc", f'#!/bin/sh\nCC={compiler}\n$CC -I{root}/include "$@" || exit\ntrue\n', 0o755)
    assert stack.check("--deep").faults == dict.fromkeys(["Absent/1", "Cut/1"], "fail build-failed")
    shown = modproof("check", "--site", stack.site(), "--deep", "-v", "Cut/1").stdout
    script = shown[shown.index('(cd "$(mktemp -d)"') : shown.index("\n)\n") + 3]
    env = {"PATH": f"{root}/bin:/usr/bin", "TMPDIR": str(stack.top)}
    assert (
        "H5A.h: No such file"
        in subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True).stderr
    )


@pytest.fixture(scope="module")
def images(shared_place):
    """Makes an intact image, one of equal length with an overwritten filesystem, and one with no shell."""
    listing = subprocess.check_output(["ldd", "/bin/sh"], text=True).split()
    for path in ["/bin/sh", *(word for word in listing if word.startswith("/"))]:
        (shared_place / f"root{path}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, shared_place / f"root{path}")
    intact, env = (
        shared_place / "whole.sif",
        {"PATH": f"{component('software')}/bin:/usr/bin", "HOME": str(shared_place)},
    )
    subprocess.run(["apptainer", "-q", "build", intact, shared_place / "root"], env=env, check=True)
    (shared_place / "root/bin/sh").unlink()
    subprocess.run(
        ["apptainer", "-q", "build", shared_place / "bare.sif", shared_place / "root"], env=env, check=True
    )
    damaged = put(shared_place / "spoilt.sif", intact.read_bytes()[:-20_000] + bytes(20_000), 0o755)
    return {"whole": intact, "spoilt": damaged, "bare": shared_place / "bare.sif"}


@pytest.mark.parametrize("user", [[], ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]])
def test_real_apptainer_starts_each_image_and_pulls_none(stack, place, images, user):
    # Users may open /dev/fuse on a cluster's nodes. A machine for tests may keep it for root.
    script = f'mknod -m 666 {place}/fuse c 10 229; mount --bind {place}/fuse /dev/fuse; exec "$@"'
    with_fuse = ["unshare", "--mount", "sh", "-ec", script, "-"]
    runtime = stack.add("Apptainer/1", root=component("software")) / "bin/apptainer"
    images = {**images, "remote": "docker://example.invalid/a"}
    for name, image in images.items():
        put(
            stack.add(f"{name}/1", needs=["Apptainer/1"]) / "bin/tool",
            f'#!/bin/sh\nexec {runtime} exec {image} /bin/sh "$@"\n',
            0o755,
        )
    found = stack.check("--deep", *(f"{name}/1" for name in images), inside=[*with_fuse, *user])
    assert found.faults == {"spoilt/1": "fail program-failed"}
    assert found.says("container-images", "whole/1") == ("pass", None)
    assert found.one("container-images", "bare/1")["message"] == "the image has no shell"
    assert not found.where(check="container-images", module="remote/1")


def test_a_runtime_that_the_sandbox_stops_blames_no_image(stack, images):
    image = images["whole"]
    runtime = put(
        stack.top / "bin/apptainer", "#!/bin/sh\necho 'FATAL: no starter-suid' >&2; exit 255\n", 0o755
    )
    stack.add("tool/1", f'set_shell_function("tool", "{runtime} exec {image} tool \\"$@\\"", "")')
    assert stack.check("--deep").says("container-images") == ("n/a", "not-run")


def test_a_python_that_is_bundled_with_a_program_does_not_count_for_it(stack):
    root = stack.add("Solver/1")
    put(root / "bin/solver", "#!/bin/sh\necho no input file; exit 1\n", 0o755)
    (root / "bin/python3").symlink_to("/usr/bin/python3")
    assert "(0 ran, 1 only load and link)" in modproof("check", "--site", stack.site(), "--deep").stdout
