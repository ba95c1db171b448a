"""A whole module of IR as one Python module: its stubs, their wrappers and its functions."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from opdialect.backends.python.direct_calls import CalleeTable
from opdialect.backends.python.module import PythonModule
from opdialect.backends.python.programs import Callee, FunctionWriter, Symbols
from opdialect.backends.python.signatures import parameters_of
from opdialect.backends.python.source import ModuleSource, check_nesting
from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.pyboost import ChoiceOp, StubOp
from opdialect.model.built_in import BUILT_INS, built_in_library
from opdialect.operators.context import schema_named
from opdialect.operators.declarations import declared_schemas
from opdialect.operators.functor_calls import FunctorRegistry
from opdialect.operators.operations import program_operations, top_level
from opdialect.operators.operator import OperatorUse, Schema, built_in_schema
from opdialect.runtime.dispatch import DEFAULT_DEVICE

_DOC = """Operator stubs and programs on NumPy. Written by opdialect; edit the source instead.

Kernels come from `@operator.kernel` and from `opdialect.runtime.register_kernel`."""

_MXNET_DOC = """Bindings for MXNet. Written by opdialect; edit the source instead.

The library is the one given to `opdialect.runtime.mxnet.load`, or else the one that
MXNET_LIBRARY_PATH names, or else that of the installed `mxnet` package."""


@dataclass(frozen=True)
class WrittenModule:
    text: str
    functions: Mapping[str, str]
    """The Python name of each function of the program, by its symbol."""
    stubs: Mapping[str, str]
    """The Python name of each stub, by its operator's name in the IR."""
    origins: Mapping[str, Mapping[int, Operation]]
    """By Python name, `FunctionWriter.origins`."""
    dispatcher: str | None
    """The name of its `Dispatcher`, if it has stubs."""
    given: Mapping[str, Any]
    """The globals that the text needs, unless it stands alone."""


def write_module(context: Context, module: ModuleOp, stands_alone: bool = True) -> WrittenModule:
    report = Report()
    stubs = [op for op in top_level(module) if isinstance(op, StubOp)]
    functions = _functions(module, report)
    python = PythonModule(stubs, functions)
    source = python.source
    source.given = None if stands_alone else {}
    declared = {schema.definition.op_name: schema for schema in declared_schemas(module, context)}
    schemas = {op: declared.get(op.operator) or _undeclared(context, op.operator) for op in stubs}
    dispatcher, entries = None, {}
    if stubs:
        defined = tuple(sorted({name.partition(".")[0] for name in declared} & {*BUILT_INS}))
        made = source.call("Dispatcher", repr(DEFAULT_DEVICE), defines=defined)
        dispatcher = source.constant("dispatcher", made)
        composites = {stub: each for stub, each in schemas.items() if each and each.runs_body}
        entries = dict(zip(stubs, python.write_stubs(dispatcher, composites), strict=True))
        for stub, entry in entries.items():
            schema = schemas[stub]
            python.write_contract(stub, entry, schema and schema.definition)
            if stub in composites:
                python.write_body(stub, entry, composites[stub])
            # The rules of built-in operators are compiled when a backward pass asks for them.
            if stub.operator in declared and (gradient := declared[stub.operator].gradient):
                python.write_gradient(stub, entry, gradient)
        python.write_functional(op for op in top_level(module) if isinstance(op, ChoiceOp))
    origins = {}
    if functions:
        callees = {
            stub.sym_name.data: Callee(
                name, [*parameters_of(stub).values()], schemas[stub], entries[stub]
            )
            for stub, name in python.stubs.items()
        }
        inner = [op for function in functions.values() for op in program_operations(function)]
        called = {op.callee.string_value() for op in inner if type(op) is func.CallOp}
        functors, library_stubs = FunctorRegistry.of(context, module), _library_stubs(source, inner)
        symbols = Symbols(
            python.functions, callees, functors, called, library_stubs, CalleeTable(source)
        )
        for symbol, op in functions.items():
            with report.collecting():
                check_nesting(op)
                writer = FunctionWriter(source, symbols, report)
                writer.write(op)
                origins[python.functions[symbol]] = writer.origins
    report.raise_errors()
    targets = {schema.definition.target for schema in schemas.values() if schema}
    doc = _MXNET_DOC if targets == {"mxnet"} else _DOC
    names = {stub.operator: name for stub, name in python.stubs.items()}
    return WrittenModule(
        source.text(doc), python.functions, names, origins, dispatcher, source.given or {}
    )


def _library_stubs(source: ModuleSource, ops: Iterable[Operation]) -> dict[Schema, Callee]:
    """Makes globals of them, unless the text has to stand alone."""
    callees: dict[Schema, Callee] = {}
    for schema in dict.fromkeys(op.SCHEMA for op in ops if isinstance(op, OperatorUse)):
        if source.given is not None and schema.is_built_in_composite:
            definition = schema.definition
            stub = built_in_library(definition.dialect).stubs()[definition.name]
            source.given[name := source.scope.claim(definition.name)] = stub
            callees[schema] = Callee(name, [*inspect.signature(stub).parameters], schema)
    return callees


def _undeclared(context: Context, operator: str) -> Schema | None:
    """A trace may use built-in operators beside those of a user's own dialect named `ms`."""
    return schema_named(context, operator) or built_in_schema(operator)


def _functions(module: ModuleOp, report: Report) -> dict[str, func.FuncOp]:
    functions: dict[str, func.FuncOp] = {}
    for op in top_level(module):
        if not (isinstance(op, func.FuncOp) and op.body.blocks):
            continue
        if functions.setdefault(op.sym_name.data, op) is not op:
            report.error(location_of(op), f"another module has a function '{op.sym_name.data}'")
    return functions
