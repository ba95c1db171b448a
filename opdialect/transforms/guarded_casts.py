"""Keeps a cast that claims something inside its branch or loop.

xDSL takes `tensor.cast` to be safe anywhere, and would hoist it to where its claim need not hold.
"""

from xdsl.dialects import func
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from opdialect.dialects.shapecalc.regions import CheckedCastOp
from opdialect.operators.operations import program_operations


def guard_casts(root: Operation) -> None:
    for op in [op for op in program_operations(root) if op.name == "tensor.cast"]:
        guard_cast(op)


def guard_cast(cast: Operation) -> None:
    if isinstance(cast.parent_op(), func.FuncOp):
        return
    # Every program that is read comes here, and few have a cast that is worth loading this for.
    from opdialect.operators.analysis.claims import cast_claim

    if cast_claim(cast).is_proven():
        return
    checked = CheckedCastOp.of(cast.operands, cast.result_types)
    checked.location = cast.location
    Rewriter.replace_op(cast, checked)
