"""Products of matrices."""

from opdialect.api import require
from opdialect.libraries.ms.bodies import is_exact, rounded_like
from opdialect.libraries.ms.gradients import in_float64, widened
from opdialect.libraries.ms.rules import require_broadcasts_to
from opdialect.libraries.onnx.base import Value, body, ms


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
