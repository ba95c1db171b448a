"""Partly known values of every `shapecalc` type.

A known value is the Python value itself. An unknown int is a `Size` and an unknown bool a
`Condition`; a tuple or a `Tensor` may hold unknowns; the classes here stand for the rest.
"""

from dataclasses import dataclass, field
from math import frexp, inf, isfinite
from typing import Any

from xdsl.ir import Attribute

from opdialect.dialects.shapecalc.types import (
    BOOL,
    FLOAT,
    INT,
    NUMBER,
    TENSOR,
    ListType,
    OptionalType,
)
from opdialect.model import sizes, unknown_sizes
from opdialect.model.conversions import Unknown
from opdialect.model.sizes import Int, Size
from opdialect.model.vocabulary import Tensor
from opdialect.rules.facts import Condition, Facts, Truth, all_of, any_of, compare, negate, opaque

_LONGEST_LISTED = 1024
"""A list that turns out to be this long stays `Unsized`."""

_LARGEST_SCALE = 1024
"""The greatest numerator or denominator of a float by which a size is still scaled exactly."""

_LARGEST_OFFSET = 2**31
"""The greatest float that is still added to a scaled size exactly."""


class Opaque(Unknown):
    """An unknown float, number or string."""

    def __repr__(self) -> str:
        return "?"


class Real(Opaque):
    """An unknown number that is known to be a float."""


@dataclass(eq=False)
class Scaled(Real):
    """A float that is exactly `size / denominator`, where that is a power of two.

    Floats hold such numbers exactly, as long as sizes stay below 2**53.
    """

    size: Int
    denominator: int = 1

    __repr__ = Real.__repr__

    def times(self, factor: float) -> Real:
        if not (isfinite(factor) and 0 < abs(factor) <= _LARGEST_SCALE):
            return Real()
        numerator, denominator = factor.as_integer_ratio()
        denominator *= self.denominator
        size = unknown_sizes.apply("*", self.size, numerator)
        is_exact = max(denominator, *map(abs, sizes.terms_of(size).values())) <= _LARGEST_SCALE
        return Scaled(size, denominator) if is_exact else Real()

    def rounded(self, rounding: str, facts: Facts) -> "Int | None":
        if rounding == "trunc" and self.denominator > 1 and facts.bounds(self.size)[0] < 0:
            return None
        up = self.denominator - 1 if rounding == "ceil" else 0
        return unknown_sizes.apply("//", self.size + up, self.denominator)


def float_arithmetic(left: Any, symbol: str, right: Any) -> Opaque:
    """Arithmetic on floats, of which one or both are unknown."""
    match left, symbol, right:
        case (Scaled() as size, "*", float(factor)) | (float(factor), "*", Scaled() as size):
            return size.times(factor)
        case Scaled(), "/", float() if abs(frexp(right)[0]) == 0.5:
            return left.times(1 / right)
    if symbol in ("+", "-") and (terms := in_common_units(left, right)):
        first, second, denominator = terms
        return Scaled(unknown_sizes.apply(symbol, first, second), denominator)
    return Real()


def in_common_units(left: Any, right: Any) -> tuple[Int, Int, int] | None:
    """Two exact floats as numerators over one denominator, which comes last."""
    first, second = _as_scaled(left), _as_scaled(right)
    if first is None or second is None:
        return None
    denominator = max(first.denominator, second.denominator)
    return (
        first.size * (denominator // first.denominator),
        second.size * (denominator // second.denominator),
        denominator,
    )


def _as_scaled(value: Any) -> Scaled | None:
    if isinstance(value, float) and abs(value) <= _LARGEST_OFFSET:
        numerator, denominator = value.as_integer_ratio()
        return Scaled(numerator, denominator) if denominator <= _LARGEST_SCALE else None
    return value if isinstance(value, Scaled) else None


def sample_of(value: Any) -> Any:
    """A known number of the kind that `value` is known to be of, or else `value`."""
    return _SAMPLES.get(type(value), value)


_SAMPLES: dict[type, Any] = {Condition: True, Size: 1, Real: 1.0, Scaled: 1.0}


@dataclass(eq=False)
class Maybe(Unknown):
    """An optional that may or may not be None."""

    is_none: Condition
    value: Any

    def __repr__(self) -> str:
        return "?"


@dataclass(eq=False)
class Unsized(Unknown):
    """A list of unknown length.

    Each element is like `element`, but has unknowns of its own for those made from `since` on.
    """

    length: Int
    element: Any
    since: int = 0
    _items: dict[Int, Any] = field(default_factory=dict[Int, Any])
    is_list = True

    def item(self, index: Int) -> Any:
        if index not in self._items:
            self._items[index] = renew(self.element, self.since)
        return self._items[index]

    def __repr__(self) -> str:
        return "(...)"


Items = tuple[Any, ...] | Unsized
"""A partly known list."""
Partial = Unknown | bool | int | float | str | tuple[Any, ...] | Tensor | None
"""A partly known value of any type."""


def partial_tensor(shape: Any, dtype: Any) -> Tensor:
    """A tensor whose shape may be `Unsized`."""
    tensor = Tensor((), dtype)
    tensor.shape = shape
    return tensor


def unknown_shape() -> Unsized:
    return Unsized(unknown_sizes.fresh(), unknown_sizes.fresh())


def unknown(type: Attribute) -> Any:
    """A value of which only the type is known."""
    if isinstance(type, ListType):
        return Unsized(unknown_sizes.fresh(), unknown(type.element))
    if isinstance(type, OptionalType):
        return Maybe(opaque(), unknown(type.element))
    if type == TENSOR:
        return partial_tensor(unknown_shape(), Opaque())
    if type == FLOAT:
        return Real()
    if type == INT:
        return unknown_sizes.fresh(-inf)
    return opaque() if type == BOOL else Opaque()


def renew(value: Partial, since: int) -> Any:
    """`value` with new unknowns in place of those made from `since` on."""
    match value:
        case Size():
            return unknown_sizes.fresh(*sizes.bounds(value)) if value.serial >= since else value
        case Condition():
            return opaque()
        case Opaque():
            return Real() if isinstance(value, Real) else Opaque()
        case Maybe():
            return Maybe(opaque(), renew(value.value, since))
        case Unsized():
            return Unsized(renew(value.length, since), value.element, min(since, value.since))
        case Tensor():
            return partial_tensor(renew(value.shape, since), renew(value.dtype, since))
        case tuple():
            return tuple([renew(element, since) for element in value])
    return value


def is_known(value: object) -> bool:
    if isinstance(value, Tensor):
        shape = value.shape
        return type(shape) is tuple and Size not in map(type, shape) and type(value.dtype) is str
    if isinstance(value, tuple):
        return all(map(is_known, value))
    return not isinstance(value, Unknown)


def length_of(items: Items) -> Int:
    return len(items) if isinstance(items, tuple) else items.length


def resolve(value: Partial, facts: Facts) -> Any:
    """`value` in the light of `facts`, at its top level only."""
    if not isinstance(value, Unknown):
        return value
    match value:
        case Size():
            return facts.simplify(value)
        case Condition():
            return facts.decide(value)
        case Maybe() if isinstance(is_none := facts.decide(value.is_none), bool):
            return None if is_none else resolve(value.value, facts)
        case Unsized():
            length = facts.simplify(value.length)
            if isinstance(length, int) and length < _LONGEST_LISTED:
                return tuple([value.item(index) for index in range(length)])
    return value


def resolve_all(value: Partial, facts: Facts) -> Any:
    value = resolve(value, facts)
    if isinstance(value, tuple):
        return tuple([resolve_all(element, facts) for element in value])
    if isinstance(value, Tensor):
        return partial_tensor(resolve_all(value.shape, facts), value.dtype)
    return value


def is_none(value: Partial) -> Truth:
    return value.is_none if isinstance(value, Maybe) else value is None


def equal(left: Partial, right: Partial) -> Truth:
    """`left == right`, for two values of one type."""
    if left is None or right is None:
        return is_none(right if left is None else left)
    match left, right:
        case Size() | int(), Size() | int():
            return compare(left, "==", right)
        case tuple(), tuple():
            return len(left) == len(right) and all_of(map(equal, left, right))
        case Unsized(), tuple():
            elements = [equal(left.item(index), item) for index, item in enumerate(right)]
            return all_of([compare(left.length, "==", len(right)), *elements])
        case tuple(), Unsized():
            return equal(right, left)
        case Unsized(), Unsized():
            return left is right or all_of([compare(left.length, "==", right.length), opaque()])
    return opaque() if isinstance(left, Unknown) or isinstance(right, Unknown) else left == right


@dataclass
class Join:
    """Merges the values of two paths. `condition` holds on the first, and not on the second."""

    condition: Condition
    first: Facts
    second: Facts

    def __call__(self, left: Any, right: Any, type: Attribute) -> Any:
        if left is right:
            return left
        if type == INT or (type == NUMBER and {left.__class__, right.__class__} <= {int, Size}):
            return self._ints(left, right)
        if type == BOOL:
            return self._truths(left, right)
        left, right = resolve(left, self.first), resolve(right, self.second)
        if isinstance(type, OptionalType):
            return self._optionals(left, right, type.element)
        if isinstance(type, ListType):
            return self._lists(left, right, type.element)
        if type == TENSOR:
            shape = self._lists(
                resolve(left.shape, self.first), resolve(right.shape, self.second), INT
            )
            return partial_tensor(shape, left.dtype if left.dtype == right.dtype else Opaque())
        if repr(left) == repr(right) and is_known(left):
            return left
        are_floats = isinstance(left, float | Real) and isinstance(right, float | Real)
        return Real() if are_floats else Opaque()

    def _ints(self, left: Int, right: Int) -> Int:
        if self.first.simplify(left - right) == 0:
            return right
        if self.second.simplify(left - right) == 0:
            return left
        if self.condition.kind == "natural":
            for function, gap in (("max", left - right), ("min", right - left)):
                if gap - self.condition.operands[0] in (0, 1):
                    return unknown_sizes.apply(function, left, right)
        lows, highs = zip(self.first.bounds(left), self.second.bounds(right), strict=True)
        return unknown_sizes.fresh(min(lows), max(highs))

    def _truths(self, left: Truth, right: Truth) -> Truth:
        if left == right:
            return left
        if left is True or right is True:
            return any_of(
                [self.condition, right] if left is True else [negate(self.condition), left]
            )
        return any_of([all_of([self.condition, left]), all_of([negate(self.condition), right])])

    def _optionals(self, left: Any, right: Any, element: Attribute) -> Any:
        absent = self._truths(is_none(left), is_none(right))
        inner = [v.value if isinstance(v, Maybe) else v for v in (left, right) if v is not None]
        value = self(inner[0], inner[1], element) if len(inner) == 2 else next(iter(inner), None)
        return Maybe(absent, value) if isinstance(absent, Condition) else value

    def _lists(self, left: Items, right: Items, element: Attribute) -> Items:
        if isinstance(left, tuple) and isinstance(right, tuple) and len(left) == len(right):
            return tuple([self(a, b, element) for a, b in zip(left, right, strict=True)])
        if left is right:
            return left
        return unsized_like(self._ints(length_of(left), length_of(right)), element, left, right)


def any_element(element: Attribute, *lists: Items) -> Any:
    """A value that stands for every element of `lists`."""
    members = [
        member
        for items in lists
        for member in (items if isinstance(items, tuple) else [renew(items.element, items.since)])
    ]
    if not members:
        return unknown(element)
    common, nothing = members[0], Facts()
    for member in members[1:]:
        common = Join(opaque(), nothing, nothing)(common, member, element)
    return common


def unsized_like(length: Int, element: Attribute, *lists: Items) -> Unsized:
    """A list whose elements all come from `lists`, in an unknown order."""
    since = next(unknown_sizes.serials)
    return Unsized(length, any_element(element, *lists), since)
