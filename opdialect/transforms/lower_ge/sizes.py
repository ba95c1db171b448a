"""Shape calculations as GE nodes.

A region is run on symbols for the unknown sizes. What it yields is then either a constant or a
polynomial in those sizes, which a few nodes compute whatever the region's control flow was.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from xdsl.ir import Region

from opdialect.dialects.ge.settings import Setting, data_type
from opdialect.model.errors import OperatorError
from opdialect.model.polynomials import Atom
from opdialect.model.sizes import Size
from opdialect.model.spec import TensorSpec
from opdialect.operators.partial_values import tensor_of
from opdialect.rules.partial import is_known
from opdialect.rules.runner import Runner
from opdialect.transforms.lower_ge.graph import Graph, Tensor, resized

_SIZE = TensorSpec.trusted((), "int64")
_FUNCTIONS = {"//": "FloorDiv", "%": "FloorMod", "min": "Minimum", "max": "Maximum"}


class Sizes:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._symbols: dict[Tensor, Any] = {}
        self._sources: dict[str, tuple[Tensor, int]] = {}
        """The tensor and axis of each symbol."""
        self._shapes: dict[Tensor, Tensor] = {}
        self._computed: dict[str, Tensor] = {}

    def calculate(self, region: Region, operands: Sequence[Tensor]) -> Sequence[Any]:
        names = [f"operand {position}" for position in range(len(operands))]
        return Runner(region, names)(*map(self._symbolic, operands))

    def _symbolic(self, tensor: Tensor) -> Any:
        if tensor.is_plain:
            return tensor.plain
        if tensor not in self._symbols:
            # Names are dropped, since one such as "n+3" says nothing of where to find n.
            shape = tensor.shape and [n if isinstance(n, int) else None for n in tensor.shape]
            symbolic = tensor_of(tensor.spec if shape is None else resized(tensor, shape))
            self._symbols[tensor] = symbolic
            for axis, size in enumerate(symbolic.shape if shape else ()):
                if isinstance(size, Size):
                    self._sources[size.text] = tensor, axis
        return self._symbols[tensor]

    def tensor(self, value: Any) -> Tensor:
        """What `calculate` gave, as an argument for operators."""
        if is_known(value):
            return self._graph.plain(value)
        if isinstance(value, tuple):
            like = TensorSpec.trusted((len(value),), "int64")
            count = {"N": Setting("Int", len(value))}
            (made,) = self._graph.node("Pack", {"x": [*map(self._size, value)]}, count, {"y": like})
        else:
            made = self._size(value)
        return Tensor(self._graph, made.spec, made.value, plain=value)

    def _size(self, size: Any) -> Any:
        if type(size) is int:
            return size
        if not isinstance(size, Size):
            raise OperatorError(
                "GE can compute only integers and lists of them from unknown sizes; "
                "make the size static, or pass the number as a tensor"
            )
        if size.text not in self._computed:
            terms = [
                self._chain(
                    "Mul", [*map(self._atom, atoms), *[factor] * (factor != 1 or not atoms)]
                )
                for atoms, factor in size.terms.items()
            ]
            self._computed[size.text] = self._chain("Add", terms)
        return self._computed[size.text]

    def _atom(self, atom: Atom) -> Tensor:
        if atom in self._computed:
            return self._computed[atom]
        if atom.function:
            made = self._chain(_FUNCTIONS[atom.function], [*map(self._size, atom.operands)])
        elif atom in self._sources:
            tensor, axis = self._sources[atom]
            inputs = {"x": self._shape(tensor), "indices": axis, "axis": 0}
            (made,) = self._graph.node("GatherV2", inputs, {}, {"y": _SIZE})
        else:
            raise OperatorError(
                "GE cannot compute this size: it needs a rank or a choice to be known"
            )
        self._computed[atom] = made
        return made

    def _shape(self, tensor: Tensor) -> Tensor:
        if tensor not in self._shapes:
            like = TensorSpec.trusted((len(tensor.shape or ()),), "int64")
            dtype = {"dtype": Setting("Int", data_type("int64").attribute_number)}
            (self._shapes[tensor],) = self._graph.node("Shape", {"x": tensor}, dtype, {"y": like})
        return self._shapes[tensor]

    def _chain(self, ge_type: str, operands: list[Any]) -> Any:
        def combine(left: Any, right: Any) -> Tensor:
            return self._graph.node(ge_type, {"x1": left, "x2": right}, {}, {"y": _SIZE})[0]

        return reduce(combine, operands)
