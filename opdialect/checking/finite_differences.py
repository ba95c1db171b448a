"""Derivatives by finite differences, which know when they cannot be trusted."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Precision(NamedTuple):
    epsilon: float
    steps: tuple[float, ...]
    """The larger ones serve a kernel that computes in less precision than its arguments have."""
    tolerance: float


_PRECISIONS = {
    "float64": Precision(2**-52, (1e-5, 1e-4, 1e-3, 1e-2), 1e-5),
    "float32": Precision(2**-23, (2e-3, 8e-3, 3e-2), 5e-3),
    "float16": Precision(2**-10, (1 / 32, 1 / 16, 1 / 8), 0.1),
    "bfloat16": Precision(2**-7, (1 / 8, 1 / 4), 0.2),
}
_LARGEST_ERROR = 0.02
"""The share of a derivative by which its two one-sided estimates may differ."""


def precision_of(dtypes: Iterable[str]) -> Precision:
    """The least of those of some float dtypes."""
    return max(_PRECISIONS[dtype] for dtype in dtypes)


class Estimate(NamedTuple):
    derivative: float
    error: float
    is_claimed: bool
    """Whether the claimed derivative lies within the error."""


def estimate(
    change: Callable[[float], float], claimed: float, magnitude: float, precision: Precision
) -> Estimate | None:
    """The derivative at 0 of `change`, which is 0 there and is a sum of terms of `magnitude`.

    None at a kink or a jump, where the two sides disagree, and where rounding drowns the change.
    An estimate contradicts the claim only if a second step size bears it out.
    """
    earlier: list[float] = []
    for step in precision.steps:
        above, below = change(step), change(-step)
        derivative = (above - below) / (2 * step)
        doubt = (abs(above + below) + 2 * precision.epsilon * magnitude) / step
        scale = max(abs(derivative), abs(claimed) if math.isfinite(claimed) else 0, 0.05)
        if not doubt <= max(_LARGEST_ERROR, precision.tolerance) * scale < math.inf:
            continue
        error = doubt + precision.tolerance * scale
        gap = abs(derivative - claimed)
        if gap <= error:
            return Estimate(derivative, error, True)
        if any(abs(derivative - other) <= min(error * 2, gap / 4) for other in earlier):
            is_stairs = claimed == 0 and not _holds_up_close(change, derivative, precision)
            return None if is_stairs else Estimate(derivative, error, False)
        earlier.append(derivative)
    return None


def _holds_up_close(change: Callable[[float], float], slope: float, precision: Precision) -> bool:
    """Fine stairs, such as `floor(x / 0.001)`, have a slope only from afar."""
    step = min(math.sqrt(precision.epsilon), precision.steps[0])
    return abs((change(step) - change(-step)) / (2 * step) - slope) <= abs(slope) / 2
