"""xDSL's `linalg`, with the named operations of upstream MLIR that it lacks and that we write."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects import linalg
from xdsl.dialects.builtin import ArrayAttr
from xdsl.dialects.linalg.abstract_ops import ConvOperation, NamedOperation
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import MatmulOp
from xdsl.ir import Dialect, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.irdl import irdl_op_definition


def _iterators(parallel: int, reduction: int) -> ArrayAttr[IteratorTypeAttr]:
    kinds = IteratorTypeAttr
    return ArrayAttr([kinds.parallel()] * parallel + [kinds.reduction()] * reduction)


@irdl_op_definition
class BatchMatmulOp(NamedOperation):
    name = "linalg.batch_matmul"

    PRINT_ATTRS_IN_FRONT: ClassVar[bool] = True

    @classmethod
    def get_hidden_region(cls, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]) -> Region:
        return MatmulOp.get_hidden_region(inputs, outputs)

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        batch, row, column, inner = map(AffineExpr.dimension, range(4))
        accesses = (batch, row, inner), (batch, inner, column), (batch, row, column)
        return [AffineMap(4, 0, each) for each in accesses]

    def get_iterator_types(self) -> ArrayAttr[IteratorTypeAttr]:
        return _iterators(3, 1)


@irdl_op_definition
class Conv3DOp(ConvOperation):
    name = "linalg.conv_3d_ncdhw_fcdhw"

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        sample, *loops = map(AffineExpr.dimension, range(9))
        windows, feature, taps, channel = loops[:3], loops[3], loops[4:7], loops[7]
        steps = zip(
            windows, self.strides.get_values(), taps, self.dilations.get_values(), strict=True
        )
        places = [window * stride + tap * gap for window, stride, tap, gap in steps]
        accesses = (
            (sample, channel, *places),
            (feature, channel, *taps),
            (sample, feature, *windows),
        )
        return [AffineMap(9, 0, each) for each in accesses]

    def get_iterator_types(self) -> ArrayAttr[IteratorTypeAttr]:
        return _iterators(5, 4)


Linalg = Dialect(
    "linalg", [*linalg.Linalg.operations, BatchMatmulOp, Conv3DOp], [*linalg.Linalg.attributes]
)
