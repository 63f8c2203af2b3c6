"""Reads YAML into dataclasses: every scalar as typed, every mistake with its line.

A field's type decides how its text is read. A dataclass may raise ValueError from
`__post_init__`, and a `str` subclass from its constructor; both come out with the line.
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
from modproof.base.records import field_types, required_fields

T = TypeVar("T")
MAX_DEPTH = 20
MAX_VALUES = 500_000
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def read_yaml(kind: type[T], text: str, source: object) -> T:
    text = text.replace("\u00a0", " ")  # As copied from a web page.
    mixed = re.search(r"(?m)^ *\t", text) and re.search(r"(?m)^ +\S", text)
    # YAML forbids tabs as indentation, but editors put them there.
    text = re.sub(r"(?m)^[ \t]*(?:-[ \t]+)*", lambda indent: indent[0].expandtabs(8), text)
    try:
        _refuse_deep_nesting(text, source)
        root = yaml.compose(text, Loader=_LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; it is indented with both tabs and spaces" if mixed else ""
        raise InputError(f"{source}:{line}: not valid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None
    return kind() if root is None or _is_empty(root) else cast(T, _Reader(source).read(kind, root))


def _refuse_deep_nesting(text: str, source: object) -> None:
    depth = 0
    for event in yaml.parse(text, Loader=_LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise InputError(f"{source}:{line}: nested deeper than the limit of {MAX_DEPTH}")


def _is_empty(node: yaml.Node) -> bool:
    if not isinstance(node, yaml.ScalarNode):
        return False
    return not node.style and node.value.lower() in ("", "~", "null")


class _Reader:
    def __init__(self, source: object) -> None:
        self.source = source
        self.values = 0

    def refuse(self, node: yaml.Node, problem: object) -> NoReturn:
        raise InputError(f"{self.source}:{node.start_mark.line + 1}: {problem}") from None

    def count(self, node: yaml.Node) -> None:
        self.values += 1
        if self.values > MAX_VALUES:
            self.refuse(node, f"more than the limit of {MAX_VALUES:,} values, with aliases expanded")

    def read(self, kind: Any, node: yaml.Node) -> Any:
        self.count(node)
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is Union:
            return self.read(arguments[0], node)
        if origin is tuple:
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            return tuple(self.read(arguments[0], item) for item in items if not _is_empty(item))
        if origin is dict:
            return {
                self.read(arguments[0], key): self.read(arguments[1], value)
                for key, value in self.pairs(node)
                if dataclasses.is_dataclass(arguments[1]) or not _is_empty(value)
            }
        try:
            if dataclasses.is_dataclass(kind):
                return self.record(cast(type, kind), node)
            if not isinstance(node, yaml.ScalarNode):
                self.refuse(node, "expected a single value, not a list or a mapping")
            return _scalar(kind, node.value.strip())
        except (ValueError, InputError) as error:
            if str(error).startswith(f"{self.source}:"):
                raise
            self.refuse(node, error)

    def pairs(self, node: yaml.Node, depth: int = 0) -> list[tuple[yaml.Node, yaml.Node]]:
        if _is_empty(node):
            return []
        if not isinstance(node, yaml.MappingNode):
            self.refuse(node, "expected 'key: value' entries")
        if depth > MAX_DEPTH:
            self.refuse(node, f"merges nested deeper than the limit of {MAX_DEPTH}")
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            self.count(key)
            if not isinstance(key, yaml.ScalarNode):
                self.refuse(key, "a key must be a single value; quote it")
            if key.value == "<<":
                for base in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                    merged.update((pair[0].value, pair) for pair in self.pairs(base, depth + 1))
            elif key.value in own:
                self.refuse(
                    key, f"'{key.value}' is repeated from line {own[key.value][0].start_mark.line + 1}"
                )
            else:
                own[key.value] = (key, value)
        return list({**merged, **own}.values())

    def record(self, kind: type, node: yaml.Node) -> Any:
        types = {name: hint for name, hint in field_types(kind).items() if not name.startswith("_")}
        values, seen = {}, set()
        for key, value in self.pairs(node):
            name = re.sub(r"[- ]", "_", key.value.strip().lower())
            if name not in types:
                nearest = difflib.get_close_matches(name, types, n=1, cutoff=0)[0]
                self.refuse(key, f"unknown key '{key.value}'; the nearest valid key is '{nearest}'")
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
    if "\0" in text:
        raise ValueError("a value holds a NUL character")
    if kind is bool:
        if text.lower() not in _BOOLEANS:
            raise ValueError(f"'{text}' is neither true nor false")
        return _BOOLEANS[text.lower()]
    if kind is int:
        if not re.fullmatch(r"\+?[0-9]{1,18}(\.0)?", text):
            raise ValueError(f"'{text}' is not a whole number of 0 or more")
        return int(text.partition(".")[0])
    if kind is float:
        if not re.fullmatch(r"\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text) or math.isinf(
            float(text)
        ):
            raise ValueError(f"'{text}' is not a number of 0 or more, written as 1234.5")
        return float(text)
    if kind is date:
        return parse_day(text)
    if issubclass(kind, Enum):
        choices = [member.value for member in kind]
        if text.lower() not in choices:
            raise ValueError(f"'{text}' is not one of {', '.join(choices)}")
        return kind(text.lower())
    return kind(text)
