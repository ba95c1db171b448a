"""Kernels for the operators on sequences, which no body can compute.

A sequence is an opaque value to a program, and a list of arrays when it runs. No list is changed
once it is made. Generated Python imports this module, so it must not import xDSL.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opdialect.model.errors import OperatorError
from opdialect.model.onnx import unversioned_name

Arrays = Sequence[np.ndarray]


def _place(position: np.ndarray, length: int, last: int) -> int:
    if position.size != 1 or not -length <= (at := position.item()) <= last:
        raise OperatorError(f"a sequence of {length} has no position {position}")
    return at + length if at < 0 else at


def _empty(dtype: int | None) -> Arrays:
    return []


def _construct(inputs: Arrays) -> Arrays:
    return [each.copy() for each in inputs]


def _length(sequence: Arrays) -> np.ndarray:
    return np.array(len(sequence), np.int64)


def _at(sequence: Arrays, position: np.ndarray) -> np.ndarray:
    return sequence[_place(position, len(sequence), len(sequence) - 1)].copy()


def _insert(sequence: Arrays, tensor: np.ndarray, position: np.ndarray | None) -> Arrays:
    if sequence and sequence[0].dtype != tensor.dtype:
        raise OperatorError(f"'tensor' is {tensor.dtype}, but the sequence {sequence[0].dtype}")
    length = len(sequence)
    at = length if position is None else _place(position, length, length)
    return [*sequence[:at], tensor.copy(), *sequence[at:]]


def _erase(sequence: Arrays, position: np.ndarray | None) -> Arrays:
    at = _place(np.array(-1) if position is None else position, len(sequence), len(sequence) - 1)
    return [*sequence[:at], *sequence[at + 1 :]]


def _split(input: np.ndarray, split: np.ndarray | None, axis: int, keepdims: int) -> Arrays:
    if not -input.ndim <= axis < input.ndim:
        raise OperatorError(f"'axis' {axis} is out of range for rank {input.ndim}")
    size, sizes = input.shape[axis], np.array(1) if split is None else split
    if sizes.ndim == 0 and sizes > 0:
        ends = [*range(int(sizes), size + int(sizes), int(sizes))]
    elif sizes.ndim == 1 and (sizes >= 0).all() and sum(sizes.tolist()) == size:
        ends = sizes.cumsum().tolist()
    else:
        raise OperatorError(f"'split' {sizes.tolist()} does not cut a size of {size}")
    parts = np.split(input.copy(), ends, axis)[:-1]
    return [part.squeeze(axis) for part in parts] if split is None and not keepdims else parts


def _concat(sequence: Arrays, axis: int, new_axis: int) -> np.ndarray:
    try:
        return np.stack(sequence, axis) if new_axis else np.concatenate(sequence, axis)
    except (ValueError, OverflowError) as error:
        raise OperatorError(f"the sequence cannot be joined: {error}") from None


_KERNELS: dict[str, Callable[..., Any]] = {
    "sequence_empty": _empty,
    "sequence_construct": _construct,
    "sequence_length": _length,
    "sequence_at": _at,
    "sequence_insert": _insert,
    "sequence_erase": _erase,
    "split_to_sequence": _split,
    "concat_from_sequence": _concat,
}


def built_in_kernel(symbol: str) -> Callable[..., Any] | None:
    return _KERNELS.get(unversioned_name(symbol))
