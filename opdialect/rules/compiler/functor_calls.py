"""Compiles a call of a functor inside a rule."""

from collections.abc import Sequence
from typing import Any

from opdialect.dialects.shapecalc.functors import INPUT_TYPES
from opdialect.dialects.shapecalc.types import TENSOR, ListType
from opdialect.dialects.shapecalc.values import ShapeOp
from opdialect.model.definition import ABSENT
from opdialect.model.errors import suggest
from opdialect.operators.functor import Functor
from opdialect.operators.functor_calls import copy_body
from opdialect.rules.compiler.builder import Builder, RuleError


def inline_functor(
    compiler: Builder, functor: Functor, arguments: Sequence[Any], keywords: dict[str, Any]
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


def _shapes(compiler: Builder, value: Any) -> Any:
    """A tensor stands for its shape."""
    value = compiler.present(value)
    if isinstance(value, tuple):
        return tuple(_shapes(compiler, member) for member in value)
    type = compiler.type_of(value)
    if type == ListType(TENSOR):
        series = compiler.series(value)
        return compiler.collect(series.length, lambda at: _shapes(compiler, series.item(at)))
    return compiler.emit(ShapeOp, value) if type == TENSOR else value
