"""The names in a shape, and the bounds that a type gives them.

Each type holds the bounds of the names that it mentions. So an operation's types alone tell what
its rule may assume, wherever the operation stands.
"""

import re
from collections.abc import Iterable, Mapping
from operator import index
from typing import NamedTuple, TypeAlias

from opdialect.model.dtypes import INT64_MAX
from opdialect.model.errors import OperatorError, suggest

_NAME = re.compile(r"(?!\d)\w+\b(?!\s*\()")

Sizes: TypeAlias = Iterable[int | str | None] | None


class Bound(NamedTuple):
    """`low <= name <= high`"""

    name: str
    low: int
    high: int | None


NamedBounds: TypeAlias = tuple[Bound, ...]
"""Sorted by name, and without the names that may be any size."""


def names_of(shape: Sizes) -> set[str]:
    texts = (size for size in shape or () if isinstance(size, str))
    return {name for text in texts for name in _NAME.findall(text)}


def tightest(bounds: Iterable[Bound]) -> NamedBounds:
    """What holds if all of `bounds` do. One that contradicts those before it is left out."""
    by_name: dict[str, Bound] = {}
    for name, low, high in bounds:
        earlier = by_name.get(name) or Bound(name, 0, None)
        highs = [each for each in (high, earlier.high) if each is not None]
        low = max(low, earlier.low)
        if all(low <= each for each in highs):
            by_name[name] = Bound(name, low, min(highs, default=None))
    return tuple(sorted(each for each in by_name.values() if each.low or each.high is not None))


def loosest(left: NamedBounds, right: NamedBounds) -> NamedBounds:
    """What holds if one of the two does."""
    others, either = {bound.name: bound for bound in right}, []
    for name, low, high in left:
        if other := others.get(name):
            greatest = None if high is None or other.high is None else max(high, other.high)
            either.append(Bound(name, min(low, other.low), greatest))
    return tightest(either)


def bounds_for(shape: Sizes, bounds: NamedBounds) -> NamedBounds:
    """What `bounds` say of the names in `shape`."""
    if not bounds:
        return ()
    names = names_of(shape)
    return tightest(bound for bound in bounds if bound.name in names)


def follow_from(wanted: NamedBounds, known: NamedBounds) -> bool:
    return not wanted or tightest(wanted + known) == known


def checked_bounds(
    bounds: Mapping[str, tuple[int | None, int | None]], shape: Sizes
) -> NamedBounds:
    """The bounds that a user gives for the names in `shape`."""
    if not isinstance(bounds, Mapping):
        raise OperatorError(f"bounds must be a dict such as {{'n': (1, 1024)}}, got {bounds!r}")
    names, checked = names_of(shape), []
    for name, ends in bounds.items():
        if name not in names:
            raise OperatorError(f"the shape has no size '{name}' to bound{suggest(name, names)}")
        try:
            low, high = (None if end is None else index(end) for end in ends)
        except (TypeError, ValueError):
            message = f"the bounds of '{name}' must be two ints or None, got {ends!r}"
            raise OperatorError(message) from None
        if not 0 <= (low or 0) <= (INT64_MAX if high is None else high) <= INT64_MAX:
            raise OperatorError(
                f"the bounds of '{name}' must be sizes, the least first, got {low} and {high}"
            )
        checked.append(Bound(name, low or 0, high))
    return tightest(checked)
