"""Kernels of padding."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np

from opdialect.libraries.ms.kernels import KERNELS, kernel
from opdialect.libraries.ms.kernels.arrays import Array, Ints, as_dtype, to_wide
from opdialect.libraries.ms.kernels.numbers import element
from opdialect.libraries.ms.kernels.resampling import Taps, picks, resample

Sources: TypeAlias = Callable[[int, int, int], Array]
"""From a size and the amounts before and after, the position that each padded element copies."""


def _dimensions(shape: Ints, padding: Ints) -> Iterator[tuple[int, int, int]]:
    """The size and the two amounts of each padded dimension, in the order of the shape."""
    sizes = shape[len(shape) - len(padding) // 2 :]
    return zip(sizes, padding[-2::-2], padding[::-2], strict=True)


@kernel
def constant_pad_nd(input: Array, padding: Ints, value: float) -> Array:
    sizes, sources, targets = [], [], []
    for size, before, after in _dimensions(input.shape, padding):
        start = max(-before, 0)
        stop = max(start, size + min(after, 0))
        sizes.append(before + size + after)
        sources.append(slice(start, stop))
        targets.append(slice(start + before, stop + before))
    output = np.empty((*input.shape[: input.ndim - len(sizes)], *sizes), input.dtype)
    output[...] = element("value", value, input.dtype)
    output[(..., *targets)] = input[(..., *sources)]
    return output


@lru_cache(maxsize=64)
def _reflected(size: int, before: int, after: int) -> Array:
    return size - 1 - np.abs(size - 1 - np.abs(np.arange(-before, size + after)))


@lru_cache(maxsize=64)
def _replicated(size: int, before: int, after: int) -> Array:
    return np.arange(-before, size + after).clip(0, size - 1)


def _pad(sources: Sources, input: Array, padding: Ints) -> Array:
    # The last dimension goes first: its elements are copied one by one, the others' in rows.
    for axis, dimension in enumerate(reversed([*_dimensions(input.shape, padding)])):
        input = input.take(sources(*dimension), -1 - axis, mode="clip")
    return input


def _taps(size: int, before: int, after: int, sources: Sources) -> Taps:
    return picks(sources(size, before, after))


def _unpad(sources: Sources, grad: Array, input: Array, padding: Ints) -> Array:
    maps = [(_taps, *dimension, sources) for dimension in _dimensions(input.shape, padding)]
    return as_dtype(resample(to_wide(grad), maps, transposed=True), grad.dtype)


for _kind, _sources in (("reflection", _reflected), ("replication", _replicated)):
    for _rank in (1, 2, 3):
        KERNELS[f"{_kind}_pad_{_rank}d"] = partial(_pad, _sources)
        KERNELS[f"{_kind}_pad_{_rank}d_grad"] = partial(_unpad, _sources)
