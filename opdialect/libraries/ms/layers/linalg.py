"""Matrix products and linear algebra."""

import math
from typing import Annotated, TypeAlias

from opdialect.api import Constraint, FloatTensor, Number, Tensor, broadcast, require
from opdialect.libraries.ms.base import InitBool, InitInt, NumberOrTensor, Numeric, Value, ms, op
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import (
    axis_of,
    like,
    require_broadcasts_to,
    require_dtype,
    require_shape,
    require_type,
)
from opdialect.model.dtypes import INTEGERS

Vector: TypeAlias = Annotated[Numeric, Constraint(ranks=(1,))]
Matrix: TypeAlias = Annotated[Numeric, Constraint(ranks=(2,))]
Batch: TypeAlias = Annotated[Numeric, Constraint(ranks=(3,))]
AnyVector: TypeAlias = Annotated[Tensor, Constraint(ranks=(1,))]

FIRST_OF_THREE = -65530
"""MindSpore's value of `dim` for "the first dimension of size 3"."""


def require_inner(left: Tensor, columns: int, right: Tensor, rows: int, name: str) -> None:
    require(
        columns == rows,
        f"shape {left.shape} cannot be multiplied by '{name}' of shape {right.shape}",
    )
    require_dtype(right, left.dtype, name)


def matrix_product(left: Tensor, right: Tensor, name: str) -> Tensor:
    require_inner(left, left.shape[1], right, right.shape[0], name)
    return Tensor((left.shape[0], right.shape[1]), left.dtype)


def vector_product(matrix: Tensor, vec: Tensor) -> Tensor:
    require_inner(matrix, matrix.shape[1], vec, vec.shape[0], "vec")
    return Tensor((matrix.shape[0],), matrix.dtype)


def batch_product(left: Tensor, right: Tensor, name: str) -> Tensor:
    count = left.shape[0]
    require(right.shape[0] == count, f"'{name}' must hold {count} matrices, got {right.shape[0]}")
    require_inner(left, left.shape[2], right, right.shape[1], name)
    return Tensor((count, left.shape[1], right.shape[2]), left.dtype)


def flipped_product(
    left: Tensor, right: Tensor, flip_left: bool, flip_right: bool, name: str
) -> Tensor:
    columns, rows = left.shape[-2 if flip_left else -1], right.shape[-1 if flip_right else -2]
    require_inner(left, columns, right, rows, name)
    sizes = left.shape[-1 if flip_left else -2], right.shape[-2 if flip_right else -1]
    return Tensor((*broadcast(left.shape[:-2], right.shape[:-2]), *sizes), left.dtype)


def accumulated(input: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    require_broadcasts_to(input, product.shape, "input")
    require_dtype(input, product.dtype, "input")
    if isinstance(beta, float) or isinstance(alpha, float):
        require(input.dtype not in INTEGERS, "'beta' and 'alpha' must be ints for integer tensors")
    return product


def product_gradients(left: Value, right: Value, dout: Value) -> tuple[Value, Value]:
    return op.batch_mat_mul(dout, right, False, True), op.batch_mat_mul(left, dout, True, False)


def scaled_product_gradients(
    left: Value, right: Value, alpha: float, dout: Value
) -> tuple[Value, Value]:
    if alpha == 1:
        return product_gradients(left, right, dout)
    return product_gradients(widened(left), widened(right), widened(dout) * alpha)


def flipped_gradients(
    left: Value, right: Value, flip_left: bool, flip_right: bool, dout: Value
) -> tuple[Value, Value]:
    if flip_left:
        dleft = op.batch_mat_mul(right, dout, flip_right, True)
    else:
        dleft = op.batch_mat_mul(dout, right, False, not flip_right)
    if flip_right:
        return dleft, op.batch_mat_mul(dout, left, True, flip_left)
    return dleft, op.batch_mat_mul(left, dout, not flip_left, False)


def as_rows(tensor: Value) -> Value:
    """Folding the batch into the rows makes a weight's gradient one matrix product."""
    return op.reshape(tensor, (math.prod(tensor.shape[:-1]), tensor.shape[-1]))


def vector_gradients(rows: Value, vector: Value, dout: Value) -> tuple[Value, Value]:
    """Of the product of each of `rows` with `vector`."""
    dvector = op.matmul_ext(op.reshape(dout, (dout.size,)), as_rows(rows))
    return op.expand_dims(dout, -1) * vector, dvector


@ms.operator(class_name="MatMulExt")
def matmul_ext(input: Numeric, other: Numeric) -> Tensor:
    """The matrix product, with batches broadcast. A left vector is a row, a right one a column."""
    require(input.ndim > 0, "'input' must have at least one dimension")
    require(other.ndim > 0, "'other' must have at least one dimension")
    rows = other.shape[0] if other.ndim == 1 else other.shape[-2]
    require_inner(input, input.shape[-1], other, rows, "other")
    if other.ndim == 1:
        return Tensor(input.shape[:-1], input.dtype)
    batch = broadcast(input.shape[:-2], other.shape[:-2])
    return Tensor((*batch, *input.shape[-2:-1], other.shape[-1]), input.dtype)


@matmul_ext.gradient
def _(input: Value, other: Value, dout: Value) -> tuple[Value, Value]:
    if other.ndim == 1:
        return vector_gradients(input, other, dout)
    if input.ndim == 1:
        row = op.expand_dims(dout, -2)
        dinput = op.sum_ext(widened(row) * other, (-1,), False)
        return dinput, op.expand_dims(input, -1) * row
    if other.ndim == 2 and input.ndim > 2:
        dother = op.batch_mat_mul(as_rows(input), as_rows(dout), True, False)
        return op.batch_mat_mul(dout, other, False, True), dother
    return product_gradients(input, other, dout)


@ms.operator(class_name="MatMul", has_function=False)
def matmul(
    input: Matrix, mat2: Matrix, transpose_a: InitBool = False, transpose_b: InitBool = False
) -> Tensor:
    """The product of two matrices, either of which may be transposed first."""
    return flipped_product(input, mat2, transpose_a, transpose_b, "mat2")


@ms.operator(has_function=False)
def batch_mat_mul(
    x: Numeric, y: Numeric, transpose_a: InitBool = False, transpose_b: InitBool = False
) -> Tensor:
    """The products of two batches of matrices that broadcast, either transposed first."""
    require(x.ndim >= 2, f"'x' must have at least 2 dimensions, got {x.ndim}")
    require(y.ndim >= 2, f"'y' must have at least 2 dimensions, got {y.ndim}")
    return flipped_product(x, y, transpose_a, transpose_b, "y")


@batch_mat_mul.gradient
def _(x: Value, y: Value, transpose_a: bool, transpose_b: bool, dout: Value) -> Value:
    return flipped_gradients(x, y, transpose_a, transpose_b, dout)


@ms.operator(class_name="Mm")
def mm_ext(input: Matrix, mat2: Matrix) -> Tensor:
    """The product of two matrices."""
    return matrix_product(input, mat2, "mat2")


@ms.operator(class_name="BatchMatMulExt")
def bmm_ext(input: Batch, mat2: Batch) -> Tensor:
    """The products of two equally long batches of matrices."""
    return batch_product(input, mat2, "mat2")


@ms.operator
def mv(input: Matrix, vec: Vector) -> Tensor:
    """The product of a matrix and a vector."""
    return vector_product(input, vec)


@ms.operator
def dot(input: Vector, other: Vector) -> Tensor:
    """The inner product of two vectors."""
    require_inner(input, input.shape[0], other, other.shape[0], "other")
    return Tensor((), input.dtype)


@ms.operator(function_name="outer_ext", dtype_groups=[("input", "vec2")])
def outer(input: AnyVector, vec2: AnyVector) -> Tensor:
    """The matrix of the products of each element of `input` with each of `vec2`."""
    return Tensor((input.shape[0], vec2.shape[0]), input.dtype)


@outer.gradient
def _(input: Value, vec2: Value, dout: Value) -> tuple[Value, Value]:
    return op.matmul_ext(dout, vec2), op.matmul_ext(input, dout)


@ms.operator
def dense(
    input: Numeric,
    weight: Annotated[Numeric, Constraint(ranks=(1, 2))],
    bias: Annotated[Numeric, Constraint(ranks=(0, 1))] | None = None,
) -> Tensor:
    """A linear layer: `input` times the transpose of `weight`, plus `bias`."""
    require(input.ndim > 0, "'input' must have at least one dimension")
    require_inner(input, input.shape[-1], weight, weight.shape[-1], "weight")
    require_broadcasts_to(bias, weight.shape[:-1], "bias")
    require_dtype(bias, input.dtype, "bias")
    return Tensor((*input.shape[:-1], *weight.shape[:-1]), input.dtype)


@dense.gradient
def _(input: Value, weight: Value, bias: Value, dout: Value) -> tuple[Value, Value, Value]:
    dbias = None if bias is None else dout
    if weight.ndim == 1:
        dinput, dweight = vector_gradients(input, weight, dout)
        return dinput, dweight, dbias
    if input.ndim == 2:
        dweight = op.batch_mat_mul(dout, input, True, False)
    else:
        dweight = op.batch_mat_mul(as_rows(dout), as_rows(input), True, False)
    return op.matmul_ext(dout, weight), dweight, dbias


@ms.operator(has_function=False)
def addmm(
    input: Numeric, mat1: Matrix, mat2: Matrix, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * (mat1 @ mat2)`. With a `beta` of 0, `input` is not read."""
    return accumulated(input, matrix_product(mat1, mat2, "mat2"), beta, alpha)


@ms.operator(has_function=False, inplace="input", labels={"side_effect_mem": True})
def inplace_addmm(
    input: Matrix, mat1: Matrix, mat2: Matrix, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`addmm`, written into `input`."""
    product = matrix_product(mat1, mat2, "mat2")
    require_shape(input, product.shape, "input")
    return accumulated(input, product, beta, alpha)


@addmm.gradient
def _(mat1: Value, mat2: Value, beta: float, alpha: float, dout: Value) -> Value:
    dmat1, dmat2 = scaled_product_gradients(mat1, mat2, alpha, dout)
    return widened(dout) * beta, dmat1, dmat2


@ms.operator(has_function=False)
def addmv(input: Numeric, mat: Matrix, vec: Vector, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """`beta * input + alpha * (mat @ vec)`."""
    return accumulated(input, vector_product(mat, vec), beta, alpha)


@addmv.gradient
def _(mat: Value, vec: Value, beta: float, alpha: float, dout: Value) -> Value:
    scaled = widened(dout) * alpha
    return widened(dout) * beta, op.outer(scaled, vec), op.matmul_ext(scaled, widened(mat))


@ms.operator
def baddbmm(
    input: Numeric, batch1: Batch, batch2: Batch, beta: NumberOrTensor, alpha: NumberOrTensor
) -> Tensor:
    """`beta * input + alpha * (batch1 @ batch2)`, for batches of matrices."""
    return accumulated(input, batch_product(batch1, batch2, "batch2"), beta, alpha)


@ms.operator(has_function=False)
def addbmm(
    input: Numeric,
    batch1: Batch,
    batch2: Batch,
    beta: NumberOrTensor = 1,
    alpha: NumberOrTensor = 1,
) -> Tensor:
    """`beta * input`, plus `alpha` times the sum of the products of two batches of matrices."""
    products = batch_product(batch1, batch2, "batch2")
    return accumulated(input, Tensor(products.shape[1:], products.dtype), beta, alpha)


@baddbmm.gradient
@addbmm.gradient
def _(batch1: Value, batch2: Value, beta: float, alpha: float, dout: Value) -> Value:
    dbatch1, dbatch2 = scaled_product_gradients(batch1, batch2, alpha, dout)
    return widened(dout) * beta, dbatch1, dbatch2


@ms.operator(has_function=False)
def cross(input: Numeric, other: Numeric, dim: InitInt = FIRST_OF_THREE) -> Tensor:
    """The cross products of the vectors along `dim`, by default the first dimension of size 3."""
    require_type(other, input.shape, input.dtype, "other")
    if dim == FIRST_OF_THREE:
        require(3 in input.shape, f"'input' needs a dimension of size 3, got shape {input.shape}")
    else:
        require(input.ndim > 0, "'input' must have at least one dimension")
        size = input.shape[axis_of(dim, input.ndim, "dim")]
        require(size == 3, f"'dim' must name a dimension of size 3, got one of size {size}")
    return like(input)


@cross.gradient
def _(input: Value, other: Value, dim: int, dout: Value) -> tuple[Value, Value]:
    return op.cross(other, dout, dim), op.cross(dout, input, dim)


@ms.operator
def trace_ext(input: Annotated[Tensor, Constraint(ranks=(2,))]) -> Tensor:
    """The sum of a matrix's diagonal. Bools and integers add up to int64."""
    return Tensor((), "int64" if input.dtype in ("bool", *INTEGERS) else input.dtype)


@trace_ext.gradient
def _(input: Value, dout: Value) -> Value:
    return op.triu(op.tril_ext(op.broadcast_to(dout, input.shape), 0), 0)


@ms.operator
def matrix_inverse_ext(input: FloatTensor) -> Tensor:
    """The inverse of each square matrix. A singular one is an error."""
    require(input.ndim >= 2, f"'input' must have at least 2 dimensions, got {input.ndim}")
    require(input.shape[-1] == input.shape[-2], f"'input' must be square, got shape {input.shape}")
    return like(input)


@matrix_inverse_ext.gradient
def _(out: Value, dout: Value) -> Value:
    inverse = widened(out)
    right_half = op.batch_mat_mul(widened(dout), inverse, False, True)
    return -op.batch_mat_mul(inverse, right_half, True, False)
