"""Seeded trees of random modulefiles, in Lua and Tcl, and random changes to everything that they read.

A modulefile that needs an exact version also sets a variable NEED_*, so a shell can see a swap by itself.
"""

import os
import random
import shutil

from lab import put

# More seeds, to run by hand: MODPROOF_SEEDS=50 scripts/test -k random
SEEDS = range(int(os.environ.get("MODPROOF_SEEDS", 1)))
BASES = ("base0/1", "base1/1")  # They always load, and are the only prerequisites.
_INPUTS = 6

# Each statement is in Lua and then in Tcl. None means that the language lacks it.
_INSISTS = [
    ('load("NAME")', "module load NAME"),
    ('depends_on("NAME")', "depends-on NAME"),
    ('always_load("NAME")', "always-load NAME"),
    ('load(pathJoin("PACKAGE", tostring(VERSION)))', "set v VERSION; module load [file join PACKAGE $v]"),
    ('for _, m in ipairs{"NAME"} do load(m) end', "foreach m {NAME} {module load $m}"),
    ('local function need(m) load(m) end need("NAME")', "proc need {m} {module load $m}; need NAME"),
    ('if os.getenv("HOME") then load("NAME") end', "if {[info exists env(HOME)]} {module load NAME}"),
    ('if not isloaded("NAME") then load("NAME") end', "if {![is-loaded NAME]} {module load NAME}"),
]
_TAKES_ANY_VERSION = [
    ('load("PACKAGE")', "module load PACKAGE"),
    ('if not isloaded("PACKAGE") then load("NAME") end', None),
    ('load(atleast("PACKAGE", "1"))', "module load PACKAGE@1:"),
    ('load(between("PACKAGE", "1", "9"))', None),
    ('depends_on(latest("PACKAGE"))', None),
]
_HARMLESS = [
    ("""help("First load('NAME').")""", "proc ModulesHelp {} {puts stderr {module load NAME}}"),
    ('-- load("NAME")', "# module load NAME"),
    ('if os.getenv("UNSET") then load("NAME") end', "if {[info exists env(UNSET)]} {module load NAME}"),
    ('try_load("absent/1")', None),
    ('prereq("BASE")', "prereq BASE"),
    ('if not isloaded("BASE") then LmodError("Load it.") end', "if {![is-loaded BASE]} {error {Load it.}}"),
    ('setenv("HERE", os.getenv("PWD") .. os.getenv("SHELL"))', "setenv HERE $env(PWD)$env(SHELL)"),
    ('setenv("SITE", os.getenv("OF_THE_LOGIN") .. "")', "setenv SITE $env(OF_THE_LOGIN)"),
    ('execute{cmd="greet $NOT_EXPORTED", modeA={"load"}}', "puts stdout {greet $NOT_EXPORTED;}"),
    ('set_shell_function("f", "true", "true")', "set-alias f true"),
    ('LmodMessage("ERROR: none")', "puts stderr {ERROR: none}"),
]
# Each of these fails once its input has changed.
_CONSULTS = [
    ('if isFile("INPUT/flag") then LmodError("no") end', "if {[file exists INPUT/flag]} {error no}"),
    ('assert(io.open("INPUT/text"):read("*l") == "ok")', 'if {[gets [open INPUT/text]] ne "ok"} {error no}'),
    (
        'assert(io.open("INPUT/text", "r+"):read(2) == "ok")',
        'if {[gets [open INPUT/text r+]] ne "ok"} {error no}',
    ),
    ('assert(lfs.attributes("INPUT/text").size == 3)', "if {[file size INPUT/text] != 3} {error no}"),
    ('assert(loadfile("INPUT/code.lua"))()', "cd INPUT; source code.tcl; cd $env(HOME)"),
    ('for name in lfs.dir("INPUT/folder") do assert(name ~= "new") end', "glob -directory INPUT/folder */x"),
    (None, "glob -path INPUT/folder/lib *.so"),
    (
        'assert(require("posix").readlink("INPUT/link") == "one")',
        'if {[file readlink INPUT/link] ne "one"} {error no}',
    ),
    ('assert(require("posix.unistd").access("INPUT/folder/a/x"))', None),
    ('assert(capture("cat INPUT/text") == "ok\\n")', 'if {[exec cat INPUT/text] ne "ok"} {error no}'),
    ('setenv("IN", "INPUT") assert(subprocess("ls $IN | grep flag") == "")', "exec test ! -e INPUT/flag"),
]
_BREAKS = [
    ('load("absent/1")', "module load absent/1"),
    ('LmodError("no")', "error no"),
    ('setenv("A", "open)', 'setenv A "open'),
    ('setenv("A", os.getenv("UNSET") .. "")', "setenv A $env(UNSET)"),
    ('conflict("PACKAGE")', "conflict PACKAGE"),
    ('execute{cmd="false", modeA={"load"}}', "puts stdout {false;}"),
]
_KINDS = {
    "insists": (_INSISTS, 25),
    "any": (_TAKES_ANY_VERSION, 12),
    "harmless": (_HARMLESS, 32),
    "consults": (_CONSULTS, 25),
    "breaks": (_BREAKS, 6),
}
LOGIN = "export OF_THE_LOGIN=1; NOT_EXPORTED=1; greet() { echo Welcome $1; }\n"


class RandomTree:
    """A tree of random modulefiles. A package loads only earlier packages, so there is no cycle."""

    def __init__(self, stack, seed, packages=14):
        self.stack, self.random, self.packages = stack, random.Random(seed), packages
        for name in BASES:
            stack.file(name, stack.call("setenv", "BASE", "1"))
        for number in range(_INPUTS):
            self.set_input(number, is_changed=False)
        for number in range(packages):
            for version in (1, 2):
                self.write(number, version)

    def write(self, number, version):
        is_tcl = self.stack.tcl or self.random.random() < 0.35
        lines = [self._statement(number, is_tcl) for _ in range(self.random.randint(1, 3))]
        self.remove(number, version)
        path = self.stack.modules / f"p{number}/{version}{'' if is_tcl else '.lua'}"
        put(path, "\n".join(["#%Module"] * is_tcl + lines) + "\n")

    def remove(self, number, version):
        for suffix in ("", ".lua"):
            (self.stack.modules / f"p{number}/{version}{suffix}").unlink(missing_ok=True)

    def _statement(self, number, is_tcl):
        choose = self.random.choice
        (kind,) = self.random.choices(list(_KINDS), [weight for _, weight in _KINDS.values()])
        kind = kind if number > 1 else "harmless"
        text = choose([each[is_tcl] for each in _KINDS[kind][0] if each[is_tcl]])
        if self.stack.system != "modules-5":
            text = text.replace("@1:", "")
        if self.stack.system == "modules-4":
            text = text.replace("depends-on", "module load").replace("always-load", "module load")
        package, version = f"p{self.random.randrange(max(1, min(number, 6)))}", choose("12")
        if kind == "insists":
            need = f"NEED_{number}_{package}_{version}"
            text += f"\nsetenv {need} NAME" if is_tcl else f'\nsetenv("{need}", "NAME")'
        words = {
            "NAME": f"{package}/{version}",
            "PACKAGE": package,
            "VERSION": version,
            "BASE": choose(BASES),
            "INPUT": str(self.stack.top / f"input{self.random.randrange(_INPUTS)}"),
        }
        for word, value in words.items():
            text = text.replace(word, value)
        return text

    def set_input(self, number, is_changed):
        top = self.stack.top / f"input{number}"
        shutil.rmtree(top, ignore_errors=True)
        put(top / "text", "changed\n" if is_changed else "ok\n", 0o666)
        put(top / "code.lua", 'error("no")' * is_changed)
        put(top / "code.tcl", "error no" * is_changed)
        for name in ("flag", "folder/new") if is_changed else ("folder/a/x", "folder/lib1.so"):
            put(top / name)
        (top / "link").symlink_to("two" if is_changed else "one")

    def change(self):
        """Changes one input, and adds, rewrites or removes some modulefiles."""
        number = self.random.randrange(_INPUTS)
        self.set_input(number, is_changed=not (self.stack.top / f"input{number}/flag").exists())
        self.write(self.random.randrange(6), 3)
        self.write(self.random.randrange(2, self.packages), self.random.randint(1, 2))
        if self.random.random() < 0.5:
            self.remove(self.random.randrange(self.packages), 2)
