"""The arrays of a call: what they hold, and how they lie in memory."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias, assert_never

import ml_dtypes  # noqa: F401  Makes "bfloat16" a name that NumPy knows.
import numpy as np
from numpy import ndarray
from numpy.random import Generator

from opdialect.checking.calls import Call, map_tensors, shape_of, tensors_in
from opdialect.model.dtypes import COMPLEXES, FLOATS, UNSIGNED
from opdialect.model.spec import TensorSpec

Values: TypeAlias = tuple[Any, ...]
"""A `Call` with an array in place of each `TensorSpec`."""

DECIMALS = 4
"""Floats are drawn to this many places, so that a printed call is short and still exact."""


class Fill(Enum):
    """A definition says nothing of contents, so each domain that kernels often need is tried."""

    ANY = auto()
    """Floats and ints of both signs."""
    UNIT = auto()
    """Probabilities, and indices into one of the call's dimensions."""
    ABOVE_ONE = auto()
    TIED = auto()
    """Whole floats with ties and zeros, and signed indices that fit every dimension."""
    RISING = auto()
    """Sorted floats, and ints that count along the last dimension."""
    SMALL = auto()
    """Floats between -1 and 1, and int zeros."""
    DEFINITE = auto()
    """Positive definite matrices where the shape allows, and int ones."""
    SPECIAL = auto()
    """Infinities and NaN among the floats."""


Recipe: TypeAlias = tuple[Fill, ...]
"""One for each argument."""


def filled(call: Call, recipe: Recipe, generator: Generator) -> Values:
    sizes = [size for tensor in tensors_in(call) for size in shape_of(tensor) if size] or [1]

    def array(tensor: TensorSpec, fill: Fill) -> ndarray:
        shape, dtype = shape_of(tensor), tensor.dtype
        if dtype in FLOATS or dtype in COMPLEXES:
            numbers = np.asarray(_floats(shape, fill, generator).round(DECIMALS), dtype)
            if dtype in COMPLEXES:
                numbers.imag = _floats(shape, fill, generator).round(DECIMALS)
            return numbers
        if dtype == "bool":
            return np.asarray(generator.random(shape) < generator.random())
        whole = _ints(shape, fill, sizes, generator)
        return np.asarray(abs(whole) if dtype in UNSIGNED else whole).astype(dtype)

    return tuple(
        [
            map_tensors(value, lambda tensor, fill=fill: array(tensor, fill))
            for value, fill in zip(call, recipe, strict=True)
        ]
    )


def _floats(shape: tuple[int, ...], fill: Fill, generator: Generator) -> ndarray:
    unit = 0.05 + 0.9 * generator.random(shape)
    match fill:
        case Fill.ANY:
            return generator.normal(0, 2, shape)
        case Fill.UNIT:
            return unit
        case Fill.ABOVE_ONE:
            return 1 + 3 * unit
        case Fill.TIED:
            return np.round(5 * unit) - 2
        case Fill.RISING:
            return np.sort(unit) if shape else unit
        case Fill.SMALL:
            return 2 * unit - 1
        case Fill.DEFINITE:
            if len(shape) < 2 or shape[-1] != shape[-2]:
                return unit
            return unit @ unit.swapaxes(-1, -2) + np.eye(shape[-1])
        case Fill.SPECIAL:
            return generator.choice(np.array([np.nan, np.inf, -np.inf, 0, 0.5, -2, 100]), shape)
        case _:
            assert_never(fill)


def _ints(shape: tuple[int, ...], fill: Fill, sizes: list[int], generator: Generator) -> ndarray:
    match fill:
        case Fill.ANY | Fill.SPECIAL:
            return generator.integers(-9, 10, shape)
        case Fill.UNIT:
            return generator.integers(0, sizes[generator.integers(len(sizes))], shape)
        case Fill.ABOVE_ONE:
            return generator.integers(1, 4, shape)
        case Fill.TIED:
            return generator.integers(-min(sizes), min(sizes), shape)
        case Fill.RISING:
            return np.zeros(shape, int) + (np.arange(shape[-1]) if shape else 0)
        case Fill.SMALL:
            return np.zeros(shape, int)
        case Fill.DEFINITE:
            return np.ones(shape, int)
        case _:
            assert_never(fill)


class Layout(NamedTuple):
    """A way to copy an array of rank 1 or more."""

    arrange: Callable[[ndarray], ndarray]
    template: str
    """The same in Python source."""


CONTIGUOUS = Layout(ndarray.copy, "{}")
STRIDED = (
    Layout(lambda array: array.copy("F"), '{}.copy("F")'),
    Layout(lambda array: array.repeat(2, -1)[..., ::2], "{}.repeat(2, -1)[..., ::2]"),
    Layout(lambda array: np.flip(np.flip(array).copy()), "np.flip(np.flip({}).copy())"),
)


def arrays_in(value: Any) -> Iterator[ndarray]:
    if isinstance(value, ndarray):
        yield value
    elif isinstance(value, tuple | list):
        for member in value:
            yield from arrays_in(member)


def map_arrays(value: Any, function: Callable[[ndarray], Any]) -> Any:
    if type(value) is tuple:
        return tuple([map_arrays(member, function) for member in value])
    return function(value) if isinstance(value, ndarray) else value


def copied(values: Values, layout: Layout = CONTIGUOUS) -> Values:
    return map_arrays(values, lambda array: layout.arrange(array) if array.ndim else array.copy())


_TOLERANCES = {"float16": 1e-2, "bfloat16": 6e-2, "float32": 1e-3, "complex64": 1e-3}


def tolerance_of(arrays: Sequence[ndarray]) -> float:
    """How far two right answers may differ, given the arrays that went in and came out."""
    return max([_TOLERANCES.get(array.dtype.name, 1e-7) for array in arrays], default=0)


def are_close(first: ndarray, second: ndarray, tolerance: float) -> bool:
    """Relative to the largest element, since a sum in another order may cancel differently."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    if first.tobytes() == second.tobytes():
        return True
    if first.dtype.kind in "biu":
        return False
    first, second = first.astype(np.complex128), second.astype(np.complex128)
    is_finite = np.isfinite(first)
    scale = abs(first[is_finite]).max(initial=1)
    is_alike = np.where(is_finite, abs(first - second) <= tolerance * scale, ~np.isfinite(second))
    return bool(is_alike.all())
