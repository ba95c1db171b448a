"""Where arrays share memory, so that a write through one reaches the gradients of the others."""

from typing import Any

import numpy as np
from numpy import ndarray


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


def split_gradient(gradient: ndarray, alias: ndarray, written: ndarray) -> tuple[ndarray, ndarray]:
    """Divides the gradient of `alias` between its old value and what was written over it."""
    read, wrote = _addresses(alias), _addresses(written)
    order = np.argsort(wrote)
    sources = order[np.searchsorted(wrote, read, sorter=order).clip(max=wrote.size - 1)]
    is_new = wrote[sources] == read
    flat = gradient.ravel()
    to_written = np.bincount(sources[is_new], flat[is_new].astype(np.float64), wrote.size)
    to_old = np.where(is_new, flat.dtype.type(0), flat)
    return to_old.reshape(alias.shape), to_written.astype(flat.dtype).reshape(written.shape)
