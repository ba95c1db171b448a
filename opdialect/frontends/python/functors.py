"""Compiles a Python function to a functor."""

import inspect
from types import FunctionType
from typing import Any

from xdsl.ir import Attribute

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_attribute
from opdialect.dialects.shapecalc.functors import INPUT_TYPES, SHAPES
from opdialect.dialects.shapecalc.regions import FunctorOp, name_value
from opdialect.dialects.shapecalc.types import BOOL, INT, SHAPE, ListType, port_type
from opdialect.frontends.python.signature import place_of, read_argument
from opdialect.model.conversions import accept
from opdialect.model.definition import ABSENT, Argument
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.rules.compiler import functions
from opdialect.rules.compiler.builder import RuleError, settled, spell
from opdialect.rules.compiler.rules import refuse_misfits
from opdialect.rules.compiler.statements import RuleCompiler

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
        name_value(value, variable)
    returned = compiler.inline(function, variables)
    with compiler.at(functions.syntax_of(function)):
        region = compiler.finish([compiler.value(*pair) for pair in _outputs(compiler, returned)])
    declared: Any = tuple(
        (each.name,) if each.required else (each.name, each.default) for each in parameters
    )
    functor = FunctorOp.named(name, region, takes, declared)
    functor.location = location_attribute(functions.location_of_function(function))
    refuse_misfits(region)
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
    return Argument(
        argument.name, argument.kind, argument.depth, argument.optional, default=default
    )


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
            raise RuleError(
                f"a functor returns ints and int lists, or a list of lists; not {found}"
            )
    return outputs
