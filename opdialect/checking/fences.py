"""Runs a compiled kernel in memory that shows what it does wrong.

Each tensor and workspace lies between two fences, and past those lie pages that no access survives.
Fences and new memory are filled with one poison after another. A fence that changes was written, an
element that keeps every poison was not, and a result that follows the poison has read it.
"""

import ctypes
import mmap
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from opdialect.checking.contents import arrays_in, map_arrays
from opdialect.checking.harness import UnsafeKernelError
from opdialect.model.definition import Definition
from opdialect.model.errors import OperatorError
from opdialect.runtime.dispatch import Kernel

_POISONS = (0xFF, 0x00, 0x7B)
"""As floats these are NaN, zero and huge, so one of them shows through a sum or a maximum."""
_FENCE = 1 << 12
_GUARD = 1 << 23
_NO_ACCESS = 0

CompiledKernel = Callable[[tuple[Any, ...], Callable[[tuple[int, ...], str, bool], ndarray]], Any]
"""Takes the arguments, and `allocate(shape, dtype, is_workspace)` for all its new memory."""


class GuardedKernel:
    def __init__(
        self, definition: Definition, compiled: CompiledKernel, reference: Kernel | None
    ) -> None:
        self.definition = definition
        self.compiled = compiled
        self.reference = reference
        """The NumPy kernel whose place it takes, if there was one."""

    def __call__(self, *arguments: Any) -> Any:
        run = partial(_Run, self, arguments)
        first, *others = runs = [run(poison, poison) for poison in _POISONS]
        for at, output in enumerate(first.outputs):
            if all(each.outputs[at].untouched.shape == output.untouched.shape for each in others):
                untouched = np.logical_and.reduce([each.outputs[at].untouched for each in runs])
                if untouched.any():
                    message = f"the kernel does not write {_element(output.name, untouched)}"
                    raise UnsafeKernelError("unwritten", message)
        for poison, other in zip(_POISONS[1:], others, strict=True):
            # A kernel that draws random numbers of its own differs from itself as well.
            if (place := first.difference(other)) and not first.difference(run(*first.poisons)):
                if first.difference(run(_POISONS[0], poison)):
                    cause = "a result or a workspace that the kernel reads before it writes it"
                    raise UnsafeKernelError("unwritten", f"{place} depends on {cause}")
                raise UnsafeKernelError("bounds", f"{place} depends on a read out of bounds")
        return first.deliver(arguments)


class _Output(NamedTuple):
    """A result or a written argument, after a run."""

    name: str
    values: ndarray
    untouched: ndarray
    """Which elements still hold the poison."""


class _Run:
    def __init__(
        self, kernel: GuardedKernel, arguments: Sequence[Any], fence: int, contents: int
    ) -> None:
        self.poisons = fence, contents
        self._definition = definition = kernel.definition
        self._blocks: list[_Block] = []
        ports = definition.arguments
        given = [
            map_arrays(value, partial(self._place_argument, port.name))
            for port, value in zip(ports, arguments, strict=True)
        ]
        try:
            returned = kernel.compiled(tuple(given), self._allocate)
        except OperatorError:
            self._check_fences({})
            raise
        except RuntimeError as error:
            raise UnsafeKernelError(
                "exception", f"{error}; only refuse() may fail a call"
            ) from None
        results = [returned] if len(definition.results) == 1 else returned or ()
        pairs = zip(definition.results, results, strict=True)
        new = [
            (port.name, x) for port, value in pairs if not port.inplace for x in arrays_in(value)
        ]
        self._check_fences({id(array): f"'{name}'" for name, array in new})
        self.outputs = [_Output(name, x.copy(), _holds(x, contents)) for name, x in new]
        self._results = map_arrays(results, np.copy)
        self._written = []
        for port, before, after in zip(ports, arguments, given, strict=True):
            for old, array in zip(arrays_in(before), arrays_in(after), strict=True):
                if port.written:
                    self._written.append((old, array.copy()))
                    self.outputs.append(_Output(port.name, array.copy(), np.zeros((), bool)))
                elif old.tobytes() != array.tobytes():
                    message = f"the kernel changes '{port.name}', which is not declared as written"
                    raise UnsafeKernelError("write", message)

    def difference(self, other: "_Run") -> str | None:
        """The first place at which the two runs give different bits."""
        for ours, theirs in zip(self.outputs, other.outputs, strict=True):
            if ours.values.shape != theirs.values.shape:
                return f"the shape of '{ours.name}'"
            if ours.values.tobytes() != theirs.values.tobytes():
                return _element(ours.name, (_bytes(ours.values) != _bytes(theirs.values)).any(-1))
        return None

    def deliver(self, arguments: Sequence[Any]) -> Any:
        """Makes the run's writes to the caller's arrays, and gives what a kernel returns."""
        for target, values in self._written:
            target[...] = values
        named = dict(
            zip((each.name for each in self._definition.arguments), arguments, strict=True)
        )
        pairs = zip(self._definition.results, self._results, strict=True)
        results = [named[port.inplace] if port.inplace else value for port, value in pairs]
        return results[0] if len(results) == 1 else tuple(results) or None

    def _place_argument(self, name: str, array: ndarray) -> ndarray:
        """With the same strides, so that the gaps between its elements are fences too."""
        block = self._new_block(f"'{name}'", array.shape, array.dtype, array.strides)
        block.array[...] = array
        block.array.flags.writeable = array.flags.writeable
        return block.array

    def _allocate(self, shape: tuple[int, ...], dtype: str, is_workspace: bool) -> ndarray:
        block = self._new_block(
            "a workspace" if is_workspace else "a result", shape, np.dtype(dtype)
        )
        block.inside[...] = self.poisons[1]
        return block.array

    def _new_block(self, *description: Any) -> "_Block":
        self._blocks.append(_Block(len(self._blocks), self.poisons[0], *description))
        return self._blocks[-1]

    def _check_fences(self, names: dict[int, str]) -> None:
        for block in self._blocks:
            for place in block.breaches():
                name = names.get(id(block.array), block.name)
                raise UnsafeKernelError("bounds", f"the kernel writes {place} {name}")


class _Block:
    """An array between two fences."""

    def __init__(
        self,
        number: int,
        poison: int,
        name: str,
        shape: tuple[int, ...],
        dtype: np.dtype,
        strides: tuple[int, ...] | None = None,
    ) -> None:
        self.name = name
        self._poison = poison
        below, length = _extent(shape, dtype.itemsize, strides)
        memory = _guarded_memory(number, -(-(length + 2 * _FENCE) // mmap.PAGESIZE))
        memory[...] = poison
        self._before, self.inside = memory[:_FENCE], memory[_FENCE : _FENCE + length]
        self._after = memory[_FENCE + length :]
        self.array = ndarray(shape, dtype, memory, _FENCE + below, strides)

    def breaches(self) -> Iterator[str]:
        for fence, side in (
            (self._after, "past the end"),
            (self._before[::-1], "before the start"),
        ):
            if not fence.min() == fence.max() == self._poison:
                distance = np.argmax(fence != self._poison)
                yield f"{distance} bytes {side} of" if distance else f"just {side} of"
        if self.array.nbytes < self.inside.size:
            values = self.array.copy()
            self.array.flags.writeable = True
            self.array[...] = np.full(values.itemsize, self._poison, "uint8").view(values.dtype)[0]
            is_whole = (self.inside == self._poison).all()
            self.array[...] = values
            if not is_whole:
                yield "between the elements of"


def _extent(
    shape: tuple[int, ...], itemsize: int, strides: tuple[int, ...] | None
) -> tuple[int, int]:
    """The bytes that lie below the first element, and those that the whole array spans."""
    if strides is None or 0 in shape:
        return 0, itemsize * int(np.prod(shape))
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return -sum(each for each in reaches if each < 0), sum(map(abs, reaches)) + itemsize


@lru_cache(32)
def _guarded_memory(number: int, pages: int) -> ndarray:
    """Bytes between two guards. Each block of a run has another `number`."""
    size = pages * mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, size + 2 * _GUARD, mmap.MAP_PRIVATE), "uint8")
    for guard in (whole[:_GUARD], whole[-_GUARD:]):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), _GUARD, _NO_ACCESS)
    return whole[_GUARD:-_GUARD]


def _bytes(array: ndarray) -> ndarray:
    """With one more axis, along which lie the bytes of an element."""
    return array.reshape(-1).view("uint8").reshape(*array.shape, array.itemsize)


def _holds(array: ndarray, poison: int) -> ndarray:
    return (_bytes(array) == poison).all(-1)


def _element(name: str, chosen: ndarray) -> str:
    index = np.argwhere(chosen)[0].tolist()
    return f"'{name}' at {index}" if index else f"'{name}'"
