"""What `x[key]` means on a tensor: NumPy's indexing, as calls of `ms` operators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opdialect.model.dtypes import INT64_MAX
from opdialect.model.errors import OperatorError
from opdialect.model.tensor_operators import Caller


@dataclass(frozen=True, eq=False)
class ArrayIndex:
    """An entry of a key that is a tensor: of positions along one axis, or a mask over `axes`."""

    tensor: Any
    rank: int
    is_mask: bool

    @property
    def axes(self) -> int:
        return self.rank if self.is_mask else 1


@dataclass(frozen=True, eq=False)
class ScalarIndex:
    """An entry that is a tensor of rank 0, where NumPy would have an int and so give a view."""

    tensor: Any


def subscript(caller: Caller, x: Any, key: Sequence[Any]) -> Any:
    """The view that a key of ints, slices, None and `...` selects.

    An `ArrayIndex` keeps its axes as they are. The rank need not be known: entries before the `...`
    count axes from the front, and those after it from the back.
    """
    ellipses = [at for at, entry in enumerate(key) if entry is Ellipsis]
    if len(ellipses) > 1:
        raise OperatorError("an index may hold '...' only once")
    split = ellipses[0] if ellipses else len(key)
    axis = 0
    for entry in key[:split]:
        x = _apply(caller, x, axis, entry)
        axis += _axes_left(entry)
    axis = -1
    for entry in reversed(key[split + 1 :]):
        x = _apply(caller, x, axis, entry)
        axis -= _axes_left(entry)
    return x


def axes_taken(entry: Any) -> int:
    """How many axes of the tensor one entry of a key stands for."""
    if isinstance(entry, ArrayIndex):
        return entry.axes
    return 0 if entry is None or entry is Ellipsis else 1


def _axes_left(entry: Any) -> int:
    if isinstance(entry, ArrayIndex):
        return entry.axes
    return 1 if entry is None or isinstance(entry, slice) else 0


def _apply(caller: Caller, x: Any, axis: int, entry: Any) -> Any:
    if entry is None:
        return caller.call("expand_dims", x, axis)
    if isinstance(entry, slice):
        return _sliced(caller, x, axis, entry)
    if isinstance(entry, ArrayIndex):
        return x
    if isinstance(entry, ScalarIndex):
        return caller.call("squeeze", caller.call("narrow", x, axis, entry.tensor, 1), (axis,))
    return caller.call("select_ext", x, axis, entry)


def _sliced(caller: Caller, x: Any, axis: int, bounds: slice) -> Any:
    start, stop, step = bounds.start, bounds.stop, bounds.step
    if isinstance(step, int) and step < 0:
        # Position i of a tensor is position -1 - i of its reverse, for either sign of i.
        start, stop = (None if bound is None else -1 - bound for bound in (start, stop))
        x, step = caller.flipped(x, axis), None if step == -1 else -step
    if start is None and stop is None and step is None:
        return x
    start = 0 if start is None else start
    stop = INT64_MAX if stop is None else stop
    return caller.call("slice_ext", x, axis, start, stop, 1 if step is None else step)


class Gather:
    """A key that holds an `ArrayIndex`, on a tensor of known rank.

    `ms.index` covers the leading axes, so the indexed ones move to the front. NumPy leaves the axes
    that replace them there, unless the arrays and ints of the key stand side by side.
    """

    def __init__(self, caller: Caller, x: Any, rank: int, key: Sequence[Any]) -> None:
        self._caller = caller
        arrays = [entry for entry in key if isinstance(entry, ArrayIndex)]
        self._indices = [entry.tensor for entry in arrays]
        self._common_rank = max(1 if entry.is_mask else entry.rank for entry in arrays)
        view = subscript(caller, x, key)
        indexed = _indexed_axes(rank, key)
        others = [axis for axis in range(view.ndim) if axis not in indexed]
        self._view = self._permuted(view, indexed + others)
        self._rank = self._common_rank + len(others)
        self._place = indexed[0] if _stand_together(key) else 0

    def read(self) -> Any:
        found = self._caller.call("index", self._view, self._indices)
        return self._permuted(found, self._numpy_order())

    def write(self, values: Any) -> None:
        if self._place:
            for _ in range(self._rank - values.ndim):
                values = self._caller.call("expand_dims", values, 0)
            order = self._numpy_order()
            values = self._permuted(values, [order.index(axis) for axis in range(self._rank)])
        self._caller.call("inplace_index_put", self._view, self._indices, values)

    def _numpy_order(self) -> list[int]:
        """The axes of what `ms.index` gives, in the order in which NumPy has them."""
        common, others = range(self._common_rank), range(self._common_rank, self._rank)
        return [*others[: self._place], *common, *others[self._place :]]

    def _permuted(self, x: Any, order: list[int]) -> Any:
        return x if order == sorted(order) else self._caller.call("transpose", x, order)


def _indexed_axes(rank: int, key: Sequence[Any]) -> list[int]:
    """The axes that the arrays of `key` cover, in the view that its other entries select."""
    indexed: list[int] = []
    axis = 0
    for entry in key:
        if isinstance(entry, ArrayIndex):
            indexed += range(axis, axis + entry.axes)
        axis += rank - sum(map(axes_taken, key)) if entry is Ellipsis else _axes_left(entry)
    return indexed


def _stand_together(key: Sequence[Any]) -> bool:
    places = [
        at
        for at, entry in enumerate(key)
        if not (entry is None or entry is Ellipsis or isinstance(entry, slice))
    ]
    return places[-1] - places[0] + 1 == len(places)
