"""Operators of every kind that PyTorch has to be told about."""

from typing import Annotated, Literal

import numpy as np
import torch

import opdialect
from opdialect import Constraint, DType, FloatTensor, IntTensor, Tensor, broadcast, require

ms = opdialect.load("ms").operators
my = opdialect.Dialect("hosted")


@my.operator(dtype_groups=[("x", "gate")])
def leaky_gate(x: FloatTensor, gate: FloatTensor | float, slope: float = 0.1) -> Tensor:
    """A NumPy kernel with a gradient rule."""
    require(slope >= 0, f"'slope' must not be negative, got {slope}")
    return Tensor(broadcast(x.shape, gate.shape), x.dtype)


@leaky_gate.kernel
def _(x, gate, slope):
    return (x * np.where(gate > 0, gate, gate * slope)).astype(x.dtype)


@leaky_gate.gradient
def _(x, gate, slope, dout):
    return dout * ms.select(gate > 0, gate, gate * slope), ms.select(
        gate > 0, dout, dout * slope
    ) * x


@my.composite
def rms_norm(x: FloatTensor, gamma: FloatTensor, eps: float = 1e-6) -> Tensor:
    """Only a body."""
    return x * ms.rsqrt(ms.mean_ext(x * x, (-1,), True) + eps) * gamma


@my.composite
def softsign(x: FloatTensor) -> Tensor:
    """A torch kernel, whose gradient comes from the body."""
    return x / (abs(x) + 1)


softsign.kernel(lambda x: torch.nn.functional.softsign(x), host="torch")


@my.composite
def nested(x: FloatTensor, gamma: FloatTensor) -> Tensor:
    return leaky_gate(rms_norm(x, gamma), softsign(x)) + ms.arange(0, x.shape[-1], 1, x.dtype)


@my.operator(inplace="total")
def add_square(total: FloatTensor, x: FloatTensor) -> Tensor:
    require(total.shape == x.shape, f"'x' must have shape {total.shape}, got {x.shape}")
    return total


@add_square.kernel
def _(total, x):
    total *= total
    total += x * x


@add_square.gradient
def _(total, x, dout):
    return 2 * total * dout, 2 * x * dout


@my.operator(writes="cache")
def write_rows(cache: Tensor, rows: Tensor, slots: IntTensor, scale: Tensor | None = None) -> None:
    require(rows.shape[1:] == cache.shape[1:], f"rows of {rows.shape} do not fit {cache.shape}")


@write_rows.kernel
def _(cache, rows, slots, scale):
    cache[slots] = rows if scale is None else rows * scale


@my.operator(view="x")
def even_rows(x: Tensor) -> Tensor:
    return Tensor(((x.shape[0] + 1) // 2, *x.shape[1:]), x.dtype)


even_rows.kernel(lambda x: x[::2])


@even_rows.gradient
def _(x, dout):
    return ms.index_add_ext(ms.zeros_like_ext(x), ms.arange(0, x.shape[0], 2), dout, 0)


@my.composite(view="x")
def first_column(x: Tensor) -> Tensor:
    return x[:, 0]


@my.operator
def scale_each(xs: list[FloatTensor], by: FloatTensor) -> tuple[list[Tensor], Tensor]:
    return xs, Tensor((), "int64")


scale_each.kernel(lambda xs, by: ([x * by for x in xs], np.array(len(xs))))


@scale_each.gradient
def _(xs, by, dout):
    total = ms.zeros_like_ext(by)
    for x, d in zip(xs, dout[0]):  # noqa: B905
        total = total + ms.sum_ext(x * d)
    return [d * by for d in dout[0]], total


@my.operator(differentiable=False)
def resize(
    x: Tensor,
    size: list[int],
    extra: Annotated[int, Constraint(minimum=0)] = 0,
    dtype: DType | None = None,
    mode: Literal["repeat", "zeros"] = "repeat",
) -> Tensor:
    return Tensor((*size[:-1], size[-1] + extra), dtype or x.dtype)


@resize.kernel
def _(x, size, extra, dtype, mode):
    resized = np.resize(x, (*size[:-1], size[-1] + extra)).astype(dtype or x.dtype)
    return resized if mode == "repeat" else np.zeros_like(resized)


@my.operator
def positives(x: Tensor) -> Tensor:
    """No gradient rule, and a size that depends on the data."""
    return Tensor((opdialect.data_dependent(),), x.dtype)


positives.kernel(lambda x: x[x > 0])


@my.operator
def twice(x: Annotated[Tensor, Constraint(dtypes=("float32",))]) -> Tensor:
    return x


twice.kernel(lambda x: x + x)
