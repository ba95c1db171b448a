"""The fast Fourier transform."""

import numpy as np

from opdialect.libraries.ms.kernels import kernel
from opdialect.libraries.ms.kernels.arrays import Array, as_dtype


@kernel
def fourier_transform(input: Array, inverse: bool) -> Array:
    samples = np.ascontiguousarray(input, np.float64).view(np.complex128)[..., 0]
    # "forward" puts the scaling on the transform that is not computed here.
    spectrum = np.fft.ifft(samples, norm="forward") if inverse else np.fft.fft(samples)
    parts = np.stack((spectrum.real, spectrum.imag), -1)
    # Which bins an infinity would spoil depends on how the length factors.
    parts[~np.isfinite(samples).all(-1)] = np.nan
    return as_dtype(parts, input.dtype)


@kernel
def complex_to_pairs(input: Array) -> Array:
    return np.stack((np.real(input), np.imag(input)), -1)


@kernel
def pairs_to_complex(input: Array) -> Array:
    return input.copy().view(np.result_type(input, np.complex64)).reshape(input.shape[:-1])
