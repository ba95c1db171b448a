"""What the `ms` operators that shape arithmetic uses do to the elements of small tensors.

A rule gives the element at one place of a result. It takes the arguments that it needs by name,
and the shape rule has accepted them. A composite needs no rule here, since its body is followed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from inspect import signature
from math import ceil, floor, isfinite, trunc
from typing import Any, NamedTuple

from opdialect.dialects.shapecalc.types import INT
from opdialect.model import sizes, unknown_sizes
from opdialect.model.built_in import BUILT_IN
from opdialect.model.conversions import Unknown
from opdialect.model.dtypes import FLOATS
from opdialect.model.sizes import Size
from opdialect.operators.contents import Contents, Element, Index, indices, stored
from opdialect.rules import arithmetic
from opdialect.rules.facts import Condition, Facts, all_of, any_of, compare, negate
from opdialect.rules.partial import Join, Scaled, float_arithmetic


@dataclass(frozen=True)
class Place:
    """Of one element among an operator's results."""

    index: Index
    position: int
    """In row-major order."""
    dtype: str
    earlier: Sequence[Index]
    """The shapes of the results before this one."""


class NotKnown(Exception):
    """Only a run tells the element."""


class ElementRule(NamedTuple):
    function: Callable[..., Element]
    arguments: Sequence[str]


ELEMENT_RULES: dict[str, ElementRule] = {}
"""By the operator's name in the IR."""


def _rule(operators: str) -> Callable[[Callable[..., Any]], None]:
    def register(function: Callable[..., Any]) -> None:
        rule = ElementRule(function, [*signature(function).parameters][1:])
        ELEMENT_RULES.update({f"{BUILT_IN}.{name}": rule for name in operators.split()})

    return register


def _number(value: Any) -> Any:
    if isinstance(value, Unknown):
        raise NotKnown
    return value


def _contents(tensor: Any) -> Contents:
    """A number that is given for a tensor counts as one of rank 0."""
    if isinstance(tensor, Contents):
        return tensor
    if isinstance(tensor, int | float | Size | Condition):
        return Contents((), "", [tensor])
    raise NotKnown


def _at(tensor: Any, index: Sequence[int]) -> Any:
    return _contents(tensor).at(index)


def _axis(dim: Any, rank: int) -> int:
    return _number(dim) % max(rank, 1)


def _replaced(index: Index, axis: int, *offsets: int) -> Index:
    return (*index[:axis], *offsets, *index[axis + 1 :])


def _picked(tensor: Any, axis: int, offset: Any) -> int:
    """An index along `axis`, counted from the front."""
    size = (_contents(tensor).shape or (1,))[axis]
    if not -size <= _number(offset) < size:
        raise NotKnown  # The run fails.
    return offset % size


# Operators that move elements


@_rule("cast type_as clone copy contiguous reshape view_as flatten_ext squeeze")
def _(place: Place, input: Any) -> Element:
    return _contents(input).elements[place.position]


@_rule("expand_dims")
def _(place: Place, input_x: Any) -> Element:
    return _contents(input_x).elements[place.position]


@_rule("broadcast_to expand_as")
def _(place: Place, input: Any) -> Element:
    return _at(input, place.index)


@_rule("tile")
def _(place: Place, input: Any) -> Element:
    pairs = zip(place.index[::-1], _contents(input).shape[::-1], strict=False)
    return _at(input, [offset % size for offset, size in pairs][::-1])


@_rule("transpose")
def _(place: Place, input: Any, input_perm: Any) -> Element:
    axes = [_axis(dim, len(place.index)) for dim in _number(input_perm)]
    return _at(input, [offset for _, offset in sorted(zip(axes, place.index, strict=True))])


@_rule("transpose_ext")
def _(place: Place, input: Any, dim0: Any, dim1: Any) -> Element:
    index = [*place.index] or [0]
    first, second = _axis(dim0, len(index)), _axis(dim1, len(index))
    index[first], index[second] = index[second], index[first]
    return _at(input, index)


@_rule("reverse_v2")
def _(place: Place, input: Any, axis: Any) -> Element:
    index, shape = [*place.index], _contents(input).shape
    for at in (_axis(dim, len(shape)) for dim in _number(axis)):
        index[at] = shape[at] - 1 - index[at]
    return _at(input, index)


@_rule("concat")
def _(place: Place, tensors: Any, axis: Any) -> Element:
    at = _axis(axis, len(place.index))
    offset = place.index[at]
    for tensor in _number(tensors):
        if offset < (size := _contents(tensor).shape[at]):
            return _at(tensor, _replaced(place.index, at, offset))
        offset -= size
    raise NotKnown


@_rule("stack_ext")
def _(place: Place, tensors: Any, dim: Any) -> Element:
    axis = _axis(dim, len(place.index))
    return _at(_number(tensors)[place.index[axis]], _replaced(place.index, axis))


@_rule("slice_ext")
def _(place: Place, input: Any, dim: Any, start: Any, end: Any, step: Any) -> Element:
    axis = _axis(dim, len(place.index))
    offsets = range(_contents(input).shape[axis])[_number(start) : _number(end) : _number(step)]
    return _at(input, _replaced(place.index, axis, offsets[place.index[axis]]))


@_rule("narrow")
def _(place: Place, input: Any, dim: Any, start: Any) -> Element:
    axis = _axis(dim, len(place.index))
    return _at(input, _replaced(place.index, axis, _picked(input, axis, start) + place.index[axis]))


@_rule("slice")
def _(place: Place, input: Any, begin: Any) -> Element:
    pairs = zip(_number(begin), place.index, strict=True)
    return _at(input, [_number(start) + offset for start, offset in pairs])


def _piece(place: Place, input: Any, dim: Any) -> Element:
    axis = _axis(dim, len(place.index))
    start = sum(shape[axis] for shape in place.earlier)
    return _at(input, _replaced(place.index, axis, start + place.index[axis]))


_rule("split_tensor split_with_size chunk")(_piece)
_rule("split")(lambda place, input_x, axis: _piece(place, input_x, axis))


@_rule("select_ext")
def _(place: Place, input: Any, dim: Any, index: Any) -> Element:
    axis = _axis(dim, len(place.index) + 1)
    return _at(input, (*place.index[:axis], _picked(input, axis, index), *place.index[axis:]))


@_rule("unstack_ext")
def _(place: Place, input: Any, dim: Any) -> Element:
    axis = _axis(dim, len(place.index) + 1)
    return _at(input, (*place.index[:axis], len(place.earlier), *place.index[axis:]))


@_rule("index_select")
def _(place: Place, input: Any, dim: Any, index: Any) -> Element:
    if _contents(index).ndim > 1 or _contents(input).ndim != len(place.index) or not place.index:
        raise NotKnown
    axis = _axis(dim, len(place.index))
    offset = _picked(input, axis, _at(index, [place.index[axis]]))
    return _at(input, _replaced(place.index, axis, offset))


@_rule("gather_d")
def _(place: Place, x: Any, dim: Any, index: Any) -> Element:
    axis = _axis(dim, len(place.index))
    return _at(x, _replaced(place.index, axis, _picked(x, axis, _at(index, place.index))))


@_rule("constant_pad_nd")
def _(place: Place, input: Any, padding: Any, value: Any) -> Element:
    index = [*place.index]
    for from_last, before in enumerate(_number(padding)[::2]):
        index[-1 - from_last] -= _number(before)
    pairs = zip(index, _contents(input).shape, strict=True)
    return _at(input, index) if all(0 <= offset < size for offset, size in pairs) else value


# Operators that make elements

_rule("zeros zeros_like_ext new_zeros")(lambda place: 0)
_rule("ones ones_like_ext new_ones")(lambda place: 1)
_rule("fill_scalar fill_tensor full_like")(
    lambda place, fill_value: _contents(fill_value).elements[0]
)
_rule("tuple_to_tensor")(lambda place, input_tuple: _number(input_tuple)[place.position])


@_rule("arange")
def _(place: Place, start: Any, step: Any) -> Element:
    if not all(isinstance(each, int | Size) for each in (start, step)) or place.dtype in FLOATS:
        raise NotKnown
    return start + place.position * step


# Arithmetic


def _operand(place: Place, tensor: Any) -> Any:
    """Its element, promoted to the result's dtype."""
    element = _at(tensor, place.index)
    promoted = stored(element, place.dtype)
    if not isinstance(element, Unknown) and promoted != element:
        raise NotKnown  # A kernel may compute with more precision than its result has.
    return promoted


def _computed(place: Place, left: Any, symbol: str, right: Any) -> Any:
    if place.dtype == "bool":
        raise NotKnown
    if place.dtype not in FLOATS:
        if symbol in ("//", "%") and Facts().decide(compare(right, "!=", 0)) is not True:
            raise NotKnown
        return unknown_sizes.apply(symbol, left, right)
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return float_arithmetic(left, symbol, right)
    if symbol not in ("+", "-", "*", "/") or (symbol == "/" and right == 0):
        raise NotKnown
    return arithmetic.FUNCTIONS[symbol](left, right)


def _binary(symbol: str) -> Callable[..., Element]:
    return lambda place, input, other: _computed(
        place, _operand(place, input), symbol, _operand(place, other)
    )


def _with_alpha(symbol: str) -> Callable[..., Element]:
    def rule(place: Place, input: Any, other: Any, alpha: Any) -> Element:
        if alpha != 1:
            raise NotKnown
        return _binary(symbol)(place, input, other)

    return rule


_rule("add")(_binary("+"))
_rule("sub")(_binary("-"))
_rule("add_ext")(_with_alpha("+"))
_rule("sub_ext")(_with_alpha("-"))
_rule("mul muls")(_binary("*"))
_rule("div divs")(_binary("/"))
_rule("minimum")(_binary("min"))
_rule("maximum")(_binary("max"))
_rule("remainder_tensor_tensor remainder_tensor_scalar remainder_scalar_tensor")(_binary("%"))


def _truncated_quotient(place: Place, left: Any, right: Any) -> Any:
    if place.dtype in ("bool", *FLOATS):
        raise NotKnown
    left_sign, right_sign = _sign(left), _sign(right)
    return left_sign * right_sign * _computed(place, left_sign * left, "//", right_sign * right)


def _sign(value: sizes.Int) -> int:
    """1 or -1. Either will do for 0."""
    low, high = sizes.bounds(value)
    if low < 0 < high:
        raise NotKnown
    return 1 if low >= 0 else -1


@_rule("divmod divmods")
def _(place: Place, input: Any, other: Any, rounding_mode: Any) -> Element:
    left, right = _operand(place, input), _operand(place, other)
    if _number(rounding_mode) in ("trunc", "TRUNC"):
        return _truncated_quotient(place, left, right)
    return _computed(place, left, "/" if rounding_mode is None else "//", right)


@_rule("fmod_tensor fmod_scalar")
def _(place: Place, input: Any, other: Any) -> Element:
    left, right = _operand(place, input), _operand(place, other)
    if place.dtype in ("bool", *FLOATS):
        raise NotKnown
    return _sign(left) * _computed(place, _sign(left) * left, "%", _sign(right) * right)


@_rule("neg")
def _(place: Place, input: Any) -> Element:
    return _computed(place, _operand(place, input), "*", -1.0 if place.dtype in FLOATS else -1)


@_rule("abs")
def _(place: Place, input: Any) -> Element:
    element = _operand(place, input)
    return (
        unknown_sizes.apply("max", element, -element)
        if type(element) is Size
        else abs(_number(element))
    )


@_rule("clamp_scalar clamp_tensor")
def _(place: Place, input: Any, min: Any, max: Any) -> Element:
    element = _operand(place, input)
    for symbol, bound in (("max", min), ("min", max)):
        if bound is not None:
            element = _computed(place, element, symbol, _operand(place, bound))
    return element


def _rounding(name: str, function: Callable[[float], int]) -> Callable[..., Element]:
    def rule(place: Place, input: Any) -> Element:
        element = _operand(place, input)
        if isinstance(element, Scaled) and (size := element.rounded(name, Facts())) is not None:
            return size
        if isinstance(element, Size):
            return element
        number = _number(element)
        return function(number) if isfinite(number) else number

    return rule


_rule("floor")(_rounding("floor", floor))
_rule("ceil")(_rounding("ceil", ceil))
_rule("trunc")(_rounding("trunc", trunc))


def _reduced(place: Place, input: Any, dims: Any, symbol: str, *initial: int) -> Element:
    """No `dims` means all."""
    tensor = _contents(input)
    if place.dtype in ("bool", *FLOATS) or isinstance(dims, Unknown):
        raise NotKnown
    listed = dims if isinstance(dims, tuple) else () if dims is None else (dims,)
    axes = {_axis(dim, tensor.ndim) for dim in listed} or range(tensor.ndim)
    kept = [1 if axis in axes else size for axis, size in enumerate(tensor.shape)]
    positions = Contents(kept, "", range(len([*indices(kept)])))
    members = [
        stored(element, place.dtype)
        for index, element in zip(indices(tensor.shape), tensor.elements, strict=True)
        if positions.at(index) == place.position
    ]
    return reduce(lambda left, right: _computed(place, left, symbol, right), [*initial, *members])


_rule("sum_ext")(lambda place, input, dim: _reduced(place, input, dim, "+", 0))
_rule("prod_ext")(lambda place, input, dim: _reduced(place, input, dim, "*", 1))
_rule("max")(lambda place, input: _reduced(place, input, None, "max"))
_rule("min")(lambda place, input: _reduced(place, input, None, "min"))
_rule("reduce_max")(lambda place, x, axis: _reduced(place, x, axis, "max"))
_rule("reduce_min")(lambda place, x, axis: _reduced(place, x, axis, "min"))


# Comparisons and choices


def _comparison(symbol: str) -> Callable[..., Element]:
    def rule(place: Place, input: Any, other: Any) -> Element:
        left, right = _at(input, place.index), _at(other, place.index)
        if not (isinstance(left, int | Size) and isinstance(right, int | Size)):
            raise NotKnown
        return Facts().decide(compare(left, symbol, right))

    return rule


def _truth(place: Place, tensor: Any) -> Any:
    return stored(_at(tensor, place.index), "bool")


_rule("equal")(_comparison("=="))
_rule("not_equal")(_comparison("!="))
_rule("less")(_comparison("<"))
_rule("less_equal")(_comparison("<="))
_rule("greater")(_comparison(">"))
_rule("greater_equal")(_comparison(">="))
_rule("logical_not")(lambda place, input: negate(_truth(place, input)))
_rule("logical_and")(lambda place, x, y: all_of([_truth(place, x), _truth(place, y)]))
_rule("logical_or")(lambda place, x, y: any_of([_truth(place, x), _truth(place, y)]))


@_rule("select select_v2")
def _(place: Place, condition: Any, input: Any, other: Any) -> Element:
    truth = _truth(place, condition)
    if isinstance(truth, bool):
        return _at(input if truth else other, place.index)
    if place.dtype in ("bool", *FLOATS):
        raise NotKnown
    holds, fails = Facts(), Facts()
    holds.assume(truth)
    fails.assume(negate(truth))
    return Join(truth, holds, fails)(_operand(place, input), _operand(place, other), INT)
