"""`--lower-pyboost`: one stub for each operator, and a call of it for each use."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from opdialect.diagnostics import Report, error_at
from opdialect.diagnostics.locations import location_attribute
from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.dialects.shapecalc.types import OPAQUE, port_type
from opdialect.dialects.step import Step
from opdialect.model.definition import Argument, Definition, Kind
from opdialect.operators.declarations import declared_schemas
from opdialect.operators.op_class import OperatorUse
from opdialect.operators.operator import Schema


@dataclass(frozen=True)
class LowerPyBoostPass(ModulePass):
    """The uses of an operator that has no stub, because its dispatch is off, stay as they are."""

    name = "lower-pyboost"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        stubs = _Stubs(op)
        for schema in declared_schemas(op):
            stubs.callee(schema)
        callees: dict[type, SymbolRefAttr | None] = {}
        for use in [*_uses(op)]:
            if (cls := type(use)) not in callees:
                callees[cls] = stubs.callee(use.SCHEMA)
            if (callee := callees[cls]) is not None:
                # A call has the use's own operands, attributes and results, so the use becomes
                # the call where it stands. Rebuilding it would cost ten times as much.
                use.__class__ = pyboost.CallOp  # pyright: ignore[reportAttributeAccessIssue]
                use.properties = {"callee": callee}
        stubs.report.raise_errors()


def _uses(op: Operation) -> Iterator[OperatorUse]:
    for region in op.regions:
        for block in region.blocks:
            inner = block.first_op
            while inner is not None:
                if isinstance(inner, OperatorUse):
                    yield inner
                if inner.regions and not inner.name.startswith(("irdl.", "opdef.", "pyboost.")):
                    yield from _uses(inner)
                inner = inner._next_op


class _Stubs:
    """The stubs of a module. New ones go after its definitions and before its program."""

    def __init__(self, module: ModuleOp) -> None:
        self.report = Report()
        self._block = module.body.block
        self._symbols = {
            op.operator: op.sym_name.data for op in module.ops if isinstance(op, pyboost.StubOp)
        }
        self._taken = {getattr(op.properties.get("sym_name"), "data", None) for op in module.ops}
        self._classes: dict[tuple[str, str], Definition] = {}
        self._program = next(
            (
                op
                for op in module.ops
                if not op.name.startswith(("irdl.", "opdef.", "pyboost.stub"))
            ),
            None,
        )

    def callee(self, schema: Schema) -> SymbolRefAttr | None:
        definition = schema.definition
        if not definition.dispatch or definition.regions:
            return None
        if definition.op_name not in self._symbols:
            self._symbols[definition.op_name] = symbol = self._new_symbol(definition)
            stub = build_stub(schema, symbol)
            if self._program is None:
                self._block.add_op(stub)
            else:
                self._block.insert_op_before(stub, self._program)
        return SymbolRefAttr(self._symbols[definition.op_name])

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
        Region(Block(_StubBody(schema).steps)),
        operator=definition.op_name,
        function=definition.name,
        class_name=definition.class_name,
        wrapper=wrapper_name(definition),
        doc=definition.doc,
    )
    if definition.location is not None:
        stub.location = location_attribute(definition.location)
    return stub


def stub_symbol(definition: Definition) -> str:
    return f"Pyboost_{definition.class_name}"


def wrapper_name(definition: Definition) -> str | None:
    """MindSpore offers `add_ext` to users as `add`."""
    function = definition.function_name
    if definition.has_function and (function.endswith("_ext") or definition.name.endswith("_ext")):
        return function.removesuffix("_ext")
    return None


class _StubBody:
    def __init__(self, schema: Schema) -> None:
        self.steps: list[Operation] = []
        self._definition = definition = schema.definition
        self._arguments = arguments = definition.parameters
        self._positions = {argument.name: at for at, argument in enumerate(arguments)}
        values = [self._receive(argument) for argument in arguments]
        for group in definition.dtype_groups:
            self._promote(group, values)
        values = [*map(self._check, arguments, values)]
        results = self._dispatch(values, self._shapes(schema.rule, values))
        self._record(values, results[: len(definition.results)])
        self.steps.append(pyboost.ReturnOp.of(results))

    def _step(self, cls: type[Step], value: SSAValue, **options: Any) -> SSAValue:
        return self._add(cls.of((value,), (value.type,), **options))[0]

    def _add(self, step: Operation) -> list[SSAValue]:
        self.steps.append(step)
        return list(step.results)

    def _receive(self, argument: Argument) -> SSAValue:
        position, default = self._positions[argument.name], argument.default
        (value,) = self._add(
            pyboost.ArgumentOp.of(
                (), (OPAQUE,), position=position, keyword=argument.name, default=default
            )
        )
        if argument.handler:
            value = self._step(pyboost.HandleOp, value, handler=argument.handler)
        kind, casts = argument.kind.value, argument.accepted_casts
        (value,) = self._add(
            pyboost.ConvertOp.of((value,), (port_type(argument),), kind=kind, casts=casts)
        )
        if argument.kind is Kind.TENSOR and self._definition.view is None:
            value = self._step(pyboost.ContiguousOp, value)
        return value

    def _promote(self, group: tuple[str, ...], values: list[SSAValue]) -> None:
        positions = [self._positions[name] for name in group]
        members = [values[at] for at in positions]
        arguments = self._arguments
        written = tuple([index for index, at in enumerate(positions) if arguments[at].written])
        types = [member.type for member in members]
        step = pyboost.PromoteOp.of(members, types, written=written)
        for at, promoted in zip(positions, self._add(step), strict=True):
            values[at] = promoted

    def _check(self, argument: Argument, value: SSAValue) -> SSAValue:
        if argument.kind is Kind.TENSOR:
            limits = {"dtypes": argument.dtypes, "ranks": argument.ranks}
        else:
            choices = argument.choices or argument.dtypes
            limits = {"choices": choices, "minimum": argument.minimum, "maximum": argument.maximum}
        is_limited = any(limit not in (None, ()) for limit in limits.values())
        return self._step(pyboost.CheckOp, value, **limits) if is_limited else value

    def _shapes(self, rule: Region | None, values: list[SSAValue]) -> list[SSAValue]:
        if rule is None:
            return []
        if len(values) < len(rule.block.args):
            name, count = self._definition.name, self._definition.count
            message = f"{name}: a stub fills in '{count}', so it cannot run a rule that takes it"
            raise error_at(self._definition.location, message)
        types = [port_type(result) for result in self._definition.tensor_results]
        return self._add(CalcOp.of(values, types, [rule.clone()]))

    def _dispatch(self, values: list[SSAValue], shapes: list[SSAValue]) -> list[SSAValue]:
        definition = self._definition
        types = [*map(port_type, definition.results)]
        if definition.collective:
            types.append(OPAQUE)  # The handle to wait on.
        return self._add(
            pyboost.DispatchOp.of(
                values + shapes,
                types,
                arguments=len(values),
                devices=definition.devices,
                collective=definition.collective,
                target=definition.target,
                callee=definition.target and definition.name,
                count=definition.count,
            )
        )

    def _record(self, values: list[SSAValue], results: list[SSAValue]) -> None:
        definition, position = self._definition, self._positions.get
        inplace = tuple([position(result.inplace or "") for result in definition.results])
        self._add(
            pyboost.RecordOp.of(
                values + results,
                arguments=len(values),
                view=position(definition.view or ""),
                written=tuple([at for at, a in enumerate(self._arguments) if a.written]),
                inplace=inplace if any(at is not None for at in inplace) else (),
                differentiable=definition.differentiable,
            )
        )
