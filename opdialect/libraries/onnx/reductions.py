"""Operators that reduce or accumulate along axes.

No axes stands for all of them, unless `noop_with_empty_axes` is set. Then each element is reduced
alone, so that ReduceL1 still takes its magnitude.
"""

import math

from opdialect.libraries.ms.bodies import is_exact, reduced_count, rounded_like
from opdialect.libraries.ms.creation.limits import LOWEST_WHOLE
from opdialect.libraries.ms.gradients import in_float64, widened
from opdialect.libraries.ms.rules import axes_of, existing_axis, reduced_shape, with_size
from opdialect.libraries.onnx.base import Ints, Value, body, ms
from opdialect.model.dtypes import FLOATS


def _real(data: Value) -> Value:
    """In a dtype that has fractions, and room for squares of half precision."""
    return in_float64(data) if is_exact(data) else widened(data)


@body("ReduceSum")
def reduce_sum(
    data: Value, axes: Ints | None, keepdims: int, noop_with_empty_axes: int = 0
) -> Value:
    if not axes and noop_with_empty_axes:
        return data
    return ms.sum_ext(data, axes, bool(keepdims), data.dtype)


@body("ReduceMean")
def reduce_mean(
    data: Value, axes: Ints | None, keepdims: int, noop_with_empty_axes: int = 0
) -> Value:
    if not axes and noop_with_empty_axes:
        return data
    if is_exact(data):
        return rounded_like(ms.mean_ext(data, axes, bool(keepdims), "float64"), data)
    return ms.mean_ext(data, axes, bool(keepdims))


@body("ReduceSumSquare")
def reduce_sum_square(
    data: Value, axes: Ints | None, keepdims: int, noop_with_empty_axes: int = 0
) -> Value:
    squares = ms.square(widened(data))
    return rounded_like(reduce_sum(squares, axes, keepdims, noop_with_empty_axes), data)


@body("ReduceL1")
def reduce_l1(
    data: Value, axes: Ints | None, keepdims: int, noop_with_empty_axes: int = 0
) -> Value:
    return reduce_sum(abs(data), axes, keepdims, noop_with_empty_axes)


@body("ReduceL2")
def reduce_l2(
    data: Value, axes: Ints | None, keepdims: int, noop_with_empty_axes: int = 0
) -> Value:
    if not axes and noop_with_empty_axes:
        return abs(data)
    return rounded_like(ms.linalg_vector_norm(_real(data), 2, axes, bool(keepdims)), data)


@body("ReduceLogSum")
def reduce_log_sum(
    data: Value, axes: Ints | None, keepdims: int, noop_with_empty_axes: int = 0
) -> Value:
    return rounded_like(ms.log(reduce_sum(_real(data), axes, keepdims, noop_with_empty_axes)), data)


@body("ReduceLogSumExp")
def reduce_log_sum_exp(
    data: Value, axes: Ints | None, keepdims: int, noop_with_empty_axes: int = 0
) -> Value:
    if not axes and noop_with_empty_axes:
        return data
    return rounded_like(ms.logsumexp(_real(data), axes or (), bool(keepdims)), data)


@body("ReduceProd")
def reduce_prod(
    data: Value, axes: Ints | None, keepdims: int, noop_with_empty_axes: int = 0
) -> Value:
    if not axes and noop_with_empty_axes:
        return data
    # `ms` multiplies along one axis, so those of the factors are joined.
    shape = reduced_shape(data.shape, axes, bool(keepdims), "axes")
    factors = widened(data)
    if axes and data.ndim > 0:
        reduced = axes_of(axes, data.ndim, "axes")
        kept = [axis for axis in range(data.ndim) if axis not in reduced]
        factors = ms.transpose(factors, (*kept, *reduced))
    factors = ms.reshape(factors, (*shape, reduced_count(data.shape, axes)))
    return rounded_like(ms.prod_ext(factors, -1, False, factors.dtype), data)


@body("ReduceMax")
def reduce_max(
    data: Value, axes: Ints | None, keepdims: int, noop_with_empty_axes: int = 0
) -> Value:
    if not axes and noop_with_empty_axes:
        return data
    if reduced_count(data.shape, axes) == 0:
        return _lowest(reduced_shape(data.shape, axes, bool(keepdims), "axes"), data.dtype)
    return ms.reduce_max(data, axes or (), bool(keepdims))


@body("ReduceMin")
def reduce_min(
    data: Value, axes: Ints | None, keepdims: int, noop_with_empty_axes: int = 0
) -> Value:
    if not axes and noop_with_empty_axes:
        return data
    if reduced_count(data.shape, axes) == 0:
        lowest = _lowest(reduced_shape(data.shape, axes, bool(keepdims), "axes"), data.dtype)
        return -lowest if data.dtype in FLOATS else ms.bitwise_not(lowest)
    return ms.reduce_min(data, axes or (), bool(keepdims))


def _lowest(shape: Ints, dtype: str) -> Value:
    """The maximum of no elements."""
    if dtype in FLOATS:
        return ms.fill_scalar(shape, -math.inf, dtype)
    return ms.fill_scalar(shape, 0 if dtype == "bool" else LOWEST_WHOLE[dtype], dtype)


@body("ArgMax", differentiable=False)
def argmax(data: Value, axis: int, keepdims: int, select_last_index: int = 0) -> Value:
    return _position_of_extreme(data, axis, bool(keepdims), bool(select_last_index), True)


@body("ArgMin", differentiable=False)
def argmin(data: Value, axis: int, keepdims: int, select_last_index: int = 0) -> Value:
    return _position_of_extreme(data, axis, bool(keepdims), bool(select_last_index), False)


def _position_of_extreme(data: Value, axis: int, keep: bool, last: bool, greatest: bool) -> Value:
    at = existing_axis(axis, data.ndim, "axis")
    # `ms` refuses any empty tensor, and ONNX only an empty axis.
    if data.size == 0 and data.shape[at] > 0:
        return ms.zeros(reduced_shape(data.shape, (at,), keep), "int64")
    searched = ms.reverse_v2(data, (at,)) if last else data
    found = ms.argmax_ext(searched, at, keep) if greatest else ms.argmin_ext(searched, at, keep)
    return data.shape[at] - 1 - found if last else found


@body("CumSum")
def cumsum(x: Value, axis: int, exclusive: int, reverse: int) -> Value:
    at = existing_axis(axis, x.ndim, "axis")
    terms = _flipped_if(reverse, x, at)
    if exclusive:
        terms = _delayed(terms, at, 1, 0)
    return _flipped_if(reverse, ms.cumsum_ext(terms, at), at)


def _flipped_if(reverse: int, x: Value, axis: int) -> Value:
    return ms.reverse_v2(x, (axis,)) if reverse else x


def _delayed(x: Value, axis: int, steps: int, fill: float) -> Value:
    """Each element moved `steps` on along the axis, with `fill` before the first."""
    front = ms.fill_scalar(with_size(x.shape, axis, steps), fill, x.dtype)
    return ms.narrow(ms.concat((front, x), axis), axis, 0, x.shape[axis])


_REACHES = tuple(2**power for power in range(40))
"""A running total takes log2(n) passes, if each doubles the stretch that an element covers.

A fixed list of passes can be expanded even where n is unknown. No memory holds a longer axis.
"""


@body("CumProd")
def cumprod(x: Value, axis: int, exclusive: int, reverse: int) -> Value:
    at = existing_axis(axis, x.ndim, "axis")
    # A product from the middle of the axis may overflow where none from its start does.
    products = _flipped_if(reverse, x if is_exact(x) else in_float64(x), at)
    if exclusive:
        products = _delayed(products, at, 1, 1)
    for reach in _REACHES:
        if reach < x.shape[at]:
            products = products * _delayed(products, at, reach, 1)
    return rounded_like(_flipped_if(reverse, products, at), x)


@body("LogCumSumExp")
def log_cumsum_exp(X: Value, axis: int) -> Value:
    at = existing_axis(axis, X.ndim, "axis")
    totals = widened(X)
    for reach in _REACHES:
        if reach < X.shape[at]:
            totals = ms.logaddexp(totals, _delayed(totals, at, reach, -math.inf))
    return rounded_like(totals, X)
