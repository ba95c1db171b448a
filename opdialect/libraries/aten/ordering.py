"""Sorting, searching and counting. Of equal elements, the first always stays first."""

from typing import Any, Literal

from opdialect.api import Number, Tensor, data_dependent, require
from opdialect.libraries.aten.base import Ordered, Real, Value, ms, overload, rule
from opdialect.libraries.aten.promotion import promoted_tensors
from opdialect.libraries.aten.views import scalar_if, with_a_dimension
from opdialect.libraries.ms.base import CONSTANT
from opdialect.libraries.ms.bodies import flat
from opdialect.libraries.ms.rules import existing_axis, with_size

_PAIR: dict[str, Any] = {"results": ("values", "indices")}


@overload("sort", **_PAIR)
def sort(self: Ordered, dim: int = -1, descending: bool = False) -> tuple[Value, Value]:
    """The elements in order along a dimension, and where each came from."""
    return ms.sort_ext(self, dim, descending, True)


@overload("sort.stable", **_PAIR)
def stable_sort(
    self: Ordered, stable: bool | None, dim: int = -1, descending: bool = False
) -> tuple[Value, Value]:
    """As `sort`."""
    return sort(self, dim, descending)


@overload("argsort", **CONSTANT)
def argsort(self: Ordered, dim: int = -1, descending: bool = False) -> Value:
    """The indices that `sort` gives."""
    return ms.argsort(self, dim, descending)


@overload("argsort.stable", **CONSTANT)
def stable_argsort(self: Ordered, stable: bool, dim: int = -1, descending: bool = False) -> Value:
    """As `argsort`."""
    return ms.argsort(self, dim, descending)


@overload("topk", **_PAIR)
def topk(
    self: Real, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Value, Value]:
    """The `k` greatest or least elements along a dimension, in order, and where they are."""
    return ms.topk_ext(self, k, dim, largest)


@overload("median")
def median(self: Real) -> Value:
    """The middle element, and of two the lesser."""
    return ms.median_ext(self)


@overload("median.dim", **_PAIR)
def median_along(self: Real, dim: int, keepdim: bool = False) -> tuple[Value, Value]:
    """The middle elements along a dimension, and where they are."""
    return ms.median_dim(self, dim, keepdim)


@overload("cummax", **_PAIR)
def cummax(self: Ordered, dim: int) -> tuple[Value, Value]:
    """The greatest element so far along a dimension, and where it was last seen."""
    values, indices = ms.cummax(with_a_dimension(self), dim)
    return scalar_if(self, values), scalar_if(self, indices)


@overload("cummin", **_PAIR)
def cummin(self: Ordered, dim: int) -> tuple[Value, Value]:
    """The least element so far along a dimension, and where it was last seen."""
    values, indices = ms.cummin_ext(with_a_dimension(self), dim)
    return scalar_if(self, values), scalar_if(self, indices)


@overload("searchsorted.Tensor", **CONSTANT)
@overload("searchsorted.Scalar", numbers=("self",), **CONSTANT)
def searchsorted(
    sorted_sequence: Ordered,
    self: Ordered,
    out_int32: bool = False,
    right: bool = False,
    side: Literal["left", "right"] | None = None,
    sorter: Value | None = None,
) -> Value:
    """Where each element would have to be inserted to keep the last dimension in order."""
    require(not (right and side == "left"), "'right' and 'side' contradict each other")
    sequence, values = promoted_tensors(sorted_sequence, self)
    dtype = "int32" if out_int32 else "int64"
    return ms.searchsorted(sequence, values, sorter, dtype, right or side == "right")


@overload("bucketize.Tensor", **CONSTANT)
@overload("bucketize.Scalar", numbers=("self",), **CONSTANT)
def bucketize(
    self: Ordered, boundaries: Ordered, out_int32: bool = False, right: bool = False
) -> Value:
    """The number of the bucket that each element falls into."""
    require(boundaries.ndim == 1, f"'boundaries' must have rank 1, got {boundaries.shape}")
    return searchsorted(boundaries, self, out_int32, right)


@overload("isin.Tensor_Tensor", **CONSTANT)
def isin(
    elements: Real, test_elements: Real, assume_unique: bool = False, invert: bool = False
) -> Value:
    """Whether each element is among `test_elements`."""
    sought, candidates = promoted_tensors(elements, test_elements)
    ordered = ms.sort_ext(flat(candidates))[0]
    # NaNs are sorted too, but equal nothing.
    count = ms.searchsorted(ordered, sought, None, "int64", True) - ms.searchsorted(ordered, sought)
    is_found = (count > 0) & ms.equal(sought, sought)
    return ~is_found if invert else is_found


@overload("histc", **CONSTANT)
def histc(self: Real, bins: int = 100, min: Number = 0, max: Number = 0) -> Value:
    """How many elements fall into each of some equal bins. Equal bounds mean those of the data."""
    return ms.histc_ext(self, bins, min, max)


@overload("bincount", **CONSTANT)
def bincount(self: Value, weights: Value | None = None, minlength: int = 0) -> Value:
    """How often each whole number occurs, or the sum of its weights."""
    if weights is None or weights.dtype == "float32":
        return ms.bincount_ext(self, weights, minlength)
    return ms.bincount_ext(self, ms.cast(weights, "float64"), minlength)


def _wanted(tensor: Value, is_wanted: bool) -> Value:
    return tensor if is_wanted else ms.zeros((0,), "int64")


@overload("_unique2", **CONSTANT)
def unique(
    self: Ordered, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> tuple[Value, Value, Value]:
    """The distinct elements in order, the place of each element among them, and their counts."""
    distinct, inverse, counts = ms.unique2(self, True, True, True)
    return distinct, _wanted(inverse, return_inverse), _wanted(counts, return_counts)


def _takes_elements(self: Value, dim: int) -> bool:
    """Along any other `dim`, PyTorch gives all three results, whichever are asked for."""
    return dim == 0 and self.ndim == 1


@overload("unique_consecutive", **CONSTANT)
def unique_consecutive(
    self: Ordered, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> tuple[Value, Value, Value]:
    """As `_unique2`, but only neighbours are merged. With `dim`, it compares whole slices."""
    distinct, inverse, counts = ms.unique_consecutive(self, True, True, dim)
    if dim is None or _takes_elements(self, dim):
        return distinct, _wanted(inverse, return_inverse), _wanted(counts, return_counts)
    return distinct, inverse, counts


def _distinct_types(
    self: Tensor, return_inverse: bool, return_counts: bool
) -> tuple[Tensor, Tensor, Tensor]:
    empty = Tensor((0,), "int64")
    return (
        Tensor((data_dependent(),), self.dtype),
        Tensor(self.shape, "int64") if return_inverse else empty,
        Tensor((data_dependent(),), "int64") if return_counts else empty,
    )


rule(unique)(_distinct_types)


@rule(unique_consecutive)
def _(
    self: Tensor, return_inverse: bool, return_counts: bool, dim: int | None
) -> tuple[Tensor, Tensor, Tensor]:
    if dim is None or _takes_elements(self, dim):
        return _distinct_types(self, return_inverse, return_counts)
    axis = existing_axis(dim, self.ndim, "dim")
    distinct = Tensor(with_size(self.shape, axis, data_dependent()), self.dtype)
    return distinct, Tensor((self.shape[axis],), "int64"), Tensor((data_dependent(),), "int64")
