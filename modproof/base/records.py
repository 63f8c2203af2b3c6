"""Converts dataclasses to and from JSON values, and checks the types when it reads them."""

from __future__ import annotations

import dataclasses
import json
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Optional, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")
_Reader = Callable[[Any], Any]
_TYPE_NAMES = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
_SCALARS = frozenset([str, int, float, bool, type(None)])


class RecordError(ValueError):
    """A JSON value does not have the expected type."""


@cache
def field_types(record: type) -> dict[str, Any]:
    """Returns the type of each field of a dataclass, by the field's name."""
    annotations = {}
    for field in dataclasses.fields(record):
        annotation = str(field.type)
        if annotation.endswith(" | None"):  # Python 3.9 cannot evaluate `X | None`.
            annotation = f"Optional[{annotation.removesuffix(' | None')}]"
        annotations[field.name] = annotation
    scope = {**vars(sys.modules[record.__module__]), "Optional": Optional}
    return get_type_hints(SimpleNamespace(__annotations__=annotations), scope)


def required_fields(record: type) -> list[str]:
    """Returns the names of the fields that have no default."""
    names = []
    for field in dataclasses.fields(record):
        if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            names.append(field.name)
    return names


def to_data(value: Any) -> Any:
    """Converts a value to plain lists, dicts and scalars, ready for JSON."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (tuple, list)):
        if _is_all_text(value):
            return list(value)
        return [to_data(item) for item in value]
    if isinstance(value, dict):
        return {str(key): to_data(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {name: to_data(getattr(value, name)) for name in value.__dataclass_fields__}
    return str(value)


def to_json(value: Any, *, sort_keys: bool = False) -> str:
    """Returns the JSON of `to_data(value)`, but faster. Every key in the value must be text or a number."""
    return json.dumps(value, default=_one_level, sort_keys=sort_keys)


def _one_level(value: Any) -> Any:
    """Converts a value that `json` does not know. `json` itself then converts the fields of a dataclass."""
    if dataclasses.is_dataclass(value):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return to_data(value)


def from_data(kind: type[T], data: Any) -> T:
    """Reads a JSON value as `kind`, or raises RecordError.

    Unknown keys are ignored, so that a later release may add some.
    """
    return cast(T, _reader(cast(Any, kind))(data))


@cache
def _reader(kind: Any) -> _Reader:
    """Returns the function that reads a JSON value as this type. It is cached, since reports are large."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda data: data
    if origin is Union:
        return _optional_reader(_reader(arguments[0]))
    if origin is tuple and arguments[0] is str:
        return _read_texts
    if origin is tuple:
        return _tuple_reader(_reader(arguments[0]))
    if origin is dict:
        return _dict_reader(_reader(arguments[1]))
    if dataclasses.is_dataclass(kind):
        return _record_reader(cast(type, kind))
    if kind is Path:
        return lambda data: Path(_expect(data, str))
    if kind is float:
        return _read_float
    if issubclass(kind, Enum):
        return lambda data: _read_member(kind, data)
    return lambda data: _expect(data, kind)


def _optional_reader(read_value: _Reader) -> _Reader:
    def read(data: Any) -> Any:
        return None if data is None else read_value(data)

    return read


def _tuple_reader(read_item: _Reader) -> _Reader:
    def read(data: Any) -> Any:
        return tuple(map(read_item, _expect(data, list)))

    return read


def _dict_reader(read_value: _Reader) -> _Reader:
    def read(data: Any) -> Any:
        return {key: read_value(value) for key, value in _expect(data, dict).items()}

    return read


def _record_reader(record: type) -> _Reader:
    kinds = field_types(record)
    readers = {name: _reader(kind) for name, kind in kinds.items()}
    scalars = {name: kind for name, kind in kinds.items() if kind in (str, int, bool)}
    required = required_fields(record)

    def read(data: Any) -> Any:
        values = {}
        for name, value in _expect(data, dict).items():
            if type(value) is scalars.get(name):
                values[name] = value
            elif name in readers and (value is not None or name in required):
                try:
                    values[name] = readers[name](value)
                except RecordError as error:
                    raise RecordError(f"{name}: {error}") from None
        for name in required:
            if name not in values:
                raise RecordError(f"'{name}' is missing")
        return record(**values)

    return read


def _is_all_text(items: Iterable[Any]) -> bool:
    """Returns whether every item is a `str`.

    Most of the data is lists of names and paths, so such a list is checked in one fast step.
    """
    return set(map(type, items)) <= {str}


def _read_texts(data: Any) -> Any:
    if _is_all_text(_expect(data, list)):
        return tuple(data)
    return tuple(_expect(item, str) for item in data)


def _read_float(data: Any) -> Any:
    if type(data) is int:
        return float(data)
    return _expect(data, float)


def _read_member(kind: type[Enum], data: Any) -> Enum:
    for spelling in (_expect(data, str), data.strip().lower()):
        with suppress(ValueError):
            return kind(spelling)
    choices = ", ".join(member.value for member in kind)
    raise RecordError(f"{data!r} is not one of {choices}")


def _expect(data: Any, kind: type) -> Any:
    if type(data) is not kind:
        raise RecordError(f"expected {_TYPE_NAMES[kind]}, found {repr(data)[:40]}")
    return data
