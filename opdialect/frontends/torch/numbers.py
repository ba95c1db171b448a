"""Python's arithmetic on sizes and other numbers, as `shapecalc.calc` operations."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from xdsl.ir import Attribute, SSAValue

from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.regions import CalcOp, type_inside
from opdialect.dialects.shapecalc.types import INT
from opdialect.model.errors import OperatorError
from opdialect.rules.compiler.builder import RuleError, RuleValue
from opdialect.rules.compiler.intrinsics import INTRINSICS
from opdialect.rules.compiler.semantics import Semantics

Formula: TypeAlias = Callable[..., RuleValue]
"""Takes a builder, and then its operands."""


def calculation(formula: Formula, operands: Sequence[Any], type: Attribute | None) -> CalcOp:
    """`formula` of some SSA values and constants. Without `type` it has no result."""
    inputs = [*dict.fromkeys(each for each in operands if isinstance(each, SSAValue))]
    build = Semantics([type_inside(each.type) for each in inputs])
    inside = dict(zip(inputs, build.entry.args, strict=True))
    given = [inside[each] if isinstance(each, SSAValue) else each for each in operands]
    try:
        found = formula(build, *given)
        results = [] if type is None else [build.value(found, type)]
    except RuleError as error:
        raise OperatorError(str(error)) from None
    return CalcOp.of(inputs, [each.type for each in results], [build.finish(results)])


def shape(build: Semantics, tensor: RuleValue) -> RuleValue:
    return build.emit(values.ShapeOp, tensor)


def size(build: Semantics, tensor: RuleValue, axis: RuleValue) -> RuleValue:
    return build.item(shape(build, tensor), axis)


def element_count(build: Semantics, tensor: RuleValue) -> RuleValue:
    return INTRINSICS[math.prod](build, shape(build, tensor))


def listed(build: Semantics, *members: RuleValue) -> RuleValue:
    return members


def _binary(symbol: str, build: Semantics, left: RuleValue, right: RuleValue) -> RuleValue:
    return build.binary(left, symbol, right)


def _compare(symbol: str, build: Semantics, left: RuleValue, right: RuleValue) -> RuleValue:
    return build.compare(left, symbol, right)


def _floor_divide(build: Semantics, left: RuleValue, right: RuleValue) -> RuleValue:
    if build.type_of(left) == build.type_of(right) == INT:
        return build.binary(left, "//", right)
    return INTRINSICS[math.floor](build, build.binary(left, "/", right))


def _shift(symbol: str, build: Semantics, left: RuleValue, right: RuleValue) -> RuleValue:
    return build.binary(left, symbol, build.binary(2, "**", right))


def _choose(build: Semantics, test: RuleValue, first: RuleValue, second: RuleValue) -> RuleValue:
    return build.branch(build.truth(test), lambda: first, lambda: second)


_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "mod": "%", "pow": "**"}
_SYMBOLS |= {"and_": "&", "or_": "|", "xor": "^", "min": "min", "max": "max"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OF_ONE = (int, float, abs, round, math.floor, math.ceil, math.trunc, math.sqrt)

FUNCTIONS: dict[str, tuple[int, Formula]] = {
    **{name: (2, partial(_binary, symbol)) for name, symbol in _SYMBOLS.items()},
    **{name: (2, partial(_compare, symbol)) for name, symbol in _COMPARISONS.items()},
    **{function.__name__: (1, INTRINSICS[function]) for function in _OF_ONE},
    "floordiv": (2, _floor_divide),
    "lshift": (2, partial(_shift, "*")),
    "rshift": (2, partial(_shift, "//")),
    "neg": (1, lambda build, value: build.unary("-", value)),
    "pos": (1, lambda build, value: value),
    "not": (1, lambda build, value: build.negate(build.truth(value))),
    "ite": (3, _choose),
}
"""With the number of their operands, by their names in `operator`, `math` and `torch.sym_...`."""


def function_named(path: str) -> tuple[int, Formula] | None:
    """For `_operator.add`, `math.trunc` or `torch.sym_max`."""
    if path.startswith("torch.ops."):
        return None
    return FUNCTIONS.get(path.rpartition(".")[2].removeprefix("_").removeprefix("sym_"))
