"""Spells each `pyboost.stub` as a C++ function with one statement for each step.

The function runs once, on import, and tells the runtime of the steps. That keeps the code of an
operator small, and lets eager calls and graphs take the very same steps.
"""

from collections.abc import Sequence

from xdsl.ir import Operation

from opdialect.backends.mindspore import cpp, shapes, signatures
from opdialect.backends.mindspore.units import Unit
from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.dialects.shapecalc.types import Form


def entry_name(unit: Unit) -> str:
    return cpp.identifier(unit.stub.sym_name.data)


def rule_name(unit: Unit) -> str:
    return f"shapes::{unit.identifier}"


def write_header(units: Sequence[Unit]) -> str:
    source = cpp.Source("opdialect/stub.h", is_header=True)
    with source.namespace("opdialect"):
        for unit in units:
            source.add(f"void {entry_name(unit)}(Stub& stub);")
    return source.text()


def write_stubs(units: Sequence[Unit]) -> str:
    has_kernels = any(unit.has_kernel for unit in units)
    includes = ["pyboost_functions.h", *["kernels.h"] * has_kernels, "opdialect/builtin.h"]
    source = cpp.Source(*includes)
    with source.namespace("mindspore::kernel::pyboost"):
        for unit in units:
            if not unit.has_kernel and not unit.dispatch.collective:
                start = f"{signatures.wheel_result(unit)} {_wheel_name(unit)}("
                source.wrapped(start, signatures.wheel_parameters(unit), ");")
    source.add()
    with source.namespace("opdialect::shapes"):
        for unit in units:
            if unit.calc:
                source.add(f"{shapes.declaration(unit.identifier)};")
    source.add()
    with source.namespace("opdialect"):
        for unit in units:
            source.add(cpp.comment(unit.stub.operator))
            with source.block(f"void {entry_name(unit)}(Stub& stub)"):
                _StubWriter(source, unit).write()
            source.add()
    return source.text()


def _wheel_name(unit: Unit) -> str:
    return cpp.foreign_identifier(unit.stub.function)


class _StubWriter:
    def __init__(self, source: cpp.Source, unit: Unit) -> None:
        self.source = source
        self.unit = unit
        self.variables = [cpp.identifier(parameter.name) for parameter in unit.parameters]

    def write(self) -> None:
        for op in self.unit.stub.body.ops:
            self.write_step(op)

    def step(self, method: str, *arguments: str) -> None:
        self.source.wrapped(f"stub.{method}(", arguments, ");")

    def write_step(self, op: Operation) -> None:
        match op:
            case pyboost.ArgumentOp():
                variable = self.variables[op.position]
                self.source.add(
                    f"const size_t {variable} = stub.argument({cpp.string(op.keyword)});"
                )
            case pyboost.ArgumentStep():
                self.write_argument_step(op, self.variables[op.argument.position])
            case pyboost.PromoteOp():
                members = (pyboost.argument_of(op, at) for at in range(len(op.operands)))
                self.step("promote", cpp.braced([self.variables[m.position] for m in members]))
            case CalcOp() if op is self.unit.calc and self.takes_arguments(op):
                self.step("calc", rule_name(self.unit))
            case pyboost.DispatchOp() if op.collective:
                self.step("dispatch_collective")
            case pyboost.DispatchOp() if self.unit.has_kernel:
                self.step("dispatch", f"kernel(::kernels::{self.unit.identifier})")
            case pyboost.DispatchOp():
                function = f"mindspore::kernel::pyboost::{_wheel_name(self.unit)}"
                self.step("dispatch", f"builtin({function})")
            case pyboost.RecordOp():
                self.write_record(op)
            case pyboost.ReturnOp():
                results = map(_result, self.unit.results, self.unit.inplace)
                self.step("returns", cpp.braced([*results]))
            case _:
                raise error_at(location_of(op), f"a MindSpore stub cannot hold this '{op.name}'")

    def takes_arguments(self, calc: CalcOp) -> bool:
        dispatch = self.unit.dispatch
        return [*dispatch.operands] == [*calc.operands, *calc.results]

    def write_argument_step(self, op: pyboost.ArgumentStep, variable: str) -> None:
        match op:
            case pyboost.HandleOp():
                self.step("handle", variable, cpp.string(op.handler))
            case pyboost.ConvertOp():
                form = _form(f"Kind::{op.kind.title()}", Form.of(op.results[0].type))
                self.step("convert", variable, *form, _literals(op.casts))
            case pyboost.CheckOp():
                for limit in ("dtypes", "ranks", "choices"):
                    if allowed := getattr(op, limit):
                        self.step(f"check_{limit}", variable, _literals(allowed))
                for limit in ("minimum", "maximum"):
                    if (bound := getattr(op, limit)) is not None:
                        self.step(f"check_{limit}", variable, cpp.literal(bound))
            case _:
                self.step("contiguous", variable)

    def write_record(self, op: pyboost.RecordOp) -> None:
        if op.view is not None:
            self.step("record_view", self.variables[op.view])
        for position in op.written:
            self.step("record_write", self.variables[position])
        if not op.differentiable:
            self.step("record_no_gradient")


def _form(kind: str, form: Form) -> list[str]:
    return [kind, f"/*depth=*/{form.depth}", f"/*optional=*/{cpp.boolean(form.optional)}"]


def _literals(values: Sequence) -> str:
    return cpp.braced([*map(cpp.literal, values)])


def _result(form: Form, inplace: int | None) -> str:
    fields = _form("", form)[1:]
    return cpp.braced(fields if inplace is None else [*fields, f"/*inplace=*/{inplace}"])
