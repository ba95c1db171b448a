"""Keeps the value of a number that a use takes for a tensor, by the rule of `model.scalars`.

A gradient rule sees such a number as a tensor of the promoted dtype, which may not hold it. So the
rule's operators get the number itself where they can, and elsewhere it must fit that dtype.
"""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import BOOL, FLOAT
from opdialect.model import scalars
from opdialect.model.definition import Definition
from opdialect.model.dtypes import FLOATS
from opdialect.model.scalars import Use
from opdialect.model.vocabulary import promote
from opdialect.operators.attributes import value_of
from opdialect.rules.constants import constant_op
from opdialect.transforms.differentiate.building import dtype_of_tensor, widened

Numbers = dict[SSAValue, SSAValue]
"""For each tensor that was made to stand for a number, that number."""


def with_numbers(definition: Definition, given: Sequence[Any], numbers: Numbers) -> list[Any]:
    """`given`, with the number in place of its tensor wherever that changes no dtype."""
    names = [argument.name for argument in definition.arguments]
    arguments = dict(zip(names, given, strict=True))
    for argument in definition.arguments:
        tensor = arguments[argument.name]
        if not (argument.takes_number and isinstance(tensor, SSAValue) and tensor in numbers):
            continue
        groups = (group for group in definition.dtype_groups if argument.name in group)
        others = [arguments[name] for group in groups for name in group if name != argument.name]
        has_peer = any(_decides_dtype(other, tensor) for other in others)
        if has_peer or definition.op_name == "ms.cast":
            arguments[argument.name] = numbers[tensor]
    return [*arguments.values()]


def _decides_dtype(peer: Any, tensor: SSAValue) -> bool:
    """Whether the two are promoted to the dtype of `peer`, as they are with a number."""
    dtype, own = dtype_of_tensor(peer), dtype_of_tensor(tensor)
    return dtype in FLOATS and own in FLOATS and promote(dtype, own) == dtype


def keep_exact_or_refuse(tensor: SSAValue, number: SSAValue, subject: str) -> None:
    """Removes the tensor if the rule did without it, and otherwise requires the number to fit."""
    filling, dtype = tensor.owner, dtype_of_tensor(tensor)
    assert isinstance(filling, Operation) and dtype is not None
    if tensor.first_use is None:
        Rewriter.erase_op(filling)
    elif isinstance(number.owner, arith.ConstantOp):
        name = number.name_hint or "its number"
        scalars.operand(Use.UNKNOWN, name, value_of(number.owner.value), dtype)
    elif dtype in scalars.FLOAT_FORMATS and dtype != "float64":
        steps = [wider] if (wider := widened(number)) else []
        steps.append(_range_check(wider.results[0] if wider else number, dtype, subject))
        for step in steps:
            step.location = filling.location
        Rewriter.insert_op(steps, InsertPoint.before(filling))


def _range_check(number: SSAValue, dtype: str, subject: str) -> regions.CalcOp:
    """Refuses a run in which `number` would overflow or underflow in `dtype`."""
    block, format = Block(arg_types=[number.type]), scalars.FLOAT_FORMATS[dtype]

    def add(op: Operation) -> SSAValue:
        block.add_op(op)
        return op.results[0]

    def compared(predicate: str, bound: float) -> SSAValue:
        return add(arith.CmpfOp(magnitude, add(constant_op(bound, FLOAT)), predicate))

    value = add(values.CastOp.on(block.args[0], type=FLOAT))
    negated = add(arith.SubfOp(add(constant_op(0.0, FLOAT)), value))
    magnitude = add(arith.SelectOp(add(arith.CmpfOp(value, negated, "ogt")), value, negated))
    overflows = add(arith.AndIOp(compared("ogt", format.largest), compared("olt", float("inf"))))
    underflows = add(arith.AndIOp(compared("ogt", 0.0), compared("olt", format.smallest_normal)))
    is_lost = add(arith.OrIOp(overflows, underflows))
    fits = add(arith.XOrIOp(is_lost, add(constant_op(True, BOOL))))
    message = f"it needs the number {{}} as {dtype}, which cannot hold it; use a wider dtype"
    block.add_ops([regions.RequireOp.of([fits, value], message=message), regions.YieldOp.of()])
    return regions.CalcOp.of([number], [], [Region(block)], origin=subject)
