"""Removes secrets from text before the text is stored or shown. This is the only filter for secrets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from modproof.base.secret_forms import can_be_secret, is_secret_label, is_secret_variable, spans_of_secrets

MASK = "***"
_SHORTEST = 6  # A shorter value would be found by chance in ordinary text.
# This limit is for a value whose name does not mark it as secret. It keeps x86_64 and sm_90a readable.
_SHORTEST_UNNAMED = 7
_SHORTEST_PIECE = 4  # The shortest piece of a truncated value that is still hidden.
_VERSION = re.compile(r"v?\d+(\.\d+)+([-+_.]\S*|[a-z]\d*)?")
# A list of modules, such as StdEnv/2023:GCCcore/12.3.0.
_MODULE_NAMES = re.compile(r"([A-Za-z][\w+.-]*/\d+[a-z]?([.-][\w+.-]*)?([ ,:]+|$))+")
_CUT = re.compile(r" ?\.\.\. ?")  # The dots that show where a message was truncated.


@dataclass(frozen=True)
class Secrets:
    """Values that must not be shown. A secret in a usual form is hidden even if it is not listed."""

    anywhere: tuple[str, ...] = ()
    # These are hidden only as separate words. A password such as `postgres` may also be part of a path or a
    # name, which must stay readable.
    as_words: tuple[str, ...] = ()

    @classmethod
    def in_variables(cls, variables: Iterable[tuple[str, str]], *, all_private: bool = False) -> Secrets:
        """Returns the values of the variables with secret names, and the passwords inside any value.

        Set `all_private` if the variables come from a private file. Then any value that could be a key counts
        too.
        """
        anywhere, as_words = [], []
        for name, as_set in variables:
            value = " ".join(as_set.split())  # A one-line message would show the value in this form.
            anywhere += _secrets_in(value)
            if not _is_worth_hiding(value):
                continue
            if is_secret_variable(name):
                anywhere += dict.fromkeys([value, as_set.strip()])
            elif all_private and _may_be_an_unnamed_key(value):
                as_words.append(value)
        words = [value for value in anywhere if not _looks_like_a_key(value)]
        return cls(tuple(filter(_looks_like_a_key, anywhere)), (*words, *as_words))

    @classmethod
    def in_command(cls, command: str, *, all_private: bool = False) -> Secrets:
        """Returns the secrets in a command line.

        With `all_private`, any argument that could be a key counts too.
        """
        arguments = re.split(r"""[\s"'=;]+""", command)[1:] if all_private else []
        values = [word for word in arguments if not word.startswith(("-", "$", "{")) and "/" not in word]
        private = cls.in_variables((("", value) for value in values), all_private=True)
        return cls.joined([private, cls(as_words=tuple(_secrets_in(command)))])

    @classmethod
    def joined(cls, several: Iterable[Secrets]) -> Secrets:
        """Merges several sets of secrets into one."""
        anywhere, as_words = set[str](), set[str]()
        for secrets in several:
            anywhere.update(secrets.anywhere)
            as_words.update(secrets.as_words)
        return cls(tuple(sorted(anywhere)), tuple(sorted(as_words - anywhere)))

    def __bool__(self) -> bool:
        return bool(self.anywhere or self.as_words)

    def __repr__(self) -> str:
        return "Secrets(...)"

    def hide(self, text: str) -> str:
        """Returns the text with *** in place of each secret."""
        pieces: list[str] = []
        position = 0
        for start, end in sorted([*self._spans_of_values(text), *spans_of_secrets(text)]):
            if start > position or not pieces:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*pieces, text[position:]]) if pieces else text

    def hide_in(self, data: Any) -> Any:
        """Returns JSON data with `hide` applied to every string. Text under a key like `token` is hidden."""
        if isinstance(data, str):
            return self.hide(data)
        if isinstance(data, (list, tuple)):
            return type(data)(map(self.hide_in, data))
        if isinstance(data, Mapping):
            return {self.hide_in(key): self._value_under(key, value) for key, value in data.items()}
        return data

    def _value_under(self, key: object, value: Any) -> Any:
        if isinstance(value, str) and is_secret_label(str(key)) and can_be_secret(value):
            return MASK
        return self.hide_in(value)

    def _spans_of_values(self, text: str) -> Iterator[tuple[int, int]]:
        """Yields the start and end of each known value in the text, and of each piece of a truncated one."""
        for value in self.anywhere:
            if value in text:
                yield from (found.span() for found in re.finditer(re.escape(value), text))
        for value in self.as_words:
            if value in text:
                alone = rf"(?<![\w/.-]){re.escape(value)}(?![\w/-]|\.\w)"
                yield from (found.span() for found in re.finditer(alone, text))
        # Long output is truncated before it gets here, and that may have left only a piece of a value.
        cuts = [found.span() for found in _CUT.finditer(text)] if "..." in text else []
        if cuts or len(text) > 1000:
            keys = [value for value in (*self.anywhere, *self.as_words) if _looks_like_a_key(value)]
            for start, end in [(0, 0), *cuts[:20]]:
                for value in keys:
                    yield from _pieces_beside_cut(text, start, end, value)


def _pieces_beside_cut(text: str, start: int, end: int, value: str) -> Iterator[tuple[int, int]]:
    """Yields the spans of the pieces of `value` that are next to the cut at text[start:end].

    The first part of the value may be just before the cut, and its last part just after the cut.
    """
    head = text.find(value[:_SHORTEST_PIECE], max(0, start - len(value)), start)
    if head >= 0 and value.startswith(text[head:start]):
        yield head, start
    tail = text.rfind(value[-_SHORTEST_PIECE:], end, end + len(value))
    if tail >= 0 and value.endswith(text[end : tail + _SHORTEST_PIECE]):
        yield end, tail + _SHORTEST_PIECE


def _secrets_in(text: str) -> list[str]:
    """Returns the secrets that have a usual form. For `name:password` in a URL, only the password."""
    values = []
    for start, end in spans_of_secrets(text):
        is_in_a_url = text.endswith("://", 0, start) and ":" in text[start:end]
        values.append(text[start:end].partition(":")[2] if is_in_a_url else text[start:end])
    return list(filter(_is_worth_hiding, values))


def _is_worth_hiding(value: str) -> bool:
    return len(value) >= _SHORTEST and can_be_secret(value) and not _VERSION.fullmatch(value)


def _may_be_an_unnamed_key(value: str) -> bool:
    return len(value) >= _SHORTEST_UNNAMED and _looks_like_a_key(value) and not _MODULE_NAMES.fullmatch(value)


def _looks_like_a_key(value: str) -> bool:
    """Returns whether the value looks like a key.

    A word, a number or a plain name does not, because an ordinary message may contain it.
    """
    has_digits_and_letters = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return bool(has_digits_and_letters or re.search(r"[!#%&*+@^]", value)) or len(value) >= 16
