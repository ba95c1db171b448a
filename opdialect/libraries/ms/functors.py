"""The shipped shape functors. Each gives what MindSpore's functor of the same purpose does."""

from opdialect.api import Shape, broadcast, functor, require
from opdialect.libraries.ms.rules import axis_of

Pair = tuple[list[int], list[int]]


@functor
def broadcast_gradient_axes(x: Shape, y: Shape, *, shift: int = 0) -> Pair:
    """The axes of `broadcast(x, y)` along which each was stretched, but for its last `shift`."""
    require(shift >= 0, f"'shift' must be at least 0, got {shift}")
    x, y = x[: max(len(x) - shift, 0)], y[: max(len(y) - shift, 0)]
    common = broadcast(x, y)
    return _stretched(x, common), _stretched(y, common)


def _stretched(shape: Shape, common: Shape) -> list[int]:
    padded = (1,) * (len(common) - len(shape)) + shape
    return [axis for axis, size in enumerate(padded) if size != common[axis]]


@functor
def reduced_shape(x: Shape, axes: tuple[int, ...], *, skip_mode: bool = False) -> Pair:
    """The shape of a reduction that keeps its dimensions, and the repeats that undo it.

    No axes means all of them, or with `skip_mode` none. A scalar ignores its axes.
    """
    named = [axis_of(axis, len(x), "axes") for axis in axes if x]
    reduced = [axis in named or not (axes or skip_mode) for axis in range(len(x))]
    kept = [1 if reduced[axis] else x[axis] for axis in range(len(x))]
    return kept, [x[axis] if reduced[axis] else 1 for axis in range(len(x))]


@functor
def inverse_permutation(permutation: tuple[int, ...]) -> list[int]:
    """The permutation that undoes this one, whose entries may count from the end."""
    inverse = [-1] * len(permutation)
    for position, axis in enumerate(permutation):
        source = axis_of(axis, len(permutation), "permutation")
        require(inverse[source] < 0, f"'permutation' repeats an axis: {permutation}")
        inverse[source] = position
    # Spelled out, so that the length is known even where the entries are not.
    return [inverse[axis] for axis in range(len(permutation))]


@functor
def concat_offsets(shapes: tuple[Shape, ...], axis: int) -> list[list[int]]:
    """Where each of the tensors begins in their concatenation."""
    require(len(shapes) > 0, "'shapes' must not be empty")
    rank = len(shapes[0])
    require(rank > 0, "'shapes' must not hold a scalar's")
    axis = axis_of(axis, rank, "axis")
    starts = [0]
    for shape in shapes:
        require(len(shape) == rank, f"'shapes' must have one rank, got {shapes}")
        starts.append(starts[-1] + shape[axis])
    return [[starts[n] if at == axis else 0 for at in range(rank)] for n in range(len(shapes))]


@functor
def tile_gradient_shapes(x: Shape, dims: tuple[int, ...]) -> Pair:
    """The shape of a tiling with each repeat as an axis of its own, and those axes."""
    rank = max(len(x), len(dims))
    sizes, repeats = (1,) * (rank - len(x)) + x, (1,) * (rank - len(dims)) + dims
    split = [sizes[at // 2] if at % 2 else repeats[at // 2] for at in range(2 * rank)]
    return split, [2 * axis for axis in range(rank)]


SHIPPED = {
    each.name: each
    for each in (
        broadcast_gradient_axes,
        reduced_shape,
        inverse_permutation,
        concat_offsets,
        tile_gradient_shapes,
    )
}
for _shipped in SHIPPED.values():
    _shipped.body.is_built_in = True
