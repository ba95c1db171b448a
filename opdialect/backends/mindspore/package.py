"""All the files of a package."""

from collections import Counter
from collections.abc import Iterable, Iterator

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.backends.mindspore import kernels, registration, shapes, stubs, tables
from opdialect.backends.mindspore.functions import write_functions
from opdialect.backends.mindspore.units import Package, Unit
from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.opdef import OperatorOp
from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.pyboost import StubOp
from opdialect.dialects.shapecalc.regions import FunctorOp
from opdialect.operators.context import schema_named
from opdialect.operators.operations import top_level
from opdialect.runtime.dispatch import BUILT_IN_PREFIX


def package_of(context: Context, module: ModuleOp) -> Package:
    """With no wheel to ask, an operator has a kernel if it has a shape rule and is not of `ms`."""
    report, ops = Report(), [*top_level(module)]
    siblings = {op.payload.data.op_name: op for op in ops if isinstance(op, OperatorOp)}
    found = [op for op in ops if isinstance(op, StubOp)]
    uses = Counter(stub.function for stub in found)
    units = []
    for stub in found:
        unit = Unit(stub.function if uses[stub.function] == 1 else stub.operator, stub, False)
        unit.has_kernel = bool(unit.calc) and not (
            stub.operator.startswith(BUILT_IN_PREFIX) or unit.dispatch.collective
        )
        if unit.has_kernel and (sibling := siblings.get(stub.operator)):
            unit.result_names = [result.name for result in sibling.payload.data.results]
            unit.gradient = sibling.gradient if sibling.gradient.blocks else None
        if obstacle := unit.obstacle():
            report.error(location_of(stub), f"MindSpore cannot run '{unit.name}': {obstacle}")
        units.append(unit)
    report.raise_errors()
    callees = {
        name: schema.definition
        for name in called_built_ins(units)
        if (schema := schema_named(context, name))
    }
    functors = [op for op in ops if isinstance(op, FunctorOp)]
    return Package(units, functors, [unit for unit in units if unit.has_kernel], callees)


def gradient_calls(unit: Unit) -> Iterator[str]:
    """The operators that its gradient rule applies, by their names in the IR."""
    ops = unit.gradient.walk() if unit.gradient else ()
    return (op.operator for op in ops if isinstance(op, ApplyOp))


def called_built_ins(units: Iterable[Unit]) -> set[str]:
    called = (name for unit in units for name in gradient_calls(unit))
    return {name for name in called if name.startswith(BUILT_IN_PREFIX)}


def write_package(package: Package) -> dict[str, str]:
    """Each rule has a file of its own, so that a change to one recompiles little."""
    files = {
        "pyboost_functions.h": stubs.write_header(package.units),
        "pyboost_functions.cc": stubs.write_stubs(package.units),
        "registration.cc": registration.write_registration(package),
        "dtypes.cc": tables.write_dtype_tables(),
        "kernels.h": kernels.write_declarations(package.declared_kernels),
        **write_functions(package),
    }
    for unit in package.units:
        if unit.calc:
            names = [parameter.name for parameter in unit.parameters]
            text = shapes.write_rule(stubs.rule_name(unit), unit.calc.body, names)
            files[f"shapes/{unit.identifier}.cc"] = text
    for functor in package.functors:
        name = registration.functor_identifier(functor)
        names = [entry[0] for entry in (*functor.takes, *functor.parameters)]
        files[f"functors/{name}.cc"] = shapes.write_rule(f"functors::{name}", functor.body, names)
    return files
