"""Puts stubs together as the text of one module."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from functools import cached_property

from xdsl.ir import Region

from opdialect.backends.python.bodies import body_options, write_body
from opdialect.backends.python.choices import ChoiceHost, ChoiceWriter
from opdialect.backends.python.contracts import write_contract
from opdialect.backends.python.gradients import write_gradient
from opdialect.backends.python.mxnet_target import MXNetTarget
from opdialect.backends.python.numpy_target import NumPyTarget
from opdialect.backends.python.signatures import parameters_of
from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.backends.python.stubs import StubWriter
from opdialect.dialects.opdef.regions import applications
from opdialect.dialects.pyboost import ChoiceOp, StubOp
from opdialect.model.definition import Definition
from opdialect.model.python_text import python_identifiers
from opdialect.operators.operator import Schema


class PythonModule:
    def __init__(self, stubs: Sequence[StubOp], functions: Iterable[str] = ()) -> None:
        """`functions` are the symbols of a program's functions, which keep their names first."""
        functions = list(functions)
        uses = Counter([*functions, *(stub.function for stub in stubs)])
        wanted = [stub.function if uses[stub.function] == 1 else stub.operator for stub in stubs]
        names = python_identifiers([*functions, *wanted])
        self.functions = dict(zip(functions, names, strict=False))
        self.stubs = dict(zip(stubs, names[len(functions) :], strict=True))
        parameters = [name for stub in stubs for name in parameters_of(stub).values()]
        self.source = ModuleSource(names, parameters)
        # Claimed now, so that no variable of a rule takes the name.
        self._namespace = self.source.scope.claim("functional")
        self.targets = {None: NumPyTarget(self.source), "mxnet": MXNetTarget(self.source)}

    def write_stubs(
        self, dispatcher: str, composites: Container[StubOp], traceable: bool = False
    ) -> list[str]:
        """Returns the names of their entries. `dispatcher` is the global that makes those.

        `composites` are the stubs that a body may compute.
        """
        return [
            StubWriter(self.source, self.targets, stub).write(
                name, dispatcher, traceable, stub in composites
            )
            for stub, name in self.stubs.items()
        ]

    def write_contract(self, stub: StubOp, entry: str, definition: Definition | None) -> None:
        """A stub that dispatches to another framework takes no kernel, and so has none."""
        if stub.dispatch.target is None:
            contract = write_contract(self.source, self.stubs[stub], stub, definition)
            self.source.sections.append([f"{entry}.contract = {contract}"])

    def write_gradient(self, stub: StubOp, entry: str, region: Region) -> None:
        rule = write_gradient(self.source, f"_{self.stubs[stub]}_gradient", region)
        self.source.sections.append([f"{entry}.written_rule = {rule}, {self._callees(region)}"])

    def write_body(self, stub: StubOp, entry: str, schema: Schema) -> None:
        source = self.source
        assert schema.body is not None
        body = write_body(source, f"_{self.stubs[stub]}_body", schema.body)
        load = f"lambda: {source.call('partial', body, self._callees(schema.body))}"
        options = (f"{key}={value!r}" for key, value in body_options(schema).items())
        section = FunctionSource(source, ())
        section.wrapped(f"{entry}.body = {source.refer('Body')}(", [load, *options], ")")
        source.sections.append(section.lines)

    def _callees(self, region: Region) -> str:
        """The module's own stubs that `region` calls, as a dictionary."""
        applied = {op.operator for op in applications(region)}
        own = (f"{s.operator!r}: {name}" for s, name in self.stubs.items() if s.operator in applied)
        return f"{{{', '.join(own)}}}"

    def write_functional(self, choices: Iterable[ChoiceOp]) -> None:
        """A wrapper takes what its stub takes, so it is the stub under another name."""
        source = self.source
        functions = {stub.wrapper: name for stub, name in self.stubs.items() if stub.wrapper}
        for choice in choices:
            if choice.functions and (name := self._choice_writer.function_of(choice)):
                functions |= dict.fromkeys(choice.functions, name)
        if functions:
            members = map("{}={}".format, python_identifiers(functions), functions.values())
            section = FunctionSource(source, ())
            start = f"{self._namespace} = {source.refer('SimpleNamespace')}("
            section.wrapped(start, [*members], ")")
            source.sections.append(section.lines)

    @cached_property
    def _choice_writer(self) -> ChoiceWriter:
        targets = dict.fromkeys(stub.dispatch.target for stub in self.stubs)
        host = ChoiceHost([self.targets[target].annotation() for target in targets])
        stubs = {stub.operator: name for stub, name in self.stubs.items()}
        return ChoiceWriter(self.source, host, stubs)
