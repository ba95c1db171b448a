"""Sums, products and truth over dimensions."""

import math
from typing import Annotated, TypeAlias

from opdialect.api import Constraint, DType, Tensor, require
from opdialect.libraries.ms.base import Dims, InitBool, Ints, Ordered, Value, ms, op
from opdialect.libraries.ms.bodies import reduced_count
from opdialect.libraries.ms.gradients import in_float64, is_half, widened
from opdialect.libraries.ms.rules import axis_of, reduced_shape
from opdialect.model.dtypes import COMPLEXES, FLOATS, accumulated

Axes: TypeAlias = Annotated[Dims, Constraint(casts=("int", "list[int]", "tensor"))]


def one_or_all(dim: int | None) -> Ints:
    return () if dim is None else (dim,)


def unreduced(reduced: Value, input: Value, dims: Ints | None) -> Value:
    """A reduction of `input` with its dimensions kept, so that the two broadcast."""
    return op.reshape(reduced, reduced_shape(input.shape, dims, True))


@ms.operator
def sum_ext(
    input: Tensor, dim: Axes | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """The sum over `dim`, or over everything. Integers add up in int64 by default."""
    return Tensor(reduced_shape(input.shape, dim, keepdim), dtype or accumulated(input.dtype))


@sum_ext.gradient
def _(input: Value, dim: Ints | None, dout: Value) -> Value:
    return op.expand_as(dout if dim is None else unreduced(dout, input, dim), input)


@ms.operator(has_function=False)
def nansum(
    input: Ordered, dim: Axes | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """Like `sum_ext`, with NaN counted as zero."""
    return Tensor(reduced_shape(input.shape, dim, keepdim), dtype or accumulated(input.dtype))


@nansum.gradient
def _(input: Value, dim: Ints | None, dout: Value) -> Value:
    return op.select(op.equal(input, input), unreduced(dout, input, dim), 0)


@ms.operator
def mean_ext(
    input: Tensor, dim: Axes | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """The mean over `dim`, or over everything. A mean of integers needs a floating `dtype`."""
    result = dtype or input.dtype
    require(result in FLOATS + COMPLEXES, f"'input' or 'dtype' must be floating, got {result}")
    return Tensor(reduced_shape(input.shape, dim, keepdim), result)


@mean_ext.gradient
def _(input: Value, dim: Ints | None, dout: Value) -> Value:
    share = widened(unreduced(dout, input, dim)) / reduced_count(input.shape, dim)
    if is_half(input):
        # Rounded before it is stretched, it stays a view of few elements.
        share = op.type_as(share, input)
    return op.expand_as(share, input)


@ms.operator
def prod_ext(
    input: Tensor, dim: int | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """The product over `dim`, or over everything. Integers multiply in int64 by default."""
    shape = reduced_shape(input.shape, one_or_all(dim), keepdim)
    return Tensor(shape, dtype or accumulated(input.dtype))


def _times_power_of_two(value: Value, exponent: Value) -> Value:
    """In three steps, since the power alone may be out of range."""
    third = op.trunc(op.clamp_scalar(exponent, -3000, 3000) / 3)
    step = op.exp2(third)
    return value * step * step * op.exp2(op.clamp_scalar(exponent - third * 2, -1000, 1000))


def _balancing_exponents(factors: Value, dim: int | None) -> Value:
    """Powers of two to divide the factors by, so that each and their product come close to 1."""
    logarithms = op.nan_to_num(op.log2(op.abs(factors)), 0.0, 0.0, 0.0)
    if dim is None:
        running = op.reshape(op.cumsum_ext(op.flatten_ext(logarithms), 0), factors.shape)
    else:
        running = op.cumsum_ext(logarithms, dim)
    # Rounded one by one, the logarithms would leave remainders that add up.
    return op.round(running) - op.round(running - logarithms)


@prod_ext.gradient
def _(input: Value, dim: int | None, dout: Value) -> Value:
    # The product of the other factors. Zeros are counted apart, as they cannot be divided out.
    dims = one_or_all(dim)
    is_zero = op.equal(input, 0)
    factors, cotangent = op.select(is_zero, 1, in_float64(input)), unreduced(dout, input, dims)
    others_nonzero = op.equal(op.sum_ext(is_zero, dims, True), is_zero)
    if input.dtype != "float64":
        return cotangent * op.select(others_nonzero, op.prod_ext(factors, dim, True) / factors, 0)
    # Nothing wider holds the whole product, so powers of two are kept apart.
    exponents = _balancing_exponents(factors, dim)
    balanced = _times_power_of_two(factors, -exponents)
    others = op.select(others_nonzero, op.prod_ext(balanced, dim, True) / balanced, 0)
    return _times_power_of_two(cotangent * others, op.sum_ext(exponents, dims, True) - exponents)


@ms.operator(class_name="LogSumExp", function_name="logsumexp_ext")
def logsumexp(input: Ordered, dim: Dims, keepdim: bool = False) -> Tensor:
    """The logarithm of the sum of exponentials over `dim`, without overflow."""
    dtype = input.dtype if input.dtype in FLOATS else "float32"
    return Tensor(reduced_shape(input.shape, dim, keepdim), dtype)


@logsumexp.gradient
def _(input: Value, dim: Ints, out: Value, dout: Value) -> Value:
    if not input.ndim:
        return dout
    # Not `exp(input - out)`: beside a large offset, `out` is rounded too coarsely for that.
    scores = widened(input)
    # Where the greatest are infinite they share the gradient, as equal numbers do.
    total = unreduced(out, input, dim)
    among_infinities = op.select(op.equal(input, total), op.zeros_like_ext(scores), -math.inf)
    scores = op.select(op.isinf(total), among_infinities, scores)
    return op.softmax(scores, dim or tuple(range(input.ndim))) * unreduced(dout, input, dim)


@ms.operator
def cumsum_ext(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """The running sum along `dim`. By default it keeps the dtype, except that bools are counted."""
    axis_of(dim, input.ndim, "dim")
    return Tensor(input.shape, dtype or ("int64" if input.dtype == "bool" else input.dtype))


@cumsum_ext.gradient
def _(dim: int, dout: Value) -> Value:
    axis = (dim,) if dout.ndim else ()
    return op.reverse_v2(op.cumsum_ext(op.reverse_v2(widened(dout), axis), dim), axis)


@ms.operator(class_name="CountNonZero", differentiable=False)
def count_nonzero(input: Tensor, dim: Dims | None = None) -> Tensor:
    """How many elements are not zero, over `dim` or over everything."""
    return Tensor(reduced_shape(input.shape, dim, False), "int64")


@ms.operator(function_name="all", differentiable=False)
def reduce_all(input: Tensor, axis: Axes | None = None, keep_dims: InitBool = False) -> Tensor:
    """Whether no element is zero, over `axis` or over everything."""
    return Tensor(reduced_shape(input.shape, axis, keep_dims, "axis"), "bool")


@ms.operator(has_function=False, differentiable=False)
def reduce_any(x: Tensor, axis: Axes = (), keep_dims: InitBool = False) -> Tensor:
    """Whether some element is not zero, over `axis` or over everything."""
    return Tensor(reduced_shape(x.shape, axis, keep_dims, "axis"), "bool")
