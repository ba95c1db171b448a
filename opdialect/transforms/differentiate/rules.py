"""Specialises an operator's gradient rule to one use of it."""

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

from xdsl.ir import Operation, SSAValue

from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc.types import TENSOR
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.vocabulary import Tensor
from opdialect.operators.aliasing import ssa_values
from opdialect.operators.operator import Schema
from opdialect.operators.partial_values import value_of_type
from opdialect.operators.tensor_types import spec_of
from opdialect.rules import partial
from opdialect.rules.analysis import Origins
from opdialect.rules.residual import CannotSpecialize, Staged
from opdialect.rules.specializer import listed
from opdialect.transforms.differentiate.specializer import GradientSpecializer
from opdialect.transforms.programs import Program
from opdialect.transforms.staging.arguments import StagedUse
from opdialect.transforms.staging.writing import Template


class SpecializedRule(NamedTuple):
    template: Template
    """After its sources it takes each tensor result, and then the cotangent of each."""
    results: Sequence[int]
    """Which results of the use are tensors."""
    operands: Sequence[int]
    """The operand that each yielded gradient belongs to."""


class RuleSpecialization:
    def __init__(self, program: Program, schema: Schema, op: Operation) -> None:
        assert schema.gradient is not None
        self._schema, self._op, self._gradient = schema, op, schema.gradient
        self._names = [argument.name for argument in schema.definition.arguments]
        further = [each.name_hint or "" for each in self._gradient.block.args[len(self._names) :]]
        origins = Origins(self._gradient, [*self._names, *further])
        self._engine = GradientSpecializer(program.context, origins)
        self._use = StagedUse(self._engine.residual, program, schema, op)
        entries = zip(schema.definition.results, schema.form.results_of(op), strict=True)
        self._entries = [entry for result, entry in entries if result.kind is Kind.TENSOR]

    def run(self, wanted: Set[int], seeded: Set[int]) -> SpecializedRule:
        """`wanted` holds the operands that need gradients, `seeded` the results that have them."""
        engine, residual = self._engine, self._engine.residual
        tensors = self._results()
        outs = {value: residual.argument(tensor, TENSOR) for value, tensor in tensors.items()}
        douts = {
            value: residual.argument(partial.partial_tensor(tensor.shape, tensor.dtype), TENSOR)
            for value, tensor in tensors.items()
        }
        # A rule that writes in place could make a zero something else.
        if not any(isinstance(op, ApplyOp) and op.writes for op in self._gradient.walk()):
            engine.zeros.update(douts[value].value for value in douts if value.index not in seeded)
        arguments = [*self._use.arguments, *self._grouped(outs), *self._grouped(douts)]
        gradients = engine.specialize(self._gradient.block, arguments)
        operands, yielded = [], []
        for name, operand, argument, gradient in self._by_operand(gradients):
            at = self._use.position_of(operand)
            if at in wanted and gradient.value is not None and gradient.value not in engine.zeros:
                spec = spec_of(operand.type)
                fitted = engine.fitted(name, gradient, argument, spec and spec.dtype)
                operands.append(at)
                yielded.append(residual.materialize(fitted, TENSOR))
        template = Template(residual.finish(yielded), self._use.sources, engine.result_types)
        return SpecializedRule(template, [value.index for value in tensors], operands)

    def _results(self) -> dict[Any, Tensor]:
        """The results in terms of the arguments. The call has run, so its checks are facts."""
        engine, rule = self._engine, self._schema.rule
        found: Sequence[Any] = [None] * len(self._entries)
        if rule is not None:
            values = [argument.value for argument in self._use.arguments]
            found = engine.learn_from(rule, Origins(rule, self._names), values)
        tensors: dict[SSAValue, Tensor] = {}
        for entry, inferred in zip(self._entries, found, strict=True):
            inferred = partial.resolve(inferred, engine.facts)
            for at, value in enumerate(ssa_values(entry)):
                tensor = inferred[at] if isinstance(inferred, tuple) else inferred
                declared = value_of_type(value)
                shape = tensor.shape if isinstance(tensor, Tensor) else declared.shape
                engine.facts.assume(partial.equal(shape, declared.shape))
                tensors[value] = partial.partial_tensor(shape, declared.dtype)
        return tensors

    def _grouped(self, staged: dict[Any, Staged]) -> list[Staged]:
        return [
            listed([*map(staged.__getitem__, entry)])
            if isinstance(entry, tuple)
            else staged.get(entry, Staged(None))
            for entry in self._entries
        ]

    def _by_operand(
        self, gradients: Sequence[Staged]
    ) -> list[tuple[str, SSAValue, Staged, Staged]]:
        """The name, operand, argument and gradient of each tensor that the use takes."""
        found, remaining = [], iter(gradients)
        given = zip(self._schema.arguments_of(self._op), self._use.arguments, strict=True)
        for declared, (entry, argument) in zip(
            self._schema.definition.arguments, given, strict=True
        ):
            if declared.kind is not Kind.TENSOR:
                continue
            name, gradient = declared.name, next(remaining)
            if gradient.value is None or not ssa_values(entry):
                continue
            if isinstance(gradient.value, partial.Maybe | partial.Unsized):
                raise CannotSpecialize(f"only a run tells which gradients '{name}' gets")
            arguments, parts = [argument], [gradient]
            if declared.depth:
                arguments, parts = argument.parts or (), gradient.parts or ()
            if len(parts) != len(arguments):
                raise OperatorError(
                    f"its rule gives {len(parts)} gradients for the {len(arguments)} of '{name}'"
                )
            found += [
                (name, *each) for each in zip(ssa_values(entry), arguments, parts, strict=True)
            ]
        return found
