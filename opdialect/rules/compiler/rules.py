"""Compiles a Python function to an operator's shape region."""

import inspect
from collections.abc import Mapping, Sequence
from types import FunctionType

from xdsl.ir import Region, SSAValue

from opdialect.diagnostics import Report, error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.shapecalc.regions import name_value
from opdialect.dialects.shapecalc.types import port_type
from opdialect.model.definition import Definition
from opdialect.model.errors import counted, suggest
from opdialect.rules.analysis import misfits
from opdialect.rules.callees import OperatorCallee
from opdialect.rules.compiler import functions
from opdialect.rules.compiler.builder import RuleError, RuleValue, alone_or_tuple
from opdialect.rules.compiler.statements import RuleCompiler


class ShapeRuleCompiler(RuleCompiler):
    def call_operator(
        self,
        operator: OperatorCallee,
        arguments: Sequence[RuleValue],
        keywords: dict[str, RuleValue],
    ) -> RuleValue:
        from opdialect.rules.compiler.operator_calls import inline_operator

        return alone_or_tuple(inline_operator(self, operator.called(), arguments, keywords))


def compile_rule(
    function: FunctionType, definition: Definition, constants: Mapping[str, RuleValue] = {}
) -> Region:
    """The function takes the operator's arguments: all of them in order, or any of them by name."""
    compiler = ShapeRuleCompiler([port_type(argument) for argument in definition.arguments])
    available = named_arguments(definition, compiler.entry.args)
    returned = compiler.inline(function, parameters_of(function, {**available, **constants}))
    results = definition.tensor_results
    with compiler.at(functions.syntax_of(function)):
        if returned is None and results:
            raise RuleError(f"the rule of '{definition.name}' must return its result")
        if len(results) == 1:
            returned = (returned,)
        elif not isinstance(returned, tuple) and results:
            returned = tuple(compiler.item(returned, at) for at in range(len(results)))
        if len(returned or ()) != len(results):
            raise RuleError(f"'{definition.name}' has {counted(len(results), 'tensor result')}")
        region = compiler.finish([*map(compiler.value, returned or (), map(port_type, results))])
    refuse_misfits(region)
    return region


def named_arguments(definition: Definition, values: Sequence[SSAValue]) -> dict[str, RuleValue]:
    """The first of a region's arguments, which are the operator's."""
    named: dict[str, RuleValue] = {}
    for argument, value in zip(definition.arguments, values, strict=False):
        name_value(value, argument.name)
        named[argument.name] = value
    return named


def refuse_misfits(region: Region, computes_tensors: bool = False) -> None:
    report = Report()
    for op, message in misfits(region, computes_tensors):
        report.error(location_of(op), message)
    report.raise_errors()


def parameters_of(function: FunctionType, available: dict[str, RuleValue]) -> dict[str, RuleValue]:
    """What each parameter of a rule stands for. `from_` may stand for `from`."""
    names = list(inspect.signature(function).parameters)
    meant = [name if name in available else name.removesuffix("_") for name in names]
    if all(name in available for name in meant):
        return {name: available[key] for name, key in zip(names, meant, strict=True)}
    in_place = all(
        name == key or name not in available for name, key in zip(meant, available, strict=False)
    )
    if len(names) == len(available) and in_place:
        return dict(zip(names, available.values(), strict=True))
    stray = next(name for name in meant if name not in available)
    raise error_at(
        functions.location_of_function(function),
        f"the rule's parameter '{stray}' is no argument of the operator{suggest(stray, available)}",
    )
