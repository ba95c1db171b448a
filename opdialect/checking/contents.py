"""The arrays of a call: what they hold, and how they lie in memory."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple, TypeAlias, assert_never

import ml_dtypes  # noqa: F401  Makes "bfloat16" a name that NumPy knows.
import numpy as np
from numpy import ndarray
from numpy.random import Generator

from opdialect.checking.calls import Call, map_tensors, retyped, shape_of, shapes_in
from opdialect.model.dtypes import COMPLEXES, FLOATS, UNSIGNED
from opdialect.model.nests import flatten, map_leaves
from opdialect.model.sizes import parse_size, substitute
from opdialect.model.spec import TensorSpec
from opdialect.model.vocabulary import Tensor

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
    sizes = [size for shape in shapes_in(call) for size in shape if size] or [1]

    def array(fill: Fill, tensor: TensorSpec) -> ndarray:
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

    pairs = zip(call, recipe, strict=True)
    return tuple(map_tensors(value, partial(array, fill)) for value, fill in pairs)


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


def arrays_in(value: Any) -> list[ndarray]:
    return [leaf for leaf in flatten(value) if isinstance(leaf, ndarray)]


def map_arrays(value: Any, function: Callable[[ndarray], Any]) -> Any:
    return map_leaves(lambda leaf: function(leaf) if isinstance(leaf, ndarray) else leaf, value)


def have_same_shapes(first: Sequence[Any], second: Sequence[Any]) -> bool:
    return [each.shape for each in arrays_in(first)] == [each.shape for each in arrays_in(second)]


def widened(values: Values, old: Sequence[str], new: str) -> Values:
    """With `new` in place of the dtypes `old`, of arrays and in attributes."""
    values = retyped(values, old, new)
    return map_arrays(values, lambda each: each.astype(new) if each.dtype.name in old else each)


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


def admits(ruled: Any, actual: Any, named_sizes: Mapping[str, int] = {}) -> bool:
    """Whether a result is what a rule says of it. Where the rule gives None, anything will do."""
    if ruled is None:
        return True
    is_tensor = isinstance(actual, ndarray | Tensor)
    if isinstance(ruled, tuple | list):
        if is_tensor or len(actual or ()) != len(ruled):
            return False
        return all(admits(each, actual[at], named_sizes) for at, each in enumerate(ruled))
    if not is_tensor or ruled.dtype not in (None, str(actual.dtype)):
        return False
    if ruled.shape is None:
        return True
    sizes = [substitute(parse_size(n), named_sizes) if type(n) is str else n for n in ruled.shape]
    pairs = zip(sizes, actual.shape, strict=False)
    return len(sizes) == actual.ndim and all(size in (None, exact) for size, exact in pairs)
