"""Variances, norms and distances."""

import math
from collections.abc import Callable
from typing import Any

from opdialect.api import DType, Number, broadcast, require
from opdialect.libraries.aten.base import Floating, Inexact, IntOrInts, Ints, Value, ms, overload
from opdialect.libraries.aten.promotion import or_own, promoted
from opdialect.libraries.aten.unary import absolute
from opdialect.libraries.ms.bodies import as_dtype, positions, reduced_count, rounded_like
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import axes_of
from opdialect.model.dtypes import COMPLEXES


def variance(self: Value, dim: Ints | None, correction: float, keepdim: bool) -> Value:
    if self.dtype in COMPLEXES:
        parts = ms.complex_to_pairs(self)
        real = _real_variance(parts[..., 0], dim, correction, keepdim)
        return real + _real_variance(parts[..., 1], dim, correction, keepdim)
    return _real_variance(self, dim, correction, keepdim)


def _real_variance(self: Value, dim: Ints | None, correction: float, keepdim: bool) -> Value:
    if correction == int(correction):
        return ms.var(self, dim, int(correction), keepdim)
    count, biased = reduced_count(self.shape, dim), ms.var(widened(self), dim, 0, keepdim)
    return rounded_like(biased * count / max(count - correction, 0.0), self)


def deviation(self: Value, dim: Ints | None, correction: float, keepdim: bool) -> Value:
    roots = ms.sqrt(variance(widened(self), dim, correction, keepdim))
    return roots if self.dtype in COMPLEXES else rounded_like(roots, self)


def _define_spread(name: str, spread: Callable[..., Any], what: str) -> None:
    def corrected(
        self: Inexact,
        dim: IntOrInts | None = None,
        correction: Number | None = None,
        keepdim: bool = False,
    ) -> Value:
        return spread(self, dim, 1 if correction is None else correction, keepdim)

    def along(
        self: Inexact, dim: IntOrInts | None, unbiased: bool = True, keepdim: bool = False
    ) -> Value:
        return spread(self, dim, 1 if unbiased else 0, keepdim)

    def of_all(self: Inexact, unbiased: bool = True) -> Value:
        return along(self, None, unbiased)

    def corrected_with_mean(
        self: Inexact,
        dim: IntOrInts | None = None,
        correction: Number | None = None,
        keepdim: bool = False,
    ) -> tuple[Value, Value]:
        return corrected(self, dim, correction, keepdim), ms.mean_ext(self, dim, keepdim)

    def along_with_mean(
        self: Inexact, dim: IntOrInts | None, unbiased: bool = True, keepdim: bool = False
    ) -> tuple[Value, Value]:
        return along(self, dim, unbiased, keepdim), ms.mean_ext(self, dim, keepdim)

    def of_all_with_mean(self: Inexact, unbiased: bool = True) -> tuple[Value, Value]:
        return along_with_mean(self, None, unbiased)

    for variant, alone, with_mean in (
        ("correction", corrected, corrected_with_mean),
        ("dim", along, along_with_mean),
        ("default", of_all, of_all_with_mean),
    ):
        overload(f"{name}.{variant}", doc=f"The {what}, by default of a sample.")(alone)
        overload(f"{name}_mean.{variant}", doc=f"The {what} and the mean.")(with_mean)


_define_spread("var", variance, "variance")
_define_spread("std", deviation, "standard deviation")


@overload("linalg_vector_norm")
def vector_norm(
    self: Inexact,
    ord: Number = 2,
    dim: IntOrInts | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Value:
    """The `ord`-norm of the elements."""
    if self.dtype in COMPLEXES:
        magnitudes = absolute(as_dtype(self, or_own(dtype, self)))
        return ms.linalg_vector_norm(magnitudes, float(ord), dim, keepdim)
    return ms.linalg_vector_norm(self, float(ord), dim, keepdim, dtype)


@overload("norm.Scalar")
def norm(self: Inexact, p: Number = 2) -> Value:
    """The `p`-norm of all elements."""
    return vector_norm(self, p)


@overload("norm.ScalarOpt_dim")
def norm_over(self: Inexact, p: Number | None, dim: IntOrInts, keepdim: bool = False) -> Value:
    """The `p`-norm over some dimensions."""
    return vector_norm(self, 2 if p is None else p, dim, keepdim)


@overload("linalg_norm")
def vector_or_matrix_norm(
    self: Inexact,
    ord: Number | None = None,
    dim: IntOrInts | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Value:
    """The norm of vectors, or of matrices. Those that need singular values are refused."""
    axes = list(range(self.ndim)) if dim is None else axes_of(dim, self.ndim, "dim")
    require(len(axes) in (1, 2) or (dim is None and ord is None), "it needs 1 or 2 dimensions")
    if ord is None or len(axes) == 1:
        return vector_norm(self, 2 if ord is None else ord, dim, keepdim, dtype)
    require(abs(ord) == 1 or abs(ord) == math.inf, f"the matrix norm {ord} is not supported")
    summed = axes[0] if abs(ord) == 1 else axes[1]
    sums = vector_norm(as_dtype(self, or_own(dtype, self)), 1, (summed,), True)
    return ms.reduce_max(sums, axes, keepdim) if ord > 0 else ms.reduce_min(sums, axes, keepdim)


def _directions(vectors: Value, dim: int, eps: float) -> Value:
    return vectors / ms.clamp_scalar(vector_norm(vectors, 2, (dim,), True), eps, None)


@overload("cosine_similarity")
def cosine_similarity(x1: Value, x2: Value, dim: int = 1, eps: float = 1e-8) -> Value:
    """The cosine of the angle between vectors, whose lengths count as at least `eps`."""
    require(eps >= 0, f"'eps' must not be negative, got {eps}")
    shape, (left, right) = broadcast(x1.shape, x2.shape), promoted(x1, x2)
    left = _directions(ms.broadcast_to(left, shape), dim, eps)
    return ms.sum_ext(left * _directions(ms.broadcast_to(right, shape), dim, eps), (dim,))


def _lengths(differences: Value, p: float) -> Value:
    require(p >= 0, f"'p' must not be negative, got {p}")
    # A zero changes no such norm, and gives vectors without elements one.
    return vector_norm(ms.constant_pad_nd(differences, (0, 1)), p, (-1,))


@overload("_cdist_forward")
def distances(x1: Floating, x2: Floating, p: float, compute_mode: int | None) -> Value:
    """The distance between each row of `x1` and each row of `x2`."""
    require(
        min(x1.ndim, x2.ndim) >= 2 and x1.shape[-1] == x2.shape[-1],
        f"'x1' {x1.shape} and 'x2' {x2.shape} must be matrices with equally long rows",
    )
    return _lengths(ms.expand_dims(x1, -2) - ms.expand_dims(x2, -3), p)


@overload("cdist")
def cdist(x1: Floating, x2: Floating, p: float = 2.0, compute_mode: int | None = None) -> Value:
    """The distance between each row of `x1` and each row of `x2`."""
    return distances(x1, x2, p, compute_mode)


@overload("pdist", "_pdist_forward")
def pdist(self: Floating, p: float = 2.0) -> Value:
    """The distance between each row and each later row."""
    require(self.ndim == 2, f"'self' must have rank 2, got {self.shape}")
    count = self.shape[0]
    pairs, rows = positions(count * (count - 1) // 2), positions(count)
    ends = ms.cumsum_ext(count - 1 - rows, 0)
    first = ms.searchsorted(ends, pairs, None, "int64", True)
    second = pairs - ms.index_select(ends, 0, first) + count
    return _lengths(ms.index_select(self, 0, first) - ms.index_select(self, 0, second), p)
