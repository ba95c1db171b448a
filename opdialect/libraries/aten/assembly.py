"""Operators that join, repeat, shift or pad tensors."""

from typing import Literal

from opdialect.api import Number, broadcast, promote, require
from opdialect.libraries.aten.base import IntOrInts, Ints, Value, Values, ms, overload
from opdialect.libraries.common.windows import padding_sources
from opdialect.libraries.ms.bodies import along, as_dtype
from opdialect.libraries.ms.rules import existing_axis, require_dtype


@overload("cat", "concat", "concatenate")
def cat(tensors: Values, dim: int = 0) -> Value:
    """Joins tensors along a dimension. An empty vector joins tensors of any rank."""
    require(len(tensors) > 0, "'tensors' must not be empty")
    rank = max([each.ndim for each in tensors])
    if all(each.ndim == rank for each in tensors):
        return ms.concat(tensors, dim)
    dtype = promote(*[each.dtype for each in tensors])
    kept = [each for each in tensors if each.ndim != 1 or each.shape[0] != 0]
    return as_dtype(ms.concat(kept, dim), dtype)


@overload("stack")
def stack(tensors: Values, dim: int = 0) -> Value:
    """Joins tensors of one shape along a new dimension."""
    require(len(tensors) > 0, "'tensors' must not be empty")
    dtype = promote(*[each.dtype for each in tensors])
    return ms.stack_ext([as_dtype(each, dtype) for each in tensors], dim)


@overload("repeat")
def repeat(self: Value, repeats: Ints) -> Value:
    """The whole tensor, repeated along each dimension."""
    require(len(repeats) >= self.ndim, f"'repeats' {repeats} has too few entries for {self.shape}")
    return ms.tile(self, repeats)


@overload("tile")
def tile(self: Value, dims: Ints) -> Value:
    """As `repeat`, but leading dimensions may be left out."""
    return ms.tile(self, dims)


@overload("repeat_interleave.self_int")
def repeat_interleave(
    self: Value, repeats: int, dim: int | None = None, output_size: int | None = None
) -> Value:
    """Each slice along a dimension, repeated."""
    return ms.repeat_interleave_int(self, repeats, dim, output_size)


@overload("flip")
def flip(self: Value, dims: Ints) -> Value:
    """Reverses the order along some dimensions."""
    return ms.reverse_v2(self, dims)


@overload("roll")
def roll(self: Value, shifts: IntOrInts, dims: IntOrInts = ()) -> Value:
    """Shifts the elements round along some dimensions, or in row-major order."""
    return ms.roll(self, shifts, dims) if dims else ms.roll(self, shifts)


@overload("tril", in_place=True)
def tril(self: Value, diagonal: int = 0) -> Value:
    """Zeros above a diagonal of each matrix."""
    return ms.tril_ext(self, diagonal)


@overload("triu", in_place=True)
def triu(self: Value, diagonal: int = 0) -> Value:
    """Zeros below a diagonal of each matrix."""
    return ms.triu(self, diagonal)


@overload("diff")
def diff(
    self: Value,
    n: int = 1,
    dim: int = -1,
    prepend: Value | None = None,
    append: Value | None = None,
) -> Value:
    """The differences of neighbours along a dimension, taken `n` times."""
    axis = existing_axis(dim, self.ndim, "dim")
    require(n >= 0, f"'n' must be at least 0, got {n}")
    if n > 0 and prepend is not None:
        self = ms.concat((prepend, self), axis)
    if n > 0 and append is not None:
        self = ms.concat((self, append), axis)
    for _ in range(n):
        earlier = ms.slice_ext(self, axis, 0, -1, 1)
        later = ms.slice_ext(self, axis, 1, self.shape[axis], 1)
        self = later ^ earlier if self.dtype == "bool" else later - earlier
    return self


@overload("constant_pad_nd")
def constant_pad_nd(self: Value, pad: Ints, value: Number = 0) -> Value:
    """Adds or removes elements at both ends of dimensions, from the last one backwards."""
    return ms.constant_pad_nd(self, pad, value)


def _wrapped(self: Value, pad: Ints) -> Value:
    for at in range(len(pad) // 2):
        size, before, after = self.shape[-1 - at], pad[2 * at], pad[2 * at + 1]
        require(max(before, after) <= size, f"'pad' {pad} wraps round more than once")
        self = ms.index_select(self, -1 - at, padding_sources(size, before, after, "wrap"))
    return self


def _reflected(self: Value, pad: Ints) -> Value:
    if len(pad) == 2:
        return ms.reflection_pad_1d(self, pad)
    return ms.reflection_pad_2d(self, pad) if len(pad) == 4 else ms.reflection_pad_3d(self, pad)


def _replicated(self: Value, pad: Ints) -> Value:
    if len(pad) == 2:
        return ms.replication_pad_1d(self, pad)
    return ms.replication_pad_2d(self, pad) if len(pad) == 4 else ms.replication_pad_3d(self, pad)


@overload("pad")
def pad(
    self: Value,
    pad: Ints,
    mode: Literal["constant", "reflect", "replicate", "circular"] = "constant",
    value: float | None = None,
) -> Value:
    """As `constant_pad_nd`, or with elements of the tensor itself."""
    if mode == "constant":
        return ms.constant_pad_nd(self, pad, 0.0 if value is None else value)
    require(value is None or value == 0, f"the mode '{mode}' takes no 'value'")
    require(len(pad) in (2, 4, 6), f"'pad' must have 2, 4 or 6 entries, got {pad}")
    if mode == "circular":
        return _wrapped(self, pad)
    return _reflected(self, pad) if mode == "reflect" else _replicated(self, pad)


def _define_padding(rank: int) -> None:
    reflect = getattr(ms, f"reflection_pad_{rank}d")
    replicate = getattr(ms, f"replication_pad_{rank}d")

    @overload(f"reflection_pad{rank}d")
    def reflection_pad(self: Value, padding: Ints) -> Value:
        """Pads the last dimensions with their mirror images."""
        return reflect(self, padding)

    @overload(f"replication_pad{rank}d")
    def replication_pad(self: Value, padding: Ints) -> Value:
        """Pads the last dimensions with the elements at their ends."""
        return replicate(self, padding)


for _rank in (1, 2, 3):
    _define_padding(_rank)


def _at_least(tensors: Values, rank: int) -> Values:
    return tuple([ms.reshape(each, broadcast(each.shape, (1,) * rank)) for each in tensors])


@overload("hstack")
def hstack(tensors: Values) -> Value:
    """Joins vectors end to end, and other tensors along dimension 1."""
    require(len(tensors) > 0, "'tensors' must not be empty")
    return cat(_at_least(tensors, 1), 1 if tensors[0].ndim > 1 else 0)


@overload("vstack")
def vstack(tensors: Values) -> Value:
    """Joins tensors along dimension 0. A vector counts as one row."""
    return cat(_at_least(tensors, 2), 0)


@overload("broadcast_tensors")
def broadcast_tensors(tensors: Values) -> Values:
    """Each tensor in the shape that they broadcast to."""
    shape = broadcast(*[each.shape for each in tensors])
    return tuple([ms.broadcast_to(each, shape) for each in tensors])


@overload("meshgrid.indexing")
def meshgrid_in_order(tensors: Values, indexing: Literal["ij", "xy"]) -> Values:
    """The coordinates of all points of a grid. With "xy", the first two dimensions are swapped."""
    require(len(tensors) > 0, "'tensors' must not be empty")
    for each in tensors:
        require(each.ndim <= 1, f"'tensors' must be vectors, got shape {each.shape}")
        require_dtype(each, tensors[0].dtype, "tensors")
    rank = len(tensors)
    axes = [1 - at if indexing == "xy" and rank > 1 and at < 2 else at for at in range(rank)]
    return broadcast_tensors(tuple([along(tensors[at], axes[at], rank) for at in range(rank)]))


@overload("meshgrid")
def meshgrid(tensors: Values) -> Values:
    """The coordinates of all points of a grid."""
    return meshgrid_in_order(tensors, "ij")


@overload("repeat_interleave.self_Tensor")
def repeat_each(
    self: Value, repeats: Value, dim: int | None = None, output_size: int | None = None
) -> Value:
    """Each slice along a dimension, repeated as often as its element of `repeats` says."""
    return ms.repeat_interleave_tensor(self, repeats, dim, output_size)


@overload("repeat_interleave.Tensor", differentiable=False)
def repeated_indices(repeats: Value, output_size: int | None = None) -> Value:
    """Each index of `repeats`, as often as the element there says."""
    require(repeats.ndim == 1, f"'repeats' must have rank 1, got {repeats.shape}")
    return repeat_each(ms.arange(0, repeats.size, 1, repeats.dtype), repeats, 0, output_size)
