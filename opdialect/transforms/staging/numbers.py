"""Keeps the value of a number that a use takes for a tensor, by the rule of `model.scalars`.

A region sees such a number as a tensor of the promoted dtype, which may not hold it. So the
region's operators get the number itself where they can, and elsewhere it must fit that dtype.
"""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith, builtin
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import BOOL, FLOAT
from opdialect.model import scalars
from opdialect.model.definition import Definition
from opdialect.model.dtypes import FLOATS, INTEGERS
from opdialect.model.scalars import Use
from opdialect.model.vocabulary import promote
from opdialect.operators.attributes import value_of
from opdialect.operators.operator import Schema
from opdialect.rules.constants import constant_op
from opdialect.transforms.staging.building import UseBuilder, dtype_of_tensor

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
    if dtype in INTEGERS:
        return dtype == own
    return dtype in FLOATS and own in FLOATS and promote(dtype, own) == dtype


def keep_exact_or_refuse(
    build: UseBuilder, tensor: SSAValue, number: SSAValue, subject: str, is_yielded: bool
) -> None:
    """Removes the tensor if the region did without it, and otherwise requires the number to fit."""
    filling, dtype = tensor.owner, dtype_of_tensor(tensor)
    assert isinstance(filling, Operation) and dtype is not None
    if tensor.first_use is None and not is_yielded:
        Rewriter.erase_op(filling)
    elif isinstance(number.owner, arith.ConstantOp):
        name = number.name_hint or "its number"
        scalars.operand(Use.UNKNOWN, name, value_of(number.owner.value), dtype)
    elif dtype in scalars.FLOAT_FORMATS and dtype != "float64":
        build = build.at(InsertPoint.before(filling))
        build.add(_range_check(_widened(build, number), dtype, subject))


def widen_arguments(build: UseBuilder, schema: Schema, op: Operation) -> None:
    """Gives `op` its computed arguments as i64 and f64, the only numbers that a region has."""
    for at in range(len(schema.form.static_operands(op)), len(op.operands)):
        if not isinstance(op.operands[at].owner, arith.ConstantOp):
            op.operands[at] = _widened(build, op.operands[at])


def _widened(build: UseBuilder, scalar: SSAValue) -> SSAValue:
    if isinstance(scalar.type, builtin.IndexType):
        return build.add(arith.IndexCastOp(scalar, builtin.i64))[0]
    if scalar.type in (builtin.i8, builtin.i16, builtin.i32):
        return build.add(arith.ExtSIOp(scalar, builtin.i64))[0]
    if scalar.type in (builtin.bf16, builtin.f16, builtin.f32):
        return build.add(arith.ExtFOp(scalar, builtin.f64))[0]
    return scalar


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
