"""Which `shapecalc.bind`s follow from types and shape rules, and so need no check in a run."""

from contextlib import suppress
from typing import Any

from xdsl.ir import OpResult, SSAValue

from opdialect.dialects.shapecalc.regions import BindOp
from opdialect.model.errors import OperatorError
from opdialect.operators.analysis.known_values import KnownValues
from opdialect.operators.analysis.size_names import has_unnamed_size
from opdialect.operators.context import SchemaFinder
from opdialect.operators.functor_calls import FunctorRegistry
from opdialect.rules import partial


class BindProver(KnownValues):
    def __init__(self, schema_of: SchemaFinder, functors: FunctorRegistry) -> None:
        super().__init__(functors)
        self._schema_of = schema_of

    def value_of(self, value: SSAValue) -> Any:
        """A size without a name is the same unknown each time that it is asked for."""
        return self.scalars.setdefault(value, super().value_of(value))

    def followed(self, value: SSAValue) -> Any:
        """A bind may have told more of a tensor since it was followed."""
        return self.value_of(value) if has_unnamed_size(value.type) else super().followed(value)

    def proves(self, bind: BindOp) -> bool:
        """Ask in the order of the text. A bind holds afterwards, whether proven or checked."""
        tensor, shape = bind.operands
        self.evaluate_definitions([shape])
        bound, declared = self.value_of(shape), self.value_of(tensor)
        if partial.equal(declared.shape, bound) is True:
            return True
        if not isinstance(tensor, OpResult):
            return False
        # A bind in a nested region might not have run when a later one is reached.
        if tensor.op.parent is bind.parent:
            self.scalars[tensor] = partial.partial_tensor(bound, declared.dtype)
        return self._is_given_by_rule(tensor, bound)

    def _is_given_by_rule(self, tensor: OpResult, shape: Any) -> bool:
        schema = self._schema_of(tensor.op)
        if schema is None or schema.rule is None:
            return False
        self.evaluate_definitions(tensor.op.operands)
        with suppress(OperatorError):
            if found := self.results_by_rule(schema, tensor.op).get(tensor):
                return partial.equal(found.shape, shape) is True
        return False
