"""One use of an operator as its lowering sees it: converted arguments, and its results' shapes."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from xdsl.ir import Operation, Region, SSAValue

from opdialect.dialects.shapecalc.types import SHAPE, STRING, port_type
from opdialect.model import vocabulary
from opdialect.model.built_in import BUILT_IN
from opdialect.model.definition import Definition
from opdialect.model.dtypes import list_dtype
from opdialect.model.kinds import Kind
from opdialect.operators.operator import Schema
from opdialect.rules.analysis import Origins
from opdialect.rules.compiler.derived_rules import with_checks
from opdialect.rules.partial import partial_tensor
from opdialect.rules.residual import CannotSpecialize, Staged, is_literal
from opdialect.rules.specializer import Specializer
from opdialect.transforms.lower_linalg.calculations import (
    FROM_DATA,
    Calculation,
    is_computed,
    sample_of,
)
from opdialect.transforms.lower_linalg.emitter import CannotLower, Emitter
from opdialect.transforms.lower_linalg.tensors import Shape, Tensor, from_elements
from opdialect.transforms.programs import Program
from opdialect.transforms.staging.arguments import Source, StagedUse, UseMemo


@dataclass
class Use:
    emit: Emitter
    definition: Definition
    arguments: dict[str, Any]
    """A tensor is as the program gave it, before promotion, and may be a number."""
    promoted: dict[str, str]
    """The dtype that the rule sees for each argument that is one tensor."""
    results: list[vocabulary.Tensor]
    """A size that depends on the data is None."""

    @property
    def shape(self) -> Shape:
        shape: Any = self.results[0].shape
        return shape

    @property
    def dtype(self) -> str:
        return self.results[0].dtype


Form: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]


class Lowering(NamedTuple):
    form: Form
    """Takes the `Use`, and then the arguments that it names. It gives the results."""
    parameters: Sequence[str]
    computed: Sequence[str]
    """The arguments that are no tensors, and that may be left to the run."""

    def apply(self, use: Use) -> Sequence[Tensor]:
        for name in self.parameters:
            is_static = name not in self.computed and not use.definition.argument(name).is_operand
            if is_static and is_computed(use.arguments[name]):
                raise CannotLower(f"only a run tells '{name}'")
        found = self.form(use, *map(use.arguments.__getitem__, self.parameters))
        return [found] if isinstance(found, Tensor) else found


LOWERINGS: dict[str, Lowering] = {}
"""By the primitive's name in the IR."""


def lowers(*primitives: str, computed: Sequence[str] = ()) -> Callable[[Form], Form]:
    def register(form: Form) -> Form:
        _, *parameters = inspect.signature(form).parameters
        lowering = Lowering(form, parameters, computed)
        LOWERINGS.update({f"{BUILT_IN}.{name}": lowering for name in primitives})
        return form

    return register


class _Remainder(NamedTuple):
    """What a run must still compute of a use's rule."""

    region: Region
    """Yields each result's shape and dtype, and then the arguments that are `computed`."""
    sources: Sequence[Source]
    computed: Sequence[str]
    literals: dict[str, Any]
    promoted: dict[str, str]


class UseReader:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._remainders = UseMemo[_Remainder](program)
        self._rules: dict[Schema, Region] = {}

    def read(self, emit: Emitter, schema: Schema, op: Operation, operands: Sequence[Any]) -> Use:
        """Writes the checks of the rule. `operands` has what each of the use's was lowered to."""
        definition = schema.definition
        try:
            left = self._remainders.get(schema, op, None, lambda: self._specialize(schema, op))
        except CannotSpecialize as error:
            raise CannotLower(str(error)) from None
        inputs = [_as_seen(operands[each.operand], each.promoted) for each in left.sources]
        found = Calculation(emit).run(left.region.block, inputs)
        count = len(found) - len(left.computed)
        shapes = (tuple([None if n is FROM_DATA else n for n in each]) for each in found[:count:2])
        results = [*map(partial_tensor, shapes, found[1:count:2])]
        arguments = left.literals | dict(zip(left.computed, found[count:], strict=True))
        lowered = dict(zip(op.operands, operands, strict=True))
        for argument, given in zip(definition.arguments, schema.arguments_of(op), strict=True):
            if argument.is_operand:
                arguments[argument.name] = _operand(emit, given, lowered)
        return Use(emit, definition, arguments, left.promoted, results)

    def _specialize(self, schema: Schema, op: Operation) -> _Remainder:
        definition = schema.definition
        if schema not in self._rules:
            assert schema.rule is not None
            self._rules[schema] = with_checks(schema.rule, definition, None)
        rule, names = self._rules[schema], [argument.name for argument in definition.arguments]
        specializer = Specializer(Origins(rule, names))
        residual = specializer.residual
        use = StagedUse(residual, self._program, schema, op)
        yielded: list[SSAValue] = []
        for tensor in _tensors(specializer.specialize(rule.block, use.as_descriptions())):
            yielded += map(residual.materialize, tensor.parts or (), (SHAPE, STRING))
        computed, literals, promoted = [], {}, {}
        for argument, staged in zip(definition.arguments, use.arguments, strict=True):
            if isinstance(staged.value, vocabulary.Tensor):
                promoted[argument.name] = staged.value.dtype
            elif is_literal(staged.value):
                literals[argument.name] = staged.value
            elif argument.kind is not Kind.TENSOR:
                computed.append(argument.name)
                yielded.append(residual.materialize(staged, port_type(argument)))
        return _Remainder(residual.finish(yielded), use.sources, computed, literals, promoted)


def _tensors(results: Iterable[Staged]) -> Iterable[Staged]:
    for result in results:
        if isinstance(result.value, vocabulary.Tensor):
            yield result
        elif isinstance(result.value, tuple):
            yield from _tensors(result.parts or ())
        elif result.value is not None:
            raise CannotLower("only a run tells how many tensors it gives")


def _as_seen(operand: Any, promoted: str | None) -> Any:
    if promoted is None:
        return operand
    return partial_tensor(operand.shape if isinstance(operand, Tensor) else (), promoted)


def _operand(emit: Emitter, given: Any, lowered: dict[SSAValue, Any]) -> Any:
    if isinstance(given, tuple):
        return tuple([lowered[member] for member in given])
    found = lowered[given] if isinstance(given, SSAValue) else given
    if isinstance(found, tuple):
        return from_elements(emit, (len(found),), list_dtype(map(sample_of, found)), found)
    return found
