"""Products of vectors and matrices, from `batch_mat_mul`."""

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import is_exact, positions, rounded_like, scaled, widest
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.layers.linalg import FIRST_OF_THREE

_MILD_FACTOR = 2**16


@op.matmul.body
def _(input: Value, mat2: Value, transpose_a: bool, transpose_b: bool) -> Value:
    return op.batch_mat_mul(input, mat2, transpose_a, transpose_b)


@op.mm_ext.body
@op.bmm_ext.body
def _(input: Value, mat2: Value) -> Value:
    return op.batch_mat_mul(input, mat2)


@op.matmul_ext.body
def _(input: Value, other: Value) -> Value:
    if input.ndim > 1 and other.ndim > 1:
        return op.batch_mat_mul(input, other)
    left = input if input.ndim > 1 else op.expand_dims(input, 0)
    right = other if other.ndim > 1 else op.expand_dims(other, 1)
    shape = input.shape[:-1] if other.ndim == 1 else (*other.shape[:-2], other.shape[-1])
    return op.reshape(op.batch_mat_mul(left, right), shape)


@op.mv.body
def _(input: Value, vec: Value) -> Value:
    return input @ vec


@op.dot.body
def _(input: Value, other: Value) -> Value:
    return input @ other


@op.outer.body
def _(input: Value, vec2: Value) -> Value:
    return op.expand_dims(input, 1) * vec2


@op.dense.body
def _(input: Value, weight: Value, bias: Value) -> Value:
    if bias is None:
        return input @ weight.T
    return rounded_like(widened(input) @ widened(weight).T + bias, input)


def _accumulated(input: Value, left: Value, right: Value, beta: float, alpha: float) -> Value:
    # With an extreme `alpha` the result may fit where the product alone does not.
    is_mild = 1 / _MILD_FACTOR < abs(alpha) < _MILD_FACTOR
    total = widened(left) @ widened(right) if is_mild else widest(left) @ widest(right)
    if alpha != 1:
        total = scaled(total, alpha)
    if beta != 0:
        total = total + (input if beta == 1 else scaled(input, beta))
    return rounded_like(total, input)


@op.addmm.body
def _(input: Value, mat1: Value, mat2: Value, beta: float, alpha: float) -> Value:
    return _accumulated(input, mat1, mat2, beta, alpha)


@op.inplace_addmm.body
def _(input: Value, mat1: Value, mat2: Value, beta: float, alpha: float) -> Value:
    return op.addmm(input, mat1, mat2, beta, alpha)


@op.addmv.body
def _(input: Value, mat: Value, vec: Value, beta: float, alpha: float) -> Value:
    return _accumulated(input, mat, vec, beta, alpha)


@op.baddbmm.body
def _(input: Value, batch1: Value, batch2: Value, beta: float, alpha: float) -> Value:
    return _accumulated(input, batch1, batch2, beta, alpha)


@op.addbmm.body
def _(input: Value, batch1: Value, batch2: Value, beta: float, alpha: float) -> Value:
    count, rows, inner = batch1.shape
    side_by_side = op.reshape(op.transpose_ext(batch1, 0, 1), (rows, count * inner))
    stacked = op.reshape(batch2, (count * inner, batch2.shape[2]))
    return op.addmm(input, side_by_side, stacked, beta, alpha)


@op.cross.body
def _(input: Value, other: Value, dim: int) -> Value:
    axis = (input.shape.index(3) if dim == FIRST_OF_THREE else dim,)
    left, right = widest(input), widest(other)
    products = left * op.roll(right, (-1,), axis) - op.roll(left, (-1,), axis) * right
    return rounded_like(op.roll(products, (-1,), axis), input)


@op.trace_ext.body
def _(input: Value) -> Value:
    steps = positions(min(input.shape))
    return op.sum_ext(input[steps, steps], None, False, "int64" if is_exact(input) else input.dtype)
