"""Nested lists, tuples and dicts, as functions take their arguments under `grad` and `trace`."""

from collections.abc import Callable, Mapping
from typing import Any


def flatten(value: Any) -> list[Any]:
    """What nested lists, tuples and dicts hold, in the order of a traced function's arguments."""
    if isinstance(value, Mapping | list | tuple):
        members = value.values() if isinstance(value, Mapping) else value
        return [leaf for member in members for leaf in flatten(member)]
    return [] if value is None else [value]


def map_leaves(function: Callable[..., Any], value: Any, *others: Any) -> Any:
    """The same nest, with `function(leaf, *others)` for all that is no list, tuple or dict."""
    if isinstance(value, (list, tuple)):
        return rebuilt(value, [map_leaves(function, member, *others) for member in value])
    # Asking an abstract class is slow, and most leaves can be told without it.
    if hasattr(value, "items") and isinstance(value, Mapping):
        return {key: map_leaves(function, member, *others) for key, member in value.items()}
    return function(value, *others)


def rebuilt(sequence: list[Any] | tuple[Any, ...], members: list[Any]) -> Any:
    """A list, tuple or named tuple like `sequence`, with other members."""
    return getattr(sequence, "_make", type(sequence))(members)
