"""Pointwise primitives: one generic each, around a scalar body."""

from collections.abc import Callable
from typing import Any, NamedTuple

from xdsl.dialects import arith

from opdialect.model import scalars
from opdialect.model.dtypes import FLOATS, INTEGERS, SIGNED, promote_all
from opdialect.model.scalars import INTEGER_RANGES
from opdialect.transforms.lower_linalg.calculations import is_computed
from opdialect.transforms.lower_linalg.conversions import convert, require_storable, working_dtype
from opdialect.transforms.lower_linalg.emitter import CannotLower, Emitter
from opdialect.transforms.lower_linalg.forms.scalar_bodies import BODIES
from opdialect.transforms.lower_linalg.scalars import Number, Scalar, apply, equal, negated, select
from opdialect.transforms.lower_linalg.tensors import (
    Shape,
    Tensor,
    as_dtype,
    filled,
    mapped,
    pointwise,
    require_none,
    stretched,
)
from opdialect.transforms.lower_linalg.uses import Use, lowers

_COMPARISONS = (scalars.Use.EQUALITY, scalars.Use.CEILING, scalars.Use.FLOOR)


class _Operands(NamedTuple):
    given: list["Tensor | Number"]
    dtype: str
    """To which they are all converted."""
    rest: float = 0.0
    """As in `scalars.Operand`."""

    def map(self, use: Use, dtype: str, body: Callable[..., Number]) -> Tensor:
        def element(*elements: Scalar) -> Number:
            remaining = iter(elements)
            numbers = (next(remaining) if isinstance(x, Tensor) else x for x in self.given)
            return body(*(convert(convert(x, self.dtype), working) for x in numbers))

        tensors = [each for each in self.given if isinstance(each, Tensor)]
        working = working_dtype(self.dtype)
        return pointwise(use.emit, use.shape, dtype, tensors, element)


@lowers(*BODIES)
def _map(use: Use) -> Tensor:
    name, operands = use.definition.symbol, _operands(use)
    options = [use.arguments[each.name] for each in use.definition.attributes]
    if is_computed(tuple(options)):
        raise CannotLower(f"only a run tells '{use.definition.attributes[0].name}'")

    def body(*numbers: Number) -> Number:
        result = BODIES[name](*numbers, *options)
        if not operands.rest:
            return result
        is_subtracted = name == "sub" and isinstance(operands.given[0], Tensor)
        return result - operands.rest if is_subtracted else result + operands.rest

    if operands.dtype in INTEGER_RANGES and use.dtype in INTEGER_RANGES:
        if name in ("fmod_tensor", "divmod"):
            _check_division(use, operands, may_overflow=name == "divmod")
        if use.dtype not in ("bool", operands.dtype):
            return _narrowed(use, operands, body)
    return operands.map(use, use.dtype, body)


def _operands(use: Use) -> _Operands:
    """A Python number keeps its value, by the rule of `model.scalars`."""
    given = {each.name: use.arguments[each.name] for each in use.definition.operands}
    numbers = [name for name, value in given.items() if not isinstance(value, Tensor)]
    if not numbers:
        return _Operands([*given.values()], promote_all(each.dtype for each in given.values()))
    if len(numbers) == len(given):
        first = given[numbers[0]]
        own = _dtype_alone(first)
        given[numbers.pop(0)] = filled(use.emit, (), own, first)
    (name,) = numbers
    (tensor,) = (each for each in given.values() if isinstance(each, Tensor))
    role = scalars.use_of(use.definition.op_name, name)
    if isinstance(number := given[name], Scalar):
        dtype = _dtype_beside(use.emit, role, name, number, tensor.dtype, use.promoted[name])
        return _Operands([*given.values()], dtype)
    given[name], dtype, rest = scalars.quick_operand(role, name, number, tensor.dtype)
    return _Operands([*given.values()], dtype, rest)


def _dtype_alone(number: Number) -> str:
    if not isinstance(number, Scalar):
        return scalars.own_dtype(number)
    return number.dtype if number.dtype in ("bool", "float64") else "int64"


def _dtype_beside(
    emit: Emitter, role: scalars.Use, name: str, number: Scalar, tensor: str, promoted: str
) -> str:
    """The dtype in which a tensor meets a number whose value only a run tells."""
    is_scaling = role in (scalars.Use.FACTOR, scalars.Use.QUOTIENT)
    if number.dtype == "bool":
        return promoted
    if promoted in FLOATS:
        # No int is out of the range of float32, and a factor may round.
        return working_dtype(promoted) if is_scaling and number.dtype not in FLOATS else "float64"
    if role is scalars.Use.QUOTIENT:
        return "float64"
    if role in _COMPARISONS and tensor != "uint64":
        return "int64"
    if role not in (scalars.Use.TERM, scalars.Use.FACTOR):
        require_storable(emit, name, number, promoted)
    return promoted


def _check_division(use: Use, operands: _Operands, may_overflow: bool) -> None:
    divisor = operands.given[1]
    if isinstance(divisor, Tensor) and divisor.filler is not None:
        divisor = divisor.filler
    is_known = isinstance(divisor, int)

    def refuse(is_bad: Callable[[Any, Any], Any], message: str) -> None:
        require_none(operands.map(use, "bool", is_bad), lambda flag: flag, message)

    if not is_known or divisor == 0:
        refuse(lambda x, y: equal(y, 0), "integer division by zero: 'other' holds a 0")
    if may_overflow and operands.dtype in SIGNED and (not is_known or divisor == -1):
        lowest = INTEGER_RANGES[operands.dtype][0]
        message = f"the quotient of {lowest} and -1 does not fit {operands.dtype}"
        refuse(lambda x, y: equal(x, lowest) & equal(y, -1), message)


def _narrowed(use: Use, operands: _Operands, body: Callable[..., Number]) -> Tensor:
    """The result of integers that met in a wider dtype, for a number's sake."""

    def is_lost(wide: Scalar) -> Any:
        lowest, highest = INTEGER_RANGES[use.dtype]
        return (wide < max(lowest, INTEGER_RANGES[wide.dtype][0])) | (wide > highest)

    message = f"with this number, the result does not fit {use.dtype}; use a wider dtype"
    if use.definition.symbol == "pow":
        # It may wrap round even in 64 bits, to a value that looks as if it fitted.
        def is_huge(base: Number, exponent: Number) -> Any:
            magnitude = BODIES["pow"](abs(convert(base, "float64")), convert(exponent, "float64"))
            return negated(magnitude < 2.0**63) & (exponent > 0)

        require_none(operands.map(use, "bool", is_huge), lambda flag: flag, message)
    result = operands.map(use, operands.dtype, body)
    require_none(result, is_lost, message)
    return as_dtype(result, use.dtype)


def stored(emit: Emitter, name: str, number: Number, shape: Shape, dtype: str) -> Tensor:
    """A tensor that is filled with the argument `name`."""
    if dtype in INTEGERS:
        require_storable(emit, name, number, dtype)
    return filled(emit, shape, dtype, number)


def as_tensor(use: Use, name: str, dtype: str) -> Tensor:
    """An argument that is copied into a result of `dtype`."""
    given = use.arguments[name]
    return given if isinstance(given, Tensor) else stored(use.emit, name, given, (), dtype)


@lowers("select")
def _select(use: Use, condition: Tensor) -> Tensor:
    def body(flag: Scalar, *sides: Scalar) -> Number:
        return select(convert(flag, "bool"), *(convert(side, use.dtype) for side in sides))

    sides = [as_tensor(use, name, use.dtype) for name in ("input", "other")]
    return pointwise(use.emit, use.shape, use.dtype, [condition, *sides], body)


@lowers("cast")
def _cast(use: Use) -> Tensor:
    return as_dtype(as_tensor(use, "input", use.dtype), use.dtype)


@lowers("bitcast")
def _bitcast(use: Use, input: Tensor) -> Tensor:
    def body(element: Scalar) -> Number:
        if element.dtype == use.dtype or {element.dtype, use.dtype}.isdisjoint(FLOATS):
            return element
        return apply(arith.BitcastOp, element, dtype=use.dtype)

    return mapped(input, use.dtype, body)


@lowers("inplace_copy")
def _copy(use: Use, value: Tensor) -> Tensor:
    return stretched(as_dtype(value, use.dtype), use.shape)


@lowers("clone", "contiguous", "stop_gradient")
def _same(use: Use, input: Tensor) -> Tensor:
    return input
