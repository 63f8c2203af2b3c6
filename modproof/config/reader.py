"""Reads YAML into dataclasses. Each value is read as it was typed, and each error gives its line.

A field's type decides how its text is read. A dataclass may raise ValueError from `__post_init__`, and a
`str` subclass from its constructor. The reader adds the file and the line to the message.

Raise `BadValue` rather than a plain ValueError. The reader cannot know which words of a plain error come from
the file, so for a private site file it hides that whole message.
"""

from __future__ import annotations

import dataclasses
import difflib
import math
import re
from datetime import date
from enum import Enum
from typing import Any, NoReturn, TypeVar, Union, cast, get_args, get_origin

import yaml

from modproof.base.clock import parse_day
from modproof.base.errors import InputError
from modproof.base.maskable import BadInput, BadValue, MaskableError, Sensitive, quoted
from modproof.base.records import field_types, required_fields
from modproof.base.redaction import MASK
from modproof.config.values import cause_named
from modproof.results.causes import Cause

T = TypeVar("T")
MAX_DEPTH = 20
MAX_VALUES = 500_000
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_WHOLE_NUMBER = re.compile(r"\+?[0-9]{1,18}(\.0)?")
_NUMBER = re.compile(r"\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
# The start of a message of the YAML parser, up to the first quote that may hold input. A quoted mark that the
# parser expected is not input, as in "expected ',' or ']'".
_BEFORE_QUOTED_INPUT = re.compile(r"""(?:[^'"]|(?:(?<=expected )|(?<= or ))'\W')*""")


class _LocatedError(BadInput):
    """An error whose message already starts with its file and line."""


def read_yaml(kind: type[T], text: str, source: object) -> T:
    """Reads a YAML document as `kind`. Raises BadInput, which names `source` and the line."""
    root = _compose(text, source)
    if root is None or _is_empty(root):
        return kind()
    return cast(T, _Reader(text, source).read(kind, root))


def _compose(text: str, source: object) -> yaml.Node | None:
    """Parses the document into a tree of YAML nodes, which keep their lines and their text as typed."""
    text = text.replace("\u00a0", " ")  # Text copied from a web page has no-break spaces.
    mixed_indentation = re.search(r"(?m)^ *\t", text) and re.search(r"(?m)^ +\S", text)
    if "\t" in text:  # YAML forbids tabs as indentation, but editors put them there.
        text = re.sub(r"(?m)^[ \t]*(?:-[ \t]+)*", lambda indent: indent[0].expandtabs(8), text)
    try:
        _check_limits(text, source)
        root: yaml.Node | None = yaml.compose(text, Loader=_LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; it is indented with both tabs and spaces" if mixed_indentation else ""
        problem = _parser_message(str(error.problem))
        raise BadInput(f"{source}:{line}: not valid YAML: ", problem, hint) from None
    except yaml.YAMLError as error:
        raise BadInput(f"{source}: not valid YAML: ", _parser_message(str(error).splitlines()[0])) from None
    return root


def _parser_message(message: str) -> Sensitive:
    """Marks the input in a message of the YAML parser, such as "found undefined alias 'name'"."""
    start = _BEFORE_QUOTED_INPUT.findall(message)[0]
    return Sensitive(message, message if start == message else f"{start}'{MASK}'")


def _check_limits(text: str, source: object) -> None:
    """Refuses a document that is too deep or too large, before its tree is built in memory."""
    values = 0
    # Each entry has the collection's anchor, and the number of values before the collection began.
    open_collections: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}  # The number of values in each finished collection, by anchor.
    for event in yaml.parse(text, Loader=_LOADER):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            values += 1
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_collections):
                alias = Sensitive(f"*{event.anchor}")
                raise BadInput(f"{source}:{line}: the alias ", alias, " is inside what it stands for")
            values += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = open_collections.pop()
            sizes[anchor] = values - values_before
        if len(open_collections) > MAX_DEPTH:
            raise BadInput(f"{source}:{line}: nested deeper than the limit of {MAX_DEPTH}")
        if values > MAX_VALUES:
            raise BadInput(
                f"{source}:{line}: more than the limit of {MAX_VALUES:,} values, with aliases expanded"
            )


def _as_list(node: yaml.Node) -> list[yaml.Node]:
    """Returns the items of a list. A single value counts as a list of one item."""
    return node.value if isinstance(node, yaml.SequenceNode) else [node]


def _is_empty(node: yaml.Node) -> bool:
    if not isinstance(node, yaml.ScalarNode):
        return False
    return not node.style and node.value.lower() in ("", "~", "null")


class _Reader:
    """Turns YAML nodes into values."""

    def __init__(self, text: str, source: object) -> None:
        self.text = text
        self.source = source

    def refuse(self, node: yaml.Node, *parts: str | Sensitive) -> NoReturn:
        """Raises an error with the node's line. Any part that reveals the file's text must be `Sensitive`."""
        raise _LocatedError(f"{self.source}:{node.start_mark.line + 1}: ", *parts) from None

    def quoted_key(self, key: yaml.Node) -> str | Sensitive:
        """Returns a key in quotes, for a message. It is sensitive unless it looks like a setting's name.

        A value can become a key by mistake: in `{user: a, s3cret}`, YAML reads s3cret as a key.
        """
        is_a_name = re.fullmatch(r"[A-Za-z_ -]+", key.value)
        if is_a_name and re.search(rf"{key.value}['\"]? *:", self.text):
            return f"'{key.value}'"
        return quoted(key.value)

    def read(self, kind: Any, node: yaml.Node) -> Any:
        """Reads a node as the given type."""
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is Union:
            return self.read(arguments[0], node)
        if origin is tuple:
            return self.sequence(arguments[0], node)
        if origin is dict:
            return self.mapping(arguments[0], arguments[1], node)
        try:
            if dataclasses.is_dataclass(kind):
                return self.record(cast(type, kind), node)
            if not isinstance(node, yaml.ScalarNode):
                self.refuse(node, "expected a single value, not a list or a mapping")
            return _scalar(kind, node.value.strip())
        except _LocatedError:
            raise
        except (ValueError, InputError) as error:
            masked = error.masked if isinstance(error, MaskableError) else "the value is not valid"
            self.refuse(node, Sensitive(str(error), masked))

    def sequence(self, item_kind: Any, node: yaml.Node) -> tuple[Any, ...]:
        """Reads a list, leaving out empty items."""
        return tuple(self.read(item_kind, item) for item in _as_list(node) if not _is_empty(item))

    def mapping(self, key_kind: Any, value_kind: Any, node: yaml.Node) -> dict[Any, Any]:
        """Reads a mapping. An empty value gives a dataclass its defaults, and is otherwise left out."""
        entries = {}
        for key, value in self.pairs(node):
            if dataclasses.is_dataclass(value_kind) or not _is_empty(value):
                name = self.read(key_kind, key)
                entries[name] = self.read(value_kind, value)
        return entries

    def pairs(self, node: yaml.Node, depth: int = 0) -> list[tuple[yaml.Node, yaml.Node]]:
        """Returns the keys and values of a mapping, including those merged in with `<<`."""
        if _is_empty(node):
            return []
        if not isinstance(node, yaml.MappingNode):
            self.refuse(node, "expected 'key: value' entries")
        if depth > MAX_DEPTH:
            self.refuse(node, f"merges nested deeper than the limit of {MAX_DEPTH}")
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self.refuse(key, "a key must be a single value; quote it")
            if key.value == "<<":
                for base in reversed(_as_list(value)):  # Of several merged mappings, the first wins.
                    for base_key, base_value in self.pairs(base, depth + 1):
                        merged[base_key.value] = (base_key, base_value)
            elif key.value in own:
                first_key, _ = own[key.value]
                self.refuse(
                    key, self.quoted_key(key), f" is repeated from line {first_key.start_mark.line + 1}"
                )
            else:
                own[key.value] = (key, value)
        return list({**merged, **own}.values())

    def record(self, kind: type, node: yaml.Node) -> Any:
        """Reads a mapping as a dataclass. Keys may have any letter case, and a dash or space for `_`."""
        types = {name: hint for name, hint in field_types(kind).items() if not name.startswith("_")}
        values, seen = {}, set()
        for key, value in self.pairs(node):
            name = re.sub(r"[- ]", "_", key.value.strip().lower())
            if name not in types:
                nearest = difflib.get_close_matches(name, types, n=1, cutoff=0)[0]
                self.refuse(
                    key, "unknown key ", self.quoted_key(key), f"; the nearest valid key is '{nearest}'"
                )
            if name in seen:
                self.refuse(key, f"'{name}' is repeated")
            seen.add(name)
            if not _is_empty(value):
                values[name] = self.read(types[name], value)
        for name in required_fields(kind):
            if name not in values:
                self.refuse(node, f"'{name}' is missing")
        return kind(**values)


def _scalar(kind: Any, text: str) -> Any:
    """Converts the text to a value of type `kind`. Raises ValueError if that is not possible."""
    if "\0" in text:
        raise BadValue("a value holds a NUL character")
    if kind is bool:
        return _boolean(text)
    if kind is int:
        return _whole_number(text)
    if kind is float:
        return _number(text)
    if kind is date:
        return parse_day(text)
    if kind is Cause:
        return cause_named(text)
    if issubclass(kind, Enum):
        return _member(kind, text)
    return kind(text)


def _boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise BadValue(quoted(text), " is neither true nor false")
    return _BOOLEANS[text.lower()]


def _whole_number(text: str) -> int:
    if not _WHOLE_NUMBER.fullmatch(text):
        raise BadValue(quoted(text), " is not a whole number of 0 or more")
    return int(text.partition(".")[0])


def _number(text: str) -> float:
    if not _NUMBER.fullmatch(text) or math.isinf(float(text)):
        raise BadValue(quoted(text), " is not a number of 0 or more, written as 1234.5")
    return float(text)


def _member(kind: type[Enum], text: str) -> Enum:
    choices = [member.value for member in kind]
    if text.lower() not in choices:
        raise BadValue(quoted(text), f" is not one of {', '.join(choices)}")
    return kind(text.lower())
