#!/usr/bin/env python3
"""Loads each module of a modproof report in a real bash, and prints where the two disagree.

The script shares no code with modproof. Each line of its output starts with one of these kinds:

  false-pass   the report says that the module works, but the shell does not load it
  false-alarm  the shell loads the module, but the report says that it fails
  status       both load the module, but only the shell sees an exit status other than 0
  missing      `spider` or a search of the trees finds a modulefile that the report lacks
  undecided    a shell ran out of time, or the search for prerequisites ran out of tries
  note         no real disagreement, such as a fault of a module that loads, or a modulefile
               that is shadowed by another with the same name

The exit code is 1 if there is any line other than a note.
Modulefiles are code. So if root starts the script, it loads them as the site's user.
"""

from __future__ import annotations

import argparse
import json
import os
import pwd
import random
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import yaml

FAULTS_OF_A_LOADED_MODULE = ("version-swap", "modulefile-prompts", "shell-unsupported")
NEEDS_ONE_OF = re.compile(
    r"one of these module\(s\) must be loaded:\s*(.+)|must be loaded first:\s*(.+)"
    r"|Load of requirement (.+) failed"
)
NEEDS_ALL_OF = re.compile(r"without these module\(s\) loaded:\s*(\S+)")
NO_MODULE = re.compile(r"\.(version|modulerc)([-._].*)?$|\.(git|svn|hg)$|\.?#|.*(~|\.swp)$")


@dataclass(frozen=True)
class Outcome:
    """The state of a shell after some `module load` commands."""

    statuses: tuple[int, ...] = ()
    messages: tuple[str, ...] = ()  # One for each command.
    loaded: tuple[str, ...] = ()
    modulepath: tuple[str, ...] = ()
    timed_out: bool = False


class Shell:
    """Starts fresh shells that have the site's module system and an empty HOME."""

    def __init__(self, site, options):
        self.options = options
        self.command = (
            site.get("module_command") or os.environ.get("LMOD_CMD") or os.environ.get("MODULES_CMD")
        )
        if not self.command:
            sys.exit("the site file needs module_command")
        self.is_lmod = not self.command.endswith(".tcl")
        modulepath = site["modulepath"]
        self.modulepath = modulepath if isinstance(modulepath, str) else ":".join(modulepath)
        self.environment = site.get("environment") or {}
        self.is_root = os.geteuid() == 0
        self.user = pwd.getpwnam(site.get("user", "nobody")) if self.is_root else pwd.getpwuid(os.geteuid())
        if self.user.pw_uid == 0:
            sys.exit("the site's user must not be root")

    def init(self):
        """Returns the shell code that sets up the module system."""
        if self.is_lmod:
            init = f". {shlex.quote(str(Path(self.command).parent.parent / 'init/bash'))}"
        else:  # Do what init/bash does. In an unpacked copy, that file names the wrong folder.
            init = f'eval "$(tclsh {shlex.quote(self.command)} bash autoinit)"'
        return f"{init}\nexport MODULEPATH={shlex.quote(self.modulepath)}\n"

    def run(self, script, timeout):
        """Runs a script in a new shell. Returns the files that it wrote into $_out, or None on a time-out."""
        with tempfile.TemporaryDirectory(prefix="compare-") as top:
            home, out = Path(top, "home"), Path(top, "out")
            identity = {}
            if self.is_root:
                identity = {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []}
            os.chmod(top, 0o755)
            for folder in (home, out):
                folder.mkdir(0o700)
                os.chown(folder, self.user.pw_uid, -1)
            name = self.user.pw_name
            env = {"PATH": "/usr/bin:/bin", "USER": name, "LOGNAME": name, "LANG": "C.UTF-8"}
            env |= {**self.environment, "HOME": str(home), "LMOD_TERM_WIDTH": "2000"}
            start = ["/bin/bash", "--login" if self.options.login else "--noprofile", "-c"]
            process = subprocess.Popen(
                [*start, f"_out={shlex.quote(str(out))}\n{self.init()}{script}"],
                env=env,
                cwd=home,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                **identity,
            )
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                return None
            files = [file for file in out.iterdir() if file.is_file() and not file.is_symlink()]
            return {file.name: os.fsdecode(file.read_bytes()) for file in files}

    def load(self, names, variants=()):
        """Loads the modules in a new shell, one command each. The variants go to the last module."""
        commands = [[name, *(variants if name == names[-1] else ())] for name in names]
        lines = [
            f'module load {shlex.join(words)} >"$_out/{step}" 2>&1; echo $? >>"$_out/statuses"'
            for step, words in enumerate(commands)
        ]
        lines.append('printf %s "$LOADEDMODULES" >"$_out/loaded"; printf %s "$MODULEPATH" >"$_out/path"')
        files = self.run("\n".join(lines), self.options.timeout * max(len(names), 1))
        if files is None:
            return Outcome(timed_out=True)
        return Outcome(
            statuses=tuple(map(int, files.get("statuses", "").split())),
            messages=tuple(files.get(str(step), "") for step in range(len(names))),
            loaded=tuple(files.get("loaded", "").split(":")),
            modulepath=tuple(
                os.path.normpath(folder) for folder in files.get("path", "").split(":") if folder
            ),
        )

    def spider(self):
        """Returns the path of each modulefile that Lmod's spider finds, or None if spider fails."""
        if not self.is_lmod:
            return []
        spider = shlex.quote(str(Path(self.command).with_name("spider")))
        script = f'{spider} -o list "$MODULEPATH" >"$_out/draft" && mv "$_out/draft" "$_out/list"'
        files = self.run(script, self.options.timeout * 10) or {}
        if "list" not in files:
            return None
        return [os.path.normpath(line) for line in files["list"].splitlines() if line.startswith("/")]


def wanted_by(message):
    """Returns the modules that the module system's message asks for. One of them must be loaded next."""
    if match := NEEDS_ALL_OF.search(message):
        return [match[1]]  # The next attempt will ask for the others.
    if match := NEEDS_ONE_OF.search(message):
        return [word.strip("'\",") for word in match[match.lastindex].split() if word != "or"]
    return []


def next_attempts(before, outcome, parent_count, names):
    """Yields other lists of prerequisites to try after the list `before` failed, the likeliest first."""
    messages = outcome.messages[parent_count:]
    failed = [step for step, status in enumerate(outcome.statuses[parent_count:]) if status]
    if not failed:
        return
    step = failed[0]
    choices = []
    for wanted in wanted_by(messages[step]):
        choices += [wanted, *(name for name in names if name.startswith(f"{wanted}/"))]
    for choice in choices:
        earlier = [name for name in before[:step] if name != choice]
        yield (*earlier, choice, *(name for name in before[step:] if name != choice))
    if not choices and step < len(before):  # This prerequisite may conflict with an earlier one.
        yield (before[step], *before[:step], *before[step + 1 :])


def search(shell, parents, module, names):
    """Searches for prerequisites after which the module loads.

    Returns the modules to load (None if the search found none), and whether the search was complete.
    """
    stack, seen = [()], set()
    while stack and len(seen) < shell.options.tries:
        before = stack.pop()
        if before in seen:
            continue
        seen.add(before)
        commands = [*parents, *before, module]
        outcome = shell.load(commands)
        if outcome.timed_out:
            return None, False
        if module in outcome.loaded:
            return commands, True
        stack += reversed(list(next_attempts(before, outcome, len(parents), names)))
    return None, set(stack) <= seen


def status_before_waiver(result):
    """Returns the status that a result would have without its waiver."""
    if result["status"] != "waived":
        return result["status"]
    evidence = result.get("evidence") or {}
    return evidence.get("waiver", {}).get("was", "fail")


def judge_working_load(result, outcome):
    """Compares the shell with a load that the report calls working.

    Returns the kind of line to print and what the shell did, or None if the two agree.
    """
    if result["module"] not in outcome.loaded:
        message = " ".join(outcome.messages[-1].split())
        return "false-pass", f"not loaded: {message[:200]}"
    evidence = result.get("evidence") or {}
    causes = {result.get("cause"), *(other["cause"] for other in evidence.get("other_problems", []))}
    exit_status = outcome.statuses[-1]
    if exit_status and not causes & {"load-warns", "modulefile-prints"}:
        return "status", f"status {exit_status}"
    # A warning, or a command that fails before the last one, leaves the status at 0.
    if not exit_status and "load-warns" in causes:
        return "note", "status 0"
    return None


def compare(shell, result, names):
    """Loads the module of one `load` result. Returns the kind and text of a line to print, or None."""
    module, parents, evidence = result["module"], result.get("parents") or [], result.get("evidence") or {}
    status = status_before_waiver(result)
    commands = evidence.get("loads") or [*parents, module]
    outcome = shell.load(commands, evidence.get("variants", ()))

    def line(kind, what):
        claim = " ".join(filter(None, (status, result.get("cause"))))
        return kind, f"{module}: report: {claim}; shell: {what}; after: {shlex.join(commands)}"

    if outcome.timed_out:
        return line("undecided", "timed out")
    if status in ("pass", "warn"):
        difference = judge_working_load(result, outcome)
        return line(*difference) if difference else None
    is_loaded = module in outcome.loaded
    if status not in ("fail", "blocked"):
        return line("note", "loaded") if is_loaded else None
    if not is_loaded:
        found, is_complete = search(shell, parents, module, names)
        if not found:
            return None if is_complete else line("undecided", "the search for prerequisites did not end")
        commands = found
    return line("note" if result.get("cause") in FAULTS_OF_A_LOADED_MODULE else "false-alarm", "loaded")


@cache
def modulefiles(folder, lua):
    """Returns the path of each modulefile below a folder, by module name."""
    found = {}

    def visit(path, trail):
        real = os.path.realpath(path)
        if any(f"{earlier}/".startswith(f"{real.rstrip('/')}/") for earlier in trail):
            return
        for entry in sorted(Path(path).iterdir()):
            if NO_MODULE.match(entry.name) or (entry.stem == "default" and entry.is_symlink()):
                continue
            with suppress(OSError):
                if entry.is_dir():
                    visit(entry, (*trail, real))
                elif entry.is_file() and is_modulefile(entry, lua):
                    found[str(entry.relative_to(folder)).removesuffix(".lua")] = str(entry)

    with suppress(OSError):
        visit(folder, ())
    return found


def is_modulefile(path, lua):
    if path.suffix == ".lua":
        return lua
    with path.open("rb") as file:
        return file.read(8) == b"#%Module"


def parents_of(result):
    return tuple(result.get("parents") or ())


def reported_and_shadowed_files(results, modulepaths, lua):
    """Returns the modulefiles that the results are about, and those that these files shadow.

    `modulepaths` maps the parents of each level to the folders on MODULEPATH at that level.
    """
    reported, shadowed = set(), set()
    for result in results:
        folders = modulepaths[parents_of(result)]
        paths = [modulefiles(folder, lua).get(result["module"]) for folder in folders]
        paths = [path for path in paths if path]
        reported.update(paths[:1])
        shadowed.update(paths[1:])
    return reported, shadowed


def module_names_by_path(modulepaths, spider_paths, lua):
    """Returns the name of each modulefile that is on one of the module paths, or that spider found."""
    names = {}
    for folder in {folder for folders in modulepaths for folder in folders}:
        for name, path in modulefiles(folder, lua).items():
            names[path] = name
    for path in spider_paths:
        file_name = os.path.basename(path)
        if not NO_MODULE.match(file_name) and file_name.removesuffix(".lua") != "default":
            names.setdefault(path, "/".join(path.removesuffix(".lua").split("/")[-2:]))
    return names


def unreported(shell, results, patterns):
    """Yields the kind and text of a line for each modulefile that has no result in the report."""
    levels = {(), *map(parents_of, results)}
    modulepaths = {parents: shell.load(parents).modulepath for parents in levels}
    reported, shadowed = reported_and_shadowed_files(results, modulepaths, shell.is_lmod)
    spider_paths = shell.spider()
    if spider_paths is None:
        yield "undecided", "spider failed, so only the trees that the report names were searched"
    names = module_names_by_path(modulepaths.values(), spider_paths or (), shell.is_lmod)
    for path, name in sorted(names.items()):
        if path in reported or not matches(name, patterns):
            continue
        if path in shadowed:
            yield "note", f"{path} is shadowed by another modulefile with the same name"
        else:
            yield "missing", path


def matches(name, patterns):
    return not patterns or any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("site", type=Path)
    parser.add_argument("report", type=Path, help="one node's report, from `modproof check --format json`")
    parser.add_argument("--only", action="append", metavar="GLOB", help="load only these modules")
    parser.add_argument("--sample", type=int, metavar="N", help="load only N modules, the same on each run")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=60, help="time limit in seconds for each command")
    parser.add_argument("--tries", type=int, default=100, help="most tries in a search for prerequisites")
    parser.add_argument("--login", action="store_true", help="run this machine's login scripts first")
    options = parser.parse_args()
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)

    shell = Shell(yaml.load(options.site.read_text(), yaml.BaseLoader), options)
    (node,) = json.loads(options.report.read_text())["nodes"]
    results = [result for result in node["results"] if result["check"] == "load"]
    names = sorted({result["module"] for result in results})
    for folder in shell.modulepath.split(":"):
        names += sorted(modulefiles(os.path.normpath(folder), shell.is_lmod).keys() - names)
    chosen = [result for result in results if matches(result["module"], options.only)]
    if options.sample:
        chosen = random.Random(0).sample(chosen, min(options.sample, len(chosen)))
    if not chosen:
        sys.exit("the report has no load to compare")

    tally = Counter()

    def show(lines):
        for kind, text in filter(None, lines):
            tally[kind] += 1
            print(f"{kind:<11} {text}")

    with ThreadPoolExecutor(options.jobs) as pool:
        show(pool.map(lambda result: compare(shell, result, names), chosen))
    show(unreported(shell, results, node.get("patterns")))
    print(
        ", ".join([f"{len(chosen)} compared", *(f"{count} {kind}" for kind, count in sorted(tally.items()))])
    )
    return 1 if tally.keys() - {"note"} else 0


if __name__ == "__main__":
    sys.exit(main())
