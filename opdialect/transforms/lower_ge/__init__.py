"""`--lower-ge`: rewrites each function into a graph of `ge.node`s."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.operators.declarations import top_level
from opdialect.operators.functor_calls import FunctorRegistry
from opdialect.operators.op_class import OperatorUse
from opdialect.text.verifier.ge_nodes import NodeChecker
from opdialect.transforms.lower_ge.function import FunctionLowering
from opdialect.transforms.lower_ge.routes import Routes


@dataclass(frozen=True)
class LowerGEPass(ModulePass):
    """Changes nothing unless every function can be lowered."""

    name = "lower-ge"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        report = Report()
        routes = Routes(ctx, op, report)
        report.raise_errors()
        region_of = FunctorRegistry.of(ctx, op).region_of
        checker = NodeChecker(op, report)
        lowerings: list[FunctionLowering] = []
        unadapted: dict[str, Operation] = {}
        for member in top_level(op):
            if isinstance(member, OperatorUse):
                report.error(
                    location_of(member), "a GE graph is made of a func.func; put this in one"
                )
            elif isinstance(member, func.FuncOp) and len(member.body.blocks) > 1:
                report.error(location_of(member), "a GE graph cannot branch between blocks")
            elif isinstance(member, func.FuncOp) and member.body.blocks:
                lowerings.append(lowering := FunctionLowering(member, routes, region_of, report))
                lowering.run()
                checker.check(lowering.graph.block)
                unadapted = lowering.unadapted | unadapted
        if unadapted:
            names = ", ".join(sorted(unadapted))
            first = min(filter(None, map(location_of, unadapted.values())), default=None)
            report.error(first, f"no GE adapter for {names}; declare one with ge.adapter")
        report.raise_errors()
        for lowering in lowerings:
            lowering.commit()
