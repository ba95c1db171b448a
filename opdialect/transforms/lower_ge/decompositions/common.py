"""The table of decompositions, and the steps that they share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from opdialect.dialects.ge.conversions import rank
from opdialect.model.errors import OperatorError
from opdialect.model.scalars import Use
from opdialect.transforms.lower_ge.calls import Call
from opdialect.transforms.lower_ge.graph import Tensor, resized, retyped
from opdialect.transforms.lower_ge.numbers import as_operand
from opdialect.transforms.lower_ge.widening import HALVES

Ints = tuple[int, ...]
_Function = TypeVar("_Function", bound=Callable[..., Any])

DECOMPOSITIONS: dict[str, Callable[..., Any]] = {}


def decomposes(*operators: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        DECOMPOSITIONS.update(dict.fromkeys(operators, function))
        return function

    return register


def require_only(name: str, value: object, expressible: object) -> None:
    if value != expressible:
        raise OperatorError(f"GE cannot express '{name}' = {value!r}, only {expressible!r}")


def scaled(call: Call, x: Tensor, factor: float) -> Tensor:
    """The product may have a wider dtype than `x`."""
    if factor == 1:
        return x
    operand = as_operand(call.graph, Use.FACTOR, "the factor", factor, x.dtype or "float32")
    return call.node("Mul", retyped(x, operand.dtype), x1=x.cast(operand.dtype), x2=operand)


def at_least_float32(dtype: str | None) -> str | None:
    return "float32" if dtype in HALVES else dtype


def reshaped(call: Call, x: Tensor, shape: Sequence[int | str | None]) -> Tensor:
    sizes = tuple(size if isinstance(size, int) else -1 for size in shape)
    if sizes.count(-1) > 1:
        raise OperatorError("at most one size of a tensor may be unknown here")
    return call.node("Reshape", resized(x, shape), x=x, shape=sizes)


def known_size(x: Tensor, axis: int) -> int:
    if not rank(x) or not x.shape or not isinstance(size := x.shape[axis], int):
        raise OperatorError(f"the size of axis {axis} must be known")
    return size
