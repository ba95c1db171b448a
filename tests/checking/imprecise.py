"""Operators that are right on small tensors of mild values, and wrong in a narrow dtype."""

from typing import Annotated

import numpy as np

import opdialect
from opdialect import Constraint, FloatTensor, IntTensor, Tensor, broadcast, require

imprecise = opdialect.Dialect("imprecise")
op = opdialect.load("ms").operators
Real = Annotated[Tensor, Constraint(dtypes=("float32", "float64"))]
Single = Annotated[Tensor, Constraint(dtypes=("float32",))]
Half = Annotated[Tensor, Constraint(dtypes=("float16",))]


def plant(name, rule, kernel, gradient=None):
    operator = imprecise.operator(rule, name=name, differentiable=gradient is not None)
    operator.kernel(kernel)
    if gradient:
        operator.gradient(gradient)


def in_float64(function):
    def kernel(x, *others):
        return np.asarray(function(x.astype(float), *others)).astype(x.dtype)

    return kernel


def same(x: FloatTensor) -> Tensor:
    return x


def rows(x: FloatTensor) -> Tensor:
    require(x.ndim > 0 and x.size > 0, "'x' must have rows")
    return x


def along(x: FloatTensor, axis: int = 0) -> Tensor:
    require(0 <= axis < x.ndim and x.size > 0, "'x' must have elements along 'axis'")
    return Tensor([n for at, n in enumerate(x.shape) if at != axis], x.dtype)


def down(x: Real) -> Tensor:
    require(x.ndim == 2 and x.size > 0, "'x' must be a matrix")
    return Tensor(x.shape[1:], x.dtype)


def pair(x: FloatTensor, y: FloatTensor) -> Tensor:
    require(x.dtype == y.dtype, "'y' must have the dtype of 'x'")
    return Tensor(broadcast(x.shape, y.shape), x.dtype)


def variance(x, axis):
    def mean(terms):
        return terms.mean(axis, float).astype(np.promote_types(x.dtype, "float32"))

    wide = x.astype(np.promote_types(x.dtype, "float32"))
    return np.asarray(mean(wide * wide) - mean(wide) ** 2).astype(x.dtype)


def half_accumulator(x, axis):
    wide = x.dtype if x.dtype == "float16" else float
    return np.asarray(x.astype(wide).cumsum(axis).take(-1, axis)).astype(x.dtype)


def softmax(x):
    powers = np.exp(x)
    return (powers / powers.sum(-1, float, keepdims=True)).astype(x.dtype)


def half_count(x, axis):
    count = np.array(x.shape[axis], float).astype(x.dtype)
    return np.asarray(x.sum(axis, float) / count).astype(x.dtype)


def late_shortcut(x):
    """Only a very long leading axis is summed in the tensor's own dtype."""
    return x.sum(0, x.dtype if len(x) > 2**20 else float).astype(x.dtype)


plant("variance", along, variance)
plant("half_accumulator", along, half_accumulator)
plant("half_count", along, half_count)
plant("softmax", rows, softmax)
plant("hypot", pair, lambda x, y: np.sqrt(x * x + y * y))
plant("log_of_one_plus", same, lambda x: np.log(x + np.ones_like(x)))
plant("sequential_sum", down, lambda x: x.sum(0))
plant("late_shortcut", down, late_shortcut)
plant("size_switch", same, in_float64(lambda x: np.sin(x) * (1 + 1e-5 * (x.size > 5000))))


def by_exp(x, dout):
    return dout * op.exp(x) / (op.exp(x) + 1)


def by_square(x, y, dout):
    return dout / y, -dout * x / (y * y)


def by_result(x, y, out, dout):
    return dout * op.exp(x - out), dout * op.exp(y - out)


plant("softplus_gradient", same, in_float64(lambda x: np.logaddexp(x, 0)), by_exp)
plant("quotient_gradient", pair, np.divide, by_square)
plant("logaddexp_gradient", pair, np.logaddexp, by_result)


def counted(x: Annotated[FloatTensor, Constraint(ranks=(1,))], index: IntTensor) -> Tensor:
    require(index.shape == x.shape, "'index' must have the shape of 'x'")
    return Tensor((4,), x.dtype)


def bins(x, index):
    require(((index >= 0) & (index < 4)).all(), "'index' is out of range")
    totals = np.zeros(4, x.dtype)
    np.add.at(totals, index.astype(int), x)
    return totals


plant("repeated_index", counted, bins)


def scaled(x: FloatTensor, factor: float) -> Tensor:
    return x


def below(x: IntTensor, limit: int) -> Tensor:
    return Tensor(x.shape, "bool")


plant("half_factor", scaled, lambda x, factor: x * np.array(factor).astype(x.dtype))
plant("wrapped_limit", below, lambda x, limit: x < np.array(limit).astype(x.dtype))


def single_pair(x: Single, y: Single) -> Tensor:
    return Tensor(broadcast(x.shape, y.shape), "float32")


def half(x: Half) -> Tensor:
    return x


plant("hypot_of_float32_only", single_pair, lambda x, y: np.sqrt(x * x + y * y))
plant("gradient_of_float16_only", half, in_float64(lambda x: np.logaddexp(x, 0)), by_exp)
