"""Counts, truth and log-space sums over dimensions, from `sum_ext`."""

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import as_dtype, greatest, is_exact, is_nan, zero_where
from opdialect.libraries.ms.gradients import in_float64, widened
from opdialect.libraries.ms.pointwise.signatures import floating
from opdialect.libraries.ms.rules import reduced_shape


@op.nansum.body
def _(input: Value, dim: Ints | None, keepdim: bool, dtype: str | None) -> Value:
    return op.sum_ext(zero_where(is_nan(input), input), dim, keepdim, dtype)


@op.count_nonzero.body
def _(input: Value, dim: Ints | None) -> Value:
    return op.sum_ext(as_dtype(input, "bool"), dim)


@op.reduce_all.body
def _(input: Value, axis: Ints | None, keep_dims: bool) -> Value:
    return op.sum_ext(op.logical_not(input), axis, keep_dims) == 0


@op.reduce_any.body
def _(x: Value, axis: Ints, keep_dims: bool) -> Value:
    return op.sum_ext(as_dtype(x, "bool"), axis, keep_dims) > 0


def log_of_total(shifted: Value, dims: Ints) -> Value:
    """log(sum(exp(shifted))) in float64, for rows whose maximum is 0. The dimensions are kept."""
    # A maximum's own term, 1, stays out of the sum, where it would round the small ones away.
    is_peak = shifted == 0
    rest = op.sum_ext(op.exp(shifted) - is_peak, dims, True, "float64")
    return op.log1p(rest + (op.sum_ext(is_peak, dims, True) - 1))


@op.logsumexp.body
def _(input: Value, dim: Ints, keepdim: bool) -> Value:
    x = in_float64(input) if is_exact(input) else widened(input)
    peak = greatest(x, dim)
    # An infinite peak would turn itself into NaN.
    peak = op.select(op.isfinite(peak), peak, 0)
    total = as_dtype(log_of_total(x - peak, dim) + peak, floating(input.dtype))
    return op.reshape(total, reduced_shape(input.shape, dim, keepdim))
