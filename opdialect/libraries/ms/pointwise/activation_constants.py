"""Constants that the bodies, kernels and gradient rules of activation functions share."""

import math

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805

GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715 * GELU_LINEAR
GELU_CLOSED, GELU_OPEN = -25, 8
"""Beyond these, the gate of `gelu` is 0 and 1 in every dtype."""

CLOSED = -1000
"""Below this, exp(x) is 0 in every dtype."""
SATURATED = 42
"""Beyond this, x + exp(x) equals exp(x) in float64, and its square still fits in float32."""
