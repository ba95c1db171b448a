"""What is known of a tensor without its data."""

from collections.abc import Iterable, Mapping, Sequence
from operator import index
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeAlias

from opdialect.model.built_in import TYPE_READERS
from opdialect.model.conversions import Unknown, dtype_name, refusal
from opdialect.model.dtypes import INT64_MAX
from opdialect.model.errors import OperatorError
from opdialect.model.limits import RANK
from opdialect.model.size_bounds import Bound, NamedBounds, bounds_for, checked_bounds, tightest

if TYPE_CHECKING:
    from opdialect.model.sizes import Size

Shape: TypeAlias = tuple[int | str | None, ...] | None


class TensorSpec:
    """A shape and a dtype.

    A size is an int, None when unknown, a `Size`, or a name or an expression such as "n+3".
    The shape is None when the rank is unknown. The dtype is None only for the result of an
    operator that has no shape rule.

    `bounds` gives a name its least and greatest value, as in `{"n": (1, 1024)}`. None is no bound.
    """

    __slots__ = ("key", "named_bounds")
    key: tuple[Shape, str | None]
    named_bounds: NamedBounds

    def __init__(
        self,
        shape: "Sequence[int | str | Size | None] | None",
        dtype: Any,
        bounds: Mapping[str, tuple[int | None, int | None]] | None = None,
    ) -> None:
        sizes, carried = (None, ()) if shape is None else _checked(shape)
        self.key = (sizes, None if dtype is None else dtype_name("dtype", dtype))
        given = checked_bounds(bounds, sizes) if bounds else ()
        self.named_bounds = tightest(given + carried) if carried else given

    @staticmethod
    def trusted(shape: Shape, dtype: str | None, bounds: NamedBounds = ()) -> "TensorSpec":
        """Skips the checks, for values that a shape rule has already made."""
        spec = object.__new__(TensorSpec)
        spec.key = (shape, dtype)
        spec.named_bounds = bounds
        return spec

    @classmethod
    def of(cls, value: Any) -> "TensorSpec":
        """Of an SSA value, a tensor type, an array, a torch tensor or a traced tensor."""
        if isinstance(spec := getattr(value, "spec", value), TensorSpec):
            return spec
        package = type(value).__module__.partition(".")[0]
        if package in TYPE_READERS:
            if spec := resolve_name(TYPE_READERS[package])(getattr(value, "type", value)):
                return spec
        elif hasattr(value, "shape") and hasattr(value, "dtype"):
            return cls(value.shape, value.dtype)
        raise refusal("value", "a tensor, or the type of one", value)

    @property
    def shape(self) -> Shape:
        return self.key[0]

    @property
    def dtype(self) -> str | None:
        return self.key[1]

    @property
    def sizes(self) -> "tuple[int | Size, ...] | None":
        """The shape as ints and `Size`s, to compute with."""
        from opdialect.model.unknown_sizes import sizes_of

        return None if self.shape is None else sizes_of(self.shape, self.named_bounds)

    @property
    def bounds(self) -> dict[str, tuple[int, int | None]]:
        return {name: (low, high) for name, low, high in self.named_bounds}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorSpec):
            return False
        return self.key == other.key and self.named_bounds == other.named_bounds

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        bounds = f", bounds={self.bounds}" if self.named_bounds else ""
        return f"TensorSpec({self.shape!r}, {self.dtype!r}{bounds})"


def check_rank(rank: int) -> None:
    """Work on a shape takes more than linear time, and NumPy could not hold such a tensor."""
    if rank > RANK:
        raise OperatorError(f"a tensor has {rank:,} dimensions, and the limit is {RANK}")


def stated_bounds(specs: Iterable[TensorSpec]) -> NamedBounds:
    """The arguments of a function share their names, and so what any of them says of those."""
    return tightest(bound for spec in specs for bound in spec.named_bounds)


def with_bounds(spec: TensorSpec, bounds: NamedBounds) -> TensorSpec:
    return TensorSpec.trusted(*spec.key, bounds_for(spec.shape, spec.named_bounds + bounds))


def _checked(shape: Sequence[Any]) -> tuple[Shape, NamedBounds]:
    """With the bounds that its `Size`s bring along."""
    carried: list[Bound] = []

    def other(size: Any) -> int | str | None:
        if not isinstance(size, Unknown):
            return index(size)
        formula: Any = size
        carried.extend(formula.named_bounds if formula.name else ())
        return formula.name

    try:
        sizes = tuple(
            [n if type(n) is int or n is None or isinstance(n, str) else other(n) for n in shape]
        )
    except (TypeError, AttributeError):
        raise OperatorError(f"a shape holds ints, names and None, got {shape!r}") from None
    for size in sizes:
        if type(size) is int and not 0 <= size <= INT64_MAX:
            raise OperatorError(f"size {size} is out of range; write None for an unknown size")
    return sizes, tuple(carried)
