"""Adds uses of operators to a program."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from opdialect.model.errors import OperatorError
from opdialect.model.spec import TensorSpec
from opdialect.operators.context import schema_named
from opdialect.operators.operations import cast_op
from opdialect.operators.operator import Schema
from opdialect.operators.tensor_types import spec_of, type_of


@dataclass
class UseBuilder:
    """Inserts through `builder`, which may be a pattern's rewriter, and at `location`."""

    context: Context
    builder: Builder
    location: LocationAttr

    def at(self, point: InsertPoint) -> "UseBuilder":
        return UseBuilder(self.context, Builder(point), self.location)

    def inside(self, block: Block) -> "UseBuilder":
        return self.at(InsertPoint.at_end(block))

    def add(self, op: Operation) -> Sequence[SSAValue]:
        op.location = self.location
        return self.builder.insert(op).results

    def use(self, name: str, type: Attribute, *arguments: object) -> SSAValue:
        """The one result, of `type`, of a new use of the operator `name`."""
        return self.add(needed_schema(self.context, name).build(arguments, result_types=[type]))[0]

    def as_type(self, tensor: SSAValue, type: Attribute) -> SSAValue:
        return tensor if tensor.type == type else self.add(cast_op(tensor, type))[0]

    def as_dtype(self, tensor: SSAValue, dtype: str | None) -> SSAValue:
        if dtype in (None, dtype_of_tensor(tensor)):
            return tensor
        return self.use("ms.cast", with_dtype(tensor.type, dtype), tensor, dtype)


def needed_schema(context: Context, name: str) -> Schema:
    if (schema := schema_named(context, name)) is None:
        raise OperatorError(f"it needs the operator '{name}', which is not defined")
    return schema


def dtype_of_tensor(value: object) -> str | None:
    spec = spec_of(value.type) if isinstance(value, SSAValue) else None
    return spec and spec.dtype


def with_dtype(type: Attribute, dtype: str | None) -> Attribute:
    if (spec := spec_of(type)) is None or dtype in (None, spec.dtype):
        return type
    return type_of(TensorSpec.trusted(spec.shape, dtype))
