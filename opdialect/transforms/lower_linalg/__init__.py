"""`--lower-linalg`: a program as `linalg`, `tensor`, `arith`, `math`, `scf` and `cf` alone.

`preparation` leaves only primitives, and no write that another tensor could see. `functions` then
writes a new function for each: `uses` runs the shape rule of a primitive, and its form in `forms`
computes the results. All of them write through `scalars` and `tensors`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.transforms.inlining.call_graph import modules_in
from opdialect.transforms.lower_linalg import forms as forms
from opdialect.transforms.lower_linalg.externals import Externals
from opdialect.transforms.lower_linalg.functions import ModuleLowering, Obstacle
from opdialect.transforms.lower_linalg.preparation import reduce_to_primitives
from opdialect.transforms.operator_names import operators_named


@dataclass(frozen=True)
class LowerLinalgPass(ModulePass):
    """The operators in `external` become calls of external functions.

    With `allow_external` so does every use that has no lowering. Otherwise those are an error.
    """

    name = "lower-linalg"

    external: tuple[str, ...] = ()
    allow_external: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chosen = operators_named(ctx, op, self.external, "external")
        program = reduce_to_primitives(ctx, op, chosen)
        obstacles: list[Obstacle] = []
        lowered: dict[ModuleOp, list[func.FuncOp | None]] = {}
        for module in modules_in(op):
            functions = [each for each in module.ops if isinstance(each, func.FuncOp)]
            externals = Externals({function.sym_name.data for function in functions})
            lowering = ModuleLowering(program, externals, chosen, self.allow_external)
            lowered[module] = [*map(lowering.lower, functions), *externals.declarations]
            outside = (each for each in module.ops if each.results or program.schema_of(each))
            obstacles += [Obstacle(each, "it is outside any function") for each in outside]
            obstacles += lowering.obstacles
        _report(obstacles)
        for module, functions in lowered.items():
            _replace_contents(module, [each for each in functions if each is not None])


def _replace_contents(module: ModuleOp, functions: Sequence[func.FuncOp]) -> None:
    """Definitions go, so that what is left stands alone."""
    nested = [each for each in module.ops if isinstance(each, ModuleOp)]
    for each in nested:
        each.detach()
    module.body.detach_block(module.body.block)
    module.body.add_block(Block([*nested, *functions]))
    module.attributes = {}


def _name(op: Operation) -> str:
    if isinstance(op, func.FuncOp):
        return f"'@{op.sym_name.data}'"
    return f"'{op.subject if isinstance(op, CalcOp) and op.subject else op.name}'"


def _report(obstacles: Sequence[Obstacle]) -> None:
    """One error that names them all, with a note at each place."""
    if not obstacles:
        return
    report, names = Report(), dict.fromkeys(_name(each.op) for each in obstacles)
    report.error(location_of(obstacles[0].op), f"cannot lower {', '.join(names)} to linalg")
    for op, reason in obstacles:
        reason = reason or "it has no body and no lowering"
        report.note(location_of(op), f"{_name(op)}: {reason}")
    if any(hasattr(each.op, "SCHEMA") for each in obstacles):
        hint = "lower-linalg{allow-external=true} leaves such operators as external functions"
        report.note(None, hint)
    report.diagnostics = [*dict.fromkeys(report.diagnostics)]
    report.raise_errors()
