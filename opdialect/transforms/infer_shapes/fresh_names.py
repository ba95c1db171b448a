"""Names for the sizes that depend on the data, so that types can say which of them are equal."""

from collections.abc import Callable, Hashable, Iterator
from itertools import count
from math import inf

from xdsl.dialects import func, scf
from xdsl.ir import Operation, OpResult

from opdialect.model.dtypes import INT64_MAX
from opdialect.model.polynomials import Atom
from opdialect.model.sizes import Int, Size, of_atom
from opdialect.model.vocabulary import Tensor
from opdialect.rules.partial import partial_tensor


class FreshNames:
    def __init__(self, taken: Callable[[], set[str]]) -> None:
        """`taken` gives the names that the module has already."""
        self.given = 0
        """How many sizes were looked at for a name. An outcome with one cannot be used again."""
        self._unused = _unused_names(taken)
        self._by_place: dict[Hashable, str] = {}
        self._by_formula: dict[Size, Size] = {}

    def __call__(self, result: OpResult, tensor: Tensor) -> Tensor:
        """`tensor`, which is what inference found for `result`, with such sizes named."""
        if not isinstance(tensor.shape, tuple) or not any(map(_is_from_data, tensor.shape)):
            return tensor
        self.given += 1
        if not _runs_once(result.op):
            return tensor
        shape = [self._named(size, (result, axis)) for axis, size in enumerate(tensor.shape)]
        return partial_tensor(tuple(shape), tensor.dtype)

    def _named(self, size: Int, place: Hashable) -> Int:
        """A place keeps its name when its function is walked again."""
        if not (isinstance(size, Size) and size.is_from_data):
            return size
        if size not in self._by_formula:
            if place not in self._by_place:
                self._by_place[place] = next(self._unused)
            low, high = size.bounds
            ends = min(max(low, 0), INT64_MAX), high if max(low, 0) <= high < INT64_MAX else inf
            self._by_formula[size] = of_atom(Atom(self._by_place[place], *ends))
        return self._by_formula[size]


def _is_from_data(size: Int) -> bool:
    return isinstance(size, Size) and size.is_from_data


def _unused_names(taken: Callable[[], set[str]]) -> Iterator[str]:
    names = taken()
    yield from (name for number in count() if (name := f"u{number}") not in names)


def _runs_once(op: Operation) -> bool:
    """A name means one size in all turns of a loop, so a size inside one gets none."""
    parent = op.parent_op()
    while isinstance(parent, scf.IfOp | scf.IndexSwitchOp):
        parent = parent.parent_op()
    return isinstance(parent, func.FuncOp) and len(parent.body.blocks) == 1
