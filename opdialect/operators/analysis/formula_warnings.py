"""Warns of a declared size where the rule gives another formula of the same names.

Both can be equal, as `past` and `past+seq` are when `seq` is 0, so it is no error. But it is what a
rewrite leaves behind when it changes an operation and forgets its type.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.operators.analysis.claims import Claim, Claims, are_equal_sizes
from opdialect.operators.analysis.size_names import names_in, names_of
from opdialect.operators.context import schema_finder
from opdialect.operators.functor_calls import FunctorRegistry


def warn_of_other_formulas(
    context: Context, module: ModuleOp, operations: Sequence[Operation], report: Report
) -> None:
    schema_of = schema_finder(context, module)
    claims = Claims(schema_of, FunctorRegistry.of(context, module))
    names_around = cache(_names_of_arguments)
    for op in operations:
        if (schema := schema_of(op)) is None:
            continue
        for claim in claims.of(op):
            names = names_in(op.operand_types) | names_around(op.parent_op())
            for axis, declared, proven in _other_formulas(claim, names):
                report.warning(
                    location_of(op),
                    f"'{schema.definition.op_name}': axis {axis} of the result is declared as "
                    f"{declared}, but the shape rule gives {proven}; a run in which they differ "
                    "is refused",
                )


def _other_formulas(claim: Claim, names: set[str]) -> Iterator[tuple[int, str, str]]:
    """Each axis whose declared size is made of `names`, but is proven to be another formula.

    With the axis come the declared size and the proven one.
    """
    sizes = zip(claim.declared.shape or (), claim.proven.shape or (), strict=False)
    for axis, (declared, proven) in enumerate(sizes):
        if not (isinstance(declared, str) and isinstance(proven, str)):
            continue
        is_equal = are_equal_sizes(declared, proven, claim.proven.named_bounds)
        if names_of((declared,)) <= names and not is_equal:
            yield axis, declared, proven


def _names_of_arguments(op: Operation | None) -> set[str]:
    """Those of the function that `op` is, or lies in."""
    while op is not None and not isinstance(op, func.FuncOp):
        op = op.parent_op()
    return names_in(op.regions[0].blocks[0].arg_types) if op else set()
