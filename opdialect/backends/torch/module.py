"""Operators as the text of one module, which registers them with PyTorch when it runs."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from opdialect.backends.cpp.syntax import NOTICE
from opdialect.backends.python.bodies import body_options
from opdialect.backends.python.contracts import write_contract
from opdialect.backends.python.signatures import (
    late_required,
    parameters_of,
    write_signature,
)
from opdialect.backends.python.source import FunctionSource, ModuleSource, check_nesting
from opdialect.backends.torch.arguments import ArgumentWriter
from opdialect.backends.torch.direct import Globals, is_simple, write_direct_call
from opdialect.backends.torch.functions import RegionFunctions, function_of, parameter_names
from opdialect.backends.torch.host import host_types
from opdialect.backends.torch.regions import RUNTIME
from opdialect.backends.torch.schemas import obstacle, qualified_name, schema_text
from opdialect.diagnostics import error_at
from opdialect.dialects.pyboost import StubOp
from opdialect.model.definition import Definition
from opdialect.model.kinds import Kind
from opdialect.model.python_text import python_docstring, python_identifiers, python_tuple
from opdialect.operators.operator import Schema
from opdialect.runtime.dispatch import DEFAULT_DEVICE

_DOC = f"Operators on torch tensors, which are also in torch.ops.\n\n{NOTICE}"


@dataclass(frozen=True)
class WrittenTorchModule:
    text: str
    functions: Mapping[str, str]
    """The Python name of each operator's function, by its name in the IR."""
    operators: str
    """The global that has each `runtime.torch.operator.Operator`, by the same names."""
    calls: str
    """The global through which regions call users' operators. It has only the module's own."""


def write_module(
    schemas: Sequence[Schema],
    build_stub: Callable[[Schema], StubOp],
    compiled: Collection[str] = (),
) -> WrittenTorchModule:
    """A built package has kernels in C++ for the operators that `compiled` names."""
    return _ModuleWriter(schemas, build_stub, compiled).write()


class _ModuleWriter:
    def __init__(
        self,
        schemas: Sequence[Schema],
        build_stub: Callable[[Schema], StubOp],
        compiled: Collection[str],
    ) -> None:
        self.build_stub, self.compiled = build_stub, compiled
        definitions = [schema.definition for schema in schemas]
        names = python_identifiers(each.name for each in definitions)
        self.functions = {each.op_name: name for each, name in zip(definitions, names, strict=True)}
        parameters = [name for each in definitions for name in parameter_names(each)]
        self.module = ModuleSource(names, parameters)
        self.operators, self.calls = map(self.module.scope.claim, ("operators", "calls"))
        self.regions = RegionFunctions(self.module, self.calls, self._variable)
        self.pending = list(schemas)
        """It grows by the built-in operators that a region has to call as operators."""
        self.variables: dict[str, str] = {}

    def _variable(self, schema: Schema) -> str:
        """The global that holds its `Operator`."""
        definition = schema.definition
        if definition.op_name not in self.variables:
            self.variables[definition.op_name] = self.module.scope.claim(f"_{definition.symbol}")
            if definition.op_name not in self.functions:
                self.pending.append(schema)
        return self.variables[definition.op_name]

    def write(self) -> WrittenTorchModule:
        module, described = self.module, []
        for schema in self.pending:
            definition = schema.definition
            if reason := obstacle(definition):
                message = f"'{definition.name}' cannot run in PyTorch: {reason}"
                raise error_at(definition.location, message)
            stub = self.build_stub(schema)
            check_nesting(stub)
            steps = self._write_conversion(definition), self._write_check(definition)
            names = Globals(self._variable(schema), *steps)
            described.append((names.operator, self._write_description(schema, stub, names)))
            if definition.op_name in self.functions:
                self._write_function(schema, stub, names)
        self._write_registrations(described)
        return WrittenTorchModule(module.text(_DOC), self.functions, self.operators, self.calls)

    def _write_registrations(self, described: Sequence[tuple[str, Sequence[str]]]) -> None:
        module, section = self.module, FunctionSource(self.module, ())
        digest = hashlib.sha256(module.text(_DOC).encode()).hexdigest()[:16]
        own = [each.definition.dialect for each in self.pending if not each.is_built_in]
        made = module.call("Dispatcher", repr(DEFAULT_DEVICE), defines=tuple(dict.fromkeys(own)))
        shared = [module.constant("dispatcher", made), self.calls, repr(digest)]
        functions = [f"{operator!r}: {name}" for operator, name in self.functions.items()]
        section.wrapped(f"{self.calls} = {{", functions, "}")
        define = module.refer("define", f"{RUNTIME}.operator")
        description = module.refer("Description", f"{RUNTIME}.description")
        for variable, fields in described:
            with section.block(f"{variable} = {define}("):
                section.wrapped(f"{description}(", fields, "),")
                section.add(*(f"{each}," for each in shared))
            section.add(")")
        operators = [f"{operator!r}: {name}" for operator, name in self.variables.items()]
        section.wrapped(f"{self.operators} = {{", operators, "}")
        module.sections.append(section.lines)

    def _write_function(self, schema: Schema, stub: StubOp, names: Globals) -> None:
        module, parameters = self.module, parameters_of(stub)
        function = FunctionSource(module, parameters.values())
        write_signature(function, stub, self.functions[stub.operator], host_types(module))
        with function.block():
            if stub.doc.strip():
                function.add(*python_docstring(stub.doc))
            for op in late_required(stub):
                with function.block(
                    f"if {parameters[op]} is {module.refer('arguments.REQUIRED')}:"
                ):
                    missing = module.call("arguments.missing", repr(op.keyword))
                    function.add(f"raise {missing}.within({stub.function!r})")
            if is_simple(schema.definition) and stub.operator not in self.compiled:
                write_direct_call(function, schema, [*parameters.values()], names)
            function.wrapped(f"return {names.operator}.call(", [*parameters.values()], ")")
        module.sections.append(function.lines)

    def _write_description(self, schema: Schema, stub: StubOp, names: Globals) -> list[str]:
        """Writes the functions that it refers to, and returns its fields."""
        definition, regions = schema.definition, self.regions
        is_compiled = definition.op_name in self.compiled
        fields = [
            repr(definition.op_name),
            repr(definition.name),
            repr(qualified_name(definition)),
            repr(schema_text(definition, may_alias=not is_compiled)),
            f"{write_contract(self.module, definition.symbol, stub, definition)}()",
            names.convert,
            names.check,
        ]
        options: dict[str, object] = {"rule": regions.rule(schema), "body": regions.body(schema)}
        if definition.differentiable and schema.gradient is not None:
            options["gradient"], options["saved"] = regions.gradient(schema)
        options |= _facts(schema, is_compiled)
        given = {key: value for key, value in options.items() if value is not None and value != ()}
        return [*fields, *(f"{key}={value}" for key, value in given.items())]

    def _write_conversion(self, definition: Definition) -> str:
        """It has the defaults, since the dispatcher leaves out arguments that equal theirs."""
        last = takewhile(lambda each: not each.required, reversed(definition.arguments))
        defaults = [self.module.literal(each.default) for each in last][::-1]  # pyright: ignore[reportArgumentType]
        with function_of(self.module, definition, "convert", defaults=defaults) as written:
            ArgumentWriter(written.function, definition, written.parameters).write_conversions()
            written.function.add(f"return {python_tuple(written.parameters)}")
        return written.name

    def _write_check(self, definition: Definition) -> str:
        with function_of(self.module, definition, "check") as written:
            ArgumentWriter(written.function, definition, written.parameters).write_checks()
        return written.name


def _facts(schema: Schema, is_compiled: bool) -> dict[str, object]:
    """The fields of a `Description` that are plain values. None leaves one at its default."""
    definition = schema.definition
    arguments = [*enumerate(definition.arguments)]
    position = {each.name: at for at, each in arguments}.get
    only_writes = definition.writes_arguments and not definition.results
    return {
        "tensors": tuple(at for at, each in arguments if each.kind is Kind.TENSOR),
        "dtypes": tuple(at for at, each in arguments if each.kind is Kind.DTYPE),
        "written": tuple(at for at, each in arguments if each.written),
        "writes_if": position(definition.effects.writes_if or ""),
        "view": None if is_compiled else position(definition.effects.view or ""),
        "is_simple": is_simple(definition) or None,
        "differentiable": None if definition.differentiable else False,
        "body_is_checked": (schema.is_composite and body_options(schema)["is_checked"]) or None,
        "is_random": schema.differs_each_time or None,
        "has_side_effects": (
            definition.has_hidden_effects and not (only_writes or schema.is_built_in)
        )
        or None,
        "is_built_in": schema.is_built_in or None,
        "is_compiled": is_compiled or None,
    }
