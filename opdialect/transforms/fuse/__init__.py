"""`--fuse`: finds the bodies of composite operators in a program, and calls those instead.

A match has three steps.

1. Propose. The body's outline (`outlines`) is walked backwards from an operation (`matching`),
   which suggests arguments for the composite (`proposals`).
2. Confirm. The body is specialised for those arguments, as `--decompose` would do it
   (`expansions`), and must then fit the program exactly, up to `spellings` and `calls.same_scalar`.
3. Replace, unless another user, a write or the order of definitions forbids it (`replacing`).

Only the last two steps decide, so a wrong proposal costs time and never changes a result.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.diagnostics import Report
from opdialect.model.built_in import BUILT_INS
from opdialect.operators.context import schema_named
from opdialect.operators.operator import Schema
from opdialect.transforms.fuse.formulas import ProgramWithStableUnknowns
from opdialect.transforms.fuse.fuser import Fuser
from opdialect.transforms.isolate_writes import isolate_writes
from opdialect.transforms.operator_names import operators_named, schemas_at_hand
from opdialect.transforms.remarks import RemarkingPass


@dataclass(frozen=True)
class FusePass(RemarkingPass):
    """Fuses the composites named in `only`, or else all that are not built in.

    With `explain`, a remark says what differed wherever a body nearly fits.
    """

    name = "fuse"

    only: tuple[str, ...] = ()
    explain: bool = False

    def run(self, context: Context, module: ModuleOp, report: Report) -> None:
        isolate_writes(context, module)
        chosen = self._chosen(context, module)
        if self.explain and not chosen:
            problem = "there is no composite to fuse; load your dialect into the context"
            report.remark(None, f"{problem}, or give its file as an input")
        fuser = Fuser(ProgramWithStableUnknowns(context, module), chosen)
        fuser.fuse()
        if self.explain:
            fuser.explain(report)

    def _chosen(self, context: Context, module: ModuleOp) -> list[Schema]:
        if self.only:
            names = sorted(operators_named(context, module, self.only, "only", True))
        else:
            at_hand = schemas_at_hand(context, module)
            names = [name for name in at_hand if name.partition(".")[0] not in BUILT_INS]
        schemas = (schema_named(context, name) for name in names)
        return [schema for schema in schemas if schema is not None and schema.is_composite]
