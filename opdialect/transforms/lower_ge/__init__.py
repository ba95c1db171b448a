"""`--lower-ge`: rewrites each function into a graph of `ge.node`s."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from opdialect.diagnostics import Report, error_at
from opdialect.diagnostics.locations import location_of
from opdialect.model.errors import suggest
from opdialect.operators.analysis.claims import Claims
from opdialect.operators.context import schema_finder
from opdialect.operators.functor_calls import FunctorRegistry
from opdialect.operators.operations import top_level
from opdialect.operators.operator import OperatorUse
from opdialect.text.verifier.ge_nodes import NodeChecker, header_dtypes
from opdialect.transforms.inlining.call_graph import CallGraph, modules_in
from opdialect.transforms.lower_ge.flattening import flat_body
from opdialect.transforms.lower_ge.function import FunctionLowering
from opdialect.transforms.lower_ge.routes import Routes
from opdialect.transforms.programs import Program


@dataclass(frozen=True)
class LowerGEPass(ModulePass):
    """Changes nothing unless every function can be lowered. Calls are inlined."""

    name = "lower-ge"

    function: str | None = None
    """The only one to lower. The others are removed, as a graph file holds one graph."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        report = Report()
        routes = Routes(ctx, op, report)
        report.raise_errors()
        functors = FunctorRegistry.of(ctx, op)
        claims = Claims(schema_finder(ctx, op), functors)
        checker = NodeChecker(op, report)
        dtypes = header_dtypes(op)
        left_out = self._left_out(op)
        program = Program(ctx, op)
        calls: dict[Operation | None, CallGraph] = {
            each: CallGraph(each) for each in modules_in(op)
        }
        for graph in calls.values() if self.function is None else ():
            left_out |= graph.callees.keys() - set(graph.entries)
        lowerings: list[FunctionLowering] = []
        unadapted: dict[str, Operation] = {}
        for member in top_level(op):
            if member in left_out:
                continue
            if isinstance(member, OperatorUse):
                report.error(
                    location_of(member), "a GE graph is made of a func.func; put this in one"
                )
            elif isinstance(member, func.FuncOp) and len(member.body.blocks) > 1:
                report.error(location_of(member), "a GE graph cannot branch between blocks")
            elif isinstance(member, func.FuncOp) and member.body.blocks:
                with report.collecting():
                    body = flat_body(program, calls[member.parent_op()], routes, member, report)
                    lowering = FunctionLowering(
                        member, routes, functors.region_of, claims, dtypes, report
                    )
                    lowerings.append(lowering)
                    lowering.run(body)
                    checker.check(lowering.graph.block)
                    unadapted = lowering.unadapted | unadapted
        if unadapted:
            names = ", ".join(sorted(unadapted))
            first = min(filter(None, map(location_of, unadapted.values())), default=None)
            report.error(first, f"no GE adapter for {names}; declare one with ge.adapter")
        report.raise_errors()
        for lowering in lowerings:
            lowering.commit()
        for function in left_out:
            Rewriter.erase_op(function)

    def _left_out(self, module: ModuleOp) -> set[Operation]:
        if self.function is None:
            return set()
        functions = {
            op.sym_name.data: op for op in top_level(module) if isinstance(op, func.FuncOp)
        }
        if functions.pop(self.function, None) is None:
            hint = suggest(self.function, functions)
            raise error_at(location_of(module), f"there is no function '{self.function}'{hint}")
        return set(functions.values())
