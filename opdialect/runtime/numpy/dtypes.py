"""NumPy's dtypes, by name and in sets.

`bfloat16` comes from ml_dtypes, which can take longer to import than all the rest. So it joins
these tables when a stub first meets it: until then it fails every quick test, and the full step
that follows asks `numpy_dtype` for it.
"""

from importlib import import_module
from threading import Lock
from typing import Any

import numpy as np

from opdialect.model.dtypes import DTYPES, FOREIGN_DTYPES
from opdialect.model.errors import OperatorError

_LATE = "bfloat16"

_by_name = {name: np.dtype(name) for name in DTYPES if name != _LATE}
_waiting: list[set[np.dtype]] = []
_lock = Lock()

DTYPE_NAMES: dict[Any, str] = {
    **{dtype: name for name, dtype in _by_name.items()},
    **{name: name for name in DTYPES + FOREIGN_DTYPES},
}
"""The name of an array's dtype, or of the dtype of a tensor that a shape rule made."""

USABLE_NAMES = frozenset((*_by_name, *FOREIGN_DTYPES))
"""The names that a kernel can be given as they are."""


def numpy_dtype(name: str) -> np.dtype:
    if name == _LATE:
        if name not in _by_name:
            _load(np.dtype(import_module("ml_dtypes").bfloat16))
        # Kernels name dtypes, and MindSpore registers another bfloat16 under the same name.
        np.sctypeDict[name] = _by_name[name].type
    if name not in _by_name:
        raise OperatorError(f"no NumPy kernel computes with {name}")
    return _by_name[name]


def in_our_dtype(name: str, array: np.ndarray) -> np.ndarray:
    """For a foreign byte order, and for bfloat16 when it is first met or is another library's."""
    if array.dtype.name not in DTYPES:
        raise OperatorError(f"'{name}' has the unsupported dtype {array.dtype}")
    dtype = numpy_dtype(array.dtype.name)
    # MindSpore's bfloat16 has the same bits as ours, but NumPy has no cast between the two.
    return array.view(dtype) if array.dtype.isnative else array.astype(dtype)


def dtype_set(*names: str) -> set[np.dtype]:
    """Keep the set itself: a copy would not learn of `bfloat16`."""
    with _lock:
        members = {_by_name[name] for name in names if name in _by_name}
        if _LATE in names and _LATE not in _by_name:
            _waiting.append(members)
    return members


def _load(dtype: np.dtype) -> None:
    with _lock:
        DTYPE_NAMES[dtype] = _LATE
        # Backwards, so that `ANY_DTYPE` lets it through only once the others have it.
        while _waiting:
            _waiting.pop().add(dtype)
        _by_name[_LATE] = dtype


ANY_DTYPE = dtype_set(*DTYPES)
