"""From a match of an outline to the arguments that the composite might be called with."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from xdsl.ir import Region, SSAValue

from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import LITERAL_TYPES
from opdialect.model import scalars
from opdialect.model.definition import Argument
from opdialect.model.dtypes import FLOATS
from opdialect.model.kinds import Kind
from opdialect.model.limits import FUSION_PROPOSALS
from opdialect.operators.operator import Schema
from opdialect.rules.constants import constant_op
from opdialect.rules.residual import is_literal
from opdialect.transforms.fuse.calls import Given, Scalar
from opdialect.transforms.fuse.matching import Attempt
from opdialect.transforms.fuse.misses import Miss
from opdialect.transforms.staging.building import dtype_of_tensor


def proposals(schema: Schema, body: Region, attempt: Attempt) -> Iterator[tuple[Any, ...]]:
    """Arguments as `Schema.build` takes them, the likeliest first."""
    candidates: list[list[Any]] = []
    for at, argument in enumerate(schema.definition.arguments):
        if at in attempt.bound:
            found = _bound(argument, attempt.bound[at])
            if isinstance(attempt.bound[at], Scalar) and not argument.is_operand:
                # A shape with -1, for one, may be the default although the program spells it out.
                found += (
                    [] if argument.required or argument.default in found else [argument.default]
                )
        else:
            found = _unbound(argument, body, attempt, at)
        if not found:
            raise Miss(f"nothing there gives a {argument.type_name} for '{argument.name}'")
        candidates.append(found)
    return islice(product(*candidates), FUSION_PROPOSALS)


def _bound(argument: Argument, given: Given) -> list[Any]:
    if not isinstance(given, Scalar):
        return [given]
    value = given.value
    if argument.is_operand:
        if given.source is not None or value is None:
            return [given.source]
        if not (isinstance(value, int | float) and argument.takes_number):
            return []
        # Alone, an int becomes an integer tensor. Beside floats it stood for a float.
        numbers = [value, float(value)] if type(value) is int else [value]
        return [constant_op(each, LITERAL_TYPES[type(each)]).results[0] for each in numbers]
    if not is_literal(value):
        return [] if given.number is None else [given.number]
    found = [_in_kind(argument, value)]
    if given.dtype in FLOATS and argument.kind.base is not Kind.INT:
        # The body may compute with it, and then needs the number that was rounded to this one.
        found.append(_shortest(value, given.dtype))
    return found


def _in_kind(argument: Argument, value: Any) -> Any:
    """A body may pass one int for a list, and an int for a float."""
    if isinstance(value, tuple) and len(value) == 1 and not argument.depth:
        value = value[0]
    if isinstance(value, float) and argument.kind.base is Kind.INT and value.is_integer():
        return int(value)
    return float(value) if type(value) is int and argument.kind is Kind.FLOAT else value


def _shortest(number: float, dtype: Any) -> float:
    """The decimal with the fewest digits that rounds to `number`."""
    decimals = (float(f"{number:.{digits}e}") for digits in range(17))
    return next((each for each in decimals if scalars.rounded(each, dtype) == number), number)


def _unbound(argument: Argument, body: Region, attempt: Attempt, at: int) -> list[Any]:
    """No operator takes it as it is. It may choose a branch, or be computed with."""
    found: list[Any] = []
    if not argument.required and (argument.default is None or not argument.is_operand):
        found.append(argument.default)
    if at in attempt.guessed:
        guess = attempt.guessed[at]
        found += [_in_kind(argument, each) for each in (guess, _shortest(guess, "float32"))]
    if argument.optional:
        found.append(None)
    if argument.depth:
        return found
    if argument.kind is Kind.BOOL:
        found += [False, True]
    elif argument.kind is Kind.DTYPE:
        tensors = [given for given in attempt.bound.values() if isinstance(given, SSAValue)]
        found += filter(None, map(dtype_of_tensor, tensors))
    elif argument.choices:
        found += argument.choices
    elif not argument.is_operand:
        found += _compared_with(body.block.args[at])
    return [*dict.fromkeys(found)]


def _compared_with(argument: SSAValue) -> Iterator[Any]:
    """The strings that a body tests an argument for, as in `approximate == "tanh"`."""
    for use in argument.uses:
        if isinstance(use.operation, values.EqualOp):
            owners = (operand.owner for operand in use.operation.operands)
            yield from (owner.value for owner in owners if isinstance(owner, values.ConstantOp))
