"""Partial evaluation of regions that compute tensors with `opdef.apply`."""

from collections.abc import Sequence
from typing import Any

from xdsl.context import Context
from xdsl.ir import Attribute, Operation

from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import FLOAT, INT, NUMBER, OptionalType, port_type
from opdialect.model import sizes, unknown_sizes
from opdialect.model.definition import Argument
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.vocabulary import Tensor
from opdialect.operators.calls import result_type
from opdialect.rules import partial
from opdialect.rules.analysis import Origins
from opdialect.rules.residual import CannotSpecialize, Staged, is_literal
from opdialect.rules.specializer import Specializer
from opdialect.transforms.staging.building import needed_schema

ResultTypes = dict[Operation, list[Attribute | list[Attribute] | None]]
"""For each `opdef.apply`, the types of its results in a program, as `Schema.build` takes them."""


class TensorSpecializer(Specializer):
    def __init__(self, context: Context, origins: Origins) -> None:
        super().__init__(origins)
        self.result_types: ResultTypes = {}
        self._context = context

    def interpret(self, op: Operation) -> bool:
        if isinstance(op, ApplyOp):
            raise CannotSpecialize("it applies operators in a loop whose length only a run tells")
        return super().interpret(op)

    def stage(self, op: Operation, operands: list[Staged]) -> Sequence[Staged]:
        if isinstance(op, ApplyOp):
            return self.apply(op.operator, operands, op.operand_types)
        return super().stage(op, operands)

    def call(self, name: str, *arguments: Any) -> Staged:
        """Applies an operator with one result. An argument that is not staged is a literal."""
        schema = needed_schema(self._context, name)
        operands = [
            each if isinstance(each, Staged) else Staged(each)
            for each in schema.bind(arguments, {})
        ]
        return self.apply(name, operands, [*map(port_type, schema.definition.arguments)])[0]

    def apply(
        self, name: str, operands: Sequence[Staged], types: Sequence[Attribute]
    ) -> Sequence[Staged]:
        """Adds an `opdef.apply` to what is left. The operator's rule tells what it gives."""
        residual, schema = self.residual, needed_schema(self._context, name)
        definition = schema.definition
        given = [*map(self._operand, definition.arguments, operands, types)]
        known = [*map(self._known, definition.arguments, given)]
        try:
            found = [*map(_with_unknowns, schema.calls.inference.results(known))]
            if any(isinstance(value, partial.Unsized) for value in found):
                raise CannotSpecialize(f"only a run tells how many tensors '{name}' gives")
            program_types = [*map(result_type, definition.results, found)]
        except OperatorError as error:
            raise error.within(definition.name) from None
        writes = definition.writes_arguments
        inputs = [residual.materialize(operand, type) for operand, type in given]
        op = ApplyOp.of(inputs, [*map(port_type, definition.results)], operator=name, writes=writes)
        residual.add(op, keep=writes)
        self.result_types[op] = program_types
        return [
            residual.result(value if port.kind is Kind.TENSOR else partial.unknown(ssa.type), ssa)
            for port, value, ssa in zip(definition.results, found, op.results, strict=True)
        ]

    def _operand(
        self, argument: Argument, operand: Staged, type: Attribute
    ) -> tuple[Staged, Attribute]:
        """A program's scalar operand is a bool, an int or a float, never any of them."""
        if isinstance(operand.value, partial.Maybe) and argument.is_operand:
            raise CannotSpecialize(f"only a run tells whether it passes '{argument.name}'")
        is_number = type in (NUMBER, OptionalType(NUMBER))
        if argument.is_operand and is_number and not is_literal(operand.value):
            residual = self.residual
            number = residual.materialize(operand, NUMBER)
            if isinstance(operand.value, sizes.Size):
                cast = residual.emit(values.CastOp, number, type=INT)
                return residual.result(operand.value, cast), INT
            cast = residual.emit(values.CastOp, number, type=FLOAT)
            return residual.result(partial.Real(), cast), FLOAT
        return operand, type

    def _known(self, argument: Argument, given: tuple[Staged, Attribute]) -> Any:
        """What the operator's rule is told. Every dtype holds 1, so it stands for any number."""
        operand, type = given
        value = partial.resolve_all(operand.value, self.facts)
        if not argument.is_operand:
            return value
        return 1.0 if type == FLOAT else partial.sample_of(value)


def _with_unknowns(value: Any) -> Any:
    """A rule that ran on known shapes gives None for a size that depends on the data."""
    if isinstance(value, tuple):
        return tuple(map(_with_unknowns, value))
    if not isinstance(value, Tensor):
        return value
    shape = value.shape
    if isinstance(shape, tuple):
        shape = tuple([unknown_sizes.fresh() if size is None else size for size in shape])
    return partial.partial_tensor(shape, value.dtype)
