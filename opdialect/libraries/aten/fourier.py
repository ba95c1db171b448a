"""Fourier transforms and their windows. In between, a complex number is a pair of floats."""

import math
from typing import Literal, TypeAlias

from opdialect.api import DType, require
from opdialect.libraries.aten.assembly import pad
from opdialect.libraries.aten.base import IntOrInts, Ints, Value, ms, overload
from opdialect.libraries.aten.creation import or_default
from opdialect.libraries.aten.promotion import inexact
from opdialect.libraries.common.fourier import cosine, fitted, real_signal, spectrum_of
from opdialect.libraries.ms.bodies import along, as_dtype, flat, positions, sums_at
from opdialect.libraries.ms.rules import axes_of, require_shape
from opdialect.model.dtypes import COMPLEXES

Norm: TypeAlias = Literal["forward", "backward", "ortho"]

_UNSCALED, _BY_ROOT, _BY_COUNT = 0, 1, 2
"""ATen's numbers for what a transform is divided by."""


def _parts(signal: Value) -> Value:
    """With a last dimension of two parts, or of one if it is real."""
    require(signal.dtype not in ("float16", "bfloat16"), f"it cannot transform {signal.dtype}")
    if signal.dtype in COMPLEXES:
        return ms.complex_to_pairs(signal)
    return ms.expand_dims(inexact(signal), -1)


def _scaled(parts: Value, count: int, normalization: int) -> Value:
    require(0 <= normalization <= 2, f"there is no normalization {normalization}")
    if normalization == _UNSCALED:
        return parts
    return parts / (math.sqrt(count) if normalization == _BY_ROOT else count)


def _along(parts: Value, axis: int, length: int, kind: str, normalization: int) -> Value:
    require(length > 0, f"the length of a transform must be positive, got {length}")
    signal = ms.transpose_ext(parts, axis, -2)
    if kind == "irfft":
        result = real_signal(signal, length) * length
    elif kind == "ifft":
        result = ms.fourier_transform(fitted(signal, length), True)
    else:
        result = spectrum_of(signal, length, 1 if kind == "rfft" else 0)
    return ms.transpose_ext(_scaled(result, length, normalization), axis, -2)


def _transformed(self: Value, dim: Ints, lengths: Ints, kind: str, normalization: int) -> Value:
    """`kind` is that of the last of `dim`, which alone may hold half a spectrum."""
    require(self.ndim > 0 and len(dim) > 0, "it needs a dimension to transform")
    require(len(lengths) == len(dim), f"the lengths {lengths} do not match the dimensions {dim}")
    axes, parts = axes_of(dim, self.ndim, "dim"), _parts(self)
    if kind != "irfft":
        parts = _along(parts, axes[-1], lengths[-1], kind, normalization)
    other_kind = "ifft" if kind in ("ifft", "irfft") else "fft"
    for at in range(len(axes) - 1):
        parts = _along(parts, axes[at], lengths[at], other_kind, normalization)
    if kind == "irfft":
        return _along(parts, axes[-1], lengths[-1], kind, normalization)[..., 0]
    return ms.pairs_to_complex(parts)


def _sizes(self: Value, dim: Ints) -> Ints:
    return tuple([self.shape[axis] for axis in axes_of(dim, self.ndim, "dim")])


@overload("_fft_r2c")
def real_to_complex(self: Value, dim: Ints, normalization: int, onesided: bool) -> Value:
    """The spectrum of a real signal, or its lower half."""
    require(self.dtype not in COMPLEXES, "'self' must be real")
    return _transformed(self, dim, _sizes(self, dim), "rfft" if onesided else "fft", normalization)


@overload("_fft_c2r")
def complex_to_real(self: Value, dim: Ints, normalization: int, last_dim_size: int) -> Value:
    """A real signal, from the lower half of its spectrum."""
    lengths = (*_sizes(self, dim)[:-1], last_dim_size)
    return _transformed(self, dim, lengths, "irfft", normalization)


@overload("_fft_c2c")
def complex_to_complex(self: Value, dim: Ints, normalization: int, forward: bool) -> Value:
    """The transform of a complex signal, or its inverse."""
    return _transformed(self, dim, _sizes(self, dim), "fft" if forward else "ifft", normalization)


def _define_transforms(kind: str, what: str) -> None:
    scaling_norm = "backward" if kind.startswith("i") else "forward"

    @overload(f"fft_{kind}n", doc=f"{what}, over several dimensions.")
    def over_any(
        self: Value,
        s: IntOrInts | None = None,
        dim: IntOrInts | None = None,
        norm: Norm | None = None,
    ) -> Value:
        first = 0 if s is None else self.ndim - len(s)
        require(first >= 0, f"'s' has more values than there are dimensions in {self.shape}")
        axes = tuple(range(first, self.ndim)) if dim is None else dim
        usual = list(_sizes(self, axes))
        if kind == "irfft" and usual:
            usual[-1] = 2 * (usual[-1] - 1)
        if s is not None:
            require(len(s) == len(axes), f"'s' {s} and 'dim' {dim} must have one length")
            usual = [usual[at] if length == -1 else length for at, length in enumerate(s)]
        is_scaled = ("backward" if norm is None else norm) == scaling_norm
        normalization = _BY_ROOT if norm == "ortho" else _BY_COUNT if is_scaled else _UNSCALED
        return _transformed(self, axes, tuple(usual), kind, normalization)

    @overload(f"fft_{kind}2", doc=f"{what}, over two dimensions.")
    def over_two(
        self: Value, s: IntOrInts | None = None, dim: IntOrInts = (-2, -1), norm: Norm | None = None
    ) -> Value:
        return over_any(self, s, dim, norm)

    @overload(f"fft_{kind}", doc=f"{what}, along a dimension.")
    def along_one(
        self: Value, n: int | None = None, dim: int = -1, norm: Norm | None = None
    ) -> Value:
        require(n is None or n > 0, f"'n' must be positive, got {n}")
        return over_any(self, (-1 if n is None else n,), (dim,), norm)


_define_transforms("fft", "The Fourier transform")
_define_transforms("ifft", "The inverse Fourier transform")
_define_transforms("rfft", "The lower half of the spectrum of a real signal")
_define_transforms("irfft", "A real signal from the lower half of its spectrum")


def _centred_window(window: Value | None, win_length: int | None, n_fft: int, dtype: str) -> Value:
    length = n_fft if win_length is None else win_length
    require(0 < length <= n_fft, f"'win_length' must be between 1 and {n_fft}, got {length}")
    require_shape(window, (length,), "window")
    before = (n_fft - length) // 2
    weights = ms.ones((length,), dtype) if window is None else window
    return ms.constant_pad_nd(weights, (before, n_fft - length - before), 0)


def _frame_places(count: int, n_fft: int, hop: int) -> Value:
    return flat(along(positions(count) * hop, 0, 2) + positions(n_fft))


def _hop(hop_length: int | None, n_fft: int) -> int:
    hop = n_fft // 4 if hop_length is None else hop_length
    require(hop > 0, f"'hop_length' must be positive, got {hop}")
    return hop


@overload("stft")
def stft(
    self: Value,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Value | None = None,
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Value:
    """The spectra of overlapping frames of a signal, one frame to a column."""
    require(self.ndim in (1, 2), f"'self' must have rank 1 or 2, got {self.shape}")
    require(not align_to_window, "'align_to_window' is not supported")
    hop, samples = _hop(hop_length, n_fft), self.shape[-1]
    require(0 < n_fft <= samples, f"a frame of {n_fft} does not fit {samples} samples")
    count = (samples - n_fft) // hop + 1
    taken = ms.index_select(self, -1, _frame_places(count, n_fft, hop))
    frames = ms.reshape(taken, (*self.shape[:-1], count, n_fft))
    frames = frames * _centred_window(window, win_length, n_fft, self.dtype)
    is_complex = frames.dtype in COMPLEXES
    require(is_complex or return_complex is not None, "a real signal needs 'return_complex'")
    kind = "rfft" if (not is_complex if onesided is None else onesided) else "fft"
    spectra = _transformed(frames, (-1,), (n_fft,), kind, _BY_ROOT if normalized else _UNSCALED)
    columns = ms.transpose_ext(spectra, -1, -2)
    return columns if return_complex is None or return_complex else ms.complex_to_pairs(columns)


@overload("stft.center")
def centred_stft(
    self: Value,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Value | None = None,
    center: bool = True,
    pad_mode: Literal["constant", "reflect", "replicate", "circular"] = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Value:
    """As `stft`. With `center`, half a frame is added at each end first."""
    if center:
        self = pad(ms.expand_dims(self, 0), (n_fft // 2, n_fft // 2), pad_mode)[0]
    framing = n_fft, hop_length, win_length, window
    return stft(self, *framing, normalized, onesided, return_complex, align_to_window)


@overload("istft")
def istft(
    self: Value,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Value | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Value:
    """The signal whose `stft` is given."""
    require(self.dtype in COMPLEXES and self.ndim in (2, 3), "'self' must hold complex matrices")
    hop, (bins, count) = _hop(hop_length, n_fft), self.shape[-2:]
    is_half = bins != n_fft if onesided is None else onesided
    require(bins == (n_fft // 2 + 1 if is_half else n_fft), f"{bins} bins do not fit 'n_fft'")
    require(not (is_half and return_complex), "half a spectrum gives no complex signal")
    kind, normalization = (
        "ifft" if return_complex else "irfft",
        _BY_ROOT if normalized else _BY_COUNT,
    )
    frames = _transformed(ms.transpose_ext(self, -1, -2), (-1,), (n_fft,), kind, normalization)
    weights = _centred_window(window, win_length, n_fft, frames.dtype)
    places, total = _frame_places(count, n_fft, hop), n_fft + hop * (count - 1)
    sums = sums_at(ms.reshape(frames * weights, (*self.shape[:-2], places.size)), -1, places, total)
    envelope = sums_at(ms.tile(weights * weights, (count,)), 0, places, total)
    start = n_fft // 2 if center else 0
    kept = total - 2 * start if length is None else length
    return ms.constant_pad_nd(sums / envelope, (-start, start + kept - total), 0)


def _define_window(name: str, level: float) -> None:
    @overload(f"{name}_window.periodic", differentiable=False)
    def window(
        window_length: int,
        periodic: bool,
        dtype: DType | None = None,
        layout: str | None = None,
        device: str | None = None,
        pin_memory: bool | None = None,
    ) -> Value:
        """One turn of a raised cosine. A periodic one leaves out the last point."""
        weights = level - (1 - level) * cosine(window_length, int(periodic))
        is_single = ms.fill_scalar((), window_length == 1, "bool")
        return as_dtype(ms.select(is_single, 1.0, weights), or_default(dtype))

    @overload(f"{name}_window", differentiable=False)
    def periodic_window(
        window_length: int,
        dtype: DType | None = None,
        layout: str | None = None,
        device: str | None = None,
        pin_memory: bool | None = None,
    ) -> Value:
        """One turn of a raised cosine, without the last point."""
        return window(window_length, True, dtype)


_define_window("hann", 0.5)
_define_window("hamming", 0.54)
