"""Random tensors and dropout, from `uniform_ext`, `randn` and `randint`."""

import math

from opdialect.api import broadcast, promote
from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import as_dtype, packed_bits, unpacked_bits
from opdialect.libraries.ms.creation.limits import mask_bytes
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import statistic_dtype


@op.rand_ext.body
def _(shape: Ints, seed: Value, offset: Value, dtype: str | None) -> Value:
    return op.uniform_ext(op.zeros(shape, dtype), 0, 1, seed, offset)


@op.rand_like_ext.body
def _(tensor: Value, seed: Value, offset: Value, dtype: str | None) -> Value:
    return op.rand_ext(tensor.shape, seed, offset, dtype or tensor.dtype)


@op.inplace_uniform.body
def _(input: Value, from__: float, to: float, seed: Value, offset: Value) -> Value:
    return op.uniform_ext(input, from__, to, seed, offset)


@op.randn_like.body
def _(input: Value, seed: Value, offset: Value, dtype: str | None) -> Value:
    return op.randn(input.shape, seed, offset, dtype or input.dtype)


@op.randint_like.body
def _(input: Value, low: int, high: int, seed: Value, offset: Value, dtype: str | None) -> Value:
    return op.randint(low, high, input.shape, seed, offset, dtype or input.dtype)


def _normal(shape: Ints, dtype: str, mean: Value, std: Value, seed: Value, offset: Value) -> Value:
    """Each of `mean` and `std` is a tensor or a number."""
    draws = op.randn(shape, seed, offset, statistic_dtype(dtype))
    return op.stop_gradient(as_dtype(as_dtype(draws, "float64") * std + mean, dtype))


@op.normal_float_float.body
def _(mean: float, std: float, size: Ints, seed: Value, offset: Value) -> Value:
    return _normal(size, "float32", mean, std, seed, offset)


@op.normal_float_tensor.body
def _(mean: float, std: Value, seed: Value, offset: Value) -> Value:
    return _normal(std.shape, std.dtype, mean, std, seed, offset)


@op.normal_tensor_float.body
def _(mean: Value, std: float, seed: Value, offset: Value) -> Value:
    return _normal(mean.shape, mean.dtype, mean, std, seed, offset)


@op.normal_tensor_tensor.body
def _(mean: Value, std: Value, seed: Value, offset: Value) -> Value:
    shape, dtype = broadcast(mean.shape, std.shape), promote(mean.dtype, std.dtype)
    return _normal(shape, dtype, mean, std, seed, offset)


@op.inplace_normal.body
def _(input: Value, mean: float, std: float, seed: Value, offset: Value) -> Value:
    return _normal(input.shape, input.dtype, mean, std, seed, offset)


@op.bernoulli_ext.body
def _(input: Value, seed: Value, offset: Value) -> Value:
    chances = widened(input)
    return op.cast(op.rand_like_ext(chances, seed, offset) < chances, input.dtype)


def _dropped(input: Value, keep: Value, p: float) -> Value:
    scale = 1 / (1 - p) if p < 1 else 0.0
    is_kept = op.logical_and(op.reshape(keep, input.shape), p < 1)
    return op.select(is_kept, input, 0) * scale


def _kept(count: int, p: float, seed: Value, offset: Value) -> Value:
    return op.rand_ext((count,), seed, offset) >= op.cast(p, "float32")


@op.dropout_gen_mask_ext.body
def _(shape: Ints, p: float, seed: int, offset: int) -> Value:
    count = math.prod(shape)
    keep = _kept(count, p, op.fill_scalar((), seed, "int64"), op.fill_scalar((), offset, "int64"))
    return packed_bits(keep, mask_bytes(count))


@op.dropout_ext.body
def _(input: Value, p: float, seed: Value, offset: Value) -> tuple[Value, Value]:
    keep = _kept(input.size, p, seed, offset)
    return _dropped(input, keep, p), packed_bits(keep, mask_bytes(input.size))


@op.dropout_do_mask_ext.body
@op.dropout_grad_ext.body
def _(input: Value, mask: Value, p: float) -> Value:
    return _dropped(input, unpacked_bits(mask, input.size), p)
