"""Compiles a Python function to a functor, and a call of a functor inside a rule."""

import inspect
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from xdsl.ir import Attribute

from opdialect.core.conversions import accept
from opdialect.core.definition import ABSENT, Argument, Kind
from opdialect.core.errors import OperatorError, suggest
from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_attribute, location_of
from opdialect.dialects.shapecalc.functors import INPUT_TYPES, SHAPES
from opdialect.dialects.shapecalc.regions import FunctorOp
from opdialect.dialects.shapecalc.types import BOOL, INT, SHAPE, TENSOR, ListType, port_type
from opdialect.dialects.shapecalc.values import DataDependentOp, ShapeOp
from opdialect.frontends.python import functions
from opdialect.frontends.python.builder import RuleError, settled, spell
from opdialect.frontends.python.signature import place_of, read_argument
from opdialect.frontends.python.statements import RuleCompiler
from opdialect.schema.functor import Functor
from opdialect.schema.functor_calls import copy_body
from opdialect.shapes.analysis import misfits

_KINDS = {
    "list<unsigned>": "shape",
    "list<list<unsigned>>": "list<shape>",
    **{kind: kind for kind in INPUT_TYPES},
}
"""An input's kind by the type of its annotation. A `Shape` is a list of unsigned."""


def compile_functor(function: FunctionType, name: str) -> FunctorOp:
    """Positional parameters of the function are inputs, and keyword-only ones are parameters."""
    inputs, parameters = _read_signature(function)
    takes = tuple((each.name, _KINDS[each.type_name]) for each in inputs)
    types = [*(INPUT_TYPES[kind] for _, kind in takes), *map(port_type, parameters)]
    compiler = RuleCompiler(types)
    variables = dict(zip(inspect.signature(function).parameters, compiler.entry.args, strict=True))
    for variable, value in variables.items():
        value.name_hint = variable if variable.isascii() else None
    returned = compiler.inline(function, variables)
    with compiler.at(functions.syntax_of(function)):
        region = compiler.finish([compiler.value(*pair) for pair in _outputs(compiler, returned)])
    report = Report()
    for op, message in misfits(region):
        report.error(location_of(op), message)
    for op in region.walk():
        if isinstance(op, DataDependentOp):
            report.error(location_of(op), "a functor has no kernel, so nothing depends on data")
    report.raise_errors()
    defaults = [(each.name, each.default)[: 1 if each.required else 2] for each in parameters]
    functor = FunctorOp.named(name, region, takes, tuple(defaults))  # pyright: ignore[reportArgumentType]
    functor.location = location_attribute(functions.location_of_function(function))
    return functor


def _read_signature(function: FunctionType) -> tuple[list[Argument], list[Argument]]:
    report, inputs, parameters = Report(), [], []
    for parameter in inspect.signature(function).parameters.values():
        try:
            argument = read_argument(function, parameter, ())
            if parameter.kind is parameter.KEYWORD_ONLY:
                parameters.append(_parameter(argument))
            elif argument.type_name not in _KINDS or not argument.required:
                raise TypeError(
                    "is an input, so it is a Shape, an int or a tuple of those, and has no "
                    "default; put a parameter after '*'"
                )
            else:
                inputs.append(argument)
        except TypeError as error:
            report.error(place_of(function, parameter.name), f"'{parameter.name}' {error}")
        except OperatorError as error:
            report.error(place_of(function, parameter.name), f"the default of {error}")
    report.raise_errors()
    return inputs, parameters


def _parameter(argument: Argument) -> Argument:
    if argument.kind in (Kind.TENSOR, Kind.ANY):
        raise TypeError("is a parameter, so it is a bool, a number, a string or a tuple of those")
    default = ABSENT if argument.required else accept(argument, argument.default)
    return Argument(argument.name, argument.kind, argument.depth, argument.optional, default=default)


def _outputs(compiler: RuleCompiler, returned: Any) -> list[tuple[Any, Attribute]]:
    """A tuple that holds a list stands for several outputs."""

    def type_of(value: Any) -> Attribute:
        found = settled(compiler.type_of(value))
        return {BOOL: INT, ListType(BOOL): SHAPE}.get(found, found)

    are_several = isinstance(returned, tuple) and SHAPE in map(type_of, returned)
    outputs = [(each, type_of(each)) for each in (returned if are_several else [returned])]
    for _, type in outputs:
        if type not in (INT, SHAPE) and (are_several or type != SHAPES):
            found = "None" if returned is None else spell(type)
            raise RuleError(f"a functor returns ints and int lists, or a list of lists; not {found}")
    return outputs


def inline_functor(
    compiler: RuleCompiler, functor: Functor, arguments: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    """What a call of a functor means inside a rule: a copy of its region."""
    kinds = dict(functor.inputs)
    given = dict(zip(kinds, arguments, strict=False))
    types = {name: INPUT_TYPES[kind] for name, kind in kinds.items()} | functor.parameter_types
    if len(arguments) > len(kinds):
        raise RuleError(f"{functor.name}() has too many inputs; give parameters by keyword")
    for name in keywords:
        if name not in types or name in given:
            hint = suggest(name, types.keys() - given.keys())
            raise RuleError(f"{functor.name}() cannot take '{name}' here{hint}")
    given = functor.known_parameters | given | keywords
    operands = []
    for name, type in types.items():
        if (value := given.get(name, ABSENT)) is ABSENT:
            raise RuleError(f"{functor.name}() needs '{name}'")
        is_shape = "shape" in kinds.get(name, "")
        operands.append(compiler.value(_shapes(compiler, value) if is_shape else value, type))
    body, outputs = copy_body(functor.region, operands)
    for op in body:
        compiler.add(op)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _shapes(compiler: RuleCompiler, value: Any) -> Any:
    """A tensor stands for its shape."""
    value = compiler.present(value)
    if isinstance(value, tuple):
        return tuple(_shapes(compiler, member) for member in value)
    type = compiler.type_of(value)
    if type == ListType(TENSOR):
        series = compiler.series(value)
        return compiler.collect(series.length, lambda at: _shapes(compiler, series.item(at)))
    return compiler.emit(ShapeOp, value) if type == TENSOR else value
