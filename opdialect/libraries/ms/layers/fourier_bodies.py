"""The Fourier transform as a product with its matrix."""

import math

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import along, positions, rounded_like, widest


@op.fourier_transform.body
def _(input: Value, inverse: bool) -> Value:
    length = input.shape[-2]
    turns = along(positions(length), 0, 2) * positions(length) % length
    angles = op.cast(turns, "float64") * ((math.tau if inverse else -math.tau) / length)
    is_finite = op.reduce_all(op.isfinite(input), (-2, -1), True)
    samples = op.select(is_finite, widest(input), math.nan)
    real, imaginary = op.select_ext(samples, -1, 0), op.select_ext(samples, -1, 1)
    times_i = op.stack_ext((-imaginary, real), -1)
    return rounded_like(op.cos(angles) @ samples + op.sin(angles) @ times_i, input)
