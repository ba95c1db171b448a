"""Operators with one bug each. A name starts with the kind of finding that it must give."""

from typing import Annotated, Literal

import numpy as np

import opdialect
from opdialect import Constraint, FloatTensor, IntTensor, Tensor, broadcast, require

bugs = opdialect.Dialect("bugs")
op = opdialect.load("ms").operators

Positive = Annotated[int, Constraint(minimum=1)]
Vector = Annotated[FloatTensor, Constraint(ranks=(1,))]


def plant(name, rule, kernel, gradient=None, **options):
    operator = bugs.operator(rule, name=name, differentiable=gradient is not None, **options)
    operator.kernel(kernel)
    if gradient:
        operator.gradient(gradient)


def same(x: FloatTensor) -> Tensor:
    return x


def scaled(x: FloatTensor, alpha: float = 1.0) -> Tensor:
    return x


def pair(x: FloatTensor, y: FloatTensor) -> Tensor:
    require(x.dtype == y.dtype, "'y' must have the dtype of 'x'")
    return Tensor(broadcast(x.shape, y.shape), x.dtype)


def twice(x: FloatTensor) -> tuple[Tensor, Tensor]:
    return x, x


def to_scalar(x: Vector) -> Tensor:
    require(x.size > 0, "'x' must not be empty")
    return Tensor((), x.dtype)


def reduced(x: FloatTensor, axes: tuple[int, ...], keep_dims: bool = False) -> Tensor:
    for axis in axes:
        require(0 <= axis < x.ndim, "'axes' is out of range")
    require(len(set(axes)) == len(axes), "'axes' repeats")
    sizes = [1 if at in axes else n for at, n in enumerate(x.shape) if keep_dims or at not in axes]
    return Tensor(sizes, x.dtype)


plant(
    "results_empty_axes",
    reduced,
    lambda x, axes, keep_dims: x.sum(axes or None, keepdims=keep_dims),
)


def pooled(x: Vector, window: Positive, stride: Positive, ceil_mode: bool = False) -> Tensor:
    require(x.shape[0] >= window, "'window' does not fit")
    slack = x.shape[0] - window + (stride - 1 if ceil_mode else 0)
    return Tensor((slack // stride + 1,), x.dtype)


def max_pool(x, window, stride, ceil_mode):
    """No window starts beyond the input, which the rule forgets."""
    last = min(len(x) - window + (stride - 1) * ceil_mode, len(x) - 1)
    return np.array([x[at : at + window].max() for at in range(0, last + 1, stride)], x.dtype)


plant("results_ceil_mode", pooled, max_pool)


def windows(x: Vector, k: Positive, s: Positive) -> Tensor:
    return Tensor(((x.shape[0] - k) // s + 1,), x.dtype)


plant("results_truncation", windows, lambda x, k, s: np.zeros(int((len(x) - k) / s) + 1, x.dtype))


def strided(x: Vector, stride: Annotated[int, Constraint(minimum=0)]) -> Tensor:
    return x


plant("exception_zero_stride", strided, lambda x, stride: np.roll(x, len(x) // stride))


def weighted(x: FloatTensor, w: FloatTensor) -> Tensor:
    return x


plant("exception_scalar_weight", weighted, lambda x, w: np.full_like(x, w.shape[1]))


def along(x: FloatTensor, axis: int) -> Tensor:
    require(-x.ndim <= axis < x.ndim, "'axis' is out of range")
    return Tensor([n for at, n in enumerate(x.shape) if at != axis], x.dtype)


plant("results_negative_axis", along, lambda x, axis: x.sum(axis))


def any_tensor(x: Tensor) -> Tensor:
    return x


plant("results_dtype", any_tensor, np.sqrt)
plant("results_rank_zero", same, lambda x: np.ascontiguousarray(x).copy())
plant("results_size_one", same, lambda x: x.squeeze().copy())
plant("exception_empty", same, lambda x: np.full_like(x, x.max()))


def moded(x: FloatTensor, mode: Literal["up", "down", "near", "zero"] = "up") -> Tensor:
    return x


_ROUNDINGS = {"up": np.ceil, "down": np.floor, "near": np.rint}
plant("exception_enum", moded, lambda x, mode: _ROUNDINGS[mode](x))


def biased(x: FloatTensor, bias: FloatTensor | None = None) -> Tensor:
    return x


plant("exception_absent", biased, lambda x, bias: np.full_like(x, bias.size))


def joined(tensors: tuple[Vector, ...]) -> Tensor:
    return Tensor((sum([each.shape[0] for each in tensors]),), "float32")


plant("exception_empty_list", joined, lambda parts: np.concatenate([p.astype("f") for p in parts]))


def mixed(x: FloatTensor, y: IntTensor) -> Tensor:
    return Tensor(broadcast(x.shape, y.shape), x.dtype)


plant("results_mixed_dtypes", mixed, np.add)


def taken(x: Vector, index: IntTensor) -> Tensor:
    require(x.size > 0, "'x' must not be empty")
    return Tensor(index.shape, x.dtype)


plant("exception_bad_index", taken, lambda x, index: x[index.astype(int)].copy())


def convolved(
    x: Annotated[FloatTensor, Constraint(ranks=(4,))],
    w: FloatTensor,
    dout: FloatTensor,
    groups: Positive = 1,
) -> Tensor:
    require(w.ndim == 4 and w.shape[0] % groups == 0, "'groups' must divide the filters of 'w'")
    require(x.shape[1] == w.shape[1] * groups, "'x' has the wrong channels")
    sizes = [x.shape[at] - w.shape[at] + 1 for at in (2, 3)]
    require(dout.shape == (x.shape[0], w.shape[0], *sizes), "'dout' has the wrong shape")
    return w


plant(
    "results_groups",
    convolved,
    lambda x, w, dout, groups: np.zeros((len(w), x.shape[1], *w.shape[2:]), w.dtype),
)
plant("write_input", same, lambda x: np.negative(x, x).copy())
plant("alias_shortcut", scaled, lambda x, alpha: x if alpha == 1 else x.copy())
plant("alias_results", twice, lambda x: [x.copy()] * 2)
_BUFFERS = {}
plant("alias_buffer", same, lambda x: _BUFFERS.setdefault((x.shape, x.dtype), np.zeros_like(x)))
plant("strides_order", same, lambda x: x.ravel("K").reshape(x.shape).copy())


def lost_write(x):
    x.reshape(-1)[:] = 0


plant("strides_lost_write", same, lost_write, inplace="x")


def picky(x):
    require(x.ndim != 3, "no volumes")
    return x.copy()


plant("refusal_rank", same, picky)
plant("coverage_data", same, lambda x: require(x.sum() == 1234.5, "wrong sum") or x.copy())


def impossible(x: Vector) -> Tensor:
    require(x.size * x.size == 2, "'x' must have an irrational size")
    return x


plant("coverage_calls", impossible, np.copy)
bugs.operator(same, name="coverage_kernel")


def unscaled(dout):
    return dout


def half_of_square(x, dout):
    return dout * x


def slightly_off(x, dout):
    return dout * op.cos(x) * 1.001


def first_only(y, dout):
    return dout * y, None


def first_result_only(dout):
    return dout[0]


def by_division(x, out, dout):
    return dout * out / x


def to_every_maximum(x, out, dout):
    return op.select(op.equal(x, out), dout, 0)


def needs_a_matrix(dout):
    return op.transpose_ext(op.transpose_ext(dout, 0, 1), 0, 1)


def no_leak(x, dout):
    return op.relu_grad(dout, x)


plant("gradient_factor", same, np.square, half_of_square)
plant("gradient_slight", same, np.sin, slightly_off)
plant("gradient_attribute", scaled, lambda x, alpha: (x * alpha).astype(x.dtype), unscaled)
plant("gradient_forgotten_argument", pair, np.multiply, first_only)
plant("gradient_forgotten_result", twice, lambda x: (x.copy(), -x), first_result_only)
plant("gradient_at_zero", to_scalar, np.prod, by_division)
plant("gradient_at_ties", to_scalar, np.max, to_every_maximum)
plant("gradient_past_kink", same, lambda x: np.maximum(x, x / 8).astype(x.dtype), no_leak)
plant("gradient_refused", same, np.copy, needs_a_matrix)
