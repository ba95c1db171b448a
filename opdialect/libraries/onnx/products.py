"""Products of matrices."""

from opdialect.libraries.onnx.base import Value, body, ms


@body("MatMul")
def matmul(A: Value, B: Value) -> Value:
    return ms.matmul_ext(A, B)
