"""Spells one `pyboost.stub` as a function."""

from collections.abc import Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from opdialect.backends.python.arguments import ArgumentWriter
from opdialect.backends.python.regions import key_parts, write_region
from opdialect.backends.python.signatures import (
    HostTypes,
    late_required,
    parameters_of,
    write_signature,
)
from opdialect.backends.python.source import FunctionSource, ModuleSource, check_nesting
from opdialect.backends.python.target import Target
from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects import pyboost
from opdialect.dialects.pyboost import Read
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.dialects.shapecalc.types import TENSOR
from opdialect.model.python_text import python_docstring, python_tuple


class StubWriter:
    def __init__(
        self, module: ModuleSource, targets: Mapping[str | None, Target], stub: pyboost.StubOp
    ) -> None:
        check_nesting(stub)
        self.module = module
        self.stub = stub
        self.ops = list(stub.body.ops)
        self.dispatch = stub.dispatch
        self.target = targets[self.dispatch.target]
        self.parameters = parameters_of(stub)
        self.function = FunctionSource(module, self.parameters.values())
        self.arguments = ArgumentWriter(self.function, self.target, stub, self.parameters)
        self.names = self.arguments.names
        self.record = stub.record
        self.written = [self._argument(at) for at in (self.record.written if self.record else ())]
        self.guard = next(iter(stub.steps(pyboost.GuardOp)), None)

    def write(self, name: str, dispatcher: str, traceable: bool, is_composite: bool) -> str:
        """Adds the function to the module, and returns the name of its `Entry`."""
        function, self._is_composite = self.function, is_composite
        self.entry = self.module.scope.claim(f"_{name}_entry")
        devices = [self.module.literal(self.dispatch.devices)] if self.dispatch.devices else []
        entry = ", ".join([repr(self.stub.operator), *devices])
        self.module.sections.append([f"{self.entry} = {dispatcher}.entry({entry})"])
        types = HostTypes(self.target.annotation(), self.target.list_annotation())
        write_signature(function, self.stub, name, types)
        with function.block():
            if self.stub.doc.strip():
                function.add(*python_docstring(self.stub.doc))
            if traceable:
                self._write_tracing()
            with function.naming_errors(self.stub.function):
                for op in late_required(self.stub):
                    self._write_required(op)
                self.arguments.write(self.written, self._always_writes(), self._keyed())
                for op in self.ops:
                    self._write_step(op)
            with function.block(f"except {self.module.refer('Exception')} as {function.error}:"):
                refuse = "arrays.refuse_if_too_large"
                function.add(self.module.call(refuse, repr(self.stub.function), function.error))
                function.add("raise")
        self.module.sections.append(function.lines)
        return self.entry

    def _argument(self, position: int) -> pyboost.ArgumentOp:
        if position not in range(len(self.parameters)):
            raise error_at(location_of(self.record), f"the stub has no argument {position}")
        return list(self.parameters)[position]

    def _always_writes(self) -> bool:
        """An operator whose results are all new only updates state, which a call may skip."""
        inplace = self.record.inplace if self.record else ()
        return not self.dispatch.results or any(position is not None for position in inplace)

    def _keyed(self) -> set[pyboost.ArgumentOp]:
        """The arguments whose checks give the same answer whenever the guard's key is the same."""
        if self.guard is None:
            return set()
        return {
            pyboost.argument_of(self.guard, index)
            for index, read in enumerate(self.guard.key)
            if read not in (Read.NOTHING, Read.PRESENCE)
        }

    def _write_tracing(self) -> None:
        refer, tracer = self.module.refer, self.function.scope.claim("tracer")
        condition = f"{refer('tracers.active')} and ({tracer} := {refer('tracers.current')}())"
        with self.function.block(f"if {condition}:"):
            arguments = [self.entry, *self.parameters.values()]
            self.function.wrapped(f"return {tracer}.call(", arguments, ")")

    def _write_required(self, op: pyboost.ArgumentOp) -> None:
        required = self.module.refer("arguments.REQUIRED")
        with self.function.block(f"if {self.parameters[op]} is {required}:"):
            self.function.add(f"raise {self.module.call('arguments.missing', repr(op.keyword))}")

    def _write_step(self, op: Operation) -> None:
        match op:
            case pyboost.ArgumentOp() | pyboost.ArgumentStep() | pyboost.PromoteOp():
                pass
            case pyboost.GuardOp():
                self._write_guard(op)
            case CalcOp() if self.guard and op is self.stub.rule:
                pass  # Only the contract of a user's kernel runs it.
            case CalcOp() if op.body.blocks:
                self.names.update(zip(op.results, self._write_region(op), strict=True))
            case pyboost.DispatchOp():
                self._write_dispatch(op)
            case pyboost.RecordOp():
                self._write_record(op)
            case pyboost.ReturnOp():
                self.function.wrapped_tuple("return ", self._named(op.operands))
            case _:
                raise error_at(location_of(op), f"a Python stub cannot hold '{op.name}'")

    def _named(self, values: Sequence[SSAValue]) -> list[str]:
        return [self.names[value] for value in values]

    def _write_region(self, op: CalcOp | pyboost.GuardOp) -> list[str]:
        variables = self._named(op.operands)
        keywords = {name: argument.keyword for argument, name in self.parameters.items()}
        names = [keywords.get(variable, variable) for variable in variables]
        return write_region(self.function, op.body, variables, names)

    def _write_guard(self, op: pyboost.GuardOp) -> None:
        function = self.function
        key: list[str] = []
        for operand, read in zip(op.operands, op.key, strict=False):
            key += key_parts(self.module, self.names[operand], operand.type, Read(read))
        if not key:
            self._write_region(op)
            return
        if len(key) == 1:
            function.add(f"if {python_tuple(key)} not in {self.entry}.passed:")
        else:
            function.wrapped("if (", key, f") not in {self.entry}.passed:")
        with function.block():
            self.arguments.write_deferred()
            self._write_region(op)
            function.wrapped(f"{self.entry}.remember(", key, ")")

    def _write_dispatch(self, op: pyboost.DispatchOp) -> None:
        function, given = self.function, self.arguments.given
        if self._is_composite:
            self._write_followed_body(op)
        if self.written:
            with function.block(f"if {self.module.refer('autograd.tapes')}:"):
                taken = python_tuple(self._named(op.operands[: op.arguments]))
                targets = python_tuple([given[argument] for argument in self.written])
                before_write = self.module.refer("autograd.before_write")
                function.wrapped(f"{before_write}(", [self.entry, taken, targets], ")")
        count = len(op.results)
        results = [function.scope.claim(f"out{at if count > 1 else ''}") for at in range(count)]
        self.names.update(zip(op.results, results, strict=True))
        inplace = dict(enumerate(self.record.inplace if self.record else ()))
        written = [
            None if (position := inplace.get(at)) is None else given[self._argument(position)]
            for at in range(count)
        ]
        arguments = self._named(op.operands[: op.arguments])
        self.target.dispatch(function, op, self.entry, arguments, results, written)
        for argument in self.written:
            name = self.parameters[argument]
            self.target.write_back(function, argument.keyword, given[argument], name)

    def _write_followed_body(self, op: pyboost.DispatchOp) -> None:
        refer, given = self.module.refer, self.arguments.given
        taken = self._named(op.operands[: op.arguments])
        originals = [given.get(argument, "None") for argument in self.parameters]
        with self.function.block(f"if {refer('autograd.tapes')} and {self.entry}.follows_body():"):
            parts = [self.entry, python_tuple(taken), python_tuple(originals)]
            self.function.wrapped(f"return {refer('autograd.call_body')}(", parts, ")")

    def _write_record(self, op: pyboost.RecordOp) -> None:
        tensors = [a for a in self.parameters if self.arguments.form(a).element == TENSOR]
        given = [self.arguments.given[argument] for argument in tensors]
        arguments, returned = op.operands[: op.arguments], self.ops[-1].operands
        groups = [*map(python_tuple, (self._named(arguments), self._named(returned), given))]
        if op.written or not op.differentiable:
            among = {argument.position: at for at, argument in enumerate(tensors)}.get
            written, inplace = tuple(map(among, op.written)), tuple(map(among, op.inplace))
            effects = self.module.call("autograd.Effects", written, inplace, op.differentiable)
            groups.append(self.module.constant("_effects", effects))
        refer = self.module.refer
        with self.function.block(f"if {refer('autograd.tapes')}:"):
            self.function.wrapped(f"return {refer('autograd.record')}(", [self.entry, *groups], ")")
