"""Replaces a use of an operator by what a region computes from its arguments."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.ir import Operation, Region, SSAValue

from opdialect.dialects.shapecalc.regions import type_inside
from opdialect.operators.aliasing import ssa_values
from opdialect.operators.operator import Schema
from opdialect.rules.analysis import Origins
from opdialect.rules.compiler.derived_rules import with_checks
from opdialect.rules.residual import CannotSpecialize
from opdialect.transforms.programs import Program
from opdialect.transforms.staging.arguments import StagedUse, UseMemo
from opdialect.transforms.staging.building import UseBuilder
from opdialect.transforms.staging.numbers import widen_arguments
from opdialect.transforms.staging.specializer import TensorSpecializer
from opdialect.transforms.staging.writing import Template, write_template


class Expander:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._templates = UseMemo[Template](program)
        self._bodies: dict[Schema, Region] = {}

    def expand_body(self, op: Operation, builder: Builder) -> Sequence[SSAValue]:
        """`expand` with the operator's own body, and the checks that a call of it makes."""
        schema = self._program.schema_of(op)
        assert schema is not None and schema.body is not None
        if schema not in self._bodies:
            self._bodies[schema] = with_checks(schema.body, schema.definition, schema.own_rule)
        return self.expand(op, self._bodies[schema], builder)

    def expand(self, op: Operation, body: Region, builder: Builder) -> Sequence[SSAValue]:
        """Inserts the operations of `body` before `op`, and returns what can replace its results.

        `body` takes the arguments of the operator, converted and promoted, and yields its results.
        Raises `OperatorError` if no run could succeed, and `CannotSpecialize` if only a run tells
        which operators it applies.
        """
        schema = self._program.schema_of(op)
        assert schema is not None
        build = UseBuilder(self._program.context, builder, op.location)
        widen_arguments(build, schema, op)
        template = self._templates.get(schema, op, body, lambda: self._template(schema, op, body))
        values = write_template(build, template, schema.definition.name, op.operands)
        return [*map(build.as_type, values, op.result_types)]

    def _template(self, schema: Schema, op: Operation, body: Region) -> Template:
        names = [argument.name for argument in schema.definition.arguments]
        specializer = TensorSpecializer(self._program.context, Origins(body, names))
        residual = specializer.residual
        use = StagedUse(residual, self._program, schema, op)
        found = specializer.specialize(body.block, use.arguments)
        yielded: list[SSAValue] = []
        ports = zip(schema.definition.results, schema.form.results_of(op), found, strict=True)
        for port, entry, staged in ports:
            results = ssa_values(entry)
            members = (staged.parts or ()) if port.depth else (staged,)
            if results and len(members) != len(results):
                raise CannotSpecialize(f"only a run tells how many tensors '{port.name}' has")
            for result, member in zip(results, members, strict=False):
                yielded.append(residual.materialize(member, type_inside(result.type)))
        return Template(residual.finish(yielded), use.sources, specializer.result_types)
