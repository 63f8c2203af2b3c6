"""Decides whether a recorded command is safe to repeat: it only asks for help or a version, or imports.

Other sanity commands of EasyBuild start MPI, use the build folder, delete files or download data.
"""

from __future__ import annotations

import ast
import os
import re
import shlex
import warnings
from collections.abc import Sequence

_HELP_OR_VERSION = re.compile(r"--?(h|H|help|\?|usage|v|V|version|Version|dumpversion)|help|version")
_SUBCOMMAND = re.compile(r"[A-Za-z][\w-]*")
_HARMLESS_REDIRECTION = re.compile(r"(?<=\s)(2>&1|[12&]?> ?/dev/null|< ?/dev/null)(?=\s|$|[|;&])")
_SEPARATORS = ("|", "|&", "&&", "||", ";")
_FILTERS = ("grep", "egrep", "fgrep", "head", "tail", "wc", "cut", "tr")
_SHELL_TESTS = ("true", "test", "[", "which", "type")
# These programs act on whatever word follows them, or start another program.
_TAKE_NO_SUBCOMMAND = re.compile(
    r"rm|rmdir|mv|cp|ln|cd|mkdir|touch|chmod|kill|p?kill(all)?|wget|curl|ssh|sudo|env|eval|exec|source|\.|nohup"
    r"|make|scancel|time(out)?|xargs|xvfb-run|(ba|z|c|tc)?sh|\S*mpi(run|exec)\S*|s(run|batch|alloc)|orterun|oshrun"
)
_PYTHON = re.compile(r"(python|pypy)[\d.]*")
_R_LIBRARIES = re.compile(r"""(\s*(library|require)\(['"]?[\w.]+['"]?\)\s*;?)+""")
_PERL_USES = re.compile(r"(\s*(use|require) [\w:]+\s*;?)+|1|")
_PERL_MODULE_OPTION = re.compile(r"-M[\w:]+")
_JULIA_IMPORTS = re.compile(r"(using|import) [\w., ]+")


def is_harmless(command: str) -> bool:
    """Returns whether a command only asks for help or a version, or imports, and checks the output.

    For example, `samtools --version | grep 1.20` does, and `mpirun -n 2 tool --help` does not.
    """
    if re.search(r"[`\n\0]|\$\(", command):
        return False
    lexer = shlex.shlex(_HARMLESS_REDIRECTION.sub("", command), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        tokens = list(lexer)
    except ValueError:
        return False
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token in _SEPARATORS:
            parts.append([])
        elif token and not token.strip("<>&|;()"):
            return False
        elif parts[-1] or not re.match(r"[A-Za-z_]\w*=", token):
            parts[-1].append(token)
    calls = [words for words in parts if words and words[0] not in (*_FILTERS, *_SHELL_TESTS)]
    is_piped = "|" in tokens or "|&" in tokens
    return bool(calls) and all(_is_harmless_call(words, is_piped=is_piped) for words in calls)


def _is_harmless_call(words: Sequence[str], *, is_piped: bool) -> bool:
    """Returns whether one program call only imports, or asks for help or a version.

    `is_piped` says that the whole command has a pipe.
    """
    program, arguments = os.path.basename(words[0]), list(words[1:])
    if _PYTHON.fullmatch(program):
        arguments = [word for word in arguments if word not in ("-s", "-u", "-B", "-E", "-I")]
    only_imports = _inline_code_only_imports(program, arguments)
    if only_imports is not None:
        return only_imports
    if _TAKE_NO_SUBCOMMAND.fullmatch(program):
        return len(arguments) == 1 and arguments[0] in ("-h", "-V", "--help", "--version")
    if not arguments:  # Many programs then print their usage, which the command searches through a pipe.
        return is_piped
    return _asks_for_help_or_version(_without_the_script(program, arguments))


def _inline_code_only_imports(program: str, arguments: Sequence[str]) -> bool | None:
    """Returns whether the code in a call such as `python -c CODE` only imports. None for any other call."""
    if len(arguments) < 2:
        return None
    *options, flag, code = arguments
    if _PYTHON.fullmatch(program) and flag == "-c" and not options:
        return _only_imports(code)
    if flag != "-e":
        return None
    if program in ("R", "Rscript"):
        return all(word.startswith("-") for word in options) and bool(_R_LIBRARIES.fullmatch(code))
    if program == "perl":
        return all(map(_PERL_MODULE_OPTION.fullmatch, options)) and bool(_PERL_USES.fullmatch(code))
    if program == "julia" and not options:
        return bool(_JULIA_IMPORTS.fullmatch(code))
    return None


def _without_the_script(program: str, arguments: Sequence[str]) -> Sequence[str]:
    """Drops the first arguments of an interpreter, which name what it runs, as in `python -m pip`."""
    is_interpreter = _PYTHON.fullmatch(program) or program in ("java", "perl", "Rscript", "ruby")
    if not is_interpreter or len(arguments) < 2:
        return arguments
    return arguments[2:] if arguments[0] in ("-m", "-jar") else arguments[1:]


def _asks_for_help_or_version(arguments: Sequence[str]) -> bool:
    """Returns whether the arguments are an option such as --help, after at most two subcommands."""
    if not arguments or len(arguments) > 3:
        return False
    *subcommands, option = arguments
    if subcommands and option in ("help", "version", "-v"):  # After a subcommand, these may mean anything.
        return False
    return bool(_HELP_OR_VERSION.fullmatch(option)) and all(map(_SUBCOMMAND.fullmatch, subcommands))


def _only_imports(code: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            statements = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return bool(statements) and all(map(_imports_or_prints, statements))


def _imports_or_prints(statement: ast.stmt) -> bool:
    """Returns whether a statement is an import or calls only `print`, as in `print(x.__version__)`."""
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return True
    calls = [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]
    only_prints = all(isinstance(call, ast.Name) and call.id == "print" for call in calls)
    return isinstance(statement, ast.Expr) and only_prints
