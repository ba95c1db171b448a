"""The C++ that lists a package's stubs and functors for the runtime."""

from opdialect.backends.cpp import shapes, syntax
from opdialect.backends.cpp.bindings import Package
from opdialect.backends.cpp.stubs import entry_name
from opdialect.dialects.shapecalc.regions import FunctorOp
from opdialect.dialects.shapecalc.types import BOOL, FLOAT, INT, STRING, Form

_INPUTS = {
    "shape": "Shape",
    "list<shape>": "Shapes",
    "int": "Int",
    "list<int>": "Ints",
    "list<list<int>>": "IntLists",
}
_BASES = {BOOL: "Bool", INT: "Int", FLOAT: "Float", STRING: "String"}


def functor_identifier(functor: FunctorOp) -> str:
    return syntax.identifier(functor.sym_name.data)


def write_registration(package: Package) -> str:
    source = syntax.Source("pyboost_functions.h")
    with source.namespace("opdialect::functors"):
        for functor in package.functors:
            source.add(f"{shapes.declaration(functor_identifier(functor))};")
    source.add()
    with source.namespace("opdialect"), source.block("void register_package(Package& package)"):
        for binding in package.bindings:
            names = [*map(syntax.string, (binding.name, binding.stub.class_name))]
            source.wrapped("package.add(", [*names, entry_name(binding)], ");")
        for functor in package.functors:
            source.wrapped("package.functors.push_back({", _functor_fields(functor), "});")
    return source.text()


def _functor_fields(functor: FunctorOp) -> list[str]:
    block = functor.body.block
    inputs = [f"{{{syntax.string(name)}, Input::{_INPUTS[kind]}}}" for name, kind in functor.takes]
    parameters = []
    for (name, *default), type in zip(
        functor.parameters, block.arg_types[len(inputs) :], strict=True
    ):
        element, depth, optional = Form.of(type)
        form = [f"Base::{_BASES.get(element, 'Number')}", str(depth), syntax.boolean(optional)]
        value = syntax.literal(default[0], "package.constants") if default else "Unknown"
        parameters.append(syntax.braced([syntax.string(name), syntax.braced(form), value]))
    depths = [str(Form.of(type).depth) for type in [*block.ops][-1].operand_types]
    rule = f"functors::{functor_identifier(functor)}"
    return [
        syntax.string(functor.sym_name.data),
        rule,
        *map(syntax.braced, (inputs, parameters, depths)),
    ]
