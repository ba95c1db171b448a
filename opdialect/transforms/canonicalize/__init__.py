"""`--canonicalize`: xDSL's pass, which reaches `operators.CanonicalizeUse` through a trait."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms import canonicalize

from opdialect.transforms.canonicalize.calculations import drop_unused_calculations
from opdialect.transforms.canonicalize.shape_arithmetic import WaryProgram, fold_shape_arithmetic


@dataclass(frozen=True)
class CanonicalizePass(ModulePass):
    name = "canonicalize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        fold_shape_arithmetic(WaryProgram(ctx, op))
        canonicalize.CanonicalizePass().apply(ctx, op)
        drop_unused_calculations(op)
