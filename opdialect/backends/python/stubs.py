"""Spells one `pyboost.stub` as a function.

The steps on an argument, or on the members of a dtype group, are written in full under one quick
test, which holds only if none of them would change or refuse anything.
"""

from collections.abc import Sequence

from xdsl.ir import Attribute, Operation, SSAValue

from opdialect.backends.python import scalars
from opdialect.backends.python.pruning import pruned
from opdialect.backends.python.regions import write_checks, write_region
from opdialect.backends.python.source import FunctionSource, ModuleSource, check_nesting
from opdialect.backends.python.target import Form, Spelling, Target
from opdialect.core.definition import ABSENT, Kind
from opdialect.core.python_text import python_docstring, python_identifiers, python_tuple
from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.dialects.shapecalc.types import LITERAL_TYPES, NUMBER, TENSOR


def parameters_of(stub: pyboost.StubOp) -> dict[pyboost.ArgumentOp, str]:
    arguments = [op for op in stub.body.ops if isinstance(op, pyboost.ArgumentOp)]
    return dict(zip(arguments, python_identifiers(op.keyword for op in arguments), strict=True))


class StubWriter:
    def __init__(self, module: ModuleSource, target: Target, stub: pyboost.StubOp) -> None:
        self.module = module
        self.target = target
        self.stub = stub
        self.parameters = parameters_of(stub)
        self.function = FunctionSource(module, self.parameters.values())
        self.ops = list(stub.body.ops)
        self.names = {op.results[0]: name for op, name in self.parameters.items()}
        """The variable that holds each value. The steps on an argument rebind its parameter."""
        self.given = dict(self.parameters)
        """The variable that holds each argument as the caller gave it."""
        self.converts = {op.argument: op for op in self.ops if isinstance(op, pyboost.ConvertOp)}
        self.record = next((op for op in self.ops if isinstance(op, pyboost.RecordOp)), None)
        self.dispatch = next(op for op in self.ops if isinstance(op, pyboost.DispatchOp))
        self.written = [self._argument(at) for at in (self.record.written if self.record else ())]

    def write(self, name: str, dispatcher: str, traceable: bool = False) -> str:
        """Adds the function to the module, and returns the name of its `Entry`."""
        check_nesting(self.stub)
        self.entry = self.module.scope.claim(f"_{name}_entry")
        devices = [self.module.literal(self.dispatch.devices)] * bool(self.dispatch.devices)
        entry = ", ".join([repr(self.stub.operator), *devices])
        self.module.sections.append([f"{self.entry} = {dispatcher}.entry({entry})"])
        function = self.function
        self._write_signature(name)
        with function.block():
            if self.stub.doc.strip():
                function.add(*python_docstring(self.stub.doc))
            if traceable:
                self._write_tracing()
            with function.naming_errors(self.stub.function):
                self._write_arguments()
                for op in self.ops:
                    self._write_step(op)
        self.module.sections.append(function.lines)
        return self.entry

    def _argument(self, position: int) -> pyboost.ArgumentOp:
        if not 0 <= position < len(self.parameters):
            raise error_at(location_of(self.record), f"the stub has no argument {position}")
        return list(self.parameters)[position]

    def _form(self, argument: pyboost.ArgumentOp) -> Form:
        return Form.of(self.converts.get(argument, argument).results[0].type)

    def _late_required(self) -> list[pyboost.ArgumentOp]:
        """Python has no required parameter after one with a default, so these get a sentinel."""
        defaulted = [op.position for op in self.parameters if op.default is not ABSENT]
        first = min(defaulted, default=len(self.parameters))
        return [op for op in self.parameters if op.default is ABSENT and op.position > first]

    def _write_signature(self, name: str) -> None:
        late = self._late_required()
        declarations = []
        for op, parameter in self.parameters.items():
            declaration = f"{parameter}: {self._parameter_annotation(op)}"
            if op in late:
                declaration += f" = {self.module.refer('arguments.REQUIRED')}"
            elif op.default is not ABSENT:
                declaration += f" = {self.module.literal(op.default)}"
            declarations.append(declaration)
        if renamed := {op.keyword: p for op, p in self.parameters.items() if op.keyword != p}:
            self.function.add(f"@{self.module.call('arguments.also_keywords', renamed)}")
        results = [self._result_annotation(type) for type in self.ops[-1].operand_types]
        returned = results[0] if results else "None"
        if len(results) > 1:
            returned = f"{self.module.refer('tuple')}[{', '.join(results)}]"
        self.function.wrapped(f"def {name}(", declarations, f") -> {returned}:")

    def _parameter_annotation(self, argument: pyboost.ArgumentOp) -> str:
        refer, form = self.module.refer, self._form(argument)
        if (convert := self.converts.get(argument)) is None:
            return refer("Any")
        is_tensor = form.element == TENSOR
        kind = Kind(convert.kind)
        element = self.target.annotation() if is_tensor else scalars.annotation(self.module, kind)
        sequence = refer("Sequence") if form.depth else ""
        options = [f"{sequence}[" * form.depth + element + "]" * form.depth]
        if not form.depth:
            options += [refer("float")] * (is_tensor and "number" in convert.casts)
        elif kind in convert.casts or isinstance(convert.operands[0].owner, pyboost.HandleOp):
            options.append(element)
        return " | ".join(options + ["None"] * form.optional)

    def _result_annotation(self, type: Attribute) -> str:
        refer, form = self.module.refer, Form.of(type)
        names = {type: python.__name__ for python, type in LITERAL_TYPES.items()}
        names[NUMBER] = "float"
        is_tensor = form.element == TENSOR
        element = self.target.annotation() if is_tensor else refer(names.get(form.element, "Any"))
        container = refer("list" if is_tensor else "Sequence") if form.depth else ""
        return f"{container}[" * form.depth + element + "]" * form.depth + " | None" * form.optional

    def _write_tracing(self) -> None:
        refer, tracer = self.module.refer, self.function.scope.claim("tracer")
        condition = f"{refer('tracers.active')} and ({tracer} := {refer('tracers.current')}())"
        with self.function.block(f"if {condition}:"):
            arguments = [self.entry, *self.parameters.values()]
            self.function.wrapped(f"return {tracer}.call(", arguments, ")")

    def _write_arguments(self) -> None:
        function = self.function
        for op in self._late_required():
            required = self.module.refer("arguments.REQUIRED")
            with function.block(f"if {self.parameters[op]} is {required}:"):
                function.add(f"raise {self.module.call('arguments.missing', repr(op.keyword))}")

        steps: dict[pyboost.ArgumentOp, list[Spelling]] = {op: [] for op in self.parameters}
        leaders = self._group_leaders()
        for argument, parameter in self.parameters.items():
            if self._form(argument).element == TENSOR:
                self.given[argument] = function.scope.claim(f"given_{parameter}")
                function.add(f"{self.given[argument]} = {parameter}")
        for op in self.ops:
            if isinstance(op, pyboost.ArgumentStep | pyboost.PromoteOp) and op.operands:
                names = [self.names[operand] for operand in op.operands]
                self.names.update(zip(op.results, names, strict=True))
                steps[leaders[pyboost.argument_of(op)]].append(self._spell(op, names))
        for argument in self.written:
            value = self.converts.get(argument, argument).results[0]
            spelling = self.target.writable(argument.keyword, value, self.given[argument])
            steps[leaders[argument]].append(self._unless_none(argument, spelling))
        for spellings in steps.values():
            self._write_guarded(spellings)

    def _group_leaders(self) -> dict[pyboost.ArgumentOp, pyboost.ArgumentOp]:
        """For each argument, the first of those that promotions connect it with."""
        leaders = {op: op for op in self.parameters}
        for op in self.ops:
            if isinstance(op, pyboost.PromoteOp) and op.operands:
                joined = {leaders[pyboost.argument_of(op, at)] for at in range(len(op.operands))}
                first = min(joined, key=lambda argument: argument.position)
                leaders = {key: first if old in joined else old for key, old in leaders.items()}
        return leaders

    def _spell(self, op: pyboost.ArgumentStep | pyboost.PromoteOp, names: list[str]) -> Spelling:
        if isinstance(op, pyboost.PromoteOp):
            return self.target.promote(op, names)
        (name,) = names
        is_tensor = self._form(op.argument).element == TENSOR
        match op:
            case pyboost.HandleOp():
                spelling = scalars.handle(self.module, op, name)
            case pyboost.ConvertOp() if is_tensor:
                spelling = self.target.convert(op, name)
            case pyboost.ConvertOp():
                spelling = scalars.convert(self.module, op, name)
            case pyboost.CheckOp() if is_tensor:
                spelling = self.target.check(op, name)
            case pyboost.CheckOp():
                spelling = scalars.check(self.module, op, name)
            case _:
                # Kernels take any strides, so `pyboost.contiguous` has nothing to do.
                spelling = Spelling([], [])
        return self._unless_none(op.argument, spelling)

    def _unless_none(self, argument: pyboost.ArgumentOp, spelling: Spelling) -> Spelling:
        if not self._form(argument).optional or not spelling.statements:
            return spelling
        name, tests = self.parameters[argument], spelling.skip_if
        statements = [f"if {name} is not None:", *(f"    {line}" for line in spelling.statements)]
        return Spelling(statements, tests and [f"({name} is None or {' and '.join(tests)})"])

    def _write_guarded(self, spellings: Sequence[Spelling]) -> None:
        statements = [line for spelling in spellings for line in spelling.statements]
        tests = [test for spelling in spellings for test in spelling.skip_if or ()]
        if any(spelling.skip_if is None for spelling in spellings) or not tests:
            self.function.add(*statements)
            return
        if len(tests) == 1 and tests[0].startswith("("):
            self.function.add(f"if not {tests[0]}:")
        else:
            self.function.wrapped("if not (", tests, "):", " and ")
        with self.function.block():
            self.function.add(*statements)

    def _write_step(self, op: Operation) -> None:
        match op:
            case pyboost.ArgumentOp() | pyboost.ArgumentStep() | pyboost.PromoteOp():
                pass
            case CalcOp():
                self._write_shapes(op)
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

    def _write_shapes(self, op: CalcOp) -> None:
        """Kernels allocate their own results, so the dispatch needs none of the region's."""
        kept = [
            result.index
            for result in op.results
            if any(use.operation is not self.dispatch for use in result.uses)
        ]
        region, arguments = pruned(op.body, kept), self._named(op.operands)
        keywords = {name: argument.keyword for argument, name in self.parameters.items()}
        names = [keywords.get(name, name) for name in arguments]
        if kept or sum(isinstance(other, CalcOp) for other in self.ops) > 1:
            results = write_region(self.function, region, arguments, names)
            self.names.update(zip((op.results[at] for at in kept), results, strict=True))
        else:
            write_checks(self.function, region, arguments, names, self.entry)

    def _write_dispatch(self, op: pyboost.DispatchOp) -> None:
        function, refer = self.function, self.module.refer
        if self.written:
            with function.block(f"if {refer('autograd.tapes')}:"):
                written = (self.given[argument] for argument in self.written)
                function.add(self.module.call("autograd.before_write", *written))
        count = len(op.results)
        results = [function.scope.claim(f"out{at if count > 1 else ''}") for at in range(count)]
        self.names.update(zip(op.results, results, strict=True))
        inplace = dict(enumerate(self.record.inplace if self.record else ()))
        written = [
            None if (position := inplace.get(at)) is None else self.given[self._argument(position)]
            for at in range(count)
        ]
        arguments = self._named(op.operands[: op.arguments])
        self.target.dispatch(function, op, self.entry, arguments, results, written)

    def _write_record(self, op: pyboost.RecordOp) -> None:
        names = self._named(op.operands)
        tensors = [a for a in self.parameters if self._form(a).element == TENSOR]
        given = [self.given[argument] for argument in tensors]
        returned = self._named(self.ops[-1].operands)
        groups = [*map(python_tuple, (names[: op.arguments], returned, given))]
        if op.written or not op.differentiable:
            among = {argument.position: at for at, argument in enumerate(tensors)}.get
            written, inplace = tuple(map(among, op.written)), tuple(map(among, op.inplace))
            effects = self.module.call("autograd.Effects", written, inplace, op.differentiable)
            groups.append(self.module.constant("_effects", effects))
        refer = self.module.refer
        with self.function.block(f"if {refer('autograd.tapes')}:"):
            self.function.wrapped(f"return {refer('autograd.record')}(", [self.entry, *groups], ")")
