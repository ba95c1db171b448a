"""Compiles a call of a functor inside a rule: a copy of its region."""

from collections.abc import Mapping, Sequence

from opdialect.dialects.shapecalc.types import TENSOR, ListType
from opdialect.dialects.shapecalc.values import ShapeOp
from opdialect.model.definition import ABSENT
from opdialect.model.errors import suggest
from opdialect.rules.callees import CalledFunctor
from opdialect.rules.compiler.builder import Builder, RuleError, RuleValue, alone_or_tuple


def inline_functor(
    build: Builder,
    functor: CalledFunctor,
    arguments: Sequence[RuleValue],
    keywords: Mapping[str, RuleValue],
) -> RuleValue:
    symbol, kinds, body = functor.op.sym_name.data, dict(functor.op.takes), functor.op.body
    types = dict(zip([*kinds, *functor.parameters], body.block.arg_types, strict=True))
    given = dict(zip(kinds, arguments, strict=False))
    if len(arguments) > len(kinds):
        raise RuleError(f"{symbol}() has too many inputs; give parameters by keyword")
    for name in keywords:
        if name not in types or name in given:
            hint = suggest(name, types.keys() - given.keys())
            raise RuleError(f"{symbol}() cannot take '{name}' here{hint}")
    given = dict.fromkeys(kinds, ABSENT) | {**functor.parameters, **given, **keywords}
    operands = []
    for name, type in types.items():
        if (value := given[name]) is ABSENT:
            raise RuleError(f"{symbol}() needs '{name}'")
        is_shape = "shape" in kinds.get(name, "")
        operands.append(build.value(_shapes(build, value) if is_shape else value, type))
    return alone_or_tuple(build.copy_of(body, operands))


def _shapes(build: Builder, value: RuleValue) -> RuleValue:
    """A tensor stands for its shape."""
    value = build.present(value)
    if isinstance(value, tuple):
        return tuple(_shapes(build, member) for member in value)
    type = build.type_of(value)
    if type == ListType(TENSOR):
        return build.map_list(value, lambda tensor: _shapes(build, tensor))
    return build.emit(ShapeOp, value) if type == TENSOR else value
