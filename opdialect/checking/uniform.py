"""Arrays that a short expression gives, so that a call with a million elements can be printed."""

from typing import Any, NamedTuple
from weakref import finalize

import numpy as np
from numpy import ndarray

from opdialect.model.dtypes import FLOATS

_origins: dict[int, tuple["Uniform", int]] = {}
"""The distribution and seed of each living array that `Uniform.array` made, by its identity."""


class Uniform(NamedTuple):
    """Numbers from `low` up to `high`, which is left out unless the two are equal."""

    low: Any
    high: Any

    def array(self, shape: tuple[int, ...], dtype: str, seed: int) -> ndarray:
        if self.low == self.high:
            array = np.full(shape, self.low, dtype)
        else:
            generator = np.random.default_rng(seed)
            draw = generator.uniform if dtype in FLOATS else generator.integers
            array = np.asarray(draw(self.low, self.high, shape)).astype(dtype)
        _origins[id(array)] = self, seed
        finalize(array, _origins.pop, id(array))
        return array


def constant(number: float) -> Uniform:
    return Uniform(number, number)


def origin_of(array: ndarray) -> tuple[Uniform, int] | None:
    return _origins.get(id(array))
