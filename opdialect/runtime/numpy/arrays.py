"""The steps of a stub on tensors, which here are NumPy arrays.

A step on a tuple acts on each element, and leaves None as it is.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import asarray, ndarray

from opdialect.model import conversions, dtypes, vocabulary
from opdialect.model.conversions import check_dtype, check_rank, for_tensor, is_number, refusal
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import NUMBER_KINDS
from opdialect.model.limits import REMEMBERED_CALLS
from opdialect.model.scalars import Use, operand
from opdialect.runtime.autograd.watched import Watched, contents
from opdialect.runtime.numpy.dtypes import (
    ANY_DTYPE,
    DTYPE_NAMES,
    dtype_set,
    in_our_dtype,
    numpy_dtype,
)
from opdialect.runtime.numpy.numbers import Converted, as_tensor, converted, in_dtype, kept

_INEXACT = dtype_set(*dtypes.FLOATS, *dtypes.COMPLEXES)
_NUMPY_VALUES = (np.generic, ndarray)

_TOO_LARGE = (
    "array is too big",
    "dimensions too large",
    "iterator is too large",
    "maximum allowed",
    "maximum supported",
    "number of dimensions must be within",
    "only supports up to",
    "sequence too large",
    "too many dimensions",
)
"""What NumPy says of a size or a rank that it cannot hold. No class of error marks these."""

broadcast_pair = lru_cache(REMEMBERED_CALLS)(vocabulary.broadcast_pair)


def weak_tensor(name: str, value: Any, casts: tuple[str, ...] = ()) -> Any:
    """An array, or a Python scalar whose dtype `promote` will choose."""
    if type(value) is Watched:
        return weak_tensor(name, value.as_numpy_has_it(), casts)
    if type(value) is Converted:
        return as_tensor(name, value)
    takes_number = not NUMBER_KINDS.isdisjoint(casts)
    if not isinstance(value, _NUMPY_VALUES) or (takes_number and is_number(value)):
        value = for_tensor(name, value, casts)
        return _from_list(name, value) if type(value) is tuple else value
    if hasattr(value, "mask"):
        raise OperatorError(f"'{name}' is a masked array, whose mask no kernel would heed")
    return asarray(value) if value.dtype in ANY_DTYPE else in_our_dtype(name, asarray(value))


def _from_list(name: str, elements: tuple[Any, ...]) -> ndarray:
    dtype = dtypes.list_dtype(elements)
    return np.array([operand(Use.UNKNOWN, name, each, dtype).value for each in elements], dtype)


def group_member(name: str, value: Any, casts: tuple[str, ...] = ()) -> Any:
    """As `weak_tensor`, but a number that has a dtype of its own keeps it for `promote`."""
    cls = type(value)
    if cls is ndarray and value.dtype in ANY_DTYPE:
        return value
    if cls is Watched:
        return group_member(name, value.array[()], casts) if value.is_scalar else value.array
    if (cls is float or cls is int) and "number" in casts:
        return value
    if cls is Converted and not NUMBER_KINDS.isdisjoint(casts):
        return value
    weak = weak_tensor(name, value, casts)
    is_numpy_number = isinstance(value, np.generic) and type(weak) is type(value.item())
    return value if is_numpy_number and value.dtype in ANY_DTYPE else weak


def tensor(name: str, value: Any, casts: tuple[str, ...] = ()) -> ndarray:
    """An argument that is in no dtype group."""
    value = group_member(name, value, casts)
    if isinstance(value, ndarray):
        is_promoted = type(value) is Converted and not is_number(value.given)
        return as_tensor(name, value) if is_promoted else value
    if isinstance(value, np.generic):
        return kept(value.item(), value.dtype)
    return kept(value, numpy_dtype(dtypes.SCALAR_DTYPES[type(value)]))


def tensors(name: str, values: Any, casts: tuple[str, ...] = ()) -> tuple[ndarray, ...]:
    members = conversions.tensor_list(name, values, casts)
    arrays = tuple([tensor(name, member, casts) for member in members])
    return as_tensor(name, arrays) if casts else arrays


def _each(value: Any) -> Iterable[Any]:
    if type(value) is tuple:
        return value
    return () if value is None else (value,)


def promote(
    names: tuple[str, ...],
    values: tuple[Any, ...],
    numbers: tuple[int, ...] = (),
    written: tuple[int, ...] = (),
) -> Sequence[Any]:
    """Casts a dtype group. The members at `numbers` take part, but stay as they are."""
    if len(values) == 2 and not numbers:
        # The usual reasons to be here: arrays of a subclass, or a scalar beside floats.
        left, right = values
        if type(left) is ndarray:
            if type(right) is ndarray:
                if left.dtype is right.dtype:
                    return values
            elif type(right) in _SCALAR_KINDS and left.dtype in _INEXACT:
                return left, in_dtype(right, left.dtype)
        elif type(left) in _SCALAR_KINDS and type(right) is ndarray and right.dtype in _INEXACT:
            return in_dtype(left, right.dtype), right
    values = _without_numpy_scalars(values)
    kinds = tuple(map(_kind, values))
    dtype = _group_dtype(names, kinds, written)
    promoted = [value if at in numbers else _cast(value, dtype) for at, value in enumerate(values)]
    if len(values) == 2 and not numbers and dtype in _INEXACT:
        _keep_integers(values, promoted)
    return promoted


def _without_numpy_scalars(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Beside an array they are weak, like Python's numbers. Otherwise they keep their dtype."""
    if not any(isinstance(value, np.generic) for value in values):
        return values
    has_array = any(isinstance(value, ndarray | tuple) for value in values)
    convert = np.generic.item if has_array else asarray
    return tuple([convert(value) if isinstance(value, np.generic) else value for value in values])


def _keep_integers(pair: tuple[Any, ...], promoted: list[Any]) -> None:
    """Integers that a float promotes may round, so the kernel is shown them as they were."""
    for at, other in ((0, 1), (1, 0)):
        if type(pair[at]) is ndarray and pair[at].dtype.kind in "iu" and type(pair[other]) is float:
            promoted[at] = converted(promoted[at], pair[at])
            promoted[other] = kept(pair[other], promoted[at].dtype)


def _kind(value: Any) -> Any:
    """All that promotion asks of a member. Scalars go by name: `float` equals NumPy's float64."""
    if type(value) is tuple:
        return tuple(map(_kind, value))
    return value.dtype if isinstance(value, ndarray) else _SCALAR_KINDS.get(type(value))


class _Weak:
    def __init__(self, dtype: str) -> None:
        self.name = dtype


_SCALAR_KINDS = {scalar: _Weak(dtype) for scalar, dtype in dtypes.SCALAR_DTYPES.items()}


@lru_cache(REMEMBERED_CALLS)
def _group_dtype(
    names: tuple[str, ...], kinds: tuple[Any, ...], written: tuple[int, ...]
) -> np.dtype:
    parts = [member for kind in kinds for member in _each(kind)]
    common = dtypes.group_dtype(
        names,
        [member.name for member in parts if not isinstance(member, _Weak)],
        [member.name for member in parts if isinstance(member, _Weak)],
        [(names[at], member.name) for at in written for member in _each(kinds[at])],
    )
    return numpy_dtype(common)


def _cast(value: Any, dtype: np.dtype) -> Any:
    if type(value) is ndarray:
        return value.astype(dtype, copy=False)
    if type(value) is tuple:
        return tuple([_cast(member, dtype) for member in value])
    if type(value) is Converted:
        return _cast(value.given, dtype)
    return None if value is None else in_dtype(value, dtype)


def check(name: str, value: Any, dtypes: tuple[str, ...] = (), ranks: tuple[int, ...] = ()) -> None:
    for array in _each(value):
        if dtypes:
            check_dtype(name, DTYPE_NAMES[array.dtype], dtypes)
        if ranks:
            check_rank(name, array.ndim, ranks)


def check_own(name: str, given: Any) -> None:
    """`given` is what the caller passed: a write to a converted copy would be lost."""
    for value in map(contents, given if isinstance(given, list) else _each(given)):
        if not isinstance(value, ndarray) or not value.dtype.isnative:
            raise refusal(name, "an array in native byte order, as it is written in place", value)


def check_writable(name: str, given: Any) -> None:
    check_own(name, given)
    for value in given if isinstance(given, list) else _each(given):
        if not value.flags.writeable:
            raise OperatorError(f"'{name}' is written in place, but the array is read-only")


def refuse_if_too_large(operator: str, error: Exception) -> None:
    """Raises an `OperatorError` in place of `error`, if that says that NumPy has met its limits."""
    reason = str(error) or "out of memory"
    says_so = any(phrase in reason.lower() for phrase in _TOO_LARGE)
    if says_so or isinstance(error, MemoryError | OverflowError):
        raise OperatorError(f"the call is too large for NumPy: {reason}").within(operator) from None


def signature(arrays: tuple[ndarray, ...] | None) -> tuple[Any, ...] | None:
    """All that a shape rule can see of a tensor list."""
    if arrays is None:
        return None
    parts = []
    for array in arrays:
        parts.append(array.shape)
        parts.append(array.dtype)
    return tuple(parts)


def result_list(values: Sequence[Any]) -> list[ndarray]:
    return [*map(asarray, values)]


def write_back(written: Any, value: Any) -> Any:
    """For a kernel that returned the new value, or nothing, in place of the written argument."""
    if isinstance(written, tuple | list):
        return [*map(write_back, written, [None] * len(written) if value is None else value)]
    if value is not None and written is not None and value is not contents(written):
        in_our_dtype("", asarray(contents(written)))[...] = value
    return written


def as_list(members: Sequence[Any] | None) -> list[Any] | None:
    return None if members is None else list(members)


def as_tuple(members: Sequence[Any] | None) -> tuple[Any, ...] | None:
    return None if members is None else tuple(members)
