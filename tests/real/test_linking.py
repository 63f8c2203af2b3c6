"""Installs that look intact but cannot start are found without running them."""

import os
import shutil

from lab import component, put
from lab.stacks import cc, library

CALLS_F = "int f(void); int main() { return f(); }"
CALLS_G = "int g(void); int main() { return g(); }"
F, G = "int f(void) { return 0; }", "int g(void) { return 0; }"
F_CALLS_G = "int g(void); int f(void) { return g(); }"


def program_of(stack, name, *lines, **more):
    return stack.add(f"{name}/1", *lines, **more) / "bin" / name.lower()


def library_module(stack, name, *lines):
    root = stack.top / "software" / name
    stack.file(f"{name}/1", f'prepend_path("LD_LIBRARY_PATH", "{root}/lib")', *lines)
    return root / "lib"


def test_files_that_are_no_programs(stack, place):
    program_of(stack, "Zeroed").write_bytes(bytes(9000))
    program_of(stack, "Page").write_text("<!DOCTYPE html>\n<html>404</html>\n")
    program_of(stack, "Noise").write_bytes(b"\x93\0\x17" * 999)
    put(program_of(stack, "Data").with_name("weights"), b"\x93\0\x17" * 999, 0o755)
    program_of(stack, "Shell").write_text("echo a script needs no first line\n")
    put(program_of(stack, "Small"), "#!/bin/sh\n", 0o711)
    put(program_of(stack, "Large"), "#!/bin/sh\n" + "#\n" * 9000, 0o711)
    program_of(stack, "Secret").chmod(0o711)
    program_of(stack, "Deleted").unlink()
    headers = program_of(stack, "Headers")
    headers.unlink()
    put(headers.parent.with_name("include") / "a.h")
    linked = program_of(stack, "Linked")
    linked.unlink()
    library(linked.parent.with_name("lib") / "liblinked.so", F)
    log = put(place / "log/easybuild/easybuild-Log-1.log")
    stack.file("Log/1", f'setenv("EBROOTLOG", "{place}/log") prepend_path("CPATH", "{place}/log/include")')
    stack.file("Bundle/1", f'setenv("EBROOTBUNDLE", "{log.parent.parent}") depends_on("Data/1")')
    assert stack.check().faults == {
        **dict.fromkeys(["Zeroed/1", "Page/1", "Noise/1"], "fail program-corrupt"),
        **dict.fromkeys(["Small/1", "Large/1"], "fail permission-denied"),
        "Deleted/1": "fail path-missing",
        "Linked/1": "warn path-missing",
        "Log/1": "fail root-missing",
    }


def test_interpreters(stack, place):
    gone = library(place / "libgone.so", F)
    broken_interpreter = cc(place / "lame", CALLS_F, gone)
    gone.unlink()
    deep = place / ("long-" * 30) / ("long-" * 30)
    deep.mkdir(parents=True)
    shutil.copy("/bin/true", deep / "python")
    program_of(stack, "Folder").write_text("#!/usr/lib\n")
    program_of(stack, "Lame").write_text(f"#!{broken_interpreter}\n")
    program_of(stack, "ByEnv", f'append_path("PATH", "{place}")').write_text("#!/usr/bin/env lame\n")
    program_of(stack, "Long").write_text(f"#!{deep}/python\n")
    program_of(stack, "Options").write_text(f"#!/bin/sh -e {'#' * 300}\n")
    itself = program_of(stack, "Itself")
    itself.write_text(f"#!{itself}\n")
    found = stack.check()
    assert found.faults == {
        "Folder/1": "fail interpreter-missing",
        "Lame/1": "fail library-missing",
        "ByEnv/1": "fail library-missing",
        "Long/1": "fail shebang-too-long",
        "Itself/1": "fail interpreter-missing",
    }
    said = found.one("programs", "Lame/1")["message"]
    assert (
        said == f"lame needs the interpreter {broken_interpreter}, which needs libgone.so, which is not found"
    )


def test_symbols_are_looked_up_for_each_program_and_no_code_runs(stack, place):
    lib = library_module(stack, "base")
    base = library(lib / "libbase.so", F + G)
    cc(program_of(stack, "First", needs=["base/1"]), CALLS_G, base)
    healthy = cc(program_of(stack, "Second", needs=["base/1"]), CALLS_F, base)
    cc(healthy.with_name("tool"), CALLS_G, base)
    middle = library(
        library_module(stack, "middle", 'depends_on("base/1")') / "libmiddle.so", F_CALLS_G, base
    )
    cc(program_of(stack, "Far", needs=["middle/1"]), CALLS_F, middle, f"-Wl,-rpath-link,{lib}")
    (place / "ran").mkdir()
    (place / "ran").chmod(0o777)
    chooser = f"""#include <sys/syscall.h>
        static int zero(void) {{ return 0; }}
        static void *choose(void) {{
            long done;
            __asm__ volatile("syscall" : "=a"(done)
                : "a"(SYS_mkdir), "D"("{place}/ran/it"), "S"(0755) : "rcx", "r11");
            return zero;
        }}
        int f(void) __attribute__((ifunc("choose")));"""
    choosing = program_of(stack, "Choosing")
    cc(choosing, CALLS_F, library(choosing.parent.with_name("lib") / "libchoose.so", chooser))
    assert stack.check().faults == {}
    library(base, F)
    found = stack.check()
    assert found.faults == {
        "First/1": "fail symbol-missing",
        "Second/1": "fail symbol-missing",
        "Far/1": "fail symbol-missing",
        "middle/1": "fail symbol-missing",
    }
    assert "tool needs the symbol g" in found.one("programs", "Second/1")["message"]
    assert not list((place / "ran").iterdir())


def test_modules_of_libraries_alone(stack, place):
    gone = library(place / "libgone.so", G)
    library(library_module(stack, "lame") / "liblame.so.1", F_CALLS_G, gone)
    library(place / "spack/lib64/libspack.so", F_CALLS_G, gone)
    stack.file("spack/1", f'prepend_path("CMAKE_PREFIX_PATH", "{place}/spack/.")')
    library(library_module(stack, "underlinked") / "libunderlinked.so", F_CALLS_G)
    put(library_module(stack, "script") / "libscript.so", "INPUT(-lm)\n")
    put(library_module(stack, "cut") / "libcut.so", gone.read_bytes()[:2000])
    put(library_module(stack, "page") / "libpage.so.1", "<html>404</html>")
    library_module(stack, "emptied", f'setenv("EMPTIED_ROOT", "{stack.top}/software/emptied")').mkdir(
        parents=True
    )
    for name, broken in (("many", "libextra.so"), ("main", "libmain.so.2")):
        lib = library_module(stack, name)
        library(lib / broken, F_CALLS_G, gone)
        for number in range(9):
            shutil.copy(gone, lib / f"lib{number}.so")
    gone.unlink()
    found = stack.check()
    assert found.faults == {
        **dict.fromkeys(["lame/1", "spack/1"], "fail library-missing"),
        # No record says which of these libraries matter, and their names decide nothing.
        **dict.fromkeys(["many/1", "main/1"], "warn library-missing"),
        **dict.fromkeys(["cut/1", "page/1"], "fail program-corrupt"),
        "emptied/1": "fail root-missing",
    }
    assert len(found.one("programs", "many/1")["evidence"]["libraries"]) == 1


def test_the_program_behind_a_wrapper(stack, place):
    def wrapper(name, text, *, private="lib/private"):
        script = program_of(stack, name)
        root = script.parent.parent
        needed = library(place / name / "libf.so", F)
        cc(root / "libexec/real", CALLS_F, needed)
        if private:
            (root / private).mkdir(parents=True)
            needed.rename(root / private / needed.name)
        script.write_text(f"#!/bin/bash\n{text}\n".replace("ROOT", str(root)))

    own_folder = 'top=$(cd "$(dirname "$0")/.." && pwd)\nexport LD_LIBRARY_PATH=$top/lib/private\n'
    wrapper("Sound", own_folder + 'exec "$top/libexec/real" "$@"')
    wrapper("Lost", own_folder + 'exec "$top/libexec/real" "$@"', private=None)
    wrapper("Bare", 'ROOT/libexec/real "$@"')
    wrapper("Elsewhere", f'LD_LIBRARY_PATH={place}/Elsewhere exec ROOT/libexec/real "$@"', private=None)
    wrapper("Loads", 'module load other\nexec ROOT/libexec/real "$@"', private=None)
    wrapper("Gone", 'exec ROOT/libexec/gone "$@"')
    wrapper("Jar", 'exec no-such-java -jar ROOT/a.jar "$@"')
    wrapper("Status", 'ROOT/gone "$@"\nexit $?')
    wrapper("Beside", 'if [ "$1" = -h ]; then echo usage; exit 0; fi\nexec env A=1 "${0%/*}/gone" "$@"')
    wrapper("Script", 'exec -a "$0" python3 ROOT/gone.py "$@"')
    wrapper("Fallback", '[ -x /bin/true ] && { /bin/true "$@"; exit; }\nexec /opt/gone "$@"')
    wrapper("Reads", 'p=/gone\nread p <ROOT/choice\nexec $p "$@"')
    wrapper("Either", 'p=ROOT/gone\nif true; then\n  p=/bin/true\nfi\nexec $p "$@"')
    assert stack.check().faults == {
        **dict.fromkeys(["Lost/1", "Bare/1"], "fail library-missing"),
        **dict.fromkeys(
            ["Gone/1", "Jar/1", "Status/1", "Beside/1", "Script/1"], "fail wrapped-program-missing"
        ),
    }


def test_a_wrapper_hides_no_damaged_library_of_which_it_has_no_copy(stack, place):
    versions = f"-Wl,--version-script={put(place / 'new.map', 'NEW { f; };')}"
    older = f"-Wl,--version-script={put(place / 'old.map', 'OLD { f; };')}"
    for name in ("Cut", "Old", "CutButBundled", "OldButBundled"):
        outside = library(place / name / "libf.so", F, versions)
        script = program_of(stack, name)
        root = script.parent.parent
        cc(root / "libexec/real", CALLS_F, outside, f"-Wl,-rpath,{outside.parent}")
        script.write_text(
            f'#!/bin/sh\nexport LD_LIBRARY_PATH={root}/private\nexec {root}/libexec/real "$@"\n'
        )
        if name.endswith("Bundled"):
            library(root / "private/libf.so", F, versions)
        if name.startswith("Cut"):
            os.truncate(outside, 5000)
        else:
            library(outside, F, older)
    found = stack.check()
    assert found.faults == {"Cut/1": "fail program-corrupt", "Old/1": "fail symbol-version-missing"}
    assert f"needs {place}/Cut/libf.so, which is truncated" in found.one("programs", "Cut/1")["message"]


def test_debians_r_with_and_without_blas(stack):
    root = stack.top / "R"
    shutil.copytree(component("r") / "usr/lib/R", root / "lib/R", symlinks=True)
    script = (root / "lib/R/bin/R").read_text().replace("/usr/lib/R", f"{root}/lib/R")
    put(root / "bin/R", script.replace('"/usr/${libnn}', '"/nowhere'), 0o755)
    (root / "lib/R/etc/ldpaths").unlink()
    shutil.copy(component("r") / "etc/R/ldpaths", root / "lib/R/etc")
    for needed in component("r").glob("usr/lib/*/blas/*"):
        shutil.copy(needed, root / "lib")
    stack.add("R/4", root=root)
    assert stack.check().faults == {}
    hidden = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'for d in /usr/lib/*/blas; do [ -d $d ] && mount -t tmpfs none $d; done; exec "$@"',
        "-",
    ]
    for path in root.glob("lib/libblas*"):
        path.unlink()
    found = stack.check(inside=hidden)
    assert found.faults == {"R/4": "fail library-missing"}
    assert "libblas.so.3" in found.one("programs")["message"]


def test_a_dead_rpath_is_named(stack, place):
    program = program_of(stack, "Moved")
    cc(program, CALLS_F, library(place / "libf.so", F), "-Wl,-rpath,/scratch/stage/lib")
    assert "its RPATH names /scratch/stage/lib" in stack.check().one("programs")["message"]
