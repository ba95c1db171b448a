"""Definitions and ports as flat keys, which is how IR text and Python options spell them.

A record among the fields, such as `Definition.effects`, gives its own fields as keys in its place.
"""

import types
import typing
from collections.abc import Mapping
from dataclasses import Field, fields, is_dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

from opdialect.model.definition import Value

_Record = TypeVar("_Record")


class Key(NamedTuple):
    field: Field[Any]
    part: Field[Any] | None
    """The record that holds the field, unless it is the owner's own."""

    def value_in(self, owner: object) -> Any:
        return getattr(getattr(owner, self.part.name) if self.part else owner, self.field.name)

    def fits(self, literal: object) -> bool:
        """Whether a literal has the type that the field declares."""
        return _fits(literal, self.field.type)


@cache
def keys_of(cls: type) -> dict[str, Key]:
    keys: dict[str, Key] = {}
    for field in fields(cls):
        if is_dataclass(field.default):
            keys |= {inner.name: Key(inner, field) for inner in fields(field.default)}
        else:
            keys[field.name] = Key(field, None)
    return keys


def from_keys(cls: type[_Record], values: Mapping[str, Any]) -> _Record:
    own: dict[str, Any] = {}
    parts: dict[Field[Any], dict[str, Any]] = {}
    for name, value in values.items():
        part = keys_of(cls)[name].part
        (parts.setdefault(part, {}) if part else own)[name] = value
    return cls(**own, **{part.name: type(part.default)(**given) for part, given in parts.items()})


def _fits(value: object, hint: Any) -> bool:
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return any(_fits(value, member) for member in members)
    if origin is tuple and isinstance(value, tuple):
        expected = members[:1] * len(value) if members[-1] is ... else members
        return len(expected) == len(value) and all(map(_fits, value, expected))
    # A quoted hint is the recursion in `Value`.
    return _fits(value, Value) if isinstance(hint, str) else type(value) is hint
