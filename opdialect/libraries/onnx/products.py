"""Products of matrices, and determinants."""

from opdialect.api import Tensor, require
from opdialect.libraries.common.einsum import einstein_sum
from opdialect.libraries.ms.bodies import flat, is_exact, positions, rounded_like
from opdialect.libraries.ms.gradients import in_float64, widened
from opdialect.libraries.ms.rules import require_broadcasts_to, require_shape
from opdialect.libraries.onnx.base import Ints, Value, Values, body, ms, rule
from opdialect.libraries.onnx.reductions import argmax


@body("MatMul")
def matmul(A: Value, B: Value) -> Value:
    return ms.matmul_ext(A, B)


@body("Gemm", since=29)
def gemm(
    A: Value, B: Value, C: Value | None, alpha: float, beta: float, transA: int, transB: int
) -> Value:
    require(B.ndim == 2, f"'B' must have rank 2, got shape {B.shape}")
    left = ms.transpose_ext(A, -1, -2) if transA and A.ndim > 1 else A
    product = ms.matmul_ext(widened(left), widened(B.T if transB else B))
    require_broadcasts_to(C, product.shape, "C")
    if is_exact(A) and (alpha != int(alpha) or beta != int(beta)):
        product = in_float64(product)
    result = _times(product, alpha)
    if C is not None and beta != 0:
        result = result + _times(rounded_like(C, product), beta)
    return rounded_like(result, A)


def _times(tensor: Value, factor: float) -> Value:
    if factor == 1:
        return tensor
    return tensor * int(factor) if is_exact(tensor) else tensor * factor


@body("Gemm", since=7, before=29)
def gemm_of_matrices(
    A: Value, B: Value, C: Value | None, alpha: float, beta: float, transA: int, transB: int
) -> Value:
    require(A.ndim == 2, f"'A' must have rank 2, got shape {A.shape}")
    return gemm(A, B, C, alpha, beta, transA, transB)


def _grouped_shape(
    input: Value, weights: Value, group_indices: Value, bias: Value | None, transB: int
) -> Ints:
    require(weights.ndim == 3, f"'weights' must have rank 3, got shape {weights.shape}")
    require(group_indices.ndim == 2, f"'group_indices' must have rank 2: {group_indices.shape}")
    groups, height, width = weights.shape
    inner, outer = (width, height) if transB else (height, width)
    require_shape(input, (group_indices.shape[0], inner), "input")
    require_shape(bias, (groups, outer), "bias")
    return (*group_indices.shape, outer)


@rule("GroupedMatMul")
def _(
    input: Value, weights: Value, group_indices: Value, bias: Value | None, transB: int
) -> Tensor:
    return Tensor(_grouped_shape(input, weights, group_indices, bias, transB), input.dtype)


@body("GroupedMatMul")
def grouped_matmul(
    input: Value, weights: Value, group_indices: Value, bias: Value | None, transB: int
) -> Value:
    """Each group multiplies the rows that chose it, so no matrix is copied for a row."""
    rows, choices, width = _grouped_shape(input, weights, group_indices, bias, transB)
    matrices = ms.transpose_ext(weights, 1, 2) if transB else weights
    groups = weights.shape[0]
    chosen = flat(group_indices)
    if bias is None:
        bias = ms.broadcast_to(ms.zeros((), input.dtype), (groups, width))
    result = ms.index_select(widened(bias), 0, chosen)
    for group in range(groups):
        places = flat(ms.non_zero(chosen == group))
        tokens = ms.index_select(input, 0, places // max(choices, 1))
        product = ms.matmul_ext(widened(tokens), widened(ms.select_ext(matrices, 0, group)))
        result = ms.index_add_ext(result, places, product, 0)
    return rounded_like(ms.reshape(result, (rows, choices, width)), input)


@body("Det")
def determinant(X: Value) -> Value:
    """Gaussian elimination, which takes the greatest element of each column as its pivot."""
    require(
        X.ndim >= 2 and X.shape[-1] == X.shape[-2],
        f"'X' must hold square matrices, got shape {X.shape}",
    )
    batch, order = X.shape[:-2], X.shape[-1]
    rest = in_float64(X)
    product = ms.ones((*batch, 1, 1), "float64")
    for size in range(order, 0, -1):
        best = argmax(abs(rest[..., :1]), -2, 1)
        pivot_row = ms.gather_d(rest, -2, ms.broadcast_to(best, (*batch, 1, size)))
        pivot = pivot_row[..., :1]
        product = product * ms.select(best == 0, pivot, -pivot)
        # The first row takes the place of the pivot's.
        is_pivot_row = ms.expand_dims(positions(size), 1) == best
        below = ms.select(is_pivot_row, rest[..., :1, :], rest)[..., 1:, :]
        multiples = below[..., :1] / ms.select(pivot == 0, 1, pivot)
        rest = below[..., 1:] - multiples * pivot_row[..., 1:]
    return ms.cast(ms.reshape(product, batch), X.dtype)


@body("Einsum")
def einsum(Inputs: Values, equation: str) -> Value:
    return einstein_sum(Inputs, equation)
