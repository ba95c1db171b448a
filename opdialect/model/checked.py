"""The steps of a shape rule that can fail, as compiled rules call them.

`of` is the tail of the message, which names the arguments that the bad value came from.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

from opdialect.model.dtypes import DTYPES, INT64_MAX, INT64_MIN, KNOWN_DTYPES, SCALAR_DTYPES
from opdialect.model.errors import OperatorError, counted, suggest
from opdialect.model.limits import RULE_STEPS
from opdialect.model.vocabulary import Tensor, broadcast_pair, promote

__all__ = ["OperatorError", "broadcast_pair", "promote"]

_T = TypeVar("_T")

ROUNDINGS: dict[str, Callable[[float], int]] = {
    "trunc": math.trunc,
    "floor": math.floor,
    "ceil": math.ceil,
}


def index_error(index: object, length: object, of: str) -> OperatorError:
    size = counted(length, "element") if isinstance(length, int) else f"{length} elements"
    return OperatorError(f"index {index} is out of range for {size}{of}")


def item(items: tuple[_T, ...], index: int, of: str) -> _T:
    try:
        return items[index]
    except IndexError:
        raise index_error(index, len(items), of) from None


def with_item(items: tuple[_T, ...], index: int, value: _T, of: str) -> tuple[_T, ...]:
    item(items, index, of)
    changed = list(items)
    changed[index] = value
    return tuple(changed)


def divisor(value: _T, of: str) -> _T:
    if value == 0:
        raise OperatorError(f"division by zero{of}")
    return value


def int64(value: int, of: str) -> int:
    if not INT64_MIN <= value <= INT64_MAX:
        raise OperatorError(f"a size is past int64{of}")
    return value


def product(sizes: tuple[int, ...], of: str) -> int:
    if len(sizes) > 64:
        # A huge product takes quadratic time, and 64 factors of 2 or more are already too many.
        factors = sorted(sizes, key=lambda size: (size != 0, abs(size) == 1))
        sizes = (*factors[:64], *(size for size in factors[64:] if size == -1))
    return int64(math.prod(sizes), of)


def nonempty(items: tuple[_T, ...], of: str) -> tuple[_T, ...]:
    if not items:
        raise OperatorError(f"an empty list has no least or greatest element{of}")
    return items


def power(base: float, exponent: float, of: str) -> float:
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        raise OperatorError(f"{base:g} to the power {exponent:g} is no finite float{of}") from None


def rounded(value: float, rounding: str, of: str) -> int:
    if not math.isfinite(value):
        raise OperatorError(f"{value} is no integer{of}")
    return int64(ROUNDINGS[rounding](value), of)


def present(value: _T | None, of: str) -> _T:
    if value is None:
        raise OperatorError(f"a value is needed, but it is None{of}")
    return value


def number_dtype(number: float) -> str:
    return SCALAR_DTYPES[type(number)]


def negative_size(size: object, of: str) -> OperatorError:
    return OperatorError(f"the result would have the negative size {size}{of}")


def known_dtype(dtype: str) -> str:
    if dtype not in KNOWN_DTYPES:
        raise OperatorError(f"'{dtype}' is no dtype{suggest(dtype, DTYPES)}")
    return dtype


def tensor(shape: tuple[Any, ...], dtype: str, of: str) -> Tensor:
    """A size of None depends on the data."""
    for size in shape:
        if size is not None and not 0 <= size <= INT64_MAX:
            raise negative_size(int64(size, of), of)
    return Tensor(shape, dtype if dtype in KNOWN_DTYPES else known_dtype(dtype))


class Budget:
    """Bounds the work of one run of a rule, so that no argument can make it hang."""

    __slots__ = ("left",)

    def __init__(self) -> None:
        self.left = RULE_STEPS

    def spend(self, steps: int) -> None:
        self.left -= max(steps, 0)
        if self.left < 0:
            raise OperatorError(f"the shape rule would loop more than {RULE_STEPS:,} times")

    def range(self, stop: int, start: int = 0, step: int = 1) -> range:
        if step <= 0:
            raise OperatorError(f"a loop's step must be positive, got {step}")
        self.spend(-((start - stop) // step))
        return range(start, stop, step)

    def grown(self, items: tuple[_T, ...]) -> tuple[_T, ...]:
        """Charges for a list that a loop has just lengthened, which copies it."""
        self.spend(len(items) // 256 if len(items) <= RULE_STEPS else len(items))
        return items
