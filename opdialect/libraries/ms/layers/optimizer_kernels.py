"""Steps of optimisers."""

import math
from functools import reduce

import numpy as np

from opdialect.libraries.ms.kernels import kernel
from opdialect.libraries.ms.kernels.arrays import Array, widen
from opdialect.libraries.ms.kernels.numbers import ready_to_scale
from opdialect.model.errors import OperatorError

_HIDES_UNDERFLOW = 1e-12
"""An `eps` of this size swamps any root whose square underflows in float32."""


def _operand(tensor: Array, numbers: tuple[float, ...]) -> Array:
    """At least a vector, in a dtype that can compute with the numbers."""
    return reduce(ready_to_scale, numbers, widen(tensor if tensor.ndim else tensor.reshape(1)))


@kernel
def adamw(
    var: Array,
    m: Array,
    v: Array,
    max_v: Array,
    gradient: Array,
    step: Array,
    lr: float,
    beta1: float,
    beta2: float,
    decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
) -> tuple[Array, Array, Array]:
    count = step.item() + 1
    if not count >= 1:
        raise OperatorError(f"'step' must not be negative, got {step.item()}")
    numbers = (lr, beta1, beta2, decay, eps)
    weights, slope, old_mean, old_square = (
        _operand(each, numbers) for each in (var, gradient, m, v)
    )
    if maximize:
        slope = -slope
    mean = beta1 * old_mean + (1 - beta1) * slope
    square = beta2 * old_square + (1 - beta2) * slope * slope
    root = np.sqrt(square)
    # The step only needs the root, which is in range even where the square is not.
    is_lost = square == np.inf
    if eps < _HIDES_UNDERFLOW:
        is_lost |= square < np.finfo(square.dtype).smallest_normal
    if np.count_nonzero(is_lost):
        np.hypot(np.sqrt(beta2 * old_square), math.sqrt(1 - beta2) * slope, root, where=is_lost)
    m[...], v[...] = mean, square
    if amsgrad:
        old_maximum = widen(max_v)
        np.maximum(root, np.sqrt(old_maximum), out=root)
        max_v[...] = np.maximum(old_maximum, square)
    spread = root / math.sqrt(1 - beta2**count) + eps
    var[...] = weights * (1 - lr * decay) - mean / spread * (lr / (1 - beta1**count))
    return var, m, v
