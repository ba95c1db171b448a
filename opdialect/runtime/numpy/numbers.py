"""How a Python number that is given for a tensor reaches a NumPy kernel, by `model.scalars`.

A stub's checks and shape rule need an array of the promoted dtype. Where that would change the
number, the array is a `Converted`, which also keeps the number itself. The tape saves it like any
other argument, so the calls in a gradient rule get the exact value too.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy import asarray, ndarray

from opdialect.model import scalars
from opdialect.model.errors import OperatorError
from opdialect.model.limits import REMEMBERED_CALLS
from opdialect.model.scalars import Number, Use
from opdialect.runtime.dispatch import Entry, Kernel
from opdialect.runtime.numpy.dtypes import DTYPE_NAMES

EXACT_KERNELS: dict[str, Kernel] = {}
"""The variants of built-in kernels that take `Converted` arguments, by operator."""


class Converted(ndarray):
    """An argument in the dtype that the shape rule sees, with what the caller gave."""

    given: Number | ndarray
    """A number, or a tensor of integers that a number promoted to floats."""


def converted(array: ndarray, given: Number | ndarray) -> Converted:
    marked = array.view(Converted)
    marked.given = given
    return marked


def in_dtype(number: Number, dtype: np.dtype) -> ndarray:
    """A plain array if `dtype` holds the number, and otherwise a `Converted`."""
    if number == 0:
        return asarray(number, dtype)  # A cache cannot tell -0.0 from 0.0.
    array = _in_dtype(number, dtype)
    return array if type(array) is Converted else array.copy()


@lru_cache(REMEMBERED_CALLS, typed=True)
def _in_dtype(number: Number, dtype: np.dtype) -> ndarray:
    name = DTYPE_NAMES[dtype]
    if name in scalars.FLOAT_FORMATS:
        nearest = scalars.rounded(number, name)
    else:
        nearest = scalars.wrapped(int(number), name)
    array = asarray(nearest, dtype)
    return array if nearest == number or number != number else converted(array, number)


def kept(number: Number, dtype: np.dtype) -> Converted:
    """Always a `Converted`, for a number that may yet meet another dtype than this one."""
    array = in_dtype(number, dtype)
    return array if type(array) is Converted else converted(array, number)


def as_tensor(name: str, value: Any) -> Any:
    """For code that knows only tensors. Refuses a number that did not survive its conversion."""
    if type(value) is tuple:
        return tuple([as_tensor(name, member) for member in value])
    if type(value) is not Converted:
        return value
    if not isinstance(value.given, ndarray):
        _check(Use.UNKNOWN, name, value.given, DTYPE_NAMES[value.dtype])
    return np.array(value)


_check = lru_cache(REMEMBERED_CALLS, typed=True)(scalars.operand)


def kernel(entry: Entry, names: tuple[str, ...], alone: tuple[int, ...] = ()) -> Kernel:
    """What to call in place of the entry's kernel when some argument is a `Converted`.

    The arguments at the positions `alone` are in no dtype group, and may be float64.
    """
    if not entry.runs_built_in:
        entry.bound()  # Which tells, at the first call.
    if entry.runs_body:
        return entry.kernel  # The stubs that it calls know what a `Converted` is.
    if entry.runs_built_in and (exact := EXACT_KERNELS.get(entry.operator)):
        return exact
    return partial(_call_on_tensors, entry, names, alone)


def _call_on_tensors(
    entry: Entry, names: tuple[str, ...], alone: tuple[int, ...], *arguments: Any
) -> Any:
    tensors = list(arguments)
    if not entry.runs_built_in and any(map(_has_float64, arguments)):
        for position in alone:
            if _is_rounded_float(arguments[position]):
                tensors[position] = asarray(arguments[position].given, "float64")
                _check_results_stay(entry, names[position], arguments, tensors)
    return entry.kernel(*map(as_tensor, names, tensors))


def _has_float64(value: Any) -> bool:
    if type(value) is tuple:
        return any(map(_has_float64, value))
    return isinstance(value, ndarray) and DTYPE_NAMES[value.dtype] in ("float64", "complex128")


def _is_rounded_float(value: Any) -> bool:
    return type(value) is Converted and type(value.given) is float and value.item() != value.given


def _check_results_stay(
    entry: Entry, name: str, narrow: Sequence[Any], wide: Sequence[Any]
) -> None:
    """Inference takes the number as float32, and has promised the types of the results."""
    contract = entry.contract and entry.contract()
    if contract and contract.ruled_types(narrow) != contract.ruled_types(wide):
        raise OperatorError(
            f"float32 would round '{name}' beside float64 tensors; give it as an array of the "
            "dtype that you want"
        )
