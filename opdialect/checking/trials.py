"""Calls in a narrow float dtype, with contents that strain it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from math import isfinite, log, sqrt
from typing import NamedTuple

import ml_dtypes
from numpy import ndarray

from opdialect.checking.calls import (
    Call,
    has_dtype,
    is_filled,
    map_tensors,
    retyped,
    shape_of,
)
from opdialect.checking.contents import Values
from opdialect.checking.harness import Harness
from opdialect.checking.uniform import Uniform, constant
from opdialect.model.dtypes import COMPLEXES, FLOATS
from opdialect.model.spec import TensorSpec

NARROW_FLOATS = ("float32", "float16", "bfloat16")

MILD = Uniform(0.1, 0.9)
"""Lies in the domain of most functions."""
SIGNED = Uniform(-1.5, 1.5)
REPEATED_INDEX = constant(0)
INDICES = (Uniform(0, 2), REPEATED_INDEX, constant(1))
"""Contents for int tensors, of which a kernel is likely to take one."""


class Limits(NamedTuple):
    epsilon: float
    largest: float
    smallest: float
    """The step between subnormal numbers."""


@cache
def limits_of(dtype: str) -> Limits:
    info = ml_dtypes.finfo(dtype)
    return Limits(float(info.eps), float(info.max), float(info.smallest_subnormal))


WORDS = {
    "ordinary": "ordinary values",
    "offset": "a large offset",
    "large": "large values",
    "tiny": "tiny values",
    "equal": "equal large values",
}
"""How a message names each strain."""


class Strain(NamedTuple):
    """Contents for float tensors that bring out one kind of fault."""

    name: str
    """A key of `WORDS`."""
    contents: Uniform
    unit: float = 1.0
    """A result this large is not negligible. So an error is, if it is a rounding error of this."""


@cache
def strains_of(dtype: str) -> tuple[Strain, ...]:
    epsilon, largest, _ = limits_of(dtype)
    past_exp = _rounded(3 * log(largest))
    past_square = _rounded(8 * sqrt(largest))
    # Squares of these vanish, and so do these when added to 1.
    tiny, small = _rounded(sqrt(limits_of(dtype).smallest)), _rounded(2 * epsilon)
    offset = offset_of(dtype)
    return (
        Strain("ordinary", MILD),
        Strain("ordinary", Uniform(-4, 4)),
        Strain("offset", offset),
        Strain("offset", Uniform(-offset.high, -offset.low)),
        Strain("large", Uniform(past_exp / 2, past_exp)),
        Strain("large", Uniform(-past_exp, -past_exp / 2)),
        Strain("large", Uniform(-past_exp, past_exp)),
        Strain("large", Uniform(past_square / 4, past_square), 1 / past_square),
        Strain("large", Uniform(-past_square, past_square), 1 / past_square),
        Strain("tiny", Uniform(tiny / 2, tiny), tiny),
        Strain("tiny", Uniform(-tiny, tiny), tiny),
        Strain("tiny", Uniform(-small, small), small),
        # A power of two, so that sums and means of it are exact.
        Strain("equal", constant(-4 / epsilon)),
    )


def offset_of(dtype: str) -> Uniform:
    """Numbers whose spread the dtype holds well, and loses in their squares."""
    middle = round(2 / sqrt(limits_of(dtype).epsilon))
    return Uniform(middle - 1, middle + 1)


def _rounded(number: float) -> float:
    return float(f"{number:.1g}")


@dataclass(frozen=True)
class Trial:
    call: Call
    strain: str
    """What is special about it, for a message."""
    floats: tuple[Uniform, ...]
    """For each argument, what its tensors hold if they are of floats."""
    ints: Uniform = INDICES[0]
    weights: Uniform | None = SIGNED
    """The cotangents. None leaves the gradient out."""
    unit: float = 1.0
    """See `Strain.unit`."""
    length: int = 1
    """That of its long axis."""
    seed: int = 0

    def values(self) -> Values:
        seeds = count(self.seed)

        def array(floats: Uniform, tensor: TensorSpec) -> ndarray:
            contents = floats if tensor.dtype in FLOATS else self.ints
            if tensor.dtype == "bool":
                contents = Uniform(0, 2)
            return contents.array(shape_of(tensor), str(tensor.dtype), next(seeds))

        pairs = zip(self.call, self.floats, strict=True)
        return tuple(map_tensors(value, partial(array, floats)) for value, floats in pairs)


def calls_in(harness: Harness, calls: Iterable[Call], dtype: str) -> Iterator[Call]:
    """The plain calls among `calls`, with their floats made `dtype` as far as that is valid."""
    for call in filter(_is_plain, calls):
        narrow = retyped(call, FLOATS, dtype)
        if not harness.is_valid(narrow):
            narrow = call
        if dtype in narrow or has_dtype(narrow, dtype):
            yield narrow


def _is_plain(call: Call) -> bool:
    """Whether it has elements, and neither complex nor infinite numbers."""
    is_real = not has_dtype(call, *COMPLEXES)
    return is_real and is_filled(call) and all(isfinite(n) for n in call if type(n) is float)


def float_positions(call: Call) -> list[int]:
    """The positions of the arguments that are or hold float tensors."""
    return [position for position, value in enumerate(call) if has_dtype((value,), *FLOATS)]
