"""`--lower-pyboost`: a stub for each operator and a call of it for each use.

A public name that stands for several operators gets a choice among their stubs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.diagnostics import Report, error_at
from opdialect.diagnostics.locations import located
from opdialect.dialects import pyboost
from opdialect.dialects.pyboost.argument_steps import argument_steps
from opdialect.dialects.shapecalc.regions import CalcOp, name_value
from opdialect.dialects.shapecalc.types import OPAQUE, port_type
from opdialect.dialects.traits import is_definition
from opdialect.model.built_in import BUILT_IN
from opdialect.model.definition import Definition
from opdialect.model.overloads import wrapper_name
from opdialect.operators.context import schema_named
from opdialect.operators.declarations import declared_schemas
from opdialect.operators.operations import program_operations
from opdialect.operators.operator import OperatorUse, Schema, built_in_schema
from opdialect.operators.overloads import declared_overloads, overloaded_schemas
from opdialect.text.unchecked import operands_of, replace_keeping_values
from opdialect.transforms.lower_overloads import build_choices


@dataclass(frozen=True)
class LowerPyBoostPass(ModulePass):
    """The uses of an operator that has no stub, because its dispatch is off, stay as they are.

    With `callees`, the operators that a composite needs in order to run get stubs too.
    Without `library_composites`, the uses of built-in composites stay as they are.
    """

    name = "lower-pyboost"

    callees: bool = False
    library_composites: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        stubs = _Stubs(op)
        declared, public_names = declared_schemas(op, ctx), declared_overloads(op)
        schemas = {schema.definition.op_name: schema for schema in declared}
        schemas |= overloaded_schemas(public_names, declared, ctx)
        stubbed = {name for name, schema in schemas.items() if stubs.symbol(schema)}
        definitions = {name: schema.definition for name, schema in schemas.items()}
        stubs.replace_choices(build_choices(public_names, definitions, stubbed))
        # Asked once for each class, since a large program has few.
        callee_of = cache(partial(self._callee, stubs))
        for inner in [*program_operations(op)]:
            if (callee := callee_of(type(inner))) is not None:
                replace_keeping_values(inner, pyboost.CallOp, {"callee": callee})
        if self.callees:
            stubs.add_callees(ctx)
        stubs.report.raise_errors()

    def _callee(self, stubs: "_Stubs", cls: type[Operation]) -> SymbolRefAttr | None:
        """The stub that operations of this class are to call. None if they stay as they are."""
        if not issubclass(cls, OperatorUse):
            return None
        if not self.library_composites and cls.SCHEMA.is_built_in_composite:
            return None
        symbol = stubs.symbol(cls.SCHEMA)
        return None if symbol is None else SymbolRefAttr(symbol)


class _Stubs:
    """The stubs of a module. New ones go after its definitions and before its program."""

    def __init__(self, module: ModuleOp) -> None:
        self.report = Report()
        self._symbols = {
            op.operator: op.sym_name.data for op in module.ops if isinstance(op, pyboost.StubOp)
        }
        self._taken = {getattr(op.properties.get("sym_name"), "data", None) for op in module.ops}
        self._classes: dict[tuple[str, str], Definition] = {}
        program = next((op for op in module.ops if not is_definition(op)), None)
        end = InsertPoint.at_end(module.body.block)
        self._place = end if program is None else InsertPoint.before(program)
        self._choices = [op for op in module.ops if isinstance(op, pyboost.ChoiceOp)]

    def symbol(self, schema: Schema) -> str | None:
        """The name of the operator's stub, which is made if need be. None if it gets no stub."""
        definition = schema.definition
        if not definition.dispatch or definition.regions:
            return None
        if definition.op_name not in self._symbols:
            self._symbols[definition.op_name] = symbol = self._new_symbol(definition)
            Rewriter.insert_op(build_stub(schema, symbol), self._place)
        return self._symbols[definition.op_name]

    def replace_choices(self, choices: Sequence[pyboost.ChoiceOp]) -> None:
        """Those of an earlier run go, since operators may have been added since."""
        names = {choice.public_names for choice in choices}
        for earlier in self._choices:
            if earlier.public_names in names:
                Rewriter.erase_op(earlier)
        if choices:
            Rewriter.insert_op(choices, self._place)

    def add_callees(self, context: Context) -> None:
        pending = [schema_named(context, name) or built_in_schema(name) for name in self._symbols]
        for schema in pending:
            if schema is None or not schema.runs_body:
                continue
            for callee in schema.callees:
                if (name := callee.definition.op_name) not in self._symbols:
                    pending.append(callee)
                    if self.symbol(callee) is None:
                        message = f"its body calls '{name}', which has no stub"
                        self.report.error(schema.definition.location, message)

    def _new_symbol(self, definition: Definition) -> str:
        first = self._classes.setdefault((definition.dialect, definition.class_name), definition)
        if first is not definition:
            names = f"'{first.name}' and '{definition.name}'"
            clash = f"{names} both have the class name '{first.class_name}'"
            self.report.error(first.location, clash)
            self.report.error(definition.location, clash)
        symbol = stub_symbol(definition)
        while symbol in self._taken:
            symbol += f"_{definition.dialect}"
        self._taken.add(symbol)
        return symbol


def build_stub(schema: Schema, symbol: str | None = None) -> pyboost.StubOp:
    definition = schema.definition
    stub = pyboost.StubOp.named(
        symbol or stub_symbol(definition),
        Region(_stub_body(schema)),
        operator=definition.op_name,
        function=definition.name,
        class_name=definition.class_name,
        wrapper=wrapper_name(definition),
        doc=definition.doc,
    )
    return located(stub, definition.location)


def stub_symbol(definition: Definition) -> str:
    return f"Pyboost_{definition.class_name}"


def _stub_body(schema: Schema) -> Block:
    definition = schema.definition
    block, arguments = argument_steps(definition)
    shapes: list[SSAValue] = []
    if schema.rule is not None:
        calc = _calc(definition, schema.rule, arguments)
        block.add_op(calc)
        shapes += calc.results
    dispatch = _dispatch(schema, arguments, shapes)
    record = _record(definition, arguments, dispatch.results[: len(definition.results)])
    block.add_ops([dispatch, record, pyboost.ReturnOp.of(dispatch.results)])
    _name_arguments(block)
    for value, result in zip(shapes, definition.tensor_results, strict=False):
        name_value(value, f"{result.name}_spec")
    for value, result in zip(dispatch.results, definition.results, strict=False):
        name_value(value, result.name)
    return block


def _name_arguments(steps: Block) -> None:
    """Each step on the way to the rule gives the arguments that it took."""
    for step in steps.ops:
        if type(step) is pyboost.ArgumentOp:
            name_value(step.results[0], step.keyword)
        elif type(step) in (CalcOp, pyboost.DispatchOp):
            return
        else:
            for taken, given in zip(operands_of(step), step.results, strict=False):
                given.name_hint = taken.name_hint


def _calc(definition: Definition, rule: Region, arguments: list[SSAValue]) -> CalcOp:
    if len(arguments) < len(rule.block.args):
        name, count = definition.name, definition.mxnet.count
        message = f"{name}: a stub fills in '{count}', so it cannot run a rule that takes it"
        raise error_at(definition.location, message)
    types = [port_type(result) for result in definition.tensor_results]
    return CalcOp.of(arguments, types, [rule.clone()])


def _dispatch(
    schema: Schema, arguments: list[SSAValue], shapes: list[SSAValue]
) -> pyboost.DispatchOp:
    definition = schema.definition
    types = [port_type(result) for result in definition.results]
    if definition.effects.collective:
        types.append(OPAQUE)  # The handle to wait on.
    return pyboost.DispatchOp.of(
        arguments + shapes,
        types,
        arguments=len(arguments),
        devices=definition.devices,
        collective=definition.effects.collective,
        target=definition.target,
        callee=definition.target and definition.name,
        count=definition.mxnet.count,
        checks=_body_makes_checks(schema),
    )


def _body_makes_checks(schema: Schema) -> bool:
    """A user's kernel is run after the whole rule, but a built-in one relies on its stub."""
    definition = schema.definition
    if not schema.is_composite or definition.dialect == BUILT_IN:
        return False
    # A body that writes could fail when it has written.
    return schema.own_rule is None and not definition.writes_arguments


def _record(
    definition: Definition, arguments: list[SSAValue], results: Sequence[SSAValue]
) -> pyboost.RecordOp:
    parameters = definition.parameters
    positions: dict[str | None, int] = {each.name: at for at, each in enumerate(parameters)}
    inplace = tuple(positions.get(result.inplace) for result in definition.results)
    return pyboost.RecordOp.of(
        [*arguments, *results],
        arguments=len(arguments),
        view=positions.get(definition.effects.view),
        written=tuple(at for at, parameter in enumerate(parameters) if parameter.written),
        inplace=inplace if any(at is not None for at in inplace) else (),
        differentiable=definition.differentiable,
    )
