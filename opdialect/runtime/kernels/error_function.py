"""The error function, its complement and its inverse.

SciPy computes them one element at a time, in float64. On large float32 tensors a ratio of two
polynomials is several times as fast. The coefficients are least-squares fits of the relative error.
"""

from collections.abc import Callable

import numpy as np

from opdialect.runtime.kernels import KERNELS, Kernel
from opdialect.runtime.kernels.common import LARGE, Array
from opdialect.runtime.kernels.elementwise import FLOAT32, formula, in_place, special

Ratio = tuple[tuple[float, ...], tuple[float, ...]]
"""A numerator and a denominator, highest power first. The denominator's leading 1 is left out."""

_ERF: Ratio = (
    (0.0530949385, 7.60440334, 103.768747, 1419.04284, 5172.02936, 30154.3033),
    (31.680675, 406.375878, 3082.48612, 13491.423, 26723.5561),
)
"""erf(x) / x, in x * x, up to the x of 4 where erf rounds to 1."""

_ERFC: Ratio = (
    (0.564196208, 3.93978026, 12.5666379, 21.2605498, 17.1557145),
    (6.98352459, 22.7664809, 41.2440673, 40.6187106, 17.1557144),
)
"""erfc(x) * exp(x * x), from 0 to the x of 10.2 where erfc rounds to 0."""

_ERFINV: Ratio = (
    (1.18958957, -5.32567797, 28.5359591, -69.8098889, 190.059238, -240.663795, 379.762672),
    (-1.20888721, -7.24964285, 102.184286, -271.552664, 428.516184),
)
"""erfinv(x) / x, in sqrt(-log(1 - x * x)), for every float32 between -1 and 1."""


def _horner(value: Array, x: Array, coefficients: tuple[float, ...]) -> Array:
    for coefficient in coefficients:
        value *= x
        value += coefficient
    return value


def _evaluate(ratio: Ratio, x: Array) -> Array:
    numerator, denominator = ratio
    result = _horner(np.full_like(x, numerator[0]), x, numerator[1:])
    result /= _horner(x + denominator[0], x, denominator[1:])
    return result


def _erf(x: Array) -> Array:
    x = x.clip(-4, 4)
    result = _evaluate(_ERF, x * x)
    result *= x
    return result.clip(-1, 1, result)


def _erfc(x: Array) -> Array:
    size = np.absolute(x).clip(0, 10.2)
    result = _evaluate(_ERFC, size)
    size *= -size
    result *= np.exp(size, size)
    # erfc(-x) is 2 - erfc(x).
    result -= (x < 0) * np.float32(2)
    return np.absolute(result, result)


def _erfinv(x: Array) -> Array:
    gap = (1 - x) * (1 + x)
    if not gap.min() > 0:
        return special().erfinv(x)
    result = _evaluate(_ERFINV, np.sqrt(np.absolute(np.log(gap, gap), gap), gap))
    result *= x
    return result


def _fitted_if_large(name: str, fitted: Callable[[Array], Array]) -> Kernel:
    def compute(x: Array) -> Array:
        return fitted(x) if x.size >= LARGE and x.dtype is FLOAT32 else getattr(special(), name)(x)

    return formula(compute)


KERNELS.update(
    erf=_fitted_if_large("erf", _erf),
    erfc=_fitted_if_large("erfc", _erfc),
    erfinv=_fitted_if_large("erfinv", _erfinv),
)
KERNELS["inplace_erfinv"] = in_place(KERNELS["erfinv"])
