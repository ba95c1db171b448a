"""Operators whose errors the arguments explain, or which are as accurate as PyTorch's."""

from typing import Annotated

import numpy as np

import opdialect
from opdialect import Constraint, FloatTensor, Tensor, broadcast, require

precise = opdialect.Dialect("precise")
op = opdialect.load("ms").operators
Real = Annotated[Tensor, Constraint(dtypes=("float16", "float32", "float64"))]
Matrix = Annotated[Tensor, Constraint(dtypes=("float16", "float32", "float64"), ranks=(2,))]
generator = np.random.default_rng(0)


def define(name, rule, kernel, gradient=None):
    operator = precise.operator(rule, name=name, differentiable=gradient is not None)
    operator.kernel(kernel)
    if gradient:
        operator.gradient(gradient)


def same(x: Real) -> Tensor:
    return x


def any_float(x: FloatTensor) -> Tensor:
    return x


def pair(x: Real, y: Real) -> Tensor:
    require(x.dtype == y.dtype, "'y' must have the dtype of 'x'")
    return Tensor(broadcast(x.shape, y.shape), x.dtype)


def rows(x: Real) -> Tensor:
    require(x.ndim > 0 and x.size > 0, "'x' must have rows")
    return x


def whole(x: Real) -> Tensor:
    require(x.size > 0, "'x' must not be empty")
    return Tensor((), x.dtype)


def tanh_slope(out, dout):
    return dout * (1 - out * out)


def sigmoid_slope(out, dout):
    return dout * out * (1 - out)


def product_slopes(x, y, dout):
    return dout * y, dout * x


def softmax_slope(out, dout):
    return out * (dout - op.sum_ext(dout * out, (-1,), True))


define("tanh", any_float, np.tanh, tanh_slope)
define("sigmoid", same, lambda x: (1 / (1 + np.exp(-x))).astype(x.dtype), sigmoid_slope)
define("silu", same, lambda x: (x / (1 + np.exp(-x))).astype(x.dtype))
define("gelu", same, lambda x: (x / 2 * (1 + np.tanh(0.8 * (x + 0.045 * x**3)))).astype(x.dtype))
define("tan", any_float, np.tan)
define("product", pair, np.multiply, product_slopes)
define("difference_of_squares", pair, lambda x, y: (x - y) * (x + y))
define("hypot", pair, np.hypot)
define("floor_of_next", same, lambda x: np.floor(x + 1).astype(x.dtype))
define("floor_of_quotient", pair, lambda x, y: np.floor(x / y))
define("remainder", pair, np.mod)
define("tenths", same, lambda x: (np.rint(x * 10) / 10).astype(x.dtype))
define("noise", same, lambda x: (x * generator.random(x.shape)).astype(x.dtype))


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return (powers / powers.sum(-1, float, keepdims=True)).astype(x.dtype)


define("softmax", rows, softmax, softmax_slope)
define("mean", whole, np.mean)
define("variance", whole, lambda x: x.var(dtype=float).astype(x.dtype))
define("running_sum", rows, lambda x: x.cumsum(-1, float).astype(x.dtype))


def seeded(x: Annotated[Tensor, Constraint(dtypes=("float32", "float64"))], seed: int) -> Tensor:
    return x


define("seeded", seeded, lambda x, seed: np.random.default_rng(abs(seed)).random(x.shape, x.dtype))


def leaky(x: Real, slope: float = 0.01) -> Tensor:
    return x


define("leaky", leaky, lambda x, slope: np.where(x > 0, x, x * slope).astype(x.dtype))


def product_of(a: Matrix, b: Matrix) -> Tensor:
    require(a.shape[1] == b.shape[0] and a.dtype == b.dtype, "'a' and 'b' do not fit")
    return Tensor((a.shape[0], b.shape[1]), a.dtype)


def matmul_slopes(a, b, dout):
    return op.mm_ext(dout, op.t_ext(b)), op.mm_ext(op.t_ext(a), dout)


define("matmul", product_of, np.matmul, matmul_slopes)
