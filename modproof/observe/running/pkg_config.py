"""Makes the trials that build a program with the flags from pkg-config or a script such as gsl-config."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from modproof.base.files import contents
from modproof.observe.installs.software.programs import Importance
from modproof.observe.running.known_answers import COMPILERS, run_path_flags
from modproof.observe.running.own_files import OwnFiles
from modproof.observe.running.trial import Trial, script_to_write
from modproof.observe.search_path import names_in
from modproof.results.check_ids import Check

_NAME = re.compile(r"\w[\w.+-]*")
_STEM = re.compile(r"(?:lib)?(.+?)(?:-?[\d.]+)?")  # libpng16 and glib-2.0 have png.h and glib.h.
_OPTIONS_OF_A_SCRIPT = (re.compile(r"--cflags\b[^-\n]*\)"), re.compile(r"--libs\s*[|)]"))
_MAX_SCRIPT = 64 << 10
# We cannot know whether a header is for C or C++, or whether it needs a macro or another header first.
# So an error in a header fails the trial only if the error is a missing file.
_SCRIPT = r"""flags=$({flags_command}) || exit
{source}run_path=$(printf '%s\n' $flags | sed -n 's/^-L\//-Wl,-rpath,\//p')
build() {{ "$@" tiny.c -Wl,--no-as-needed $flags $run_path {run_path} -o tiny; }}
build {cc} 2>log || build {cxx} 2>log || {{
    grep -E 'error: .*(No such file|file not found)' log >&2 && exit 1
    echo 'int main(void) {{}}' >tiny.c && build {cc}
}}"""


def flag_trials(package: str, files: OwnFiles, search_path: Sequence[str]) -> list[Trial]:
    """Returns a trial for each pkg-config file and each script such as gsl-config that the module has.

    `search_path` has the folders that the module puts on PKG_CONFIG_PATH.
    """
    trials = []
    for name in _pkg_config_names(files, search_path):
        left_out = "" if files.on_path("pkg-config") else "neither the module nor the OS has pkg-config"
        trial = _build(f"{name}.pc", f"pkg-config --cflags --libs {name}", name, files, left_out)
        is_the_main_one = _stem_of(name).lower() == _stem_of(package).lower()
        trials.append(trial if is_the_main_one else replace(trial, bearing=Importance.INCIDENTAL))
    for script in _config_scripts(files):
        flags_command = f"{script} --cflags && {script} --libs"
        trials.append(_build(script, flags_command, script.removesuffix("-config"), files))
    return trials


def _pkg_config_names(files: OwnFiles, search_path: Sequence[str]) -> list[str]:
    paths = [f"{folder}/{name}" for folder in search_path for name in sorted(names_in(folder))]
    own = [path for path in paths if path.endswith(".pc") and not files.ownership.is_of_a_dependency(path)]
    return list(dict.fromkeys(filter(_NAME.fullmatch, (os.path.basename(path)[:-3] for path in own))))


def _config_scripts(files: OwnFiles) -> Iterator[str]:
    """Yields the names of the module's *-config scripts that have both --cflags and --libs."""
    names = {
        name for folder in files.program_folders for name in names_in(folder) if name.endswith("-config")
    }
    for name in sorted(filter(_NAME.fullmatch, names)):
        path = files.program(name)
        text = contents(path) if path and os.path.getsize(path) < _MAX_SCRIPT else ""
        if text.startswith("#!") and all(option.search(text) for option in _OPTIONS_OF_A_SCRIPT):
            yield name


def _build(name: str, flags_command: str, package: str, files: OwnFiles, left_out: str = "") -> Trial:
    c_compiler, cxx_compiler = files.on_path(*COMPILERS["cc"]), files.on_path(*COMPILERS["cxx"])
    source = f"#include <stdint.h>\n#include <stdio.h>\n{_include_lines(package, files)}int main(void) {{}}"
    script = _SCRIPT.format(
        flags_command=flags_command,
        source=script_to_write("tiny.c", source),
        run_path=shlex.join(run_path_flags(files)),
        cc=c_compiler,
        cxx=cxx_compiler or c_compiler,
    )
    if not (left_out or c_compiler):
        left_out = "neither the module nor the OS has gcc"
    return Trial(
        Check.TINY_BUILD,
        name,
        script,
        then="./tiny",
        bearing=Importance.UNDECIDED,  # Users can also build without these flags.
        is_own=False,  # The program calls nothing in the library.
        left_out=left_out,
    )


def _include_lines(package: str, files: OwnFiles) -> str:
    """Returns the lines that include the header with the package's name, if the module has that header."""
    for stem in (package, _stem_of(package)):
        if files.header(f"{stem}.h"):
            return f"#include <{stem}.h>\n"
        if files.header(f"{stem}/{stem}.h"):  # The flags may name that folder, or the one above it.
            inner, outer = f"#include <{stem}.h>", f"#include <{stem}/{stem}.h>"
            return f"#if __has_include(<{stem}/{stem}.h>)\n{outer}\n#else\n{inner}\n#endif\n"
    return ""


def _stem_of(name: str) -> str:
    found = _STEM.fullmatch(name)
    return found[1] if found else name
