"""Steps of optimisers."""

import math

import numpy as np

from opdialect.core.errors import OperatorError
from opdialect.runtime.kernels import kernel
from opdialect.runtime.kernels.common import Array, widen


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
    slope = -widen(gradient) if maximize else widen(gradient)
    mean = beta1 * widen(m) + (1 - beta1) * slope
    square = beta2 * widen(v) + (1 - beta2) * slope * slope
    m[...], v[...] = mean, square
    if amsgrad:
        max_v[...] = square = np.maximum(widen(max_v), square)
    spread = np.sqrt(square) / math.sqrt(1 - beta2**count) + eps
    var[...] = widen(var) * (1 - lr * decay) - lr / (1 - beta1**count) * mean / spread
    return var, m, v
