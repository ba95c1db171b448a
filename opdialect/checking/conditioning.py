"""Tells an error that the arguments explain from one that the kernel made.

A kernel is sound if its answer is about that of arguments a few roundings away. So the float64
reference is run again on such arguments, and an error is allowed as far as the reference moves.
That also excuses an element next to a jump, as of `floor`, which some of those runs cross.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from opdialect.checking.contents import Values, arrays_in, map_arrays
from opdialect.checking.trials import limits_of
from opdialect.model.dtypes import FLOATS
from opdialect.model.nests import map_leaves

_TOLERANCES = {"float32": 2**-12, "float16": 2**-6, "bfloat16": 2**-3.5}
"""The error that is always allowed, as a share of a tensor's largest element."""

_NUDGE = 2
"""How far an element of an argument moves, in units of its dtype's epsilon."""
_MARGIN = 6
"""An error may be this many times the largest move of the reference."""
_PATIENCE = 3
"""Pairs of runs in a row that must fail to excuse another element."""
_CANCELLED = 2**-16
"""A reference this much smaller than the answer is a zero that terms cancel to."""

Function: TypeAlias = Callable[[Values], Sequence[ndarray] | None]
"""Gives None for arguments that it refuses."""


class Allowance(NamedTuple):
    dtype: str
    """The coarsest float dtype of the call."""
    unit: float
    """See `Strain.unit`."""
    length: int
    """The most terms that a sum may have."""
    keeps_ties: bool = False
    """Whether the elements of a tensor move together."""


class Miss(NamedTuple):
    """An element that is further from the reference than is allowed."""

    tensor: int
    element: tuple[int, ...]
    got: float
    expected: float


def relative_error(got: ndarray, expected: ndarray) -> float:
    """The largest error as a share of the largest element. NaN if either has no finite value."""
    return float(abs(got.astype(float) - expected).max(initial=0) / abs(expected).max(initial=0))


def _tolerance(allowance: Allowance, size: int) -> float:
    # Among thousands of rows some are freaks, whereas a long sum in half precision fails grossly.
    if allowance.dtype != "float32" and 1 < allowance.length <= size:
        return 0.5
    return _TOLERANCES[allowance.dtype]


class _Suspects:
    """The elements of one tensor whose error is not yet explained."""

    def __init__(self, got: ndarray, expected: ndarray, allowance: Allowance) -> None:
        self.shape = got.shape
        smallest = limits_of(got.dtype.name).smallest if got.dtype.name in FLOATS else 0
        got, expected = got.astype(float).ravel(), expected.astype(float, copy=False).ravel()
        is_judged = np.isfinite(expected)
        scale = abs(expected).max(initial=allowance.unit, where=is_judged)
        allowed = _tolerance(allowance, got.size) * scale + 4 * smallest
        self.at = np.flatnonzero(is_judged & ~(abs(got - expected) <= allowed))
        self.got, self.expected = got[self.at], expected[self.at]
        self._keep(~(np.isfinite(self.got) & (abs(self.expected) <= _CANCELLED * abs(self.got))))

    def excuse(self, moved: ndarray, margin: float, start: ndarray | None = None) -> None:
        """`moved` is where the reference goes from `start`, or else from the expected values."""
        if moved.shape != self.shape or (start is not None and start.shape != self.shape):
            self._keep(np.zeros(self.at.shape, bool))
            return
        before = self.expected if start is None else start.ravel()[self.at]
        move = abs(moved.ravel()[self.at].astype(float) - before)
        error = np.nan_to_num(abs(self.got - self.expected), nan=np.inf, posinf=np.inf)
        self._keep(error > margin * move)

    def _keep(self, is_kept: ndarray) -> None:
        self.at, self.got = self.at[is_kept], self.got[is_kept]
        self.expected = self.expected[is_kept]


def first_miss(
    got: Sequence[ndarray],
    expected: Sequence[ndarray],
    reference: Function,
    arguments: Values,
    allowance: Allowance,
) -> Miss | None:
    """`expected` is what `reference` gives for `arguments`."""
    tensors = [_Suspects(*pair, allowance) for pair in zip(got, expected, strict=True)]
    margin = _MARGIN
    if allowance.dtype == "float32":
        # Rounding errors may add up over a long sum, whereas random nudges mostly cancel.
        margin *= max(4, allowance.length**0.5 / 8)
    generator, idle = np.random.default_rng(0), 0
    while (left := sum(each.at.size for each in tensors)) and idle < _PATIENCE:
        for nearby in _nearby(arguments, allowance, generator):
            moved = reference(nearby)
            if moved is not None and len(moved) != len(tensors):
                return None
            for suspects, array in zip(tensors, moved or (), strict=False):
                suspects.excuse(array, margin)
        still_left = sum(each.at.size for each in tensors)
        idle = 0 if still_left < 0.9 * left else idle + 1
    for one_side, other_side in _across_zero(arguments, allowance) if left else ():
        jumps = zip(tensors, reference(one_side) or (), reference(other_side) or (), strict=False)
        for suspects, start, moved in jumps:
            suspects.excuse(moved, margin, start)
    for position, each in enumerate(tensors):
        if each.at.size:
            worst = np.argmax(abs(each.got - each.expected))
            index = tuple(map(int, np.unravel_index(each.at[worst], each.shape)))
            return Miss(position, index, each.got[worst], each.expected[worst])
    return None


def _across_zero(arguments: Values, allowance: Allowance) -> Iterator[tuple[Values, Values]]:
    """With one tiny tensor just either side of zero. No nudge crosses a jump that lies there.

    In `floor(x + 1)` a tiny `x` vanishes, and with it the side that it was on.
    """

    def scaled(chosen: ndarray, factor: float) -> Values:
        moved = np.asarray(chosen * factor)
        return map_arrays(arguments, lambda each: moved if each is chosen else each)

    tiny = 32 * limits_of(allowance.dtype).epsilon
    for array in arrays_in(arguments):
        if array.dtype.kind == "f" and abs(array).max(initial=0) < tiny:
            yield scaled(array, 2**-16), scaled(array, -(2**-16))


def _nearby(arguments: Values, allowance: Allowance, generator: Generator) -> Iterator[Values]:
    """Two sets of arguments, on opposite sides of the given ones."""
    step, seed = _NUDGE * limits_of(allowance.dtype).epsilon, generator.integers(2**32)

    def nudged(value: Any, step: float, generator: Generator) -> Any:
        if isinstance(value, ndarray) and value.dtype.kind == "f":
            shape = () if allowance.keeps_ties else value.shape
            return np.asarray(value * (1 + step * generator.uniform(-1, 1, shape)), value.dtype)
        # A whole number is exact in any dtype, and may be an exponent or an order.
        if type(value) is float and not value.is_integer():
            return value * (1 + step * generator.uniform(-1, 1))
        return value

    for signed_step in (step, -step):
        yield map_leaves(nudged, arguments, signed_step, np.random.default_rng(seed))
