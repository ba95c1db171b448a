"""The backward sweep: visits a block's operations last to first, and sums up cotangents."""

from collections.abc import Sequence
from itertools import takewhile
from typing import cast

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import AnyFloat, AnyTensorType, UnrankedTensorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.model.dtypes import COMPLEXES, FLOATS
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.limits import UNROLLED_TURNS
from opdialect.operators.aliasing import ssa_values
from opdialect.operators.operations import is_tensor_cast
from opdialect.operators.operator import Schema
from opdialect.operators.tensor_types import spec_of
from opdialect.rules.residual import CannotSpecialize
from opdialect.rules.specializer import free_values
from opdialect.transforms.differentiate.rules import RuleSpecialization, SpecializedRule
from opdialect.transforms.differentiate.specializer import ACCUMULATOR, HALVES
from opdialect.transforms.infer_shapes.lattice import disagree
from opdialect.transforms.programs import Program
from opdialect.transforms.staging.arguments import UseMemo
from opdialect.transforms.staging.building import UseBuilder, dtype_of_tensor, with_dtype
from opdialect.transforms.staging.expanding import Expander
from opdialect.transforms.staging.writing import write_template

Seeds = Sequence[tuple[SSAValue, SSAValue]]
"""Values with their cotangents."""


def is_differentiable(type: Attribute) -> bool:
    return (spec := spec_of(type)) is not None and spec.dtype in FLOATS


def _can_vary(type: Attribute) -> bool:
    """Whether a gradient would have to pass through a value of `type`, even if none can."""
    spec = spec_of(type)
    return spec.dtype in (*FLOATS, *COMPLEXES, None) if spec else isinstance(type, AnyFloat)


class Backward:
    """Appends to the block of `build`. `writers` is as `remove_writes` returns it."""

    def __init__(
        self,
        program: Program,
        rules: UseMemo[SpecializedRule],
        writers: dict[Operation, Operation],
        build: UseBuilder,
    ) -> None:
        self._program = program
        self._rules = rules
        self._writers = writers
        self._build = build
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
        for value, cotangent in seeds:
            self._accumulate(value, cotangent)
        outer_location = self._build.location
        for op in reversed(ops):
            if any(result in self._cotangents for result in op.results):
                self._build.location = op.location
                self._visit(op)
        self._report.raise_errors()
        self._build.location = outer_location
        return [self._build.as_type(self._total(value), value.type) for value in wanted]

    def _stops_gradients(self, op: Operation) -> bool:
        """A write beside the results, as of a running mean, leaves the tensor what it was."""
        schema = self._program.schema_of(self._writers.get(op, op))
        return not schema.definition.differentiable if schema else isinstance(op, CalcOp)

    def _accumulate(self, value: SSAValue, cotangent: SSAValue) -> None:
        if value not in self._active:
            return
        build, type = self._build, with_dtype(value.type, dtype_of_tensor(cotangent))
        if disagree(cotangent.type, type):
            # Only in a branch that no valid run takes. A direct cast would not verify.
            unranked = UnrankedTensorType(cast(AnyTensorType, type).element_type)
            cotangent = build.as_type(build.as_type(cotangent, unranked), type)
        if (earlier := self._cotangents.get(value)) is not None:
            if dtype_of_tensor(value) in HALVES:
                earlier = build.as_dtype(earlier, ACCUMULATOR)
            type = with_dtype(value.type, dtype_of_tensor(earlier))
            cotangent = build.use("ms.add", type, earlier, cotangent)
        self._cotangents[value] = cotangent

    def _total(self, value: SSAValue) -> SSAValue:
        """The cotangent of `value`, once nothing more is added to it."""
        build = self._build
        total = self._cotangents.get(value) or build.use("ms.zeros_like_ext", value.type, value)
        self._cotangents[value] = build.as_dtype(total, dtype_of_tensor(value))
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
            if schema.is_composite and schema.gradient is None:
                self._through_body(op)
            else:
                self._apply_rule(schema, op)
        elif is_tensor_cast(op):
            self._accumulate(op.operands[0], self._cotangents[op.results[0]])
        elif isinstance(op, scf.IfOp):
            self._branch(op)
        elif isinstance(op, func.CallOp):
            raise CannotSpecialize(f"'{op.callee}' has no body")
        elif isinstance(op, scf.ForOp | scf.WhileOp):
            loops = f"an scf.for with constant bounds and up to {UNROLLED_TURNS:,} turns"
            raise CannotSpecialize(f"only {loops} can be")
        else:
            raise CannotSpecialize("it is no operator, so it has no gradient rule")

    def _through_body(self, op: Operation) -> None:
        """A kernel has computed it, so the values inside its body are computed again."""
        block = self._build.builder.insertion_point.block
        last = block.last_op
        results = Expander(self._program).expand_body(op, self._build.builder)
        added = [*takewhile(lambda each: each is not last, reversed(block.ops))][::-1]
        wanted = [value for value in dict.fromkeys(op.operands) if value in self._active]
        inner = Backward(self._program, self._rules, self._writers, self._build)
        gradients = inner.gradients(added, wanted, self._seeds(results, op))
        for value, gradient in zip(wanted, gradients, strict=True):
            self._accumulate(value, gradient)

    def _seeds(self, copies: Sequence[SSAValue], op: Operation) -> Seeds:
        """The cotangents of the results of `op`, for values that compute those again."""
        pairs = zip(copies, op.results, strict=True)
        return [(copy, self._cotangents[each]) for copy, each in pairs if each in self._cotangents]

    def _before_write(self, value: SSAValue, op: Operation) -> SSAValue:
        copy = value.owner
        if isinstance(copy, Operation) and self._writers.get(copy) is op:
            return copy.operands[0]
        return value

    def _apply_rule(self, schema: Schema, op: Operation) -> None:
        self._check(schema, op)
        operands = [self._before_write(operand, op) for operand in op.operands]
        wanted = frozenset(at for at, operand in enumerate(operands) if operand in self._active)
        seeded = frozenset(result.index for result in op.results if result in self._cotangents)

        def specialize() -> SpecializedRule:
            return RuleSpecialization(self._program, schema, op).run(wanted, seeded)

        rule = self._rules.get(schema, op, (wanted, seeded), specialize)
        results = [op.results[at] for at in rule.results]
        parameters = rule.template.region.block.args[len(rule.template.sources) + len(results) :]
        cotangents = [
            self._total(result) if parameter.first_use else None
            for result, parameter in zip(results, parameters, strict=True)
        ]
        subject = f"gradient of {schema.definition.name}"
        gradients = write_template(
            self._build, rule.template, subject, operands, [*results, *cotangents]
        )
        for at, gradient in zip(rule.operands, gradients, strict=True):
            self._accumulate(operands[at], gradient)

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
            for value in self._active.intersection(ssa_values(entry)):
                if argument.kind is not Kind.TENSOR or spec_of(value.type) is None:
                    raise CannotSpecialize(
                        f"'{argument.name}' is taken as a number, which passes no gradient on"
                    )

    def _branch(self, op: scf.IfOp) -> None:
        """The branch that was taken runs again, since its values do not outlive it."""
        for inner in op.walk():
            if (schema := self._program.schema_of(inner)) and schema.differs_each_time:
                raise CannotSpecialize(
                    f"a branch would have to run '{schema.definition.op_name}' twice"
                )
        wanted = [value for value in dict.fromkeys(free_values(op)) if value in self._active]
        if scalars := [value.type for value in wanted if spec_of(value.type) is None]:
            raise CannotSpecialize(f"it uses an {scalars[0]} that depends on the arguments")
        copy = scf.IfOp(op.cond, [value.type for value in wanted], Region(Block()), Region(Block()))
        self._build.add(copy)
        for source, target in zip(op.regions, copy.regions, strict=True):
            block, yielded = target.block, self._replay(source.block, target.block)
            seeds = self._seeds(yielded, op)
            inner = Backward(self._program, self._rules, self._writers, self._build.inside(block))
            block.add_op(scf.YieldOp(*inner.gradients([*block.ops], wanted, seeds)))
        for value, gradient in zip(wanted, copy.results, strict=True):
            self._accumulate(value, gradient)

    def _replay(self, source: Block, target: Block) -> list[SSAValue]:
        """Copies all but the terminator, with what is known of it, and returns what that yields."""
        *body, end = source.ops
        copies: dict[SSAValue, SSAValue] = {}
        target.add_ops(op.clone(copies) for op in body)
        scalars, writes = self._program.scalars, self._writers
        scalars.update((new, scalars[old]) for old, new in copies.items() if old in scalars)
        twins = dict(zip(source.walk(), target.walk(), strict=False))
        writes.update([(twins[op], twins[writes[op]]) for op in twins if op in writes])
        return [copies.get(value, value) for value in end.operands]
