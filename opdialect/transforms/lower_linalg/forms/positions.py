"""Tensors of positions, which gathers and scatters share: checking them, and numbering them."""

from collections.abc import Callable, Sequence
from typing import Any

from opdialect.transforms.lower_linalg.conversions import convert
from opdialect.transforms.lower_linalg.emitter import INDEX
from opdialect.transforms.lower_linalg.scalars import Int, Scalar, clamp, is_unsigned, select
from opdialect.transforms.lower_linalg.tensors import Shape, Tensor, require_none


def checked_positions(index: Tensor, size: Int, name: str) -> Callable[[Scalar], Any]:
    """Refuses an element of `index` that is out of range. A negative one counts from the end.

    The function that it returns makes a position of an element. That is in range even for a bad
    one, since an engine may run ahead of the check.
    """

    def from_start(element: Scalar) -> Any:
        at = convert(element, INDEX)
        return at if is_unsigned(element.dtype) else select(at < 0, at + size, at)

    message = f"bad '{name}': an index is out of range for the size {size}"
    index.emit.once(
        (checked_positions, index.value, size),
        lambda: require_none(
            index, lambda x: (from_start(x) < 0) | (from_start(x) >= size), message
        ),
    )
    return lambda element: clamp(from_start(element), 0, size - 1)


def numbered(position: Sequence[Int], shape: Shape) -> Any:
    """Its place in row-major order."""
    place: Int = 0
    for at, size in zip(position, shape, strict=True):
        place = place * size + at
    return place
