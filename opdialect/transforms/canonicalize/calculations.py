"""Drops the `shapecalc.calc`s that xDSL keeps only because they index a shape."""

from xdsl.dialects import arith
from xdsl.ir import BlockArgument, Operation
from xdsl.rewriter import Rewriter
from xdsl.traits import is_side_effect_free
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.dialects.shapecalc.values import GetOp, ShapeOp
from opdialect.operators.analysis.size_names import shape_of
from opdialect.operators.operations import program_operations
from opdialect.rules import arithmetic


def drop_unused_calculations(root: Operation) -> None:
    """And what only they have needed."""
    for op in reversed([*program_operations(root)]):
        if not any(result.first_use for result in op.results) and (
            _cannot_fail(op) if isinstance(op, CalcOp) else is_trivially_dead(op)
        ):
            Rewriter.erase_op(op)


def _cannot_fail(calc: CalcOp) -> bool:
    if calc.functor is not None:
        return False
    return all(is_side_effect_free(op) or _reads_an_axis(calc, op) for op in calc.body.ops)


def _reads_an_axis(calc: CalcOp, op: Operation) -> bool:
    """Whether `op` is `x.shape[axis]`, for an operand that has that axis."""
    if not isinstance(op, GetOp):
        return False
    shape, axis = (operand.owner for operand in op.operands)
    if not (isinstance(shape, ShapeOp) and isinstance(axis, arith.ConstantOp)):
        return False
    if not isinstance(tensor := shape.operands[0], BlockArgument):
        return False
    rank = len(shape_of(calc.operands[tensor.index].type) or ())
    return arithmetic.constant(axis) in range(-rank, rank)
