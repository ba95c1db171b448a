"""Writes claims into a program as `shapecalc.check`, before a pass builds on them.

A claim in a type is checked only as long as its operation stays. One that is folded into other
operations must outlive the dead-code elimination that may follow.
"""

from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.dialects.shapecalc.regions import CheckOp
from opdialect.model.spec import TensorSpec
from opdialect.operators.analysis.claims import Claims
from opdialect.operators.operations import program_operations
from opdialect.transforms.programs import Program


def check_claims(program: Program, root: Operation) -> None:
    claims = Claims(program.schema_of, program.functors)
    for op in [op for op in program_operations(root) if not isinstance(op, CheckOp)]:
        for claim in claims.of(op):
            point = InsertPoint.after(op) if claim.value.owner is op else InsertPoint.before(op)
            _insert_check(claim.value, claim.declared, op, point)


def check_at_definition(value: SSAValue, declared: TensorSpec) -> None:
    if isinstance(value, OpResult):
        _insert_check(value, declared, value.op, InsertPoint.after(value.op))
        return
    block = value.owner
    assert not isinstance(block, Operation)
    origin = block.parent_op()
    assert origin is not None
    _insert_check(value, declared, origin, InsertPoint.at_start(block))


def _insert_check(value: SSAValue, spec: TensorSpec, origin: Operation, point: InsertPoint) -> None:
    bounds = tuple(map(tuple, spec.named_bounds))
    check = CheckOp.of([value], shape=spec.shape, dtype=spec.dtype, bounds=bounds)
    check.location = origin.location
    Rewriter.insert_op(check, point)
