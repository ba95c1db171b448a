"""Fourier transforms of signals whose last axis holds a real part, and maybe an imaginary part."""

import math

from opdialect.api import require
from opdialect.libraries.common.base import Value, ms
from opdialect.libraries.common.windows import padded
from opdialect.libraries.ms.bodies import (
    along,
    as_dtype,
    positions,
)


def fitted(signal: Value, length: int) -> Value:
    """`length` complex samples: the first ones of the signal, and zeros for what it lacks."""
    return padded(signal, [0, 0], [length - signal.shape[-2], 2 - signal.shape[-1]])


def spectrum_of(signal: Value, length: int, onesided: int) -> Value:
    require(not onesided or signal.shape[-1] == 1, "'onesided' needs a real signal")
    spectrum = ms.fourier_transform(fitted(signal, length))
    return ms.narrow(spectrum, -2, 0, length // 2 + 1) if onesided else spectrum


def real_signal(spectrum: Value, length: int) -> Value:
    """From the lower half of its spectrum. A bin with a mirror image stands for both."""
    bins = positions(length)
    shares = as_dtype(2 * bins <= length, spectrum.dtype) + ((bins > 0) & (2 * bins < length))
    signal = ms.fourier_transform(fitted(spectrum, length) * along(shares, 0, 2), True)
    return ms.narrow(signal, -1, 0, 1) / length


def cosine(size: int, periodic: int, harmonic: int = 1) -> Value:
    """It makes `harmonic` turns over a window."""
    require(size >= 0, f"'size' must not be negative, got {size}")
    period = max(size if periodic else size - 1, 1)
    return ms.cos(ms.arange(0, size, 1, "float64") * (harmonic * math.tau / period))
