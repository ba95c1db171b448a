"""Operators without a bug, written as their authors would, with the usual conventions at kinks."""

from typing import Annotated

import numpy as np

import opdialect
from opdialect import Constraint, Tensor, broadcast, require

sound = opdialect.Dialect("sound")
op = opdialect.load("ms").operators
Real = Annotated[Tensor, Constraint(dtypes=("float32", "float64"))]
Single = Annotated[Tensor, Constraint(dtypes=("float32",))]
Half = Annotated[Tensor, Constraint(dtypes=("float16",))]


@sound.operator
def clip(x: Real, low: float = 0.0, high: float = 1.0) -> Tensor:
    require(low <= high, "'low' must not exceed 'high'")
    return x


clip.kernel(np.clip)


@clip.gradient
def _(x, low, high, dout):
    return op.select(op.logical_and(op.greater_equal(x, low), op.less_equal(x, high)), dout, 0)


@sound.operator(dtype_groups=[("x", "y")])
def larger(x: Real, y: Real) -> Tensor:
    return Tensor(broadcast(x.shape, y.shape), x.dtype)


larger.kernel(np.maximum)


@larger.gradient
def _(x, y, dout):
    return op.select(op.greater_equal(x, y), dout, 0), op.select(op.less(x, y), dout, 0)


@sound.operator
def logarithm(x: Single) -> Tensor:
    return x


logarithm.kernel(np.log)


@logarithm.gradient
def _(x, dout):
    return dout / x


@sound.operator
def half_square(x: Half) -> Tensor:
    return x


half_square.kernel(np.square)


@half_square.gradient
def _(x, dout):
    return dout * x * 2


@sound.operator
def coarse_sine(x: Real) -> Tensor:
    return x


coarse_sine.kernel(lambda x: np.sin(x.astype("float32")).astype(x.dtype))


@coarse_sine.gradient
def _(x, dout):
    return dout * op.cos(x)


@sound.operator
def power(x: Real, exponent: float) -> Tensor:
    return x


power.kernel(lambda x, exponent: np.power(x, np.array(exponent, x.dtype)))


@power.gradient
def _(x, exponent, dout):
    return dout * exponent * op.pow_tensor_scalar(x, exponent - 1)
