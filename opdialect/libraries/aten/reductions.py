"""Operators that reduce or accumulate along dimensions. No dimensions means all of them."""

from opdialect.api import DType, Tensor, require
from opdialect.libraries.aten.base import (
    IntOrInts,
    Ints,
    Ordered,
    Value,
    ms,
    overload,
    rule,
)
from opdialect.libraries.aten.comparison import truth
from opdialect.libraries.aten.promotion import inexact, or_own
from opdialect.libraries.ms.bodies import as_dtype, is_exact, is_nan, zero_where
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import axis_of, size_along
from opdialect.model.dtypes import accumulated


@overload("sum.dim_IntList")
def sum_over(
    self: Value, dim: IntOrInts | None, keepdim: bool = False, dtype: DType | None = None
) -> Value:
    """The sum, after a cast to `dtype`. Bools and integers add up in int64."""
    return ms.sum_ext(as_dtype(self, or_own(dtype, self)), dim, keepdim, dtype)


@overload("sum")
def total(self: Value, dtype: DType | None = None) -> Value:
    """The sum of all elements."""
    return sum_over(self, None, False, dtype)


@overload("mean.dim")
def mean_over(
    self: Value, dim: IntOrInts | None, keepdim: bool = False, dtype: DType | None = None
) -> Value:
    """The mean, after a cast to `dtype`."""
    elements = as_dtype(self, or_own(dtype, self))
    require(not is_exact(elements), f"the mean of {elements.dtype} needs a float 'dtype'")
    return ms.mean_ext(elements, dim, keepdim)


@overload("mean")
def mean(self: Value, dtype: DType | None = None) -> Value:
    """The mean of all elements."""
    return mean_over(self, None, False, dtype)


@overload("cumsum", in_place=True)
def cumsum(self: Value, dim: int, dtype: DType | None = None) -> Value:
    """The running sums along a dimension."""
    total_dtype = accumulated(self.dtype) if dtype is None else dtype
    return ms.cumsum_ext(as_dtype(self, total_dtype), dim)


@overload("amax")
def amax(self: Ordered, dim: IntOrInts = (), keepdim: bool = False) -> Value:
    """The greatest elements."""
    return ms.reduce_max(self, dim, keepdim)


@overload("amin")
def amin(self: Ordered, dim: IntOrInts = (), keepdim: bool = False) -> Value:
    """The least elements."""
    return ms.reduce_min(self, dim, keepdim)


@overload("max")
def greatest(self: Ordered) -> Value:
    """The greatest element."""
    return ms.max(self)


@overload("min")
def least(self: Ordered) -> Value:
    """The least element."""
    return ms.min(self)


@overload("max.dim", results=("values", "indices"))
def max_along(self: Ordered, dim: int, keepdim: bool = False) -> tuple[Value, Value]:
    """The greatest elements along a dimension, and where the first of each is."""
    return ms.max_dim(self, dim, keepdim)


@overload("min.dim", results=("values", "indices"))
def min_along(self: Ordered, dim: int, keepdim: bool = False) -> tuple[Value, Value]:
    """The least elements along a dimension, and where the first of each is."""
    return ms.min_dim(self, dim, keepdim)


@overload("argmax", differentiable=False)
def argmax(self: Ordered, dim: int | None = None, keepdim: bool = False) -> Value:
    """Where the first of the greatest elements is."""
    return ms.argmax_ext(self, dim, keepdim)


@overload("argmin", differentiable=False)
def argmin(self: Ordered, dim: int | None = None, keepdim: bool = False) -> Value:
    """Where the first of the least elements is."""
    return ms.argmin_ext(self, dim, keepdim)


def _verdict(truths: Value, self: Value) -> Value:
    """uint8 was once PyTorch's bool, and still gives uint8."""
    return ms.cast(truths, "uint8") if self.dtype == "uint8" else truths


@overload("any.dims", differentiable=False)
def any_over(self: Value, dim: Ints | None = None, keepdim: bool = False) -> Value:
    """Whether any element is not zero. Here an empty list reduces nothing."""
    if dim is None:
        return _verdict(ms.reduce_any(truth(self), (), keepdim), self)
    return _verdict(ms.reduce_any(truth(self), dim, keepdim) if dim else truth(self), self)


@overload("any.dim", differentiable=False)
def any_along(self: Value, dim: int, keepdim: bool = False) -> Value:
    """Whether any element along a dimension is not zero."""
    return any_over(self, (dim,), keepdim)


@overload("any", differentiable=False)
def any_element(self: Value) -> Value:
    """Whether any element is not zero."""
    return any_over(self)


@overload("all.dims", differentiable=False)
def all_over(self: Value, dim: Ints | None = None, keepdim: bool = False) -> Value:
    """Whether no element is zero. Here an empty list reduces nothing."""
    if dim is None or dim:
        return _verdict(ms.reduce_all(truth(self), dim, keepdim), self)
    return _verdict(truth(self), self)


@overload("all.dim", differentiable=False)
def all_along(self: Value, dim: int, keepdim: bool = False) -> Value:
    """Whether no element along a dimension is zero."""
    return all_over(self, (dim,), keepdim)


@overload("all", differentiable=False)
def all_elements(self: Value) -> Value:
    """Whether no element is zero."""
    return all_over(self)


@overload("prod.dim_int")
def prod_along(self: Value, dim: int, keepdim: bool = False, dtype: DType | None = None) -> Value:
    """The product, after a cast to `dtype`. Bools and integers multiply in int64."""
    return ms.prod_ext(as_dtype(self, or_own(dtype, self)), dim, keepdim, dtype)


@overload("prod")
def prod(self: Value, dtype: DType | None = None) -> Value:
    """The product of all elements."""
    return ms.prod_ext(as_dtype(self, or_own(dtype, self)), None, False, dtype)


@overload("cumprod", in_place=True)
def cumprod(self: Value, dim: int, dtype: DType | None = None) -> Value:
    """The running products along a dimension."""
    product_dtype = accumulated(self.dtype) if dtype is None else dtype
    axis, products = axis_of(dim, self.ndim, "dim"), widened(as_dtype(self, product_dtype))
    size, span = size_along(self.shape, axis), 1
    # Each turn doubles the span of elements that a product covers.
    for _ in range(63):
        if span >= size:
            break
        margins = [0, 0] * (self.ndim - 1 - axis) + [span, -span]
        products, span = products * ms.constant_pad_nd(products, margins, 1), 2 * span
    return as_dtype(products, product_dtype)


@rule(cumprod)
def _(self: Tensor, dim: int, dtype: str | None) -> Tensor:
    axis_of(dim, self.ndim, "dim")
    return Tensor(self.shape, accumulated(self.dtype) if dtype is None else dtype)


@overload("logsumexp")
def logsumexp(self: Ordered, dim: IntOrInts, keepdim: bool = False) -> Value:
    """`log(sum(exp(self)))`, without overflow."""
    return ms.logsumexp(inexact(self), dim, keepdim)


@overload("nansum")
def nansum(
    self: Ordered, dim: IntOrInts | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Value:
    """The sum of the elements that are not NaN."""
    return sum_over(zero_where(is_nan(self), self), dim, keepdim, dtype)


@overload("count_nonzero.dim_IntList", differentiable=False)
def count_over(self: Value, dim: Ints) -> Value:
    """How many elements are not zero."""
    return ms.sum_ext(truth(self), dim)


@overload("count_nonzero", differentiable=False)
def count_nonzero(self: Value, dim: int | None = None) -> Value:
    """How many elements are not zero."""
    return count_over(self, () if dim is None else (dim,))


@overload("aminmax", results=("min", "max"))
def aminmax(self: Ordered, dim: int | None = None, keepdim: bool = False) -> tuple[Value, Value]:
    """The least and the greatest elements."""
    dims = () if dim is None else (dim,)
    return amin(self, dims, keepdim), amax(self, dims, keepdim)
