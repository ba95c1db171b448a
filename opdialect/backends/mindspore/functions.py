"""The Python of a package: one function for each operator, their wrappers and gradient rules.

A function only binds keywords and defaults. It is Python so that MindSpore's compiler can read it.
"""

from collections.abc import Mapping, Sequence

from xdsl.ir import Operation, Region

from opdialect.backends.mindspore.cpp import NOTICE
from opdialect.backends.mindspore.units import Package, Unit
from opdialect.backends.python.source import FunctionSource, ModuleSource, check_nesting
from opdialect.backends.python.stubs import parameters_of
from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc.regions import CollectOp
from opdialect.model.definition import ABSENT, Definition
from opdialect.model.python_text import python_docstring, python_identifiers, python_tuple
from opdialect.rules.code import Code
from opdialect.rules.python import RegionWriter

_RUNTIME = "opdialect.runtime.mindspore"
PACKAGE_DOC = f"Operators for MindSpore. {NOTICE}"


def write_functions(package: Package) -> dict[str, str]:
    units = package.units
    names = python_identifiers(unit.name for unit in units)
    parameters = [name for unit in units for name in parameters_of(unit.stub).values()]
    module = ModuleSource(names, parameters)
    extension = module.constant("_extension", f"{module.refer('Extension', _RUNTIME)}(__name__)")
    stubs = {
        unit.stub.operator: module.scope.claim(f"_{name}_stub")
        for unit, name in zip(units, names, strict=True)
    }
    callees = _Callees(module, extension, package.callees, stubs)
    for unit, name in zip(units, names, strict=True):
        arguments = [repr(unit.name)]
        if unit.has_kernel and unit.gradient:
            arguments.append(_write_gradient(module, f"_{name}_gradient", unit.gradient, callees))
        method, stub = "kernel" if unit.has_kernel else "builtin", stubs[unit.stub.operator]
        module.sections.append([f"{stub} = {extension}.{method}({', '.join(arguments)})"])
        _write_function(module, unit, name, stub)
    _write_exports(module, extension, package, names)
    return {"__init__.py": module.text(PACKAGE_DOC), "functional.py": _wrappers(units, names)}


def _write_function(module: ModuleSource, unit: Unit, name: str, callee: str) -> None:
    parameters = parameters_of(unit.stub)
    function = FunctionSource(module, parameters.values())
    declarations, has_default = [], False
    for op, parameter in parameters.items():
        has_default = has_default or op.default is not ABSENT
        if op.default is not ABSENT:
            parameter += f"={module.literal(op.default)}"
        elif has_default:
            parameter += f"={module.refer('arguments.REQUIRED')}"
        declarations.append(parameter)
    if renamed := {op.keyword: each for op, each in parameters.items() if op.keyword != each}:
        function.add(f"@{module.call('arguments.also_keywords', renamed)}")
    function.wrapped(f"def {name}(", declarations, "):")
    with function.block():
        if unit.stub.doc.strip():
            function.add(*python_docstring(unit.stub.doc))
        function.wrapped(f"return {callee}(", [*parameters.values()], ")")
    module.sections.append(function.lines)


def _write_exports(
    module: ModuleSource, extension: str, package: Package, names: Sequence[str]
) -> None:
    section = FunctionSource(module, ())
    section.wrapped("__all__ = [", [*map(repr, names)], "]")
    pairs = [f"{unit.name!r}: {name}" for unit, name in zip(package.units, names, strict=True)]
    section.wrapped(f"{extension}.functions = {{", pairs, "}")
    for helper in ("infer", "functor", "register_tensor_methods"):
        section.add(f"{module.scope.claim(helper)} = {extension}.{helper}")
    section.add(f"{module.scope.claim('functional')} = {extension}.load('functional')")
    if package.tensor_methods:
        section.add(f"{extension}.register_tensor_methods()")
    module.sections.append(section.lines)


def _wrappers(units: Sequence[Unit], names: Sequence[str]) -> str:
    wrapped = {
        unit.stub.wrapper: (unit, name)
        for unit, name in zip(units, names, strict=True)
        if unit.stub.wrapper
    }
    wrappers = python_identifiers(wrapped)
    parameters = (
        name for unit, _ in wrapped.values() for name in parameters_of(unit.stub).values()
    )
    module = ModuleSource(wrappers, parameters)
    for wrapper, (unit, name) in zip(wrappers, wrapped.values(), strict=True):
        _write_function(module, unit, wrapper, module.refer(name, "."))
    return module.text(f"The `_ext` operators, under the names that users know. {NOTICE}")


class _Callees:
    """The function that a gradient rule calls for each operator."""

    def __init__(
        self,
        module: ModuleSource,
        extension: str,
        built_in: Mapping[str, Definition],
        stubs: Mapping[str, str],
    ) -> None:
        self._module = module
        self._extension = extension
        self._built_in = built_in
        self._stubs = stubs

    def name_of(self, op: ApplyOp) -> str:
        if op.operator in self._stubs:
            return self._stubs[op.operator]
        facts: list[object] = [op.operator]
        if definition := self._built_in.get(op.operator):
            signature = tuple((each.name, each.kind.value) for each in definition.arguments)
            facts += [definition.class_name, signature]
        call = f"{self._extension}.callee({', '.join(map(repr, facts))})"
        return self._module.constant(f"_{op.operator}", call)


def _write_gradient(module: ModuleSource, wanted: str, region: Region, callees: _Callees) -> str:
    for op in region.ops:
        check_nesting(op)
    name, function = module.scope.claim(wanted), FunctionSource(module, ())
    hints = [argument.name_hint or "argument" for argument in region.block.args]
    parameters = [*map(function.scope.claim, hints)]
    function.wrapped(f"def {name}(", parameters, "):")
    with function.block():
        writer = _GradientWriter(function, callees)
        results = writer.write(region, parameters, hints)
        function.add(*writer.lines, f"return {python_tuple([result.text for result in results])}")
    module.sections.append(function.lines)
    return name


class _GradientWriter(RegionWriter):
    """Keeps to the Python that MindSpore compiles, with a `checked` that does too."""

    def __init__(self, function: FunctionSource, callees: _Callees) -> None:
        def refer(name: str) -> str:
            return function.module.refer(name, _RUNTIME if name == "checked" else None)

        super().__init__(function.temporary, refer)
        self._callees = callees

    def dtype_of(self, tensor: Code) -> Code:
        return self.call("checked.tensor_dtype", tensor)

    def budget(self) -> str:
        """The shape rule has bounded the sizes that loops run over."""
        return self.refer("checked")

    def write_op(self, op: Operation, operands: list[Code]) -> None:
        if isinstance(op, CollectOp):
            self._write_collect(op)
        elif isinstance(op, ApplyOp):
            call = f"{self._callees.name_of(op)}({', '.join(map(str, operands))})"
            targets = ", ".join(self.name_all(op.results))
            self.lines.append(f"{targets} = {call}" if targets else call)
        else:
            super().write_op(op, operands)

    def _write_collect(self, op: CollectOp) -> None:
        """Adds to a tuple, because MindSpore loses a gradient function's changes to a list."""
        index, collected = self.name_all([op.body.block.args[0], op.results[0]])
        header = f"for {index} in {self.loop_range(op.operands[0])}:"
        with self.aside(loop=True) as body:
            (element,) = self.write_block(op.body.block)
        added = element.text if op.flatten else python_tuple([element.text])
        self.lines.append(f"{collected} = ()")
        self.suite(header, [*body, f"{collected} += {added}"])
