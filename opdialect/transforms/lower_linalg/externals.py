"""Declarations of the external functions that stand for operators."""

from collections.abc import Container, Hashable, Sequence

from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, Operation, Region

from opdialect.operators.operator import Schema
from opdialect.transforms.lower_linalg.signatures import ARGUMENTS, OPERATOR, lowered_function


class Externals:
    def __init__(self, taken: Container[str]) -> None:
        """`taken` has the names of the module's own functions."""
        self._taken = taken
        self._declared: dict[Hashable, func.FuncOp] = {}
        self._counts: dict[str, int] = {}

    @property
    def declarations(self) -> list[func.FuncOp]:
        return [*self._declared.values()]

    def function_for(
        self, schema: Schema, op: Operation, inputs: Sequence[Attribute], written: Sequence[int]
    ) -> func.FuncOp:
        """One for each combination of types and attributes."""
        operator = schema.definition.op_name
        function = lowered_function("", inputs, op.result_types, written, Region(), "private")
        function.attributes[OPERATOR] = builtin.StringAttr(operator)
        if op.attributes:
            function.attributes[ARGUMENTS] = builtin.DictionaryAttr(op.attributes)
        if (key := str(function)) not in self._declared:
            function.sym_name = builtin.StringAttr(self._new_name(operator.replace(".", "_")))
            function.location = op.location
            self._declared[key] = function
        return self._declared[key]

    def _new_name(self, stem: str) -> str:
        while True:
            count = self._counts[stem] = self._counts.get(stem, -1) + 1
            name = f"{stem}_{count}" if count else stem
            if name not in self._taken and (not count or name not in self._counts):
                self._counts.setdefault(name, 0)
                return name
