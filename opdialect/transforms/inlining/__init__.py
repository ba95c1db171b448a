"""`--inline`: puts the operations of each callee in place of its calls."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.model.limits import INLINED_OPERATIONS
from opdialect.operators.operations import program_operations
from opdialect.transforms.inlining.bodies import InlinedBody
from opdialect.transforms.inlining.call_graph import Bodies, CallGraph, modules_in


@dataclass(frozen=True)
class InlinePass(ModulePass):
    """Calls of recursive functions stay. A private function goes once nothing calls it."""

    name = "inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        graphs = [*map(CallGraph, modules_in(op))]
        for graph, bodies in [(graph, _inlined_bodies(graph)) for graph in graphs]:
            graph.commit(bodies)


def _inlined_bodies(graph: CallGraph) -> Bodies:
    inlinable = {each for each in graph.callees if len(each.body.blocks) == 1} - graph.recursive
    growth = _growth(graph, inlinable)
    own_size = sum(1 for function in graph.callees for _ in program_operations(function))
    added = 0

    def inlined(function: func.FuncOp) -> Block | None:
        nonlocal added
        if not growth[function]:
            return None
        added += growth[function]
        if added > own_size + INLINED_OPERATIONS:
            raise error_at(
                location_of(function),
                f"cannot inline the calls in '@{function.sym_name.data}': the program would grow "
                f"by over {INLINED_OPERATIONS:,} operations",
            )
        return InlinedBody(
            graph.functions,
            function,
            "inline",
            inlines=lambda call: graph.callee(call) in inlinable,
            max_added=growth[function],
        ).block

    return graph.new_bodies(inlined)


def _growth(graph: CallGraph, inlinable: set[func.FuncOp]) -> dict[func.FuncOp, int]:
    """How many operations inlining copies into each function, known before any is copied."""
    sizes = {function: sum(1 for _ in program_operations(function)) for function in inlinable}
    growth: dict[func.FuncOp, int] = {}
    for function in graph.callees_first:
        callees = (callee for callee in graph.callees[function] if callee in inlinable)
        growth[function] = sum(sizes[callee] + growth[callee] for callee in callees)
    return growth
