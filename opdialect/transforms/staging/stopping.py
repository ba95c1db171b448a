"""An operator marked `differentiable=False` passes no gradient on, though its body may."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from opdialect.model.dtypes import COMPLEXES, FLOATS
from opdialect.operators.aliasing import inplace_results, written_operands
from opdialect.operators.operations import is_tensor
from opdialect.operators.operator import Schema
from opdialect.transforms.staging.building import UseBuilder, dtype_of_tensor


def stops_gradients(schema: Schema, op: Operation) -> bool:
    """Whether a gradient could pass through the body of a use, and must not."""
    if schema.definition.differentiable or not any(map(_may_have_gradient, op.operands)):
        return False
    return any(map(_may_have_gradient, (*op.results, *written_operands(schema, op))))


def with_gradients_stopped(
    build: UseBuilder, schema: Schema, op: Operation, results: Sequence[SSAValue]
) -> list[SSAValue]:
    """`results` are those of the body of `op`. One that was a view becomes a copy."""

    def stopped(tensor: SSAValue) -> SSAValue:
        return build.use("ms.stop_gradient", tensor.type, tensor)

    for tensor in filter(_may_have_gradient, written_operands(schema, op)):
        build.use("ms.inplace_copy", tensor.type, tensor, stopped(tensor))
    in_place = {result for _, result in inplace_results(schema, op)}
    return [
        stopped(new) if _may_have_gradient(new) and old not in in_place else new
        for old, new in zip(op.results, results, strict=True)
    ]


def _may_have_gradient(value: SSAValue) -> bool:
    return is_tensor(value) and dtype_of_tensor(value) in (None, *FLOATS, *COMPLEXES)
