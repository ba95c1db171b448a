"""Gives a functor the ints that a constant tensor holds at the call, where that tensor is written.

Otherwise a functor takes them from the constant's attribute, once and for all.
"""

from collections.abc import Iterable

from xdsl.builder import Builder
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.dialects.shapecalc.types import INT, SHAPE
from opdialect.dialects.shapecalc.values import ListOp
from opdialect.operators.analysis.size_names import shape_of
from opdialect.transforms.programs import Program
from opdialect.transforms.staging.building import UseBuilder


def extract_functor_inputs(program: Program, written: Iterable[SSAValue], can_clone: bool) -> None:
    for use in [use for value in written for use in value.uses]:
        call = use.operation
        if not (isinstance(call, CalcOp) and call.functor is not None):
            continue
        # The region holds an operand's ints as literals, and uses an operand only for its shape.
        if program.functors.region_of(call).block.args[use.index].first_use is None:
            build = UseBuilder(program.context, Builder(InsertPoint.before(call)), call.location)
            source = call.operands[use.index]
            if can_clone:  # Or else each extraction would be given a clone of its own.
                source = build.use("ms.clone", source.type, source)
            call.operands[use.index] = _ints_of(build, build.as_dtype(source, "int64"))


def _ints_of(build: UseBuilder, source: SSAValue) -> SSAValue:
    """One int stands alone, since a functor takes that both for an int and for a list."""
    match shape_of(source.type):
        case (int(length),):
            indices = [arith.ConstantOp(IntegerAttr(at, IndexType())) for at in range(length)]
            positions = [build.add(index) for index in indices]
        case _:
            positions = [()]
    ints = [build.add(tensor.ExtractOp(source, position, INT))[0] for position in positions]
    return ints[0] if len(ints) == 1 else build.add(ListOp.on(*ints, type=SHAPE))[0]
