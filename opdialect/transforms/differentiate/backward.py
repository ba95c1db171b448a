"""The backward sweep: visits a block's operations last to first, and sums up cotangents."""

from collections.abc import Sequence
from typing import Any, cast

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import AnyFloat, AnyTensorType, UnrankedTensorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.model.dtypes import COMPLEXES, FLOATS
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.limits import UNROLLED_TURNS
from opdialect.model.spec import TensorSpec
from opdialect.operators.operations import is_tensor_cast
from opdialect.operators.operator import Schema
from opdialect.operators.tensor_types import spec_of, type_of
from opdialect.rules.residual import CannotSpecialize
from opdialect.rules.specializer import free_values
from opdialect.transforms.differentiate.building import (
    ACCUMULATOR,
    HALVES,
    build,
    dtype_of_tensor,
    members,
)
from opdialect.transforms.differentiate.forward import Forward
from opdialect.transforms.differentiate.numbers import Numbers, keep_exact_or_refuse
from opdialect.transforms.differentiate.outlining import Outliner
from opdialect.transforms.differentiate.rules import Template, Templates
from opdialect.transforms.infer_shapes.lattice import disagree
from opdialect.transforms.programs import Program, cast_op
from opdialect.transforms.staging import Source

Seeds = Sequence[tuple[SSAValue, SSAValue]]
"""Values with their cotangents."""


def is_differentiable(type: Attribute) -> bool:
    return (spec := spec_of(type)) is not None and spec.dtype in FLOATS


def _can_vary(type: Attribute) -> bool:
    """Whether a gradient would have to pass through a value of `type`, even if none can."""
    spec = spec_of(type)
    return spec.dtype in (*FLOATS, *COMPLEXES, None) if spec else isinstance(type, AnyFloat)


def _with_dtype(type: Attribute, dtype: str | None) -> Attribute:
    if (spec := spec_of(type)) is None or dtype in (None, spec.dtype):
        return type
    return type_of(TensorSpec.trusted(spec.shape, dtype))


class Backward:
    """Appends to `block`."""

    def __init__(
        self, program: Program, templates: Templates, forward: Forward, block: Block
    ) -> None:
        self._program = program
        self._templates = templates
        self._forward = forward
        self._block = block
        self._report = Report()
        self._active: set[SSAValue] = set()
        """The values that depend on those whose gradients are wanted."""
        self._cotangents: dict[SSAValue, SSAValue] = {}
        """The sums so far. Those of half precision may be wider, until `_total` reads them."""

    def gradients(
        self, ops: Sequence[Operation], wanted: Sequence[SSAValue], seeds: Seeds
    ) -> list[SSAValue]:
        """Each has the type of its value. Raises everything that cannot be differentiated."""
        self._active.update(wanted)
        for op in ops:
            inputs = (self._before_write(value, op) for value in free_values(op))
            if not self._active.isdisjoint(inputs) and not self._stops_gradients(op):
                self._active.update(result for result in op.results if _can_vary(result.type))
        origin = self._block.parent_op()
        assert origin is not None
        for value, cotangent in seeds:
            self._accumulate(value, cotangent, origin)
        for op in reversed(ops):
            if any(result in self._cotangents for result in op.results):
                self._visit(op)
        self._report.raise_errors()
        found = (self._total(value, origin) for value in wanted)
        return [*map(self._as_type, found, [value.type for value in wanted])]

    def _stops_gradients(self, op: Operation) -> bool:
        """A write beside the results, as of a running mean, leaves the tensor what it was."""
        schema = self._program.schema_of(self._forward.copies_for_writes.get(op, op))
        return not schema.definition.differentiable if schema else isinstance(op, CalcOp)

    def _use(self, origin: Operation, name: str, type: Attribute, *arguments: Any) -> SSAValue:
        self._block.add_op(use := build(self._program.context, origin, name, arguments, [type]))
        return use.results[0]

    def _zeros(self, value: SSAValue, origin: Operation) -> SSAValue:
        return self._use(origin, "ms.zeros_like_ext", value.type, value)

    def _as_type(self, value: SSAValue, type: Attribute) -> SSAValue:
        if value.type == type:
            return value
        self._block.add_op(op := cast_op(value, type))
        return op.results[0]

    def _as_dtype(self, value: SSAValue, dtype: str | None, origin: Operation) -> SSAValue:
        if dtype is None or dtype_of_tensor(value) == dtype:
            return value
        return self._use(origin, "ms.cast", _with_dtype(value.type, dtype), value, dtype)

    def _accumulate(self, value: SSAValue, cotangent: SSAValue, origin: Operation) -> None:
        if value not in self._active:
            return
        type = _with_dtype(value.type, dtype_of_tensor(cotangent))
        if disagree(cotangent.type, type):
            # Only in a branch that no valid run takes. A direct cast would not verify.
            unranked = UnrankedTensorType(cast(AnyTensorType, type).element_type)
            cotangent = self._as_type(self._as_type(cotangent, unranked), type)
        if (earlier := self._cotangents.get(value)) is not None:
            if dtype_of_tensor(value) in HALVES:
                earlier = self._as_dtype(earlier, ACCUMULATOR, origin)
            type = _with_dtype(value.type, dtype_of_tensor(earlier))
            cotangent = self._use(origin, "ms.add", type, earlier, cotangent)
        self._cotangents[value] = cotangent

    def _total(self, value: SSAValue, origin: Operation) -> SSAValue:
        """The cotangent of `value`, once nothing more is added to it."""
        total = self._cotangents.get(value) or self._zeros(value, origin)
        self._cotangents[value] = self._as_dtype(total, dtype_of_tensor(value), origin)
        return self._cotangents[value]

    def _visit(self, op: Operation) -> None:
        try:
            with self._report.collecting():
                self._differentiate(op)
        except (OperatorError, CannotSpecialize) as error:
            schema = self._program.schema_of(op)
            name = schema.definition.op_name if schema else op.name
            self._report.error(location_of(op), f"cannot differentiate '{name}': {error}")
        if self._report.diagnostics:
            # The sweep goes on only to find what else is wrong, so any cotangent will do.
            for value in self._active.intersection(free_values(op)):
                self._cotangents.setdefault(value, value)

    def _differentiate(self, op: Operation) -> None:
        if (schema := self._program.schema_of(op)) is not None:
            self._apply_rule(schema, op)
        elif is_tensor_cast(op):
            self._accumulate(op.operands[0], self._cotangents[op.results[0]], op)
        elif isinstance(op, scf.IfOp):
            self._branch(op)
        elif isinstance(op, func.CallOp):
            raise CannotSpecialize(f"'{op.callee}' has no body")
        elif isinstance(op, scf.ForOp | scf.WhileOp):
            loops = f"an scf.for with constant bounds and up to {UNROLLED_TURNS:,} turns"
            raise CannotSpecialize(f"only {loops} can be")
        else:
            raise CannotSpecialize("it is no operator, so it has no gradient rule")

    def _before_write(self, value: SSAValue, op: Operation) -> SSAValue:
        copy = value.owner
        if isinstance(copy, Operation) and self._forward.copies_for_writes.get(copy) is op:
            return copy.operands[0]
        return value

    def _apply_rule(self, schema: Schema, op: Operation) -> None:
        self._check(schema, op)
        operands = [self._before_write(operand, op) for operand in op.operands]
        wanted = {at for at, operand in enumerate(operands) if operand in self._active}
        seeded = {result.index for result in op.results if result in self._cotangents}
        template = self._templates.of(self._program, schema, op, wanted, seeded)
        subject = f"gradient of {schema.definition.name}"
        numbers: Numbers = {}
        outliner = Outliner(self._program.context, self._block, op, subject, numbers)
        gradients = outliner.write(template, self._arguments(template, op, operands, numbers))
        for tensor, number in numbers.items():
            keep_exact_or_refuse(tensor, number, subject)
        for at, gradient in zip(template.operands, gradients, strict=True):
            self._accumulate(operands[at], gradient, op)

    def _check(self, schema: Schema, op: Operation) -> None:
        if schema.gradient is None:
            raise CannotSpecialize(
                "it has no gradient rule, and is not marked differentiable=False"
            )
        for result in op.results:
            if result in self._cotangents and not is_differentiable(result.type):
                raise CannotSpecialize(
                    f"its result is {result.type}, and only float tensors have gradients"
                )
        for argument, entry in zip(
            schema.definition.arguments, schema.arguments_of(op), strict=True
        ):
            for value in self._active.intersection(members(entry)):
                if argument.kind is not Kind.TENSOR or spec_of(value.type) is None:
                    raise CannotSpecialize(
                        f"'{argument.name}' is taken as a number, which passes no gradient on"
                    )

    def _arguments(
        self, template: Template, op: Operation, operands: Sequence[SSAValue], numbers: Numbers
    ) -> list[SSAValue | None]:
        """What the template takes. Nothing is made for an argument that it does not use."""
        parameters = iter(template.region.block.args)
        arguments: list[SSAValue] = []
        for source in template.sources:
            operand = operands[source.operand]
            arguments.append(promoted := self._promoted(op, operand, source, next(parameters)))
            if promoted is not operand and spec_of(operand.type) is None:
                numbers[promoted] = operand
        results = [op.results[at] for at in template.results]
        for result, parameter in zip(results, [*parameters][len(results) :], strict=True):
            if parameter.first_use:
                self._total(result, op)
        return [*arguments, *results, *map(self._cotangents.get, results)]

    def _promoted(
        self, op: Operation, operand: SSAValue, source: Source, parameter: SSAValue
    ) -> SSAValue:
        if source.promoted is None or all(
            isinstance(use.operation, values.ShapeOp) for use in parameter.uses
        ):
            return operand
        spec = spec_of(operand.type)
        type = type_of(TensorSpec.trusted(spec.shape if spec else (), source.promoted))
        if spec is None:
            return self._use(op, "ms.fill_scalar", type, (), operand, source.promoted)
        return self._use(op, "ms.cast", type, operand, source.promoted)

    def _branch(self, op: scf.IfOp) -> None:
        """The branch that was taken runs again, since its values do not outlive it."""
        for inner in op.walk():
            if (schema := self._program.schema_of(inner)) and _differs_each_time(schema):
                raise CannotSpecialize(
                    f"a branch would have to run '{schema.definition.op_name}' twice"
                )
        wanted = [value for value in dict.fromkeys(free_values(op)) if value in self._active]
        if scalars := [value.type for value in wanted if spec_of(value.type) is None]:
            raise CannotSpecialize(f"it uses an {scalars[0]} that depends on the arguments")
        copy = scf.IfOp(op.cond, [value.type for value in wanted], Region(Block()), Region(Block()))
        copy.location = op.location
        self._block.add_op(copy)
        for source, target in zip(op.regions, copy.regions, strict=True):
            block, yielded = target.block, self._replay(source.block, target.block)
            pairs = zip(yielded, op.results, strict=True)
            seeds = [
                (value, self._cotangents[result])
                for value, result in pairs
                if result in self._cotangents
            ]
            inner = Backward(self._program, self._templates, self._forward, block)
            block.add_op(scf.YieldOp(*inner.gradients([*block.ops], wanted, seeds)))
        for value, gradient in zip(wanted, copy.results, strict=True):
            self._accumulate(value, gradient, op)

    def _replay(self, source: Block, target: Block) -> list[SSAValue]:
        """Copies all but the terminator, with what is known of it, and returns what that yields."""
        *body, end = source.ops
        copies: dict[SSAValue, SSAValue] = {}
        target.add_ops(op.clone(copies) for op in body)
        scalars, writes = self._program.scalars, self._forward.copies_for_writes
        scalars.update((new, scalars[old]) for old, new in copies.items() if old in scalars)
        twins = dict(zip(source.walk(), target.walk(), strict=False))
        writes.update([(twins[op], twins[writes[op]]) for op in twins if op in writes])
        return [copies.get(value, value) for value in end.operands]


def _differs_each_time(schema: Schema) -> bool:
    definition = schema.definition
    return definition.has_hidden_effects and not definition.writes_arguments
