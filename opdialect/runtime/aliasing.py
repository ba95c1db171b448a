"""Where arrays share memory, so that a write through one reaches the gradients of the others."""

from typing import Any

import numpy as np
from numpy import ndarray

_WORTH_SHARING = 4096


class Snapshots:
    """Copies of arrays. A large one is copied once, for as long as it stays the same."""

    def __init__(self) -> None:
        self._copies: dict[tuple[int, np.dtype[Any]], ndarray] = {}

    def of(self, array: ndarray) -> ndarray:
        if array.size < _WORTH_SHARING:
            return array.copy()
        if 0 in array.strides:
            stored = array[tuple(slice(None if stride else 1) for stride in array.strides)]
            if stored.size < array.size:
                return np.broadcast_to(self.of(stored), array.shape)
        key = _start(array), array.dtype
        if key not in self._copies or not np.array_equal(self._copies[key], array):
            self._copies[key] = array.copy("K")
        return self._copies[key]


def owner_of(array: ndarray) -> int:
    """The identity of the object whose memory `array` uses."""
    owner: Any = array
    while (base := getattr(owner, "base", None)) is not None:
        owner = base
    return id(owner)


def same_elements(first: ndarray, second: ndarray) -> bool:
    layouts = [(_start(array), array.shape, array.strides) for array in (first, second)]
    return layouts[0] == layouts[1]


def _start(array: ndarray) -> int:
    return array.__array_interface__["data"][0]


def _addresses(array: ndarray) -> ndarray:
    addresses = np.array(_start(array))
    for size, stride in zip(array.shape, array.strides, strict=True):
        addresses = addresses[..., None] + np.arange(size) * stride
    return addresses.ravel()


def _overlap(alias: ndarray, written: ndarray) -> tuple[ndarray, ndarray]:
    """For each element of `alias`: whether it is one of `written`, and if so which."""
    read, wrote = _addresses(alias), _addresses(written)
    order = np.argsort(wrote)
    sources = order[np.searchsorted(wrote, read, sorter=order).clip(max=wrote.size - 1)]
    return wrote[sources] == read, sources


def with_old_values(values: ndarray, alias: ndarray, written: ndarray, old: ndarray) -> ndarray:
    """`values`, but with those of `old` wherever `alias` shares the memory of `written`."""
    is_new, sources = _overlap(alias, written)
    return np.where(is_new, old.ravel()[sources], values.ravel()).reshape(alias.shape)


def split_gradient(gradient: ndarray, alias: ndarray, written: ndarray) -> tuple[ndarray, ndarray]:
    """Divides the gradient of `alias` between its old value and what was written over it."""
    is_new, sources = _overlap(alias, written)
    flat = gradient.ravel()
    to_written = np.bincount(sources[is_new], flat[is_new].astype(np.float64), written.size)
    to_old = np.where(is_new, flat.dtype.type(0), flat)
    return to_old.reshape(alias.shape), to_written.astype(flat.dtype).reshape(written.shape)
