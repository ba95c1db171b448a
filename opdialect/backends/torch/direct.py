"""Spells the short way from an operator's function to its kernel. See `runtime.torch.direct`."""

from collections.abc import Sequence
from typing import NamedTuple

from opdialect.backends.python.regions import key_parts
from opdialect.backends.python.source import FunctionSource
from opdialect.backends.torch.regions import RUNTIME
from opdialect.dialects.pyboost import Read
from opdialect.model.definition import Definition
from opdialect.model.python_text import python_tuple
from opdialect.operators.operator import Schema


class Globals(NamedTuple):
    """What a module calls an operator's `Operator`, and the functions for its arguments."""

    operator: str
    convert: str
    check: str


def is_simple(definition: Definition) -> bool:
    takes_list = any(argument.depth for argument in definition.operands)
    aliases = definition.writes_arguments or definition.effects.view is not None
    results = [result.type_name for result in definition.results]
    return results == ["tensor"] and bool(definition.operands) and not (takes_list or aliases)


def write_direct_call(
    function: FunctionSource, schema: Schema, parameters: Sequence[str], names: Globals
) -> None:
    """The statements return the result, or else leave the call to those that follow."""
    module, definition, claim = function.module, schema.definition, function.scope.claim
    is_compiling = module.refer("is_dynamo_compiling", "torch.compiler")
    is_watched, usual_array = (
        module.refer(name, f"{RUNTIME}.direct") for name in ("is_watched", "usual_array")
    )
    kernel, listed = claim("kernel"), ", ".join(parameters)
    is_open = (
        f"not {is_compiling}() and ({kernel} := {names.operator}.direct) and not {is_watched}()"
    )
    with function.block(f"if {is_open}:"), function.naming_errors(definition.name):
        given = [claim(f"{name}_converted") for name in parameters]
        function.add(f"{python_tuple(given)[1:-1]} = {names.convert}({listed})")
        function.add(f"{names.check}({', '.join(given)})")
        values, are_usual, follow = [*given], [], []
        for at, argument in enumerate(definition.arguments):
            if argument.is_operand:
                tensor, values[at] = given[at], claim(f"{parameters[at]}_array")
                array, is_usual = f"{usual_array}({tensor})", f"{values[at]} is not None"
                is_followed = f"{tensor}.requires_grad"
                if argument.optional:
                    array = f"None if {tensor} is None else {array}"
                    is_usual = f"({tensor} is None or {is_usual})"
                    is_followed = f"({tensor} is not None and {is_followed})"
                function.add(f"{values[at]} = {array}")
                are_usual.append(is_usual)
                follow.append(is_followed)
        with function.block(f"if {' and '.join(are_usual)}:"):
            result = _write_kernel_call(function, schema, kernel, values)
            with function.block(f"if {' or '.join(follow)}:"):
                recorder = f"{names.operator}.recorder"
                function.add(f"return {recorder}.record_simply({python_tuple(given)}, {result})")
            function.add(f"return {result}")


def _write_kernel_call(
    function: FunctionSource, schema: Schema, kernel: str, values: Sequence[str]
) -> str:
    """Returns the variable that holds the result, as a tensor."""
    key, arguments, expected, result = map(
        function.scope.claim, ("key", "values", "expected", "result")
    )
    parts: list[str] = []
    for value, name in zip(schema.rule.block.args if schema.rule else (), values, strict=False):
        if value.first_use:
            parts += key_parts(function.module, name, value.type, Read.VALUE)
    function.add(
        f"{key} = {python_tuple(parts)}",
        f"{arguments} = {python_tuple(values)}",
        f"{expected} = {kernel}.expected.get({key}) or {kernel}.expect({key}, {arguments})",
        f"{result} = {kernel}.function({', '.join(values)})",
        f"{result} = {kernel}.tensor_of({result}, {expected}, {arguments})",
    )
    return result
