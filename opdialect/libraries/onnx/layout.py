"""Operators that reshape, reorder, join or cut tensors."""

from opdialect.api import require
from opdialect.libraries.ms.rules import axes_of, existing_axis
from opdialect.libraries.onnx.base import Ints, Value, Values, body, ms


@body("Shape", differentiable=False)
def shape_of(data: Value, start: int = 0, end: int | None = None) -> Value:
    sizes = data.shape[start:] if end is None else data.shape[start:end]
    return ms.tuple_to_tensor(sizes, "int64")


@body("Reshape", view="data")
def reshape(data: Value, shape: Ints, allowzero: int = 0) -> Value:
    if allowzero:
        return ms.reshape(data, shape)
    require(0 not in shape[data.ndim :], f"'shape' {shape} copies a size that {data.shape} lacks")
    copied = [
        data.shape[axis] if size == 0 else size for axis, size in enumerate(shape[: data.ndim])
    ]
    return ms.reshape(data, (*copied, *shape[data.ndim :]))


@body("Unsqueeze", view="data")
def unsqueeze(data: Value, axes: Ints) -> Value:
    for axis in sorted(axes_of(axes, data.ndim + len(axes), "axes")):
        data = ms.expand_dims(data, axis)
    return data


@body("Transpose", view="data")
def transpose(data: Value, perm: Ints | None) -> Value:
    return data.T if perm is None else ms.transpose(data, perm)


@body("Concat")
def concat(inputs: Values, axis: int) -> Value:
    return ms.concat(inputs, axis)


@body("Slice", view="data")
def slice_(
    data: Value, starts: Ints, ends: Ints, axes: Ints | None, steps: Ints | None = None
) -> Value:
    count = len(starts)
    chosen = list(range(count)) if axes is None else axes_of(axes, data.ndim, "axes")
    strides = [1] * count if steps is None else steps
    require(
        len(ends) == count and len(chosen) == count and len(strides) == count,
        "'starts', 'ends', 'axes' and 'steps' must have one length",
    )
    for axis, start, end, step in zip(chosen, starts, ends, strides, strict=True):
        require(step != 0, "'steps' must not hold 0")
        if step > 0:
            data = ms.slice_ext(data, axis, start, end, step)
        else:
            data = _slice_backwards(data, axis, start, end, step)
    return data


def _slice_backwards(data: Value, axis: int, start: int, end: int, step: int) -> Value:
    """Position `i` is `-1 - i` in the reversed tensor. Unlike Python, ONNX clamps `start` to 0."""
    size = data.shape[existing_axis(axis, data.ndim, "axes")]
    first = max(start, -size)
    return ms.slice_ext(ms.reverse_v2(data, (axis,)), axis, -1 - first, -1 - end, -step)


@body("Split", view="input")
def split(
    input: Value, split: Ints | None, axis: int, output_count: int, num_outputs: int | None = None
) -> Values:
    if split is not None:
        return ms.split_with_size(input, split, axis)
    count = output_count if num_outputs is None else num_outputs
    require(count > 0, "it needs an output")
    size = input.shape[existing_axis(axis, input.ndim, "axis")]
    each = (size + count - 1) // count
    return ms.split_with_size(input, [*[each] * (count - 1), size - each * (count - 1)], axis)
