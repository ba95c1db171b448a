"""Shape computations: the language that shape rules, functors and gradient rules compile to."""

from xdsl.ir import Dialect

from opdialect.dialects.literals import LiteralAttr
from opdialect.dialects.shapecalc import bridges, functors, regions, types, values

ShapeCalc = Dialect(
    "shapecalc",
    [
        regions.YieldOp,
        regions.RequireOp,
        regions.CollectOp,
        regions.CalcOp,
        regions.BindOp,
        regions.CheckOp,
        regions.CheckedCastOp,
        regions.FunctorOp,
        bridges.FromTensorOp,
        bridges.ToTensorOp,
        *values.OPERATIONS,
    ],
    [
        LiteralAttr,
        functors.FunctorAttr,
        types.TensorType,
        types.StringType,
        types.NumberType,
        types.OpaqueType,
        types.ListType,
        types.OptionalType,
        types.SizesAttr,
    ],
)
