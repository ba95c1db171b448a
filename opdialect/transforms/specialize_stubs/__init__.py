"""`--specialize-stubs`: marks the calls whose stub has nothing left to do but dispatch.

See the note "direct calls".
"""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from opdialect.dialects.pyboost import CallOp
from opdialect.dialects.pyboost.direct import DIRECT, REQUIRES, requires_attribute
from opdialect.dialects.shapecalc.regions import CheckOp
from opdialect.model.dtypes import DTYPES
from opdialect.operators.analysis.size_names import names_in
from opdialect.operators.operations import program_operations, top_level
from opdialect.operators.tensor_types import spec_of
from opdialect.transforms.programs import Program
from opdialect.transforms.specialize_stubs.calls import CallProver


@dataclass(frozen=True)
class SpecializeStubsPass(ModulePass):
    """It drops the marks of an earlier run, which other passes may have made untrue."""

    name = "specialize-stubs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        prover = CallProver(Program(ctx, op))
        for function in top_level(op):
            if isinstance(function, func.FuncOp) and function.body.blocks:
                _specialize(function, prover)


def _specialize(function: func.FuncOp, prover: CallProver) -> None:
    calls = [op for op in program_operations(function) if isinstance(op, CallOp)]
    function.attributes.pop(REQUIRES, None)
    for call in calls:
        call.attributes.pop(DIRECT, None)
    if (known_on_entry := _names_on_entry(function)) is None:
        return
    conditions: dict[str, None] = {}
    for call in _calls_with_checked_types(function):
        proof = prover.prove(call)
        if proof is None or not proof.names <= known_on_entry:
            continue
        # A branch or a loop may be there to keep the call from sizes that it would refuse.
        if proof.conditions and call.parent_op() is not function:
            continue
        call.attributes[DIRECT] = proof.mark
        conditions |= dict.fromkeys(proof.conditions)
    if any(DIRECT in call.attributes for call in calls):
        function.attributes[REQUIRES] = requires_attribute(conditions)


def _calls_with_checked_types(function: func.FuncOp) -> Iterator[CallOp]:
    """Leaves out those between a value and a `shapecalc.check` of it in the same block.

    A run leaves the value's claim to that check, so until then its type may be untrue, and so may
    the types of all that is computed from it.
    """
    awaited: set[Operation] = set()
    for op in program_operations(function):
        if isinstance(op, CallOp) and not awaited:
            yield op
        awaited.discard(op)
        users = (use.operation for result in op.results for use in result.uses)
        awaited.update(
            user for user in users if isinstance(user, CheckOp) and user.parent is op.parent
        )


def _names_on_entry(function: func.FuncOp) -> set[str] | None:
    """The names of sizes that its arguments show. None if no quick test can check those."""
    types = function.function_type.inputs.data
    specs = [spec for spec in map(spec_of, types) if spec]
    if any(spec.dtype not in (None, "index", *DTYPES) for spec in specs):
        return None
    sizes = (size for spec in specs for size in spec.shape or ())
    names = {size for size in sizes if isinstance(size, str) and size.isidentifier()}
    return names if names == names_in(types) else None
