"""Recognises secrets by their form: a name like `token` before them, a place in a URL, or a known prefix."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

# The short words count only as a whole part of a name or at its end, so COMPASS_ARCH is no secret.
_VARIABLE = re.compile(
    r"(?i)secret|passw|passphrase|credential|token|jwt|api_?key|(^|_)(key|pass)s?(_|$)|(key|pass)s?\d*$"
    r"|[a-z_](pwd|_pw|_pat|_auth)$"
)
_NAMED_AFTER_A_PACKAGE = ("EBROOT", "EBVERSION", "EBDEVEL", "EBEXTSLIST")
# One base64 key in 64 starts with a slash, and so looks like a path.
_BASE64_KEY = re.compile(r"(?=([^A-Z]*[A-Z]){8})[A-Za-z0-9+/]{40,100}=*")
_PATH = re.compile(r"(~|\.\.?|<scratch>|/[a-z0-9_.-]+)(/|$)")
_SETTINGS = frozenset(["true", "false", "none", "null", "enabled", "disabled", "default", "required"])
# These words follow an option's name in an ordinary sentence, as in "--token is required".
_PROSE = re.compile("and|argument|can|cannot|flag|for|is|must|needs|not|option|or|requires|to|was|when|with")

# The value of a name that ends like this is secret.
_LABEL = (
    r"(?:(?i:token|secret|passw(?:or)?d|pass_?phrase|credentials?|jwt"
    r"|(?:api|access|app|auth|secret|private|licen[cs]e)[-_]?key|(?<=[-_])(?:pass|pwd|auth))|_KEY)"
    r"(?:_?\d+)?"
)
_LABELLED_NAME = re.compile(rf"[\w.-]*{_LABEL}")
# A value is text in quotes, or one word. In a URL, it ends at the next parameter.
_VALUE = r"""(?P<value>\\?"[^"\n]+"|'[^'\n]+'|\\?["']?(?:(?!&\w+=)[^\s"'`])+)"""
_AFTER_EQUALS = re.compile(
    rf"""(?:{_LABEL}(?:\\?["'])?(?: = |=(?!=))|[?&](?i:key|sig|[\w-]{{0,20}}signature)=){_VALUE}"""
)
_AFTER_A_COLON = re.compile(rf"""{_LABEL}(?:\\?["'])?:(?!:)[ \t]*{_VALUE}""")
_AFTER_AN_OPTION = re.compile(rf"(?<![\w-])--?[\w-]{{0,40}}?{_LABEL}[ \t]+(?!-){_VALUE}")
_IN_A_MODULEFILE = re.compile(rf"""(?:set|push)env[ \t("']+\w{{0,60}}?{_LABEL}["']?[ \t,]+{_VALUE}""")
_IN_A_HEADER = re.compile(
    r"""(?i)(?:authorization["']?:[ \t]*["']?(?:(?:basic|bearer|digest|negotiate|token)[ \t]+)?"""
    r"""|\bbearer[ \t]+|\bcookie:[ \t]*(?=\S+=))(?P<value>[^\s"'`]+)"""
)
# A password may contain a slash. But a slash after a port number starts the path.
_IN_A_URL = re.compile(r"""://(?P<value>[^/\s"']+|[\w.-]{1,64}:(?!\d*/)[^\s"'@]{1,200})@(?!sha256:)""")
_IN_QUOTES = re.compile(rf"""{_LABEL} (?=["'][^\s"']*\d)(?=["'][^\s"']{{8}}){_VALUE}""")
# This matches `curl -u name:password`, `sshpass -p password` and `mysql -ppassword`.
_FOR_A_PROGRAM = re.compile(
    r"""(?:(?:\bcurl\b[^\n]{0,200}? -u| --(?:proxy-)?user)[ =]?["']?[^\s:"']+:|\bsshpass -p ?"""
    rf"|\bmysql\w*\b[^\n]{{0,200}}? -p){_VALUE}"
)
# The tokens of GitHub, GitLab, Hugging Face, NGC, Slack and AWS; a JWT, as Slurm uses; a private key.
_BY_ITS_PREFIX = re.compile(
    r"(?<![\w/-])(?P<value>(?:gh[pousr]_|hf_)[A-Za-z0-9]{30,}|(?:github_pat_|glpat-|nvapi-|xox[abp]-)[\w-]{20,}"
    r"|AKIA[A-Z0-9]{16}|eyJ[\w-]{10,}\.[\w.-]{10,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,20}KEY-----|\Z))"
)
# Every form contains one of these strings. Searching for them first is many times faster than trying each
# form.
_HINTS = (
    *("token", "secret", "pass", "key", "credential", "jwt", "pwd", "auth", "bearer", "cookie", "sig"),
    *("@", "curl", "-user", "mysql", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "hf_", "github_pat_"),
    *("glpat-", "nvapi-", "xox", "akia", "eyj"),
)


@lru_cache(maxsize=1 << 14)
def is_secret_variable(name: str) -> bool:
    """Returns whether the name of an environment variable suggests a secret, as HF_TOKEN does."""
    return bool(_VARIABLE.search(name)) and not name.startswith(_NAMED_AFTER_A_PACKAGE)


def is_secret_label(name: str) -> bool:
    """Returns whether a name clearly says that its value is secret. `api_key` does, and `keys` does not."""
    return len(name) < 80 and bool(_LABELLED_NAME.fullmatch(name))


def can_be_secret(value: str) -> bool:
    """Returns whether a value can be a secret. A path, a $VARIABLE and a setting such as `true` cannot."""
    is_a_path = _PATH.match(value) and not _BASE64_KEY.fullmatch(value)
    if is_a_path or re.fullmatch(r"\$\{?[A-Z_][A-Z0-9_]*\}?|<.*>", value):
        return False
    return value.lower() not in _SETTINGS and any(map(str.isalnum, value))


def spans_of_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Yields the start and end of each secret that has one of the usual forms. They may overlap."""
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS):
        return
    for form in (_IN_A_URL, _BY_ITS_PREFIX):
        yield from (found.span("value") for found in form.finditer(text))
    for form in (
        _AFTER_EQUALS,
        _AFTER_A_COLON,
        _AFTER_AN_OPTION,
        _IN_QUOTES,
        _IN_A_MODULEFILE,
        _IN_A_HEADER,
        _FOR_A_PROGRAM,
    ):
        for found in form.finditer(text):
            start, end = _without_punctuation(found)
            if can_be_secret(text[start:end]) and not _is_ordinary_text(form, found, text[start:end]):
                yield start, end


def _without_punctuation(found: re.Match[str]) -> tuple[int, int]:
    """Returns the start and end of the matched value, without its quotes and the punctuation after it."""
    value = found["value"]
    start = found.start("value") + len(value) - len(value.lstrip("\\\"'"))
    end = found.start("value") + len(value.rstrip("\\\"',;:.)"))
    return start, max(start, end)


def _is_ordinary_text(form: re.Pattern[str], found: re.Match[str], value: str) -> bool:
    """Returns whether a match is a sentence, as in "--token is required" or "/etc/passwd: no such file"."""
    if form is _AFTER_AN_OPTION:
        return bool(_PROSE.fullmatch(value))
    if form not in (_AFTER_A_COLON, _IN_A_HEADER):
        return False
    text = found.string
    name_before = re.split(r"[\s\"']", text[max(0, found.start() - 200) : found.start()])[-1]
    if "/" in name_before:
        return True
    is_one_word_of_several = value.isalpha() and re.match(r" \w", text[found.end() : found.end() + 2])
    return bool(is_one_word_of_several) and value[1:].islower() and found["value"] == value
