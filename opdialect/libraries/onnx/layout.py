"""Operators that reshape, reorder, join or cut tensors."""

import math
from typing import Literal, TypeAlias

from opdialect.api import broadcast, require
from opdialect.libraries.ms.rules import axes_of, existing_axis
from opdialect.libraries.onnx.base import Ints, Value, Values, body, ms

BlockOrder: TypeAlias = Literal["DCR", "CRD"]
"""Whether a channel's number counts the place in the block first (DCR), or last (CRD)."""


@body("Shape", differentiable=False)
def shape_of(data: Value, start: int = 0, end: int | None = None) -> Value:
    sizes = data.shape[start:] if end is None else data.shape[start:end]
    return ms.tuple_to_tensor(sizes, "int64")


@body("Size", differentiable=False)
def size_of(data: Value) -> Value:
    return ms.reshape(ms.tuple_to_tensor((data.size,), "int64"), ())


@body("Reshape", view="data")
def reshape(data: Value, shape: Ints, allowzero: int = 0) -> Value:
    if allowzero:
        return ms.reshape(data, shape)
    require(0 not in shape[data.ndim :], f"'shape' {shape} copies a size that {data.shape} lacks")
    copied = [
        data.shape[axis] if size == 0 else size for axis, size in enumerate(shape[: data.ndim])
    ]
    return ms.reshape(data, (*copied, *shape[data.ndim :]))


@body("Flatten", view="input")
def flatten(input: Value, axis: int) -> Value:
    rank = input.ndim
    require(-rank <= axis <= rank, f"'axis' must be in [{-rank}, {rank}], got {axis}")
    return ms.reshape(input, (math.prod(input.shape[:axis]), math.prod(input.shape[axis:])))


@body("Squeeze", view="data")
def squeeze(data: Value, axes: Ints | None) -> Value:
    if not axes:
        return ms.squeeze(data)
    dropped = [existing_axis(axis, data.ndim, "axes") for axis in axes]
    for axis in dropped:
        require(data.shape[axis] == 1, f"'axes' {axes} must name sizes of 1 in {data.shape}")
    return ms.reshape(data, [size for axis, size in enumerate(data.shape) if axis not in dropped])


@body("Unsqueeze", view="data")
def unsqueeze(data: Value, axes: Ints) -> Value:
    for axis in sorted(axes_of(axes, data.ndim + len(axes), "axes")):
        data = ms.expand_dims(data, axis)
    return data


@body("Transpose", view="data")
def transpose(data: Value, perm: Ints | None) -> Value:
    return data.T if perm is None else ms.transpose(data, perm)


@body("Expand", view="input")
def expand(input: Value, shape: Ints) -> Value:
    for size in shape:
        require(size >= 0, f"'shape' {shape} has a negative size")
    return ms.broadcast_to(input, broadcast(input.shape, shape))


@body("Tile")
def tile(input: Value, repeats: Ints) -> Value:
    require(len(repeats) == input.ndim, f"'repeats' must have {input.ndim} values, got {repeats}")
    return ms.tile(input, repeats)


@body("Trilu")
def triangle(input: Value, k: int | None, upper: int) -> Value:
    diagonal = 0 if k is None else k
    return ms.triu(input, diagonal) if upper else ms.tril_ext(input, diagonal)


@body("DepthToSpace")
def depth_to_space(input: Value, blocksize: int, mode: BlockOrder = "DCR") -> Value:
    _require_blocks(input, blocksize)
    batch, channels, height, width = input.shape
    area = blocksize * blocksize
    require(channels % area == 0, f"{channels} channels do not fill blocks of {area}")
    depth = channels // area
    if mode == "DCR":
        blocks = ms.reshape(input, (batch, blocksize, blocksize, depth, height, width))
        spread = ms.transpose(blocks, (0, 3, 4, 1, 5, 2))
    else:
        blocks = ms.reshape(input, (batch, depth, blocksize, blocksize, height, width))
        spread = ms.transpose(blocks, (0, 1, 4, 2, 5, 3))
    return ms.reshape(spread, (batch, depth, height * blocksize, width * blocksize))


@body("SpaceToDepth")
def space_to_depth(input: Value, blocksize: int, mode: BlockOrder = "DCR") -> Value:
    _require_blocks(input, blocksize)
    batch, depth, height, width = input.shape
    require(
        height % blocksize == 0 and width % blocksize == 0,
        f"'blocksize' {blocksize} must divide the height and the width of {input.shape}",
    )
    rows, columns = height // blocksize, width // blocksize
    blocks = ms.reshape(input, (batch, depth, rows, blocksize, columns, blocksize))
    stacked = ms.transpose(blocks, (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return ms.reshape(stacked, (batch, depth * blocksize * blocksize, rows, columns))


def _require_blocks(input: Value, blocksize: int) -> None:
    require(input.ndim == 4, f"'input' must have rank 4, got {input.shape}")
    require(blocksize > 0, f"'blocksize' must be positive, got {blocksize}")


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
