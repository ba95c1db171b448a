"""Spells each `pyboost.stub` as a C++ function with one statement for each step.

The function runs once, on import, and tells the core of the steps in their order. That keeps the
code of an operator small, and lets every host take the very same steps.
"""

from collections.abc import Sequence
from typing import Protocol

from xdsl.ir import Operation

from opdialect.backends.cpp import shapes, syntax, tables
from opdialect.backends.cpp.bindings import Binding
from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.dialects.shapecalc.types import Form


class Builtins(Protocol):
    """How stubs call the operators that a host has of its own."""

    header: str
    """Defines `builtin(function)`, which gives the core's `Builtin`."""
    namespace: str

    def declaration(self, binding: Binding) -> tuple[str, list[str]]:
        """The types of the function's result and of its parameters."""
        ...


def entry_name(binding: Binding) -> str:
    return syntax.identifier(binding.stub.sym_name.data)


def write_header(bindings: Sequence[Binding]) -> str:
    source = syntax.Source("opdialect/stub.h", is_header=True)
    with source.namespace("opdialect"):
        source.wrapped("enum class Kind {", [kind.title() for kind in tables.NATIVE_KINDS], "};")
        source.add()
        for binding in bindings:
            source.add(f"void {entry_name(binding)}(Stub& stub);")
    return source.text()


def write_stubs(bindings: Sequence[Binding], builtins: Builtins | None) -> str:
    includes = ["pyboost_functions.h"]
    if any(binding.has_kernel for binding in bindings):
        includes.append("kernels.h")
    if builtins:
        includes.append(builtins.header)
    source = syntax.Source(*includes)
    if builtins:
        _declare_builtins(source, bindings, builtins)
    with source.namespace("opdialect::shapes"):
        for binding in bindings:
            if binding.stub.rule:
                source.add(f"{shapes.declaration(binding.identifier)};")
    source.add()
    with source.namespace("opdialect"):
        for binding in bindings:
            source.add(syntax.comment(binding.stub.operator))
            with source.block(f"void {entry_name(binding)}(Stub& stub)"):
                _StubWriter(source, binding, builtins).write()
            source.add()
    return source.text()


def _declare_builtins(
    source: syntax.Source, bindings: Sequence[Binding], builtins: Builtins
) -> None:
    with source.namespace(builtins.namespace):
        for binding in bindings:
            if (
                binding.runs is pyboost.Implementation.BUILTIN
                and not binding.stub.dispatch.collective
            ):
                result, parameters = builtins.declaration(binding)
                start = f"{result} {syntax.foreign_identifier(binding.stub.function)}("
                source.wrapped(start, [f"const {type}&" for type in parameters], ");")
    source.add()


class _StubWriter:
    def __init__(self, source: syntax.Source, binding: Binding, builtins: Builtins | None) -> None:
        self.source = source
        self.binding = binding
        self.builtins = builtins
        self.variables = [syntax.identifier(parameter.name) for parameter in binding.parameters]

    def write(self) -> None:
        for op in self.binding.stub.body.ops:
            self.write_step(op)

    def step(self, method: str, *arguments: str) -> None:
        self.source.wrapped(f"stub.{method}(", arguments, ");")

    def write_step(self, op: Operation) -> None:
        match op:
            case pyboost.ArgumentOp():
                variable = self.variables[op.position]
                self.source.add(
                    f"const size_t {variable} = stub.argument({syntax.string(op.keyword)});"
                )
            case pyboost.ArgumentStep():
                self.write_argument_step(op, self.variables[op.argument.position])
            case pyboost.PromoteOp():
                members = (pyboost.argument_of(op, at) for at in range(len(op.operands)))
                self.step("promote", syntax.braced([self.variables[m.position] for m in members]))
            case CalcOp() if op is self.binding.stub.rule:
                self.step("calc", f"shapes::{self.binding.identifier}")
            case pyboost.DispatchOp() if op.collective:
                self.step("dispatch_collective")
            case pyboost.DispatchOp(runs=pyboost.Implementation.BODY):
                self.step("dispatch_body")
            case pyboost.DispatchOp() if self.binding.has_kernel:
                self.step("dispatch", f"kernel(::kernels::{self.binding.identifier})")
            case pyboost.DispatchOp() if self.builtins:
                function = syntax.foreign_identifier(self.binding.stub.function)
                self.step("dispatch", f"builtin({self.builtins.namespace}::{function})")
            case pyboost.RecordOp():
                self.write_record(op)
            case pyboost.ReturnOp():
                results = map(_result, self.binding.results, self.binding.inplace)
                self.step("returns", syntax.braced([*results]))
            case _:
                raise error_at(location_of(op), f"a C++ stub cannot hold this '{op.name}'")

    def write_argument_step(self, op: pyboost.ArgumentStep, variable: str) -> None:
        match op:
            case pyboost.HandleOp():
                self.step("handle", variable, syntax.string(op.handler))
            case pyboost.ConvertOp():
                kind, form = f"Kind::{op.kind.title()}", _form(Form.of(op.results[0].type))
                self.step("convert", variable, kind, *form, _literals(op.casts))
            case pyboost.CheckOp():
                for limit in ("dtypes", "ranks", "choices"):
                    if allowed := getattr(op, limit):
                        self.step(f"check_{limit}", variable, _literals(allowed))
                for limit in ("minimum", "maximum"):
                    if (bound := getattr(op, limit)) is not None:
                        self.step(f"check_{limit}", variable, syntax.literal(bound))
            case _:
                self.step("contiguous", variable)

    def write_record(self, op: pyboost.RecordOp) -> None:
        if op.view is not None:
            self.step("record_view", self.variables[op.view])
        for position in op.written:
            self.step("record_write", self.variables[position])
        if not op.differentiable:
            self.step("record_no_gradient")


def _form(form: Form) -> list[str]:
    return [f"/*depth=*/{form.depth}", f"/*optional=*/{syntax.boolean(form.optional)}"]


def _literals(values: Sequence) -> str:
    return syntax.braced([*map(syntax.literal, values)])


def _result(form: Form, inplace: int | None) -> str:
    fields = _form(form)
    return syntax.braced(fields if inplace is None else [*fields, f"/*inplace=*/{inplace}"])
