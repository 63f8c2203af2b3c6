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


def is_plain(command: str) -> bool:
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
    program, arguments = os.path.basename(words[0]), list(words[1:])
    if _PYTHON.fullmatch(program):
        arguments = [word for word in arguments if word not in ("-s", "-u", "-B", "-E", "-I")]
        if len(arguments) == 2 and arguments[0] == "-c":
            return _only_imports(arguments[1])
    if program in ("R", "Rscript") and len(arguments) >= 2 and arguments[-2] == "-e":
        are_options = all(word.startswith("-") for word in arguments[:-1])
        return are_options and bool(_R_LIBRARIES.fullmatch(arguments[-1]))
    if program == "perl" and len(arguments) >= 2 and arguments[-2] == "-e":
        are_modules = all(re.fullmatch(r"-M[\w:]+", word) for word in arguments[:-2])
        return are_modules and bool(_PERL_USES.fullmatch(arguments[-1]))
    if program == "julia" and len(arguments) == 2 and arguments[0] == "-e":
        return bool(re.fullmatch(r"(using|import) [\w., ]+", arguments[1]))
    if _TAKE_NO_SUBCOMMAND.fullmatch(program):
        return len(arguments) == 1 and arguments[0] in ("-h", "-V", "--help", "--version")
    if not arguments:  # Many programs print their usage then, and the command searches it.
        return is_piped
    is_interpreter = _PYTHON.fullmatch(program) or program in ("java", "perl", "Rscript", "ruby")
    if is_interpreter and len(arguments) > 1:  # Its first words name the program.
        arguments = arguments[2:] if arguments[0] in ("-m", "-jar") else arguments[1:]
    if not arguments or len(arguments) > 3:
        return False
    if len(arguments) > 1 and arguments[-1] in ("help", "version", "-v"):  # These may then mean anything.
        return False
    return bool(_HELP_OR_VERSION.fullmatch(arguments[-1])) and all(map(_SUBCOMMAND.fullmatch, arguments[:-1]))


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
