"""What is known of a tensor without its data."""

from collections.abc import Sequence
from operator import index
from typing import Any, TypeAlias

from opdialect.model.conversions import dtype_name
from opdialect.model.dtypes import INT64_MAX
from opdialect.model.errors import OperatorError

Shape: TypeAlias = tuple[int | str | None, ...] | None


class TensorSpec:
    """A shape and a dtype.

    A size is an int, None when unknown, or a name or an expression over names such as "n+3".
    The shape is None when the rank is unknown. The dtype is None only for the result of an
    operator that has no shape rule.
    """

    __slots__ = ("key",)
    key: tuple[Shape, str | None]

    def __init__(self, shape: Sequence[int | str | None] | None, dtype: Any) -> None:
        self.key = (
            None if shape is None else _checked(shape),
            None if dtype is None else dtype_name("dtype", dtype),
        )

    @classmethod
    def trusted(cls, shape: Shape, dtype: str | None) -> "TensorSpec":
        """Skips the checks, for values that a shape rule has already made."""
        spec = cls.__new__(cls)
        spec.key = (shape, dtype)
        return spec

    @property
    def shape(self) -> Shape:
        return self.key[0]

    @property
    def dtype(self) -> str | None:
        return self.key[1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"TensorSpec{self.key!r}"


def _checked(shape: Sequence[int | str | None]) -> Shape:
    try:
        sizes = tuple([n if n is None or isinstance(n, str) else index(n) for n in shape])
    except TypeError:
        raise OperatorError(f"a shape holds ints, names and None, got {shape!r}") from None
    for size in sizes:
        if type(size) is int and not 0 <= size <= INT64_MAX:
            raise OperatorError(f"size {size} is out of range; write None for an unknown size")
    return sizes
