"""Views that change nothing, and views of views."""

import math
from typing import Any

from xdsl.ir import SSAValue

from opdialect.libraries.ms.base import op
from opdialect.libraries.ms.patterns import Replacement, Use, known_arguments, made_by
from opdialect.model import sizes
from opdialect.model.dtypes import INT64_MAX
from opdialect.model.sizes import Size
from opdialect.operators.analysis.size_names import shape_of


def _are_sizes(*shapes: Any) -> bool:
    """Whether each has a known length, and holds only ints and formulas."""
    return all(
        isinstance(shape, tuple) and all(isinstance(size, int | Size) for size in shape)
        for shape in shapes
    )


def _asks_for_own_shape(input: Any, shape: Any) -> bool:
    if not _are_sizes(input.shape, shape) or len(shape) != len(input.shape):
        return False
    return all(wanted in (-1, size) for wanted, size in zip(shape, input.shape, strict=True))


@op.reshape.pattern(same_view=True)
@op.broadcast_to.pattern(same_view=True)
def to_own_shape(use: Use) -> Replacement:
    return use.input if _asks_for_own_shape(*known_arguments(use)) else None


@op.reshape.pattern
def reshape_of_reshape(use: Use) -> Replacement:
    """Not the same view: the inner reshape may have to copy where the merged one need not."""
    inner = made_by(use.input, op.reshape, op.squeeze, op.expand_dims, op.flatten_ext)
    if inner is None or not _always_fits(inner):
        return None
    return op.reshape.build(inner.operands[0], use.shape, result_types=use.result_types)


def _always_fits(use: Use) -> bool:
    """Whether no run can refuse this reshape, or whatever else it is that keeps the elements."""
    input, *others = known_arguments(use)
    if not _are_sizes(input.shape):
        return False
    if use.name != "ms.reshape":
        return len(use.operands) == 1  # The verifier has checked axes that are attributes.
    if not _are_sizes(shape := others[0]):
        return False
    count, given = math.prod(input.shape), math.prod([size for size in shape if size != -1])
    if -1 in shape:
        return given != 0 and sizes.exact_quotient(count, given) is not None
    return count == given


@op.broadcast_to.pattern
def broadcast_of_broadcast(use: Use) -> Replacement:
    inner = made_by(use.input, op.broadcast_to)
    if inner is None or isinstance(inner.shape, SSAValue) or isinstance(use.shape, SSAValue):
        return None
    shape = shape_of(inner.input.type)
    if shape is None or not all(isinstance(size, int) for size in shape) or -1 in use.shape:
        return None
    return op.broadcast_to.build(inner.input, use.shape, result_types=use.result_types)


def _permutation(use: Use) -> list[int] | None:
    """None where only a run tells it, or the rank."""
    shape = shape_of(use.input.type)
    if shape is None or len(use.operands) > 1:
        return None
    axes = list(range(len(shape)))
    if use.name == "ms.transpose":
        return [axes[axis] for axis in use.input_perm]
    if axes:
        axes[use.dim0], axes[use.dim1] = axes[use.dim1], axes[use.dim0]
    return axes


@op.transpose.pattern(same_view=True)
@op.transpose_ext.pattern(same_view=True)
def merged_transposes(use: Use) -> Replacement:
    if (axes := _permutation(use)) is None:
        return None
    if axes == sorted(axes):
        return use.input
    inner = made_by(use.input, op.transpose, op.transpose_ext)
    if inner is None or (first := _permutation(inner)) is None:
        return None
    merged = tuple([first[axis] for axis in axes])
    return op.transpose.build(inner.input, merged, result_types=use.result_types)


@op.t_ext.pattern
def transposed_twice(use: Use) -> Replacement:
    inner = made_by(use.input, op.t_ext)
    return inner.input if inner and shape_of(inner.input.type) is not None else None


@op.contiguous.pattern(same_view=True)
def contiguous_twice(use: Use) -> Replacement:
    return use.input if made_by(use.input, op.contiguous) else None


@op.squeeze.pattern(same_view=True)
def squeeze_of_nothing(use: Use) -> Replacement:
    shape = shape_of(use.input.type)
    if shape is None or len(use.operands) > 1:
        return None
    return use.input if all(isinstance(size, int) and size != 1 for size in shape) else None


@op.slice.pattern(same_view=True)
def whole_block(use: Use) -> Replacement:
    input, begin, size = known_arguments(use)
    is_whole = _asks_for_own_shape(input, size) and begin == (0,) * len(size)
    return use.input if is_whole else None


def _length(input: Any, dim: Any) -> "int | Size | None":
    is_known = _are_sizes(input.shape) and isinstance(dim, int)
    return input.shape[dim] if is_known and -len(input.shape) <= dim < len(input.shape) else None


@op.slice_ext.pattern(same_view=True)
def whole_slice(use: Use) -> Replacement:
    input, dim, start, end, step = known_arguments(use)
    if (length := _length(input, dim)) is None or (start, step) != (0, 1):
        return None
    is_past_the_end = isinstance(end, int) and isinstance(length, int) and end > length
    return use.input if end in (length, INT64_MAX) or is_past_the_end else None


@op.narrow.pattern(same_view=True)
def whole_range(use: Use) -> Replacement:
    input, dim, start, length = known_arguments(use)
    return use.input if start == 0 and length == _length(input, dim) else None
