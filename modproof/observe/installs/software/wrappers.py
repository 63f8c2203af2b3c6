"""Finds the program that a shell script or function starts, by reading its code. Nothing in it runs.

Only plain assignments are followed. Anything else that a script does makes the answer less certain.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace

from modproof.base.files import contents

SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_MAX_SIZE = 64 << 10
_MAX_VALUE = 4096
_MAX_SOURCED = 8
_UNKNOWN = "\0"  # A placeholder for text that only a shell could work out.
_ASSIGNMENT = re.compile(r"(?:export |readonly |local )?([A-Za-z_]\w*)=(.*)")
_DEFAULT = re.compile(r': "?\$\{(\w+):?=(.*)\}"?')  # : ${NAME=value}
_VARIABLE = re.compile(r"\$\{(\w+)(?::?-([^{}]*))?\}|\$(\w+)")
# The usual ways in which a script finds its own folder, innermost first.
_OWN_FOLDER = re.compile(r"\$\{(0|BASH_SOURCE(\[0\])?)%/\*\}")
_OWN_PATH = re.compile(r"\$\{?BASH_SOURCE(\[0\])?\}?|\$\{0\}|\$0\b")
_PATH_COMMAND = re.compile(
    r"""(?:\$\(|`)\s*(dirname|realpath|readlink -[fe]|cd) (?:-- )?"?(/[^\s"$`()]*)"?"""
    r"(?:(?: [&2]?> ?/dev/null| 2>&1)* *(?:&&|;) pwd(?: -P)?)?\s*[)`]"
)
_SOURCE = re.compile(r"(?:^|&& |; |then )(?:\.|source) +(\S+)")
_BRINGS_SOFTWARE = re.compile(r"\b(module +(load|add)|ml +\w|conda +activate|spack +load|eval )")
_OPENS_A_BLOCK = re.compile(r"(?:^|[;&|] *)(?:if|case|for|while|until) |\(\) *\{?$")
_CLOSES_A_BLOCK = re.compile(r"(?:^|[;&] *)(?:fi|esac|done|\})(?:$|[\s;])")
_PASSES_ON_THE_STATUS = re.compile(r'exit( +"?\$\S+)?|\w+=\$\?')
_ONLY_LAUNCHES = re.compile(
    r"(?:-a \S+ +|(?:command|eval) +(?!-)|(?:/usr/bin/)?env +(?=[\w/\"$])|\w+=\S* +)*"
)
_READS_VARIABLES = re.compile(r"\b(?:read|for|getopts|unset|declare)\b([\w\s-]*)")
_INTERPRETER = re.compile(r"(python|perl|ruby|Rscript|java|(ba)?sh)[\d.]*")
_WORD = re.compile(r"(?:\$\([^()]*(?:\([^()]*\)[^()]*)*\)|`[^`]*`|\"[^\"$`]*\"|\S)+")
_PLAIN_PATH = re.compile(r"/[^$`;&|*?\0]+")
_HERE_DOCUMENT = re.compile(r"""(?ms)((?<!<)<<-? *\\?["']?([A-Za-z_]\w*)["']?[^\n]*)\n.*?^\t*\2$""")
_COMMAND = re.compile(r"""(?:"[^"]*"|'[^']*'|[^;])+""")  # Up to a semicolon that is not in quotes.
_CONTAINER_RUNTIME = re.compile(r"apptainer|singularity")
_IMAGE_NAME = re.compile(r".*\.(sif|simg|img|sqsh|squashfs)")
_EXEC = re.compile(r"exec +[^\d<>]")  # An exec such as `exec 2>log` only redirects.
_ALL_ARGUMENTS = re.compile(r"\$\{?[@*]\}?")


@dataclass(frozen=True)
class WrappedProgram:
    """The program that a script starts as its last step."""

    program: str  # An absolute path, or a name to look up on PATH.
    is_certain: bool  # Nothing in the script could make it another path.
    changes_search_paths: bool
    # All folders that the script names. None if it may add any folder, as with `module load`.
    folders: tuple[str, ...] | None
    script: str | None = None  # The file that the program runs, if it is an interpreter.
    image: str | None = None  # The image that the program runs, if it is a container runtime.
    is_sourced: bool = False  # The shell only sources this file, and starts nothing.


def wrapped_by(path: str, env: Mapping[str, str], sourced: set[str]) -> WrappedProgram | None:
    """Returns the program in a script's last `exec`, or in a last line that passes on its arguments.

    Each file that the script sources is added to `sourced`.
    """
    text = contents(path)
    if len(text) > _MAX_SIZE or not ("exec" in text or _ALL_ARGUMENTS.search(text)):
        return None
    return _last_program(_Script(path, env, sourced), _lines_of(text), ends_with_a_command=False)


def started_by_function(code: str, env: Mapping[str, str], sourced: set[str]) -> WrappedProgram | None:
    """Returns the program that a shell function or an alias starts last, or the file that it sources."""
    lines = [line.rstrip("; ") for line in _lines_of(code[:_MAX_SIZE].replace(r"\$", "$"))]
    if len(lines) == 1 and not _OPENS_A_BLOCK.search(lines[0]):
        lines = [command.strip() for command in _COMMAND.findall(lines[0])]
    return _last_program(_Script("", env, sourced), list(filter(None, lines)), ends_with_a_command=True)


def _last_program(script: _Script, lines: list[str], *, ends_with_a_command: bool) -> WrappedProgram | None:
    """Follows the lines of a script up to the command that starts its program, and returns that program.

    With `ends_with_a_command`, the last line counts as that command even if it passes on no arguments.
    """
    while lines and _PASSES_ON_THE_STATUS.fullmatch(lines[-1]):
        lines.pop()
    last_line_starts_it = ends_with_a_command or (lines and _ALL_ARGUMENTS.search(lines[-1]))
    if not (last_line_starts_it or any(map(_EXEC.match, lines))):
        return None  # Following a long script takes time.
    in_last_block: list[WrappedProgram | None] = []
    for position, line in enumerate(lines):
        is_exec = bool(_EXEC.match(line))
        if not script.depth:
            if is_exec or (last_line_starts_it and position == len(lines) - 1):
                return script.started_by(line.removeprefix("exec "), is_exec=is_exec)
            in_last_block = []
        elif is_exec:
            in_last_block.append(script.started_by(line.removeprefix("exec "), is_exec=True))
        script.follow(line)
    return _common_program(in_last_block)


def _common_program(branches: list[WrappedProgram | None]) -> WrappedProgram | None:
    """Returns the program if several branches all start the same one, as in the last `if` of R's script."""
    programs = {wrapped and wrapped.program for wrapped in branches}
    return branches[-1] if len(programs) == 1 and len(branches) > 1 else None


def _lines_of(text: str) -> list[str]:
    """Returns the lines of code, without comments and here-documents, and with continued lines joined."""
    text = _HERE_DOCUMENT.sub(r"\1", text) if "<<" in text else text
    text = text.replace("\n'''exec' ", "\nexec ", 1)  # How pip and conda start a Python with a long path.
    lines = (line.strip() for line in text.replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


class _Script:
    """What is known of a shell script's state, as its lines are read one by one."""

    def __init__(self, path: str, env: Mapping[str, str], sourced_files: set[str]) -> None:
        self.path = path
        self.sourced_files = sourced_files
        self.values = dict(env)
        self.doubtful: set[str] = set()  # Variables that may have another value.
        self.named: list[str] = []
        self.depth = 0  # How many blocks, such as `if`, are open.
        self.sourced = 0
        self.starts_others = False
        self.sets_libraries = False
        self.sets_path = False
        self.is_opaque = False  # It runs code that we cannot follow, such as `module load`.

    def follow(self, line: str) -> None:
        """Updates the state for one line of code."""
        self.depth += len(_OPENS_A_BLOCK.findall(line))
        self.record_named_paths(line)
        self.sets_path |= bool(re.search(r"\bPATH=", line))
        self.is_opaque |= bool(_BRINGS_SOFTWARE.search(line))
        passes_on_arguments = '"$@"' in line and not re.match(r"(for|set|echo|printf|if \[) ", line)
        self.starts_others |= passes_on_arguments or bool(re.search(r"\bexec +[^\d<>]", line))
        for names in _READS_VARIABLES.findall(line):
            self.doubtful.update(names.split())
        default = _DEFAULT.fullmatch(line)
        if found := _ASSIGNMENT.fullmatch(line):
            self.assign(found[1], found[2])
        elif default and default[1] not in self.values:
            self.assign(default[1], default[2])
        else:
            self.doubtful.update(re.findall(r"(\w+)\+?=", line))
        if found := _SOURCE.search(line):
            self.source(found[1])
        self.depth = max(0, self.depth - len(_CLOSES_A_BLOCK.findall(line)))

    def record_named_paths(self, line: str) -> None:
        self.sets_libraries |= "LD_LIBRARY_PATH" in line or "LD_PRELOAD" in line
        self.named += re.findall(r"""/[^\s:;"'(){}=\0]+""", self.expand(line))

    def assign(self, name: str, expression: str) -> None:
        """Records an assignment. Inside a block it may not run, so the variable becomes doubtful."""
        if self.depth or self.is_doubtful(expression):
            self.doubtful.add(name)
        if not (self.depth and name in self.values):
            words = _words(self.expand(expression))
            self.values[name] = words[0].rstrip(";")[:_MAX_VALUE] if words else ""

    def source(self, expression: str) -> None:
        """Follows the lines of a sourced file. If that is not possible, the script may do anything."""
        words = _words(self.expand(expression).replace(_UNKNOWN, ""))
        self.sourced += 1
        self.sourced_files.update(words[:1])
        if not (words and os.path.isfile(words[0])) or self.sourced > _MAX_SOURCED:
            self.is_opaque = True
            return
        depth = self.depth
        for line in _lines_of(contents(words[0])[:_MAX_SIZE]):
            self.follow(line)
        self.depth = depth

    def expand(self, text: str) -> str:
        """Expands variables and simple path commands such as $(dirname $0). An unknown variable is marked."""
        text = _OWN_FOLDER.sub(lambda _: os.path.dirname(self.path), text)
        text = _OWN_PATH.sub(lambda _: self.path, text)
        text = _VARIABLE.sub(lambda found: self.values.get(found[1] or found[3], found[2] or _UNKNOWN), text)
        while found := _PATH_COMMAND.search(text):
            value = os.path.dirname(found[2]) if found[1] == "dirname" else found[2]
            if found[1] not in ("dirname", "cd") and _UNKNOWN not in value:
                value = os.path.realpath(value)
            text = text[: found.start()] + value + text[found.end() :]
        return text

    def is_doubtful(self, expression: str) -> bool:
        names = [found[1] or found[3] for found in _VARIABLE.finditer(expression)]
        return any(name in self.doubtful for name in names) or _UNKNOWN in self.expand(expression)

    def started_by(self, command: str, *, is_exec: bool) -> WrappedProgram | None:
        """Returns the program that a command starts, or None if that cannot be worked out."""
        self.record_named_paths(command)
        launcher = _ONLY_LAUNCHES.match(command)
        assert launcher
        self.sets_path |= bool(re.search(r"\bPATH=", launcher[0]))
        expressions = _WORD.findall(command[launcher.end() :])
        is_sourced = expressions[:1] in (["."], ["source"])
        for position, expression in enumerate(expressions[is_sourced:]):
            # An unknown variable may be empty, like $DEBUGGER in `exec $DEBUGGER app`.
            if program := self.value_of(expression):
                is_sure = position == 0 and not (self.is_doubtful(expression) or self.is_opaque)
                arguments, name = expressions[is_sourced + position + 1 :], os.path.basename(program)
                script, image = self.script_among(arguments, name), self.image_among(arguments, name)
                may_be_a_name = bool(is_exec or script or image)
                wrapped = self.wrapped(program, is_sure=is_sure, may_be_a_name=may_be_a_name)
                return wrapped and replace(wrapped, script=script, image=image, is_sourced=is_sourced)
        return None

    def value_of(self, expression: str) -> str:
        words = _words(self.expand(expression).replace(_UNKNOWN, ""))
        return words[0] if words else ""

    def script_among(self, arguments: list[str], program: str) -> str | None:
        """Returns the path of the script or jar that an interpreter runs, if that is certain."""
        if "-jar" in arguments:
            arguments = arguments[arguments.index("-jar") + 1 :]
        if not (arguments and _INTERPRETER.fullmatch(program)) or self.is_doubtful(arguments[0]):
            return None
        script = self.value_of(arguments[0])
        return script if _PLAIN_PATH.fullmatch(script) else None

    def image_among(self, arguments: list[str], program: str) -> str | None:
        """Returns the path of the image that a container runtime runs, if that is certain.

        The image is the first argument that is named like an image, or that directly follows exec, run or
        shell and so cannot belong to an option.
        """
        if not _CONTAINER_RUNTIME.fullmatch(program):
            return None
        for before, argument in zip(arguments, arguments[1:]):
            path = self.value_of(argument)
            if before in ("-o", "--overlay", "-B", "--bind") or ":" in path:
                continue
            follows_the_action = before in ("exec", "run", "shell")
            may_be_an_option = argument.startswith(("-", "$", '"$'))
            if (follows_the_action and not may_be_an_option) or _IMAGE_NAME.fullmatch(path):
                return path if _PLAIN_PATH.fullmatch(path) and not self.is_doubtful(argument) else None
        return None

    def wrapped(self, program: str, *, is_sure: bool, may_be_a_name: bool) -> WrappedProgram | None:
        """Describes the program that the script starts, or returns None if that is not certain.

        It is certain for a plain path, and for a program's name if the script leaves PATH as it is.
        """
        is_a_name = may_be_a_name and re.fullmatch(r"\w[\w.+-]*", program)
        if is_a_name and (self.sets_path or not is_sure):
            return None
        if not (is_a_name or _PLAIN_PATH.fullmatch(program)):
            return None
        folders = [
            os.path.normpath(named) + below for named in self.named for below in ("", "/lib", "/lib64")
        ]
        return WrappedProgram(
            program,
            is_certain=is_sure and not (self.depth or self.starts_others),
            changes_search_paths=self.sets_libraries or self.sets_path or self.is_opaque,
            folders=None if self.is_opaque else tuple(dict.fromkeys(folders)),
        )


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text, comments=True)
    except ValueError:
        return [_UNKNOWN + "?"]
