"""What is known of a program's values before it runs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeGuard

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from opdialect.dialects.shapecalc.regions import CalcOp, argument_names
from opdialect.dialects.shapecalc.types import INT
from opdialect.dialects.shapecalc.values import ValueOp
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.scalars import wrapped
from opdialect.model.sizes import Size
from opdialect.model.vocabulary import Tensor
from opdialect.operators import attributes
from opdialect.operators.functor_calls import FunctorRegistry, constant_ints
from opdialect.operators.operator import Schema
from opdialect.operators.partial_values import value_of_type
from opdialect.operators.tensor_types import scalar_class
from opdialect.operators.uses import members_of
from opdialect.rules import arithmetic
from opdialect.rules.analysis import Origins
from opdialect.rules.interpreter import Interpreter, interpret
from opdialect.rules.partial import Unsized

_WIDE = (INT, IndexType())
"""The integer types whose arithmetic on sizes is taken not to wrap round."""


class KnownValues:
    def __init__(self, functors: FunctorRegistry) -> None:
        self.functors = functors
        self.scalars: dict[SSAValue, Any] = {}
        """What is known of values that are no tensors, in the terms of `rules.partial`."""
        self._functor_results: dict[Any, Sequence[Any]] = {}
        self._evaluated: set[Operation] = set()

    def value_of(self, value: SSAValue) -> Any:
        return self.scalars[value] if value in self.scalars else value_of_type(value)

    def arguments_of(self, schema: Schema, op: Operation) -> list[Any]:
        """As `Schema.arguments_of`, with its contents for a constant tensor that gives ints."""
        arguments = schema.arguments_of(op)
        for at, argument in enumerate(schema.definition.arguments):
            if argument.kind is Kind.INT and isinstance(arguments[at], SSAValue):
                contents = constant_ints(arguments[at]) if "tensor" in argument.casts else None
                if contents is not None and (argument.depth or len(contents) == 1):
                    arguments[at] = contents if argument.depth else contents[0]
        return arguments

    def argument_values(self, schema: Schema, op: Operation) -> list[Any]:
        """What is known of each argument of a use."""
        return schema.calls.argument_values(self.arguments_of(schema, op), self.value_of)

    def results_by_rule(self, schema: Schema, op: Operation) -> dict[SSAValue, Tensor]:
        """What the rule gives for each tensor result of a use, whatever its type declares."""
        tensors: dict[SSAValue, Tensor] = {}
        inferred = schema.calls.result_values(self.arguments_of(schema, op), self.value_of)
        for entry, found in zip(schema.form.results_of(op), inferred, strict=True):
            results = members_of(entry)
            if isinstance(found, Unsized):
                found = tuple(map(found.item, range(len(results))))
            for result, tensor in zip(results, members_of(found), strict=False):
                if isinstance(tensor, Tensor):
                    tensors[result] = tensor
        return tensors

    def signature(self, values: Sequence[SSAValue]) -> tuple[Any, ...] | None:
        """All that is known of some values, or None if others could not be known alike."""
        known = [self.scalars.get(value, value.type) for value in values]
        contents = [constant_ints(value) for value in values]
        if not all(isinstance(each, Attribute) or is_spelled_out(each) for each in known):
            return None
        return (*[value.type for value in values], *map(_text, known), *contents)

    @staticmethod
    def can_evaluate(kind: type[Operation]) -> bool:
        known = arith.ConstantOp | arith.IndexCastOp | CalcOp | ValueOp
        return issubclass(kind, known) or kind in arithmetic.BINARY or kind.name == "tensor.dim"

    def evaluate_definitions(self, values: Sequence[SSAValue]) -> None:
        """Evaluates what defines `values`, and first what that needs. Each is evaluated once."""
        pending = [value.owner for value in values]
        while pending:
            op = pending[-1]
            if not self._is_unevaluated(op):
                pending.pop()
            elif inputs := [each.owner for each in op.operands if self._is_unevaluated(each.owner)]:
                pending += inputs
            else:
                self._evaluated.add(op)
                with suppress(OperatorError):  # The run fails there too.
                    self.evaluate(op)

    def _is_unevaluated(self, owner: Operation | Block) -> TypeGuard[Operation]:
        if not isinstance(owner, Operation) or owner in self._evaluated:
            return False
        return self.can_evaluate(type(owner))

    def evaluate(self, op: Operation) -> None:
        """Fills `scalars` from a constant, a size, integer arithmetic or a `shapecalc.calc`."""
        scalars = self.scalars
        for result in op.results:
            scalars.pop(result, None)
        if isinstance(op, CalcOp):
            scalars.update(zip(op.results, self._calc(op), strict=True))
        elif isinstance(op, arith.ConstantOp):
            if scalar_class(op.result.type):
                scalars[op.result] = attributes.value_of(op.value)
        elif op.name == "tensor.dim":
            tensor, axis = map(self.value_of, op.operands)
            if isinstance(tensor.shape, tuple) and axis in range(len(tensor.shape)):
                scalars[op.results[0]] = tensor.shape[axis]
        elif isinstance(op, arith.IndexCastOp):
            if op.input.type in _WIDE and op.result.type in _WIDE:
                scalars[op.result] = self.value_of(op.input)
        elif isinstance(op, ValueOp) or op.results[0].type in _WIDE:
            assert op.parent is not None and op.parent.parent is not None
            interpreter = Interpreter(Origins(op.parent.parent, ()))
            interpreter.values = {value: self.value_of(value) for value in op.operands}
            interpreter.evaluate(op)
            found = interpreter.values[op.results[0]]
            wraps = type(found) is int and not isinstance(op, ValueOp)
            scalars[op.results[0]] = wrapped(found, "int64") if wraps else found

    def _calc(self, op: CalcOp) -> Sequence[Any]:
        signature = op.functor and self.signature(op.operands)
        key = signature and (op.functor, op.groups, op.result_types, signature)
        if key in self._functor_results:
            return self._functor_results[key]
        region = self.functors.region_of(op)
        origins = Origins(region, argument_names(region))
        try:
            results = interpret(region, [*map(self.value_of, op.operands)], origins)
        except OperatorError as error:
            raise error.within(op.subject) if op.subject else error from None
        if key and is_spelled_out(tuple(results)):
            self._functor_results[key] = results
        return results


def _text(known: Any) -> str | None:
    """Text, because 1, 1.0 and True are equal but do not infer alike."""
    return None if isinstance(known, Attribute) else repr(known)


def is_spelled_out(value: Any) -> bool:
    """Whether it is made of literals and named sizes, which mean the same wherever they stand."""
    if isinstance(value, tuple):
        return all(map(is_spelled_out, value))
    if isinstance(value, Size):
        return value.name is not None
    return value is None or isinstance(value, int | float | str)
