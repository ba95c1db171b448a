"""Random tensors and dropout, as pure functions of `seed` and `offset`."""

import secrets
import threading
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator

from opdialect.libraries.ms.creation.limits import HIGHEST_WHOLE, mask_bytes
from opdialect.libraries.ms.kernels import KERNELS, kernel
from opdialect.libraries.ms.kernels.arrays import FLOAT32, HALVES, Array, Ints, as_dtype, widen
from opdialect.libraries.ms.kernels.elementwise import ONE, ZERO, in_place, masked, promoted
from opdialect.libraries.ms.kernels.numbers import ready_to_scale
from opdialect.model.errors import OperatorError
from opdialect.model.scalars import FLOAT_FORMATS
from opdialect.runtime.numpy.dtypes import DTYPE_NAMES


class _Local(threading.local):
    def __init__(self) -> None:
        self.generator = Generator(PCG64(0))


_local = _Local()


def _generator(seed: Array, offset: Array) -> Generator:
    """Setting a generator's state is several times as quick as making a new one."""
    digest = blake2b(b"%d %d" % (seed.item(), offset.item()), digest_size=32).digest()
    state, stream = int.from_bytes(digest[:16]), int.from_bytes(digest[16:])
    generator = _local.generator
    generator.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": state, "inc": stream | 1},
        "has_uint32": 0,
        "uinteger": 0,
    }
    return generator


@kernel
def random_seed() -> Array:
    return np.array(secrets.randbits(63), np.int64)


def _drawn_as(dtype: np.dtype[Any]) -> Any:
    return FLOAT32 if dtype in HALVES else dtype


def _uniform(
    shape: Ints, dtype: np.dtype[Any], low: float, high: float, seed: Array, offset: Array
) -> Array:
    draws = _generator(seed, offset).random(shape, _drawn_as(dtype))
    if (low, high) == (0, 1) and dtype not in HALVES:
        return draws
    if high - low > FLOAT_FORMATS[DTYPE_NAMES[dtype]].largest:
        draws = draws * high + (1 - draws) * low
    else:
        draws *= high - low
        draws += low
    # Rounding may reach the excluded end.
    last = np.nextafter(np.array(high, dtype), np.array(low, dtype))
    return np.minimum(as_dtype(draws, dtype), last)


def _normal(
    shape: Ints, dtype: np.dtype[Any], mean: Any, std: Any, seed: Array, offset: Array
) -> Array:
    draws = _generator(seed, offset).standard_normal(shape, _drawn_as(dtype))
    for parameter in (mean, std):
        if not isinstance(parameter, np.ndarray):
            draws = ready_to_scale(draws, parameter)
    draws *= std
    draws += mean
    return as_dtype(draws, dtype)


@kernel
def rand_ext(shape: Ints, seed: Array, offset: Array, dtype: Any) -> Array:
    return _uniform(shape, np.dtype(dtype or FLOAT32), 0, 1, seed, offset)


@kernel
def uniform_ext(tensor: Array, low: float, high: float, seed: Array, offset: Array) -> Array:
    return _uniform(tensor.shape, tensor.dtype, low, high, seed, offset)


@kernel
def randn(shape: Ints, seed: Array, offset: Array, dtype: str | None) -> Array:
    return _normal(shape, np.dtype(dtype or FLOAT32), ZERO, ONE, seed, offset)


@kernel
def normal_float_float(mean: float, std: float, size: Ints, seed: Array, offset: Array) -> Array:
    return _normal(size, FLOAT32, mean, std, seed, offset)


@kernel
def normal_float_tensor(mean: Any, std: Array, seed: Array, offset: Array) -> Array:
    if np.count_nonzero(widen(std) < ZERO):
        raise OperatorError("'std' must not be negative")
    return _normal(std.shape, std.dtype, mean, widen(std), seed, offset)


@kernel
def normal_tensor_float(mean: Array, std: float, seed: Array, offset: Array) -> Array:
    return _normal(mean.shape, mean.dtype, widen(mean), std, seed, offset)


@kernel
def normal_tensor_tensor(mean: Array, std: Array, seed: Array, offset: Array) -> Array:
    mean, std = np.broadcast_arrays(*promoted(mean, std))
    return normal_float_tensor(widen(mean), std, seed, offset)


@kernel
def randint(low: int, high: int, shape: Ints, seed: Array, offset: Array, dtype: Any) -> Array:
    draws = _generator(seed, offset).integers(low, high, shape)
    return draws if dtype is None else as_dtype(draws, np.dtype(dtype))


def _random_like(input: Array, low: int, high: int | None, seed: Array, offset: Array) -> Array:
    high = HIGHEST_WHOLE[DTYPE_NAMES[input.dtype]] + 1 if high is None else high
    return randint(low, high, input.shape, seed, offset, input.dtype)


def _normal_like(input: Array, mean: float, std: float, seed: Array, offset: Array) -> Array:
    return _normal(input.shape, input.dtype, mean, std, seed, offset)


KERNELS.update(
    inplace_uniform=in_place(uniform_ext),
    inplace_random=in_place(_random_like),
    inplace_normal=in_place(_normal_like),
)


@kernel
def randperm_ext(n: int, seed: Array, offset: Array, dtype: str) -> Array:
    return as_dtype(_generator(seed, offset).permutation(n), np.dtype(dtype))


@kernel
def bernoulli_ext(input: Array, seed: Array, offset: Array) -> Array:
    chances = widen(input)
    if chances.size and not 0 <= chances.min() <= chances.max() <= 1:
        raise OperatorError("'input' must hold probabilities, from 0 to 1")
    draws = _generator(seed, offset).random(chances.shape, chances.dtype)
    return (draws < chances).astype(input.dtype)


@kernel
def multinomial_ext(
    input: Array, count: int, replacement: bool, seed: Array, offset: Array
) -> Array:
    weights = input.astype(np.float64).reshape(-1, input.shape[-1])
    heaviest = weights.max(-1, keepdims=True)
    if not ((weights >= 0).all() and (heaviest > 0).all() and np.isfinite(heaviest).all()):
        raise OperatorError("each row of 'input' needs finite weights, none negative, not all zero")
    generator = _generator(seed, offset)
    if replacement:
        cumulative = (weights / heaviest).cumsum(-1)
        picks = _search_rows(cumulative, generator.random((len(weights), count)))
    elif (np.count_nonzero(weights, -1) < count).any():
        raise OperatorError(f"a row of 'input' has fewer than {count} categories of any weight")
    else:
        # A race of exponential clocks finishes in the order of successive draws.
        with np.errstate(divide="ignore"):
            log_times = np.log(generator.standard_exponential(weights.shape)) - np.log(weights)
        picks = log_times.argsort(-1)[:, :count]
    return picks.reshape(*input.shape[:-1], count)


def _search_rows(cumulative: Array, fractions: Array) -> Array:
    """In each row, where those fractions of the total fall."""
    # Complex numbers sort by real part first, which keeps rows apart at no loss of precision.
    rows = np.arange(len(cumulative))[:, None]
    ends = rows + 1j * (cumulative / cumulative[:, -1:])
    return ends.ravel().searchsorted(rows + 1j * fractions, "right") - rows * cumulative.shape[1]


def _dropped(input: Array, keep: Array, p: float) -> Array:
    result = masked(widen(input), keep)
    if p < 1:
        result *= 1 / (1 - p)
    else:
        result.fill(0)
    return as_dtype(result, input.dtype)


@kernel
def dropout_ext(input: Array, p: float, seed: Array, offset: Array) -> tuple[Array, Array]:
    keep = _generator(seed, offset).random(input.size, np.float32) >= p
    mask = np.zeros(mask_bytes(input.size), np.uint8)
    mask[: (input.size + 7) // 8] = np.packbits(keep, bitorder="little")
    return _dropped(input, keep.reshape(input.shape), p), mask


@kernel
def dropout_do_mask_ext(input: Array, mask: Array, p: float) -> Array:
    keep = np.unpackbits(mask, count=input.size, bitorder="little").view(bool)
    return _dropped(input, keep.reshape(input.shape), p)


KERNELS["dropout_grad_ext"] = dropout_do_mask_ext
