"""A slice of several dimensions at once."""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, Tensor, require
from opdialect.libraries.ms.base import INTERNAL, Sizes, Value, ms, op

_Bounds: TypeAlias = Annotated[Sizes, Constraint(casts=("list[int]", "tensor"))]
_Steps: TypeAlias = Annotated[_Bounds, Constraint(minimum=1)]


def _sliced(input_x: Value, begin: Sizes, end: Sizes, strides: Sizes) -> Value:
    """In a rule it gives the type, and in a body the view."""
    block = input_x
    for axis, step in enumerate(strides):
        block = op.slice_ext(block, axis, begin[axis], end[axis], step)
    return block


@ms.operator(view="input_x", **INTERNAL)
def inner_strided_slice(input_x: Tensor, begin: _Bounds, end: _Bounds, strides: _Steps) -> Tensor:
    """Python's `begin:end:strides` along each of the leading dimensions."""
    count = len(strides)
    require(input_x.ndim > 0, "'input_x' must not be a scalar")
    require(count <= input_x.ndim, f"'strides' has {count} entries for {input_x.ndim} dimensions")
    for bounds, name in ((begin, "begin"), (end, "end")):
        require(len(bounds) == count, f"'{name}' must be as long as 'strides', got {bounds}")
    return _sliced(input_x, begin, end, strides)


inner_strided_slice.body(_sliced)
