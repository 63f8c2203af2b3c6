"""Dataclasses to and from JSON values, with the types checked on the way in."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable
from enum import Enum
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Optional, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")
_Reader = Callable[[Any], Any]
_SPOKEN = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


class RecordError(ValueError):
    """The value has another shape than the record."""


@cache
def field_types(record: type) -> dict[str, Any]:
    """Each field's type. Python 3.9 cannot evaluate `X | None`, so that is respelled first."""
    spelled = {}
    for field in dataclasses.fields(record):
        text = str(field.type)
        spelled[field.name] = f"Optional[{text[:-7]}]" if text.endswith(" | None") else text
    scope = {**vars(sys.modules[record.__module__]), "Optional": Optional}
    return get_type_hints(SimpleNamespace(__annotations__=spelled), scope)


def required_fields(record: type) -> list[str]:
    absent = dataclasses.MISSING
    return [f.name for f in dataclasses.fields(record) if f.default is absent and f.default_factory is absent]


def to_data(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (tuple, list)):
        return [to_data(item) for item in value]
    if isinstance(value, dict):
        return {str(key): to_data(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {name: to_data(getattr(value, name)) for name in value.__dataclass_fields__}
    return str(value)


def from_data(kind: type[T], data: Any) -> T:
    """Unknown keys are passed over, so that a later release may add some."""
    return cast(T, _reader(cast(Any, kind))(data))


@cache
def _reader(kind: Any) -> _Reader:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda data: data
    if origin is Union:
        present = _reader(arguments[0])
        return lambda data: None if data is None else present(data)
    if origin is tuple:
        item = _reader(arguments[0])
        return lambda data: tuple(map(item, _expect(data, list, "a list")))
    if origin is dict:
        entry = _reader(arguments[1])
        return lambda data: {key: entry(value) for key, value in _expect(data, dict, "an object").items()}
    if dataclasses.is_dataclass(kind):
        return _record_reader(cast(type, kind))
    if kind is Path:
        return lambda data: Path(_expect(data, str))
    if issubclass(kind, Enum):
        return lambda data: _member(kind, data)
    return lambda data: _expect(float(data) if kind is float and type(data) is int else data, kind)


def _record_reader(record: type) -> _Reader:
    readers = {name: _reader(kind) for name, kind in field_types(record).items()}
    required = required_fields(record)

    def read(data: Any) -> Any:
        values = {}
        for name, value in _expect(data, dict, "an object").items():
            if name in readers and (value is not None or name in required):
                try:
                    values[name] = readers[name](value)
                except RecordError as error:
                    raise RecordError(f"{name}: {error}") from None
        for name in required:
            if name not in values:
                raise RecordError(f"'{name}' is missing")
        return record(**values)

    return read


def _member(kind: type[Enum], data: Any) -> Enum:
    try:
        return kind(str(data).strip().lower())
    except ValueError:
        raise RecordError(f"{data!r} is not one of {', '.join(each.value for each in kind)}") from None


def _expect(data: Any, kind: type, spoken: str = "") -> Any:
    if type(data) is not kind:
        raise RecordError(f"expected {spoken or _SPOKEN[kind]}, found {repr(data)[:40]}")
    return data
