"""The C++ that lists a package's stubs and functors for the runtime."""

from opdialect.backends.mindspore import cpp, shapes
from opdialect.backends.mindspore.stubs import entry_name
from opdialect.backends.mindspore.units import Package
from opdialect.dialects.shapecalc.regions import FunctorOp
from opdialect.dialects.shapecalc.types import BOOL, FLOAT, INT, STRING, Form

_INPUTS = {
    "shape": "Shape",
    "list<shape>": "Shapes",
    "int": "Int",
    "list<int>": "Ints",
    "list<list<int>>": "IntLists",
}
_KINDS = {BOOL: "Bool", INT: "Int", FLOAT: "Float", STRING: "String"}


def functor_identifier(functor: FunctorOp) -> str:
    return cpp.identifier(functor.sym_name.data)


def write_registration(package: Package) -> str:
    source = cpp.Source("pyboost_functions.h")
    with source.namespace("opdialect::functors"):
        for functor in package.functors:
            source.add(f"{shapes.declaration(functor_identifier(functor))};")
    source.add()
    with source.namespace("opdialect"), source.block("void register_package(Package& package)"):
        for unit in package.units:
            names = [*map(cpp.string, (unit.name, unit.stub.class_name))]
            source.wrapped("package.add(", [*names, entry_name(unit)], ");")
        for functor in package.functors:
            source.wrapped("package.functors.push_back({", _functor_fields(functor), "});")
    return source.text()


def _functor_fields(functor: FunctorOp) -> list[str]:
    block = functor.body.block
    inputs = [f"{{{cpp.string(name)}, Input::{_INPUTS[kind]}}}" for name, kind in functor.takes]
    parameters = []
    for (name, *default), type in zip(
        functor.parameters, block.arg_types[len(inputs) :], strict=True
    ):
        element, depth, optional = Form.of(type)
        form = [f"Kind::{_KINDS.get(element, 'Number')}", str(depth), cpp.boolean(optional)]
        value = cpp.literal(default[0], "package.constants") if default else "Unknown"
        parameters.append(cpp.braced([cpp.string(name), cpp.braced(form), value]))
    depths = [str(Form.of(type).depth) for type in [*block.ops][-1].operand_types]
    rule = f"functors::{functor_identifier(functor)}"
    return [cpp.string(functor.sym_name.data), rule, *map(cpp.braced, (inputs, parameters, depths))]
