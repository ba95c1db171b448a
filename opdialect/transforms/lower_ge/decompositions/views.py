"""Indexing and views."""

from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

from opdialect.dialects.ge.conversions import constant, rank, static_shape
from opdialect.dialects.ge.settings import data_type
from opdialect.model.errors import OperatorError
from opdialect.model.spec import TensorSpec
from opdialect.transforms.functionalize.layouts import is_static
from opdialect.transforms.lower_ge.calls import Call
from opdialect.transforms.lower_ge.decompositions.common import (
    Ints,
    decomposes,
    known_size,
    require_only,
    reshaped,
)
from opdialect.transforms.lower_ge.graph import Tensor, resized


@decomposes("embedding")
def _embedding(call: Call, indices: Tensor, weight: Tensor, *arguments: Any) -> Tensor:
    """The other arguments bear only on the gradient, or on the norm that is refused here."""
    require_only("max_norm", call.arguments["max_norm"], None)
    return _gathered(call, weight, indices, 0)


def _gathered(call: Call, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    attributes = {"negative_index_support": True}
    return call.node("GatherV2", None, attributes, x=x, indices=indices, axis=axis)


@decomposes("embedding_dense_backward")
def _embedding_gradient(
    call: Call, _grad: Tensor, _indices: Tensor, rows: Any, padding_row: Any, _scaled: Any
) -> Any:
    """To GE, -1 means no padding row rather than the last."""
    counts_back = isinstance(padding_row, int) and isinstance(rows, int) and padding_row < 0
    return call.adapted(padding_idx=padding_row + rows if counts_back else padding_row)


@decomposes("index_select")
def _index_select(call: Call, x: Tensor, dim: int, index: Tensor) -> Tensor:
    if not rank(x):
        return x
    # GE would drop the axis for an index of rank 0.
    return _gathered(call, x, index if rank(index) else reshaped(call, index, (1,)), dim)


@decomposes("concat")
def _concat(call: Call, tensors: tuple[Tensor, ...], _axis: Any) -> Any:
    """GE joins no fewer than two."""
    return tensors[0] if len(tensors) == 1 else call.adapted()


@decomposes("squeeze")
def _squeeze(call: Call, x: Tensor, axes: Ints | Tensor) -> Any:
    """GE refuses an axis whose size is not 1, where MindSpore keeps it."""
    if isinstance(axes, Tensor) or not axes or (shape := x.shape) is None:
        return call.adapted()
    ones = tuple(at for at in axes if shape and (shape[at] == 1 or type(shape[at]) is not int))
    return call.adapted(axis=ones) if ones else x


@decomposes("transpose_ext")
def _swap_axes(call: Call, x: Tensor, first: int, second: int) -> Tensor:
    order = [*range(rank(x))]
    if len(order) < 2:
        return x
    order[first], order[second] = order[second], order[first]
    return call.node("Transpose", x=x, perm=tuple(order))


@decomposes("t_ext")
def _transpose_matrix(call: Call, x: Tensor) -> Tensor:
    return _swap_axes(call, x, 0, 1)


@decomposes("tile")
def _tile(call: Call, x: Tensor, multiples: Ints | Tensor) -> Any:
    """GE wants one multiple for each axis."""
    count = known_size(multiples, 0) if isinstance(multiples, Tensor) else len(multiples)
    extra = count - rank(x)
    if extra > 0:
        return call.adapted(input=reshaped(call, x, (1,) * extra + (x.shape or ())))
    if not isinstance(multiples, Tensor):
        return call.adapted(dims=(1,) * -extra + multiples)
    if extra:
        raise OperatorError("GE needs 'dims' to be a constant, or to have one entry for each axis")
    return call.adapted()


@decomposes("broadcast_to")
def _broadcast_to(call: Call, _x: Tensor, shape: Ints | Tensor) -> Any:
    """GE does not read -1 as the size that is already there."""
    sizes = shape.plain if isinstance(shape, Tensor) else shape
    has_gap = isinstance(sizes, tuple) and -1 in sizes
    return call.adapted(shape=static_shape(call.result) if has_gap else shape)


@decomposes("expand_as")
def _expand_as(call: Call, x: Tensor, other: Tensor) -> Any:
    if is_static(other.shape):
        return call.adapted()
    sizes = TensorSpec((None if other.shape is None else len(other.shape),), "int64")
    as_int64 = {"dtype": data_type("int64").attribute_number}
    return call.node("BroadcastTo", x=x, shape=call.node("Shape", sizes, as_int64, x=other))


@decomposes("slice_ext")
def _slice(call: Call, x: Tensor, dim: int, start: int, end: int, step: int) -> Tensor:
    return _strided_slice(call, x, dim, start, end, step)


@decomposes("narrow")
def _narrow(call: Call, x: Tensor, dim: int, start: int, length: int) -> Tensor:
    start = start + known_size(x, dim) if start < 0 else start
    return _strided_slice(call, x, dim, start, start + length, 1)


@decomposes("select_ext")
def _select(call: Call, x: Tensor, dim: int, index: int) -> Tensor:
    index = index + known_size(x, dim) if index < 0 else index
    return _strided_slice(call, x, dim, index, index + 1, 1, drops_axis=True)


def _strided_slice(
    call: Call, x: Tensor, dim: int, start: int, end: int, step: int, drops_axis: bool = False
) -> Tensor:
    axis = dim % rank(x)
    whole_axes = (1 << axis) - 1
    masks = {
        "begin_mask": whole_axes,
        "end_mask": whole_axes,
        "shrink_axis_mask": drops_axis << axis,
    }
    begin, stop, strides = (0,) * axis + (start,), (0,) * axis + (end,), (1,) * axis + (step,)
    return call.node("StridedSlice", None, masks, x=x, begin=begin, end=stop, strides=strides)


@decomposes("chunk", "split_tensor", "split_with_size")
def _split(call: Call, x: Tensor, _how: Any, dim: int) -> list[Any]:
    pieces = call.results[0]
    sizes = tuple(known_size(piece, dim) for piece in pieces)
    if 0 in sizes:
        # GE's SplitV gives no empty piece.
        bounds = pairwise(accumulate(sizes, initial=0))
        slices = [
            _strided_slice(replace(call, results=[piece]), x, dim, start, end, 1)
            for piece, (start, end) in zip(pieces, bounds, strict=True)
        ]
        return [slices]
    inputs = {"x": x, "size_splits": sizes, "split_dim": constant(dim, "int32")}
    return [call.node("SplitV", pieces, {"num_split": len(sizes)}, **inputs)]


@decomposes("unstack_ext")
def _unstack(call: Call, x: Tensor, dim: int) -> list[Any]:
    pieces = call.results[0]
    return [call.node("Unpack", pieces, {"num": len(pieces), "axis": dim}, x=x)]


@decomposes("repeat_interleave_int")
def _repeat(call: Call, x: Tensor, repeats: int, dim: int | None, _output_size: Any) -> Tensor:
    shape = static_shape(x)
    axis = len(shape) if dim is None or not shape else dim % len(shape) + 1
    before, after = shape[:axis], shape[axis:]
    spread = reshaped(call, x, (*before, 1, *after))
    multiples = (1,) * len(before) + (repeats,) + (1,) * len(after)
    tiled = call.node("Tile", resized(x, (*before, repeats, *after)), x=spread, multiples=multiples)
    return reshaped(call, tiled, static_shape(call.result))
