"""--deep finds what only running shows, with no log to go by, and raises no alarm on real software."""

import shutil
import subprocess

from lab import component, put
from lab.command import modproof
from lab.stacks import cc, library

SITE = "lib/python3/site-packages"


def python_module(stack, name, packages, *lines):
    """Adds a module with Python packages. `packages` has each file's text, by its path in site-packages."""
    root = stack.top / "software" / name
    for path, text in packages.items():
        put(root / SITE / path, text)
    stack.file(
        f"{name}/1",
        f'setenv("{name.upper()}_ROOT", "{root}") prepend_path("PYTHONPATH", "{root / SITE}")',
        *lines,
    )


def test_real_software_runs_with_no_false_alarm(stack):
    for name in ("science", "python-oldest", "python-newest", "lmod-8.7", "easybuild", "dependencies"):
        stack.add(f"{name.replace('.', '')}/1", root=component(name))
    found = stack.check("--deep")
    assert [each for each in found["results"] if each["status"] in ("fail", "error", "blocked")] == []
    assert found.one("package-imports", "science/1")["evidence"]["passed"] >= 3
    assert found.one("tiny-build", "science/1")["evidence"]["passed"] >= 2
    assert found.says("system-tools", "science/1") == ("pass", None)


def test_real_open_mpi_without_its_compiler(stack):
    real, root = component("science"), stack.top / "mpi"
    (root / "bin").mkdir(parents=True)
    (root / "bin/mpicc").symlink_to(real / "bin/mpicc")
    stack.add("OpenMPI/5", root=root)
    assert stack.check().faults == {}
    assert stack.check("--deep").faults == {"OpenMPI/5": "fail build-failed"}


def test_packages_import_and_a_shared_fault_is_reported_once(stack):
    python_module(stack, "base", {"base/__init__.py": "import gone"})
    python_module(stack, "above", {"above/__init__.py": "import base"}, 'depends_on("base/1")')
    python_module(
        stack,
        "bundle",
        {f"{name}/__init__.py": text for name, text in {"a": "", "b": "", "c": "1/0"}.items()},
    )
    untidy = {
        "tidy/__init__.py": "",
        "tidy_plugin/__init__.py": "import gone",
        "tidy-1.dist-info/top_level.txt": "tidy\ntidy_plugin\n",
        "tests/__init__.py": "import gone",
        "script.py": "1/0",
    }
    python_module(stack, "tidy", untidy)
    found = stack.check("--deep")
    assert found.faults == {"base/1": "fail import-failed", "bundle/1": "warn import-failed"}
    assert found.one("package-imports", "above/1")["blocked_by"]["module"] == "base/1"


def test_emptied_packages_and_those_in_a_namespace(stack):
    record = "{0}-1.dist-info/RECORD"
    python_module(
        stack, "purged", {record.format("purged"): "purged/__init__.py,,", "purged/__pycache__/a": ""}
    )
    nested = {
        record.format("nested"): "space/nested/__init__.py,,",
        "space/nested/__init__.py": "import gone",
    }
    python_module(stack, "nested", nested)
    assert stack.check("--deep").faults == {"purged/1": "fail file-lost", "nested/1": "fail import-failed"}


def test_a_main_program_that_never_starts_or_crashes(stack):
    put(stack.add("Entry/1") / "bin/entry", "#!/usr/bin/python3\nimport gone\n")
    cc(stack.add("Crash/1") / "bin/crash", "int main() { return *(volatile int *)0; }")
    put(stack.add("Usage/1") / "bin/usage", "#!/bin/sh\necho 'On an Illegal instruction, use -s'; exit 1\n")
    assert stack.check("--deep").faults == {
        "Entry/1": "fail program-failed",
        "Crash/1": "warn program-failed",
    }


def test_a_library_that_breaks_bash_does_not_fail_its_module(stack):
    library(stack.add("curses/1") / "lib/libtinfo.so.6", "int f(void) { return 0; }")
    found = stack.check("--deep")
    assert found.faults == {"curses/1": "warn system-tool-broken"}
    assert "tar --version" not in found.one("system-tools")["evidence"]["failed"]


def test_the_command_in_a_message_repeats_the_fault(stack):
    python_module(stack, "base", {"base/__init__.py": "import gone"})
    command = stack.check("--deep").one("package-imports")["message"].partition("; repeat: ")[2]
    env = {"MODULEPATH": str(stack.modules), "PATH": "/usr/bin:/bin", "HOME": str(stack.top)}
    script = f". /usr/share/lmod/lmod/init/bash; {command}"
    assert (
        "No module named 'gone'"
        in subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True).stderr
    )


def test_an_unknown_instruction_fails_and_an_unknown_option_does_not(stack, place):
    program = stack.add("Fast/1") / "bin/fast"
    cc(program, "int main() { __builtin_trap(); }")
    cc(stack.add("Terse/1") / "bin/terse", "int main() { return 2; }")
    found = stack.check("--deep", "--store", place / "store")
    assert found.faults == {"Fast/1": "fail cpu-unsupported"}
    assert found.says("main-program", "Terse/1") == ("n/a", "not-applicable")
    assert modproof("check", "--site", stack.site(), "--deep", "--format", "drain-reason").stdout == ""
    cc(program, "int main() { return 2; }")
    stack.check("--deep", "--store", place / "store")
    assert modproof("report", "--store", place / "store").returncode == 0


def test_a_main_program_whose_import_fails_has_not_started(stack):
    put(stack.add("Tool/1") / "bin/tool", "#!/usr/bin/python3\nfrom json import gone\n", 0o755)
    found = stack.check("--deep")
    assert found.faults == {"Tool/1": "fail program-failed"}
    assert "cannot import name 'gone'" in found.one("main-program", "Tool/1")["message"]


def test_plug_ins_find_their_libraries_or_their_hosts(stack, place):
    host = library(stack.add("Host/1") / "lib64/libhost.so", "int f(void) { return 0; }")
    gone = library(place / "libgone.so", "int f(void) { return 0; }")
    for name, needed in (("Sound", host), ("Lame", gone)):
        folder = stack.top / "software" / name / "1/plugins"
        stack.add(f"{name}/1", f'prepend_path("HDF5_PLUGIN_PATH", "{folder}")', needs=["Host/1"])
        library(
            folder / "filters/libfilter.so",
            "int f(), of_the_host(); int g() { return f() + of_the_host(); }",
            needed,
        )
    stack.add("User/1", needs=["Lame/1"])
    found = stack.check("--deep")
    assert found.faults == {"Lame/1": "fail library-missing"}
    assert found.says("plug-ins", "Sound/1") == ("pass", None)


def test_a_library_that_breaks_system_tools_gets_one_warning(stack):
    lib = stack.add("acl/1") / "lib"
    library(lib / "libacl.so.1", "__attribute__((constructor)) void crash(void) { *(volatile int *)0 = 1; }")
    stack.file("Twin/1", f'prepend_path("LD_LIBRARY_PATH", "{lib}")')
    harmless = stack.add("App/1", needs=["acl/1"]) / "lib"
    harmless.mkdir()
    shutil.copy(component("science") / "lib/libz.so.1", harmless)
    found = stack.check("--deep")
    assert found.faults == {"acl/1": "warn system-tool-broken"}
    assert found.one("system-tools", "acl/1")["message"].startswith(
        f"{lib}/libacl.so.1 breaks the system's tar"
    )
    assert stack.check("--deep", "App/*").faults == {"App/1": "warn system-tool-broken"}


def test_each_pair_of_cuda_and_gcc_is_compiled_and_reported_once(stack):
    stack.cuda()
    for name, flags in (("GCC/12", ""), ("GCC/99", "-U__GNUC__ -D__GNUC__=99 -w")):
        root = stack.add(name)
        put(root / "bin/gcc", f'#!/bin/sh\nexec /usr/bin/gcc {flags} "$@"\n', 0o755)
        stack.file(f"gcccuda/{name[4:]}", f'depends_on("{name}") depends_on("CUDA/12.4.1")')
    stack.add("App/1", needs=["gcccuda/99"])
    found = stack.check("--deep", "gcccuda/*", "App/*")
    assert found.faults == {"gcccuda/99": "fail host-compiler-unsupported"}
    assert found.says("cuda-compiler", "gcccuda/12") == ("pass", None)


def test_software_with_a_licence_server_is_skipped_unless_the_site_asks(stack, place):
    licence = put(place / "network.lic", "SERVER lic1 ANY 27000\n")
    for name, value in (
        ("Port", "27000@lic1"),
        ("File", licence),
        ("Local", put(place / "own.lic", "FEATURE a")),
    ):
        root = stack.add(f"{name}/1", f'setenv("LM_LICENSE_FILE", "{value}")')
        cc(root / "bin" / name.lower(), "int main() { __builtin_trap(); }")
    found = stack.check("--deep")
    assert (list(found.faults), found.says("main-program", "Port/1")) == (["Local/1"], ("n/a", "not-run"))
    assert "lic1" not in str(found)
    asked = {"deep": True, "modules": {"Port/*": {"deep": True}, "Local/*": {"deep": False}}}
    assert list(stack.check(site=asked).faults) == ["Port/1"]
    assert not stack.check("--node-only", site=asked)["deep"]


def test_r_and_perl_extensions_that_a_log_names(stack):
    """The log is constructed, in the words of EasyBuild 4.9."""
    root = stack.top / "bundle"
    records = ["Starting sanitycheck step"]
    for name, text in {"Good": "1;", "Lame": "use Gone; 1;"}.items():
        put(root / f"perl/{name}.pm", text)
        records += [f"running cmd: perldoc -lm {name} ", f"Sanity check for '{name}' extension passed!"]
    put(root / "perl/Unlisted.pm", "use Gone; 1;")
    options = "exts_list = [('CmdStanR', '0.7', {'modulename': 'cmdstanr'}), ('gone', '1', {})]"
    put(root / "easybuild/bundle-1.eb", options)
    records += [
        "running cmd: R -q --no-save ",
        "Sanity check for 'CmdStanR' extension passed!",
        "running cmd: R -q --no-save ",
        "Sanity check for 'gone' extension passed!",
        "Starting cleanup step",
    ]
    log = "".join(f"== 2024-01-05 10:00:00,000 easyblock.py:1 INFO {record}\n" for record in records)
    put(root / "easybuild/easybuild-bundle-1-20240105.100000.log", log)
    lookup = """[ "$4" = 'library(cmdstanr)' ] || { echo "there is no package called $4" >&2; exit 1; }"""
    put(root / "bin/R", f"#!/bin/sh\n{lookup}\n", 0o755)
    stack.add("bundle/1", f'prepend_path("PERL5LIB", "{root}/perl")', root=root)
    evidence = stack.check("--deep").one("package-imports", status="fail")["evidence"]
    assert (evidence["passed"], list(evidence["failed"])) == (2, ["Perl's Lame", "R's gone"])


def test_a_program_that_refuses_one_version_option_is_tried_with_others(stack):
    put(stack.add("Video/1") / "bin/video", '#!/bin/sh\n[ "$1" = -version ]\n', 0o755)
    result = stack.check("--deep").one("main-program")
    assert result["status"] == "pass"
    assert result["evidence"]["ran"][0].endswith("/bin/video -version")
