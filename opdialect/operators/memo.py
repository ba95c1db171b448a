"""Caches that stay small."""

from collections.abc import Callable
from typing import Any, TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_CAPACITY = 1 << 15


def remember(memo: dict[Any, _Value], key: object, value: _Value) -> _Value:
    """Starts afresh when full, which costs less than tracking what was used last."""
    if len(memo) >= _CAPACITY:
        memo.clear()
    memo[key] = value
    return value


def by_identity(function: Callable[[_Key], _Value]) -> Callable[[_Key], _Value]:
    """Memoises on identity: the parser interns attributes, and hashing one walks all of it."""
    memo: dict[int, tuple[_Value, _Key]] = {}

    def memoised(key: _Key) -> _Value:
        # The entry holds the key, so that no other object can take its identity.
        return (memo.get(id(key)) or remember(memo, id(key), (function(key), key)))[0]

    return memoised
