"""Hands the arguments of one use to the partial evaluator."""

from functools import cache
from typing import Any, NamedTuple, NoReturn

from xdsl.ir import Attribute, Operation, SSAValue

from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.regions import is_rule_type, name_value
from opdialect.dialects.shapecalc.types import (
    BOOL,
    FLOAT,
    INT,
    NUMBER,
    TENSOR,
    ListType,
    OptionalType,
    port_type,
)
from opdialect.model.definition import Argument
from opdialect.model.kinds import Kind
from opdialect.model.vocabulary import Tensor
from opdialect.operators.memo import by_identity
from opdialect.operators.operator import Schema
from opdialect.operators.tensor_types import spec_of
from opdialect.rules import partial
from opdialect.rules.residual import CannotSpecialize, Residual, Staged, is_literal
from opdialect.rules.specializer import listed
from opdialect.transforms.programs import Program


class Source(NamedTuple):
    """Where an argument of the residual region comes from."""

    operand: int
    promoted: str | None = None
    """The dtype that the rule sees, if the operand has another or is a scalar."""


class StagedUse:
    def __init__(self, residual: Residual, program: Program, schema: Schema, op: Operation) -> None:
        self.sources: list[Source] = []
        self._residual = residual
        self._positions = {value: at for at, value in reversed([*enumerate(op.operands)])}
        self._value_of = cache(program.value_of)
        given, calls = program.arguments_of(schema, op), schema.calls
        prepared = calls.inference.prepare(calls.argument_values(given, self._value_of))
        self.arguments = [*map(self._argument, schema.definition.arguments, given, prepared)]
        """As the operator's rules take them."""

    def position_of(self, operand: SSAValue) -> int:
        return self._positions[operand]

    def as_descriptions(self) -> list[Staged]:
        """The arguments for a region that gets the operands as they are, before promotion."""

        def described(staged: Staged) -> Staged:
            if isinstance(staged.value, Tensor):
                return staged._replace(make=None) if is_promoted else staged
            is_list = isinstance(staged.value, tuple) and staged.parts and not staged.make
            return listed([*map(described, staged.parts or ())]) if is_list else staged

        is_promoted = any(source.promoted for source in self.sources)
        return [*map(described, self.arguments)]

    def _add(
        self, name: str, source: SSAValue, value: Any, type: Attribute, promoted: Any = None
    ) -> Staged:
        self.sources.append(Source(self._positions[source], promoted))
        staged = self._residual.argument(value, type)
        name_value(self._residual.scope.block.args[-1], name)
        return staged

    def _argument(self, argument: Argument, given: Any, value: Any) -> Staged:
        if is_literal(value):
            return Staged(value)
        if argument.kind is not Kind.TENSOR:
            return self._dynamic(argument, given, value)
        if argument.depth:
            return listed(
                [self._tensor(argument.name, *pair) for pair in zip(given, value, strict=True)]
            )
        return self._tensor(argument.name, given, value)

    def _tensor(self, name: str, operand: SSAValue, tensor: Tensor) -> Staged:
        spec, is_known = spec_of(operand.type), isinstance(tensor.dtype, str)
        if spec is not None and tensor.dtype is self._value_of(operand).dtype:
            return self._add(name, operand, tensor, TENSOR)
        if not is_known:
            raise CannotSpecialize(f"only a run tells the dtype that '{name}' is promoted to")
        is_same = spec is not None and spec.dtype == tensor.dtype
        return self._add(name, operand, tensor, TENSOR, None if is_same else tensor.dtype)

    def _dynamic(self, argument: Argument, operand: Any, value: Any) -> Staged:
        """A handler or a cast may have made a list of the operand, or have taken part of one."""
        type = port_type(argument)
        if not isinstance(operand, SSAValue) or not is_rule_type(operand.type):
            return self._unreadable(argument, value, type)
        raw = self._add(argument.name, operand, self._value_of(operand), operand.type)
        if isinstance(type, OptionalType) and not isinstance(operand.type, OptionalType):
            type = type.element
        if isinstance(type, ListType) and isinstance(value, tuple):
            is_list = isinstance(operand.type, ListType)
            members = self._residual.elements(raw) if is_list else (raw,)
            element = operand.type.element if isinstance(operand.type, ListType) else operand.type
            by_value = {
                each.value: self._converted(each, element, type.element) for each in members
            }
            return listed([by_value.get(item) or Staged(item) for item in value])
        if operand.type == type or (type in (FLOAT, NUMBER) and operand.type in (BOOL, INT, FLOAT)):
            is_whole = not (argument.handler and isinstance(value, partial.Unsized))
            if is_whole:
                return self._converted(raw, operand.type, type)
        return self._unreadable(argument, value, type)

    def _converted(self, staged: Staged, source: Attribute, target: Attribute) -> Staged:
        if source == target:
            return staged
        residual = self._residual
        cast = residual.emit(values.CastOp, residual.materialize(staged, source), type=target)
        return residual.result(staged.value if target == NUMBER else partial.Real(), cast)

    def _unreadable(self, argument: Argument, value: Any, type: Attribute) -> Staged:
        """Fails only if the rule does read it."""

        def refuse() -> NoReturn:
            raise CannotSpecialize(f"'{argument.name}' must be an attribute or a {type}")

        return self._residual.adopt(value, type, refuse)


def use_key(program: Program, schema: Schema, op: Operation) -> tuple[Any, ...] | None:
    """Equal for uses whose rules specialise alike. None where that cannot be told."""
    static = schema.form.static_operands(op)
    signature = program.signature(op.operands[len(static) :])
    if signature is None:
        return None
    first: dict[SSAValue, int] = {}
    repeats = [first.setdefault(operand, at) for at, operand in enumerate(op.operands)]
    types = tuple(map(_exact, (*op.operand_types, *op.result_types)))
    return (
        schema,
        signature,
        types,
        *repeats,
        *op.attributes,
        *map(_exact, op.attributes.values()),
    )


@by_identity
def _exact(attribute: Attribute) -> str:
    """Text hashes far faster than an attribute does."""
    return str(attribute)
