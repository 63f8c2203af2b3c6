"""With a store, a module is compared with what it was. Only a real loss is reported."""

import gzip
import os
import shutil
import subprocess
import sys
import zipfile
from datetime import datetime, timezone

import pytest
from lab import put
from lab.command import modproof
from lab.manifests import SITE_PACKAGES, conda_package
from lab.stacks import cc, library

ONLY_FILES = ["--deep", *(f"--skip={check}" for check in ("main-program", "package-imports", "system-tools"))]


@pytest.fixture
def store(place):
    return place / "store"


def by_hand(stack, name, *lines, **more):
    root = stack.add(f"{name}/1", *lines, **more)
    put(root / "bin/helper", "#!/bin/sh\necho some words\nexit 0\n", 0o755)
    put(root / "share/tables/a", "x" * 1000)
    put(root / "share/tables/b", "y" * 1000)
    put(root / "include/a.h", "int a;\n")
    return root


def drop(stack, name, word):
    file = stack.modules / f"{name}/1.lua"
    file.write_text("".join(line for line in file.read_text().splitlines(True) if word not in line))


def test_a_loss_is_reported_with_its_date_until_it_is_fixed_or_retired(stack, store):
    names = [
        "Command",
        "Cut",
        "Closed",
        "File",
        "Folder",
        "Private",
        "Path",
        "Variable",
        "Dependency",
        "Alias",
    ]
    roots = {
        name: by_hand(stack, name, 'setenv("MODE", "fast")', 'set_alias("go", "true")', needs=["Base/1"])
        for name in names
    }
    stack.add("Base/1")
    assert stack.check("--store", store, *ONLY_FILES).faults == {}
    (roots["Command"] / "bin/helper").unlink()
    os.truncate(roots["Cut"] / "bin/helper", 15)
    (roots["Closed"] / "bin/helper").chmod(0o700)
    os.truncate(roots["File"] / "share/tables/a", 10)
    shutil.rmtree(roots["Folder"] / "share")
    (roots["Private"] / "include").chmod(0o700)
    drop(stack, "Path", "'PATH'")
    drop(stack, "Alias", "set_alias")
    drop(stack, "Variable", "MODE")
    drop(stack, "Dependency", "depends_on")
    of_every_run = {
        **dict.fromkeys(["Command/1", "Cut/1"], "fail file-lost"),
        "Closed/1": "fail permission-denied",
        **dict.fromkeys(["Path/1", "Alias/1"], "fail setting-lost"),
        **dict.fromkeys(["Variable/1", "Dependency/1"], "warn setting-lost"),
    }
    of_files = {
        "File/1": "fail file-lost",
        "Folder/1": "fail file-lost",
        "Private/1": "fail permission-denied",
    }
    assert stack.check("--store", store, "--quick").faults == of_every_run
    stack.check("--store", store, *ONLY_FILES)
    put(roots["Folder"] / "include/new.h")
    found = stack.check("--store", store, *ONLY_FILES)
    assert found.faults == {**of_every_run, **of_files}
    reported = found.one("install-files", "Folder/1")
    assert reported["message"].startswith(
        f"{roots['Folder']}/share is gone, with 2 files; it was still intact on 20"
    )
    assert reported["message"][-10:] <= str(datetime.now(timezone.utc).date())

    assert modproof("retire", "--store", store, "--nodes", found["node"]).returncode == 3
    for selection in (["--module", "Folder/1"], ["--module", "Closed/1"], ["--cause", "setting-lost"]):
        assert modproof("retire", "--store", store, *selection).stdout.startswith("retired")
    put(roots["Command"] / "bin/helper", "#!/bin/sh\necho some words\nexit 0\n", 0o755)
    (roots["Private"] / "include").chmod(0o755)
    assert stack.check("--store", store, *ONLY_FILES).faults.keys() == {"Cut/1", "File/1"}
    put(roots["Cut"] / "bin/helper", "#!/bin/sh\necho some words\nexit 0\n", 0o755)
    stack.check("--store", store, "--quick")
    report_text = modproof("report", "--store", store).stdout
    assert (
        "File/1" in report_text and "file-lost: Cut/1" in report_text.partition("mended")[2].splitlines()[0]
    )
    (roots["Folder"] / "include/a.h").unlink()
    assert stack.check("--store", store, *ONLY_FILES, "Folder/1").faults == {"Folder/1": "fail file-lost"}


def test_a_path_that_is_edited_to_a_folder_with_no_program_is_a_loss(stack, store):
    def set_path(name, folder):
        root = stack.top / f"software/{name}/1"
        stack.file(f"{name}/1", f'prepend_path("PATH", "{root / folder}")')

    wrong = {"Top": ".", "Share": "share", "CondaTop": ".", "CondaShare": "share", "Newer": "../2/bin"}
    for name in wrong:
        root = by_hand(stack, name)
        shutil.copytree(root, root.with_name("2"))
        if name.startswith("Conda"):
            conda_package(root, "app", ["bin/helper"], requested=True)
        set_path(name, "bin")
    assert stack.check("--store", store).faults == {}
    for name, folder in wrong.items():
        set_path(name, folder)
    for _ in range(2):
        found = stack.check("--store", store)
        assert found.faults == {f"{name}/1": "fail setting-lost" for name in wrong if name != "Newer"}
    assert (
        f"no longer puts {stack.top}/software/Top/1/bin in PATH"
        in found.one("module-contents", "Top/1")["message"]
    )
    for name in wrong:
        set_path(name, "bin")
    assert stack.check("--store", store).faults == {}


def test_the_loss_of_each_permission_that_users_need_is_reported(stack, store):
    roots = {name: by_hand(stack, name) for name in ("Folder", "Library", "Helper", "Vendor")}
    plug_in = library(roots["Library"] / "share/plug-in.so", "int f;")
    helpers = {name: cc(roots[name] / "libexec/helper", "int main() {}") for name in ("Helper", "Vendor")}
    conda_package(roots["Helper"], "app", ["bin/helper", "libexec/helper"], requested=True)
    assert stack.check("--store", store, *ONLY_FILES).faults == {}
    for path in (roots["Folder"] / "share/tables", plug_in, helpers["Vendor"]):
        path.chmod(0o751)
    helpers["Helper"].chmod(0o644)
    found = stack.check("--store", store, *ONLY_FILES)
    assert found.faults == {
        "Folder/1": "warn permission-denied",
        "Library/1": "fail permission-denied",
        "Helper/1": "fail not-executable",
    }
    assert (
        "share/tables cannot be listed by ordinary users" in found.one("install-files", "Folder/1")["message"]
    )


def pip_install(root, version, files, scripts):
    """Installs a wheel with real pip."""
    wheel, metadata = root.parent / f"tool-{version}-py3-none-any.whl", f"tool-{version}.dist-info"
    content = {
        **files,
        f"{metadata}/METADATA": f"Metadata-Version: 2.1\nName: tool\nVersion: {version}\n",
        f"{metadata}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **{f"tool-{version}.data/scripts/{name}": "#!/bin/sh\n" for name in scripts},
    }
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in {
            **content,
            f"{metadata}/RECORD": "".join(f"{name},,\n" for name in content),
        }.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, text)
    command = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        root / "bin/python",
        "install",
        "-qU",
        "--no-index",
        wheel,
    ]
    subprocess.run(command, check=True)


def test_a_rebuild_an_update_added_files_caches_and_a_removal_are_not_reported(stack, store, place):
    rebuilt, added, removed = (by_hand(stack, name) for name in ("Rebuilt", "Added", "Removed"))
    library(added / "lib/libf.so.1.2", "int f;")
    stack.add("Inside/1", root=put(added / "addon/bin/inside", "#!/bin/sh\n", 0o755).parent.parent)
    caches = [
        put(added / path, "z" * 100)
        for path in ("lib/__pycache__/a.pyc", "var/cache/fonts", "share/run.log", "easybuild/report.md")
    ]
    by_easybuild = by_hand(stack, "Easy", 'setenv("OLD", "1")')
    first_log = put(by_easybuild / "easybuild/easybuild-Easy-1-20260101.100000.log")
    by_npm = stack.top / "software/Npm/1/node_modules"
    of_old_packages = [put(by_npm / path, "#!/bin/sh\n", 0o755) for path in (".bin/old", "old/index.js")]
    put(by_npm / ".bin/tool", "#!/bin/sh\n", 0o755)
    put(by_npm / ".package-lock.json", "{}")
    stack.file("Npm/1", f'prepend_path("PATH", "{by_npm}/.bin")')
    by_conda = by_hand(stack, "Conda")
    conda_package(by_conda, "app", ["bin/conda", "bin/helper", "share/tables/a"], requested=True)
    conda_package(by_conda, "tables", ["share/tables/b"], version="3")
    by_pip = place / "venv"
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", by_pip], check=True)
    put(by_pip / SITE_PACKAGES / "tool/from_conda.py", "x = 1\n")
    put(by_pip / "share/data", "x" * 100)
    pip_install(by_pip, "1", {"tool/__init__.py": "x = 1\n" * 50, "tool/old.py": ""}, ["tool", "tool-old"])
    stack.add("Pip/1", root=by_pip)
    assert stack.check("--store", store, *ONLY_FILES).faults == {}

    shutil.rmtree(rebuilt)
    cc(stack.add("Rebuilt/1") / "bin/rebuilt", "int main() {}")
    put(rebuilt / "share/tables/a", "x\n")
    put(added / "share/tables/c", "new")
    library(added / "lib/libf.so.1.3", "int f;")
    for path in (
        *caches,
        added / "lib/libf.so.1.2",
        by_easybuild / "bin/helper",
        first_log,
        *of_old_packages,
    ):
        path.unlink()
    put(by_npm / ".package-lock.json", "{ }")
    put(by_easybuild / "easybuild/easybuild-Easy-1-20260202.100000.log")
    drop(stack, "Easy", "OLD")
    for path in (removed, added / "addon", stack.modules / "Removed", stack.modules / "Inside"):
        shutil.rmtree(path)
    for path in (
        "bin/helper",
        "share/tables/b",
        "conda-meta/app-1-h0_0.json",
        "conda-meta/tables-3-h0_0.json",
    ):
        (by_conda / path).unlink()
    put(by_conda / "share/tables/a", "x")
    conda_package(by_conda, "app", ["bin/conda", "share/tables/a"], version="2", requested=True)
    pip_install(by_pip, "2", {"tool/__init__.py": "x = 2"}, ["tool"])
    assert not (by_pip / "bin/tool-old").exists()
    assert stack.check("--store", store, *ONLY_FILES).faults == {}

    (by_pip / "share/data").unlink()  # An update hides no loss beside it.
    pip_install(by_pip, "3", {"tool/__init__.py": "x = 3"}, ["tool"])
    assert stack.check("--store", store, *ONLY_FILES, "Pip/1").faults == {"Pip/1": "fail file-lost"}


def test_other_work_hides_no_loss_and_modules_without_an_install_are_remembered_too(stack, store):
    edited, mixed, emptied, easy = (by_hand(stack, name) for name in ("Edited", "Mixed", "Emptied", "Easy"))
    put(easy / "easybuild/easybuild-Easy-1-20260101.100000.log")
    conda_package(mixed, "app", ["bin/mixed"], requested=True)
    conda_package(emptied, "app", ["bin/emptied"], requested=True)
    conda_package(emptied, "helper", ["bin/helper"], version="2", requested=True)
    jar, genome = (
        put(stack.top / "software/jars/tool.jar", "x" * 99),
        put(stack.top / "software/genomes/a", "x"),
    )
    stack.file("Jar/1", f'setenv("TOOL", "{jar}") setenv("URL", "postgres://bob:/Hunter2Hunter2@db/x")')
    stack.file("Data/1", f'setenv("GENOMES", "{genome.parent}")')
    stack.file("Site/1", f'prepend_path("PATH", "{put(stack.top / "bin/quota", "#!/bin/sh", 0o755).parent}")')
    assert stack.check("--store", store, *ONLY_FILES).faults == {}
    put(edited / "bin/helper", "#!/bin/sh\n" + "echo more words\n" * 9, 0o755)
    put(jar, "")
    for path in (
        edited / "bin/edited",
        mixed / "bin/helper",
        genome,
        easy / "bin/helper",
        easy / "include/a.h",
        emptied / "bin/emptied",
        emptied / "conda-meta/app-1-h0_0.json",
    ):
        path.unlink()
    put(emptied / "conda-meta/history", "# update specs: ['helper']\n")
    lost = dict.fromkeys(["Edited/1", "Mixed/1", "Emptied/1", "Easy/1", "Jar/1", "Data/1"], "fail file-lost")
    assert stack.check("--store", store, *ONLY_FILES).faults == lost
    conda_package(mixed, "unrelated", [], version="3", requested=True)
    put(easy / "easybuild/easybuild-Easy-1-20260202.100000.log")  # As eb --module-only does.
    found = stack.check("--store", store, *ONLY_FILES)
    assert found.faults == lost
    assert {found.says(check, "Easy/1")[0] for check in ("module-contents", "install-files")} == {"fail"}
    assert not any(b"Hunter2" in gzip.decompress(file.read_bytes()) for file in store.rglob("*.gz"))


def test_an_install_that_a_module_does_not_name_is_found_by_what_it_starts(stack, store, place):
    software = stack.top / "software"
    programs = {
        "Function": put(software / "Function/1/usr/bin/tool", "#!/bin/sh\n", 0o755),
        "Deep": put(software / "deep-1/bin/linux/tool", "#!/bin/sh\n", 0o755),
        "Shared": put(software / "scripts/bin/tool", "#!/bin/sh\n", 0o755),
    }
    for name in ("Function", "Shared"):
        stack.file(f"{name}/1", f"set_shell_function('tool', '{programs[name]} $@', '')")
    stack.file("Deep/1", f'prepend_path("PATH", "{programs["Deep"].parent}")')
    data = [put(software / folder / "share/table", "x") for folder in ("Function/1", "deep-1", "scripts")]
    jar = put(place / "jars/tool-1.jar", "x" * 99)
    jar.with_name("tool.jar").symlink_to(jar)
    java = put(place / "bin/java", "#!/bin/sh\n", 0o755)
    stack.file("Jar/1", f"set_alias('tool', '{java} -jar {jar.with_name('tool.jar')}')")
    assert stack.check("--store", store, *ONLY_FILES).faults == {}
    for file in data:
        file.unlink()
    os.truncate(jar, 50)
    lost = dict.fromkeys(["Function/1", "Deep/1", "Jar/1"], "fail file-lost")
    assert stack.check("--store", store, *ONLY_FILES).faults == lost


def test_the_cluster_walks_each_install_once_within_a_budget(stack, store):
    roots = [by_hand(stack, name) for name in ("A", "B")]

    def walk(node, **site):
        found = stack.check("--store", store, "--node-name", node, *ONLY_FILES, site=site)
        return {each["module"]: each["cause"] for each in found.where(check="install-files")}

    first, second = walk("n1", walk_limit=1), walk("n1", walk_limit=1)
    assert set(first.values()) == {None, "not-compared"}
    assert all(first[module] != second[module] for module in first)
    (roots[0] / "include/a.h").unlink()
    assert walk("n2") == {"A/1": None, "B/1": None}  # It has taken the other node's walks.
    assert walk("n2") == {"A/1": "file-lost", "B/1": None}
    assert walk("n3", walk_limit=0) == {"A/1": "file-lost", "B/1": None}


def test_a_damaged_module_history_is_reported_and_made_again(stack, store):
    root = by_hand(stack, "App")
    stack.check("--store", store, *ONLY_FILES)
    for file in (store / "installs").iterdir():
        file.write_bytes(b"noise")
    found = stack.check("--store", store, *ONLY_FILES)
    assert {found.says(check) for check in ("module-contents", "install-files")} == {("warn", "not-compared")}
    (root / "include/a.h").unlink()
    assert stack.check("--store", store, *ONLY_FILES).faults == {"App/1": "fail file-lost"}


def test_quick_inspects_again_whatever_has_changed(stack, store, place):
    calls_f = "int f(void); int main() { return f(); }"
    libraries = {
        name: library(place / name / "libf.so", "int f(void) { return 0; }") for name in ("Lost", "Symbol")
    }
    for name, path in libraries.items():
        cc(stack.add(f"{name}/1") / "bin" / name.lower(), calls_f, path, f"-Wl,-rpath,{path.parent}")
    interpreter = put(place / "closed/sh", "#!/bin/sh\n", 0o755)
    put(stack.add("Script/1") / "bin/script", f"#!{interpreter}\n", 0o755)
    roots = {name: stack.add(f"{name}/1") for name in ("Same", "Mode", "New")}
    table = put(stack.top / "software/tables/a", "x")
    stack.add("Variable/1", f'setenv("TABLE", "{table}")')
    settings = put(place / "etc/settings.sh", "REAL=/bin/true\n")
    put(stack.add("Sourcing/1") / "bin/sourcing", f'#!/bin/sh\n. {settings}\nexec $REAL "$@"\n', 0o755)
    volume = put(stack.top / "software/databases/nt.00")
    stack.add("Database/1", f'setenv("DATABASE", "{volume.with_suffix("")}")')
    assert stack.check("--store", store).faults == {}
    put(settings, "REAL=/gone/true\n")
    volume.unlink()
    libraries["Lost"].unlink()
    libraries["Symbol"].write_bytes(library(place / "libf.so", "int g;").read_bytes())
    interpreter.parent.chmod(0o700)
    (roots["Mode"] / "bin/mode").chmod(0o644)
    put(roots["New"] / "bin/empty", "", 0o755)
    table.unlink()
    trace = place / "opened"
    found = stack.check(
        "--store",
        store,
        "--quick",
        inside=["strace", "-f", "--seccomp-bpf", "-e", "trace=openat", "-o", trace],
    )
    assert found.faults == stack.check().faults
    assert found.faults.keys() == found.modules - {"Same/1"}
    assert f"{roots['Same']}/bin/same" not in trace.read_text()
