"""Hands the arguments of one use to the partial evaluator."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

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
from opdialect.text.unchecked import operands_of
from opdialect.transforms.programs import Program

_T = TypeVar("_T")


class Source(NamedTuple):
    """Where an argument of the residual region comes from."""

    operand: int
    promoted: str | None = None
    """The dtype that the rule sees, if the operand has another or is a scalar."""


class StagedUse:
    def __init__(self, residual: Residual, program: Program, schema: Schema, op: Operation) -> None:
        self.sources: list[Source] = []
        self._residual = residual
        self._positions = _first_positions(op)
        self._value_of = cache(program.value_of)
        given, calls = program.arguments_of(schema, op), schema.calls
        prepared = calls.inference.prepare(calls.argument_values(given, self._value_of))
        self.arguments = [*map(self._argument, schema.definition.arguments, given, prepared)]
        """As the operator's rules take them."""

    def position_of(self, operand: SSAValue) -> int:
        return self._positions[operand]

    def as_descriptions(self) -> list[Staged]:
        """The arguments for a region that gets the operands as they are, before promotion."""
        if not any(source.promoted for source in self.sources):
            return self.arguments
        return [*map(_described, self.arguments)]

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


def _described(staged: Staged) -> Staged:
    """Only the shapes and dtypes of its tensors can be read, since the operands' dtypes differ."""
    if isinstance(staged.value, Tensor):
        return staged._replace(make=None)
    if isinstance(staged.value, tuple) and staged.parts and not staged.make:
        return listed([*map(_described, staged.parts)])
    return staged


def _first_positions(op: Operation) -> dict[SSAValue, int]:
    positions: dict[SSAValue, int] = {}
    for at, operand in enumerate(operands_of(op)):
        positions.setdefault(operand, at)
    return positions


class UseMemo(Generic[_T]):
    """Specialises once for all the uses that agree in everything that a region can see."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._made: dict[Hashable, _T] = {}

    def get(self, schema: Schema, op: Operation, variant: Hashable, make: Callable[[], _T]) -> _T:
        """`variant` holds whatever else `make` depends on."""
        operands = operands_of(op)
        dynamic = operands[len(schema.form.static_operands(op)) :]
        computed = self._program.signature(dynamic) if dynamic else ()
        if computed is None:
            return make()
        types = tuple([_exact(value.type) for value in (*operands, *op.results)])
        repeats = tuple(map(_first_positions(op).get, operands))
        attributes = tuple((name, _exact(value)) for name, value in op.attributes.items())
        key = (schema, variant, computed, types, repeats, attributes)
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]


@by_identity
def _exact(attribute: Attribute) -> str:
    """Text hashes far faster than an attribute does."""
    return str(attribute)
