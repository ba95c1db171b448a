"""`--functionalize`: rewrites in-place writes, also through views, into pure operators.

Calls that share written memory are inlined, and in-place operators expanded to their bodies.
`analysis` then finds the storage of each tensor and the views that lead to it, and `rewriting`
follows the contents of each storage from write to write.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from opdialect.transforms.functionalize.functions import PureFunctions
from opdialect.transforms.inlining.call_graph import modules_in
from opdialect.transforms.isolate_writes import isolate_writes
from opdialect.transforms.programs import Program


@dataclass(frozen=True)
class FunctionalizePass(ModulePass):
    """An argument that a function writes gets one `ms.inplace_copy`, just before the return."""

    name = "functionalize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        isolate_writes(ctx, op)
        for functions in [PureFunctions(Program(ctx, module)) for module in modules_in(op)]:
            functions.commit()
