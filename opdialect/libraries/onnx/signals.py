"""Fourier transforms, their windows, and the mel scale.

The last axis of a signal holds a real part, and may hold an imaginary part after it.
"""

from opdialect.api import DType, require
from opdialect.libraries.common.fourier import cosine, fitted, real_signal, spectrum_of
from opdialect.libraries.ms.bodies import along, as_dtype, floated, positions, rounded_like
from opdialect.libraries.ms.rules import existing_axis, require_shape
from opdialect.libraries.onnx.base import Value, body, ms


def _require_parts(signal: Value, name: str) -> None:
    require(
        signal.ndim >= 2 and 1 <= signal.shape[-1] <= 2,
        f"'{name}' must have an axis of samples and a last size of 1 or 2, got {signal.shape}",
    )


@body("DFT")
def dft(
    input: Value, dft_length: int | None, axis: int | None, inverse: int, onesided: int
) -> Value:
    _require_parts(input, "input")
    at = existing_axis(-2 if axis is None else axis, input.ndim, "axis")
    require(at < input.ndim - 1, "'axis' must not be that of the real and imaginary parts")
    usual = 2 * (input.shape[at] - 1) if inverse and onesided else input.shape[at]
    length = usual if dft_length is None else dft_length
    require(length > 0, f"the length of the transform must be positive, got {length}")
    signal = ms.transpose_ext(floated(input), at, -2)
    if not inverse:
        result = spectrum_of(signal, length, onesided)
    elif onesided:
        result = real_signal(signal, length)
    else:
        result = ms.fourier_transform(fitted(signal, length), True) / length
    return rounded_like(ms.transpose_ext(result, at, -2), input)


@body("STFT")
def stft(
    signal: Value, frame_step: int, window: Value | None, frame_length: int | None, onesided: int
) -> Value:
    if signal.ndim == 2:
        # PyTorch exports a real signal without the axis of its parts.
        signal = ms.expand_dims(signal, 2)
    require(signal.ndim == 3, f"'signal' must have rank 3, got {signal.shape}")
    _require_parts(signal, "signal")
    batch, samples, parts = signal.shape
    usual = samples if window is None else window.size
    length = usual if frame_length is None else frame_length
    require_shape(window, (length,), "window")
    require(frame_step > 0, f"'frame_step' must be positive, got {frame_step}")
    require(0 < length <= samples, f"a frame of {length} does not fit {samples} samples")
    count = (samples - length) // frame_step + 1
    places = along(positions(count) * frame_step, 0, 2) + positions(length)
    taken = ms.index_select(floated(signal), 1, ms.reshape(places, (count * length,)))
    frames = ms.reshape(taken, (batch, count, length, parts))
    if window is not None:
        frames = frames * along(window, 0, 2)
    return rounded_like(spectrum_of(frames, length, onesided), signal)


@body("HannWindow", differentiable=False)
def hann_window(size: int, output_datatype: DType, periodic: int) -> Value:
    return as_dtype(0.5 - 0.5 * cosine(size, periodic), output_datatype)


@body("HammingWindow", differentiable=False)
def hamming_window(
    size: int, output_datatype: DType, periodic: int, alpha: float = 25 / 46, beta: float = 21 / 46
) -> Value:
    return as_dtype(alpha - beta * cosine(size, periodic), output_datatype)


@body("BlackmanWindow", differentiable=False)
def blackman_window(size: int, output_datatype: DType, periodic: int) -> Value:
    window = 0.42 - 0.5 * cosine(size, periodic) + 0.08 * cosine(size, periodic, 2)
    return as_dtype(window, output_datatype)


_MEL_CORNER = 700.0
"""In hertz. The mel scale is proportional to the logarithm of `1 + frequency / _MEL_CORNER`."""


@body("MelWeightMatrix", differentiable=False)
def mel_weight_matrix(
    num_mel_bins: int,
    dft_length: int,
    sample_rate: int,
    lower_edge_hertz: Value,
    upper_edge_hertz: Value,
    output_datatype: DType,
) -> Value:
    """Each band is a triangle over three consecutive corners, which are rounded down to bins."""
    require(num_mel_bins >= 0, f"'num_mel_bins' must not be negative, got {num_mel_bins}")
    require(dft_length > 0 and sample_rate > 0, "'dft_length' and 'sample_rate' must be positive")
    low = ms.log1p(ms.cast(ms.reshape(lower_edge_hertz, ()), "float64") / _MEL_CORNER)
    high = ms.log1p(ms.cast(ms.reshape(upper_edge_hertz, ()), "float64") / _MEL_CORNER)
    count = num_mel_bins + 2
    hertz = ms.expm1(low + ms.arange(0, count, 1, "float64") * (high - low) / count) * _MEL_CORNER
    corners = ms.floor(hertz * (dft_length + 1) / sample_rate)
    left, peak, right = [ms.narrow(corners, 0, first, num_mel_bins) for first in range(3)]
    offsets = along(ms.arange(0, dft_length // 2 + 1, 1, "float64"), 0, 2) - peak
    widths = ms.clamp_scalar(ms.select(offsets < 0, peak - left, right - peak), 1, None)
    return as_dtype(ms.relu(1 - abs(offsets) / widths), output_datatype)
