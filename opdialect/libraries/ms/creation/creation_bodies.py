"""Filled tensors and patterns, from `fill_scalar` and `arange`."""

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import along, as_dtype, positions


@op.zeros.body
def _(size: Ints, dtype: str | None) -> Value:
    return op.fill_scalar(size, 0, dtype or "float32")


@op.ones.body
def _(shape: Ints, dtype: str | None) -> Value:
    return op.fill_scalar(shape, 1, dtype or "float32")


@op.zeros_like_ext.body
def _(input: Value, dtype: str | None) -> Value:
    return op.zeros(input.shape, dtype or input.dtype)


@op.ones_like_ext.body
def _(input: Value, dtype: str | None) -> Value:
    return op.ones(input.shape, dtype or input.dtype)


@op.new_zeros.body
def _(input: Value, size: Ints, dtype: str | None) -> Value:
    return op.zeros(size, dtype or input.dtype)


@op.new_ones.body
def _(input: Value, size: Ints, dtype: str | None) -> Value:
    return op.ones(size, dtype or input.dtype)


@op.full_like.body
def _(input: Value, fill_value: float, dtype: str | None) -> Value:
    return op.fill_scalar(input.shape, fill_value, dtype)


@op.fill_tensor.body
def _(size: Ints, fill_value: Value, dtype: str | None) -> Value:
    element = as_dtype(op.reshape(fill_value, ()), dtype or fill_value.dtype)
    return op.clone(op.broadcast_to(element, size))


@op.eye.body
def _(n: int, m: int, dtype: str) -> Value:
    return op.cast(op.expand_dims(positions(n), 1) == positions(m), dtype)


@op.one_hot_ext.body
def _(tensor: Value, num_classes: int, on_value: Value, off_value: Value, axis: int) -> Value:
    if num_classes == -1:
        # Only a size can come from a tensor's contents, so the classes count up ones.
        count = op.maximum(op.cast(op.max(tensor), "int64") + 1, 0)
        classes = op.cumsum_ext(op.ones(op.reshape(count, (1,)), "int64"), 0) - 1
    else:
        classes = positions(num_classes)
    is_hot = op.expand_dims(tensor, axis) == along(classes, axis, tensor.ndim + 1)
    return op.select(is_hot, on_value, off_value)
