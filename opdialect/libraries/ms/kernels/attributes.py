"""Keeps the value of a float attribute, such as a slope, that a formula uses in float32.

NumPy rounds a Python number to the dtype of the array that it meets. These functions give the array
in float64 where that would change the result.
"""

from functools import lru_cache

import numpy as np

from opdialect.libraries.ms.kernels.common import Array
from opdialect.model.scalars import FLOAT_FORMATS, holds

_SMALLEST = FLOAT_FORMATS["float32"].smallest_normal
_LARGEST = FLOAT_FORMATS["float32"].largest


def ready_to_scale(array: Array, factor: float) -> Array:
    """For a product or a quotient, in which `factor` may round, but not overflow or underflow."""
    if _SMALLEST <= abs(factor) <= _LARGEST or factor == 0:
        return array
    return array.astype(np.float64, copy=False)


def ready_to_compare(array: Array, bound: float) -> Array:
    """For a comparison or a difference, in which `bound` must not round at all."""
    return array if _is_float32(bound) else array.astype(np.float64, copy=False)


@lru_cache(256)
def _is_float32(number: float) -> bool:
    return holds("float32", number)
