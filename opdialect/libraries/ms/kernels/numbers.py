"""Kernels that meet a Python number: they compute as `model.scalars` says, and round once."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from opdialect.libraries.ms.kernels import KERNELS, Kernel
from opdialect.libraries.ms.kernels.arrays import (
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    LARGE,
    Array,
    as_dtype,
    to_wide,
)
from opdialect.model import scalars
from opdialect.model.built_in import BUILT_IN
from opdialect.model.dtypes import SCALAR_DTYPES, promote_scalar
from opdialect.model.errors import OperatorError
from opdialect.model.limits import REMEMBERED_CALLS
from opdialect.model.scalars import Number, Use
from opdialect.runtime.numpy.dtypes import DTYPE_NAMES, numpy_dtype
from opdialect.runtime.numpy.numbers import EXACT_KERNELS, Converted

_LONGEST = np.dtype(np.longdouble)
_SMALLEST = scalars.FLOAT_FORMATS["float32"].smallest_normal
_LARGEST = scalars.FLOAT_FORMATS["float32"].largest

_PIECE = 8192
"""So many elements of float64 stay in the processor's cache from one step to the next."""


def element(name: str, number: Number, dtype: np.dtype[Any]) -> Array:
    """A number as it is stored in a tensor. One that an integer dtype cannot hold is refused."""
    return np.array(scalars.stored(name, number, DTYPE_NAMES[dtype]), dtype)


def wrapping(number: int, dtype: np.dtype[Any]) -> Array:
    """An int as a term or factor among integers, whose arithmetic wraps."""
    is_bool = dtype.kind == "b"
    return np.array(number if is_bool else scalars.wrapped(number, DTYPE_NAMES[dtype]), dtype)


@cache
def dtype_with(dtype: np.dtype[Any], kind: type) -> np.dtype[Any]:
    """The dtype in which a tensor meets a Python bool, int or float."""
    return numpy_dtype(promote_scalar(DTYPE_NAMES[dtype], SCALAR_DTYPES[kind]))


def given(value: Array) -> Any:
    """What the caller gave for a tensor argument."""
    return value.given if type(value) is Converted else value


def exact_kernel(operator: str) -> Callable[[Kernel], Kernel]:
    """Registers what runs in place of an operator's kernel when an argument is a `Converted`."""

    def register(function: Kernel) -> Kernel:
        EXACT_KERNELS[f"{BUILT_IN}.{operator}"] = function
        return function

    return register


@exact_kernel("cast")
def _cast_number(input: Array, dtype: str) -> Array:
    return element("input", given(input), numpy_dtype(dtype))


class Operand(NamedTuple):
    """`model.scalars.Operand`, as arrays."""

    value: Array
    rest: Array | None


def operand(use: Use, name: str, number: Number, tensor: np.dtype[Any]) -> Operand:
    if number == 0 and math.copysign(1, number) < 0:
        return _operand(use, name, number, tensor)  # The cache would take -0.0 for 0.0.
    return _remembered_operand(use, name, number, tensor)


def _operand(use: Use, name: str, number: Number, tensor: np.dtype[Any]) -> Operand:
    value, working, rest = scalars.quick_operand(use, name, number, DTYPE_NAMES[tensor])
    dtype = numpy_dtype(working)
    return Operand(np.array(value, dtype), np.array(float(rest), dtype) if rest else None)


_remembered_operand = lru_cache(REMEMBERED_CALLS, typed=True)(_operand)


class WithNumber:
    """A kernel on two tensors of one dtype, as a kernel on a tensor and the number `name`."""

    def __init__(
        self, operator: str, name: str, function: Kernel, in_wider_integers: Kernel | None = None
    ) -> None:
        """`in_wider_integers` replaces a `function` that could wrap round even in 64 bits."""
        self._use = scalars.use_of(f"{BUILT_IN}.{operator}", name)
        self._name = name
        self._function = function
        self._in_wider_integers = in_wider_integers or function

    def second(self, tensor: Array, number: Number, *options: Any) -> Array:
        return self.compute(tensor, number, False, dtype_with(tensor.dtype, type(number)), options)

    def first(self, number: Number, tensor: Array, *options: Any) -> Array:
        return self.compute(tensor, number, True, dtype_with(tensor.dtype, type(number)), options)

    def in_place(self, tensor: Array, number: Number, *options: Any) -> Array:
        """The function takes where to put its result after the options."""
        value, rest = operand(self._use, self._name, number, tensor.dtype)
        if value.dtype is not tensor.dtype:
            tensor[...] = self.second(tensor, number, *options)
            return tensor
        self._function(tensor, value, *options, tensor)
        return tensor if rest is None else self._function(tensor, rest, *options, tensor)

    def compute(
        self,
        tensor: Array,
        number: Number,
        is_first: bool,
        dtype: np.dtype[Any],
        options: tuple[Any, ...],
    ) -> Array:
        """`dtype` is the one to which the two are promoted."""
        value, rest = operand(self._use, self._name, number, tensor.dtype)
        working, function = value.dtype, self._function
        if working is not dtype and working.kind in "iu":
            function = self._in_wider_integers
        if working is FLOAT64 and _is_past_float64(tensor):
            # Where the platform has a longer float, it holds every 64-bit integer.
            working, value = _LONGEST, value.astype(_LONGEST)
        tensor = as_dtype(tensor, working)
        result = (
            function(value, tensor, *options) if is_first else function(tensor, value, *options)
        )
        if rest is not None:
            result = np.asarray(result)
            (np.add if is_first else function)(result, rest, out=result)
        return result if working is dtype else self._narrowed(result, dtype)

    def _narrowed(self, result: Array, dtype: np.dtype[Any]) -> Array:
        if result.dtype.kind == "b":
            return result
        if dtype.kind not in "biu":
            return as_dtype(result, dtype)
        if result.dtype.kind == "f":
            return as_dtype(result, FLOAT32)  # As for the true quotient of integers.
        narrow = result.astype(dtype)
        if ((narrow != result) | ((narrow < 0) != (result < 0))).any():
            raise OperatorError(
                f"with this '{self._name}', the result does not fit {dtype}; use a wider dtype"
            )
        return narrow


def _is_past_float64(tensor: Array) -> bool:
    if tensor.dtype.kind not in "iu" or tensor.itemsize < 8:
        return False
    return max(int(tensor.max(initial=0)), -int(tensor.min(initial=0))) > 2**53


def in_float64(value: Array) -> Array:
    """A tensor argument, or the number that it stands for, in float64 or complex128."""
    dtype = COMPLEX128 if value.dtype.kind == "c" else FLOAT64
    number = given(value)
    return number.astype(dtype) if isinstance(number, np.ndarray) else element("", number, dtype)


def through_float64(
    formula: Kernel, left: Array, right: Array, dtype: np.dtype[Any], out: Array | None = None
) -> Array:
    """A pointwise `formula` on two tensors in float64 or complex128, rounded once to `dtype`.

    Large tensors go through in pieces, which gives the same values without the wide copies.
    """
    wide = COMPLEX128 if left.dtype.kind == "c" else FLOAT64
    if left.size < LARGE and right.size < LARGE:
        result = formula(left.astype(wide), right.astype(wide))
        if out is None:
            return as_dtype(result, dtype)
        out[...] = result
        return out
    if out is None:
        out = np.empty(np.broadcast_shapes(left.shape, right.shape), dtype)
    flags: Any = ["buffered", "external_loop", "zerosize_ok", "copy_if_overlap"]
    modes: Any = [
        [mode, "overlap_assume_elementwise"] for mode in ("readonly", "readonly", "writeonly")
    ]
    pieces = np.nditer(
        [left, right, out], flags, modes, [wide, wide, dtype], casting="unsafe", buffersize=_PIECE
    )
    with pieces:
        for left_piece, right_piece, out_piece in pieces:
            out_piece[...] = formula(left_piece, right_piece)
    return out


def pair_kernel(
    operator: str,
    function: Kernel,
    names: tuple[str, str] = ("input", "other"),
    in_wider_integers: Kernel | None = None,
) -> Kernel:
    """Registers the kernel of an operator that takes a number for either of two tensors.

    Returns the variant for numbers.
    """
    KERNELS[operator] = function
    for_left, for_right = (WithNumber(operator, n, function, in_wider_integers) for n in names)

    @exact_kernel(operator)
    def with_number(left: Array, right: Array, *options: Any) -> Array:
        dtype, first, second = left.dtype, given(left), given(right)
        if isinstance(second, np.ndarray):
            return for_left.compute(second, first, True, dtype, options)
        if not isinstance(first, np.ndarray):
            first = element(names[0], first, numpy_dtype(scalars.own_dtype(first)))
        return for_right.compute(first, second, False, dtype, options)

    return with_number


def ready_to_scale(array: Array, factor: float) -> Array:
    """The array, in float64 if `factor` would overflow or underflow in float32."""
    if _SMALLEST <= abs(factor) <= _LARGEST or factor == 0:
        return array
    return array.astype(np.float64, copy=False)


def ready_to_compare(array: Array, bound: float) -> Array:
    """The array, in float64 if `bound` would round in float32."""
    return array if _is_float32(bound) else array.astype(np.float64, copy=False)


@lru_cache(256)
def _is_float32(number: float) -> bool:
    return scalars.holds("float32", number)


def scaled(array: Array, factor: float) -> Array:
    """`array * factor`, made wide first. Integers wrap round, and so may the factor."""
    if array.dtype.kind in "biu":
        return array * wrapping(int(factor), array.dtype)
    return to_wide(array) * float(factor)
