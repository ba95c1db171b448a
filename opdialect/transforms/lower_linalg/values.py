"""What each value of a program has been lowered to, and the way back to an SSA value."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith, builtin
from xdsl.ir import Attribute, SSAValue

from opdialect.dialects.constants import dense_of
from opdialect.dialects.shapecalc.types import INT, ListType
from opdialect.model.dtypes import INTEGERS
from opdialect.model.spec import TensorSpec
from opdialect.operators.analysis.size_names import bears_callees_names
from opdialect.operators.array_constants import array_of_dense
from opdialect.operators.tensor_types import dtype_of, scalar_class, spec_of
from opdialect.transforms.lower_linalg.calculations import as_region_number, is_computed
from opdialect.transforms.lower_linalg.conversions import convert
from opdialect.transforms.lower_linalg.emitter import INDEX, CannotLower, Emitter
from opdialect.transforms.lower_linalg.names import CLAIM, Names
from opdialect.transforms.lower_linalg.reshaping import flattened
from opdialect.transforms.lower_linalg.scalars import Scalar, equal, require, ssa
from opdialect.transforms.lower_linalg.signatures import lowered_type
from opdialect.transforms.lower_linalg.tensors import (
    Tensor,
    as_dtype,
    empty,
    filled,
    measured,
    require_none,
)

_FEW_ELEMENTS = 64
"""A constant of no more integers may decide a shape, so its elements are kept at hand."""


class Unlowered(Exception):
    """An operand comes from an operation that has been reported already."""


class Values(dict[SSAValue, Any]):
    """A `Tensor`, a number, or another value of a shape region."""

    def __init__(self, emit: Emitter) -> None:
        self.emit = emit
        self.names = Names(emit)

    def __missing__(self, value: SSAValue) -> Any:
        raise Unlowered

    def define(self, value: SSAValue, lowered: Any) -> None:
        """Checks a tensor against the type of `value`, as far as that is not known to hold."""
        if isinstance(lowered, Tensor) and not bears_callees_names(value):
            lowered = self.conformed(lowered, spec_of(value.type) or TensorSpec(None, None))
        self[value] = lowered

    def conformed(self, tensor: Tensor, spec: TensorSpec) -> Tensor:
        if spec.dtype not in (None, tensor.dtype):
            message = f"the program declares the dtype {spec.dtype}, but got {tensor.dtype}"
            require(self.emit, False, message)
        return self.names.conform(tensor, spec, CLAIM)

    def receive(self, value: SSAValue, type: Attribute, message: str = CLAIM) -> Any:
        """What `value` is, which stands for one of `type`. `message` is for `Names.conform`."""
        if (spec := spec_of(type)) is None:
            number = Scalar(self.emit, value, dtype_of(type) or "")
            return as_region_number(number) if number.dtype in ("int64", INDEX) else number
        assert spec.dtype is not None
        return self.names.conform(measured(self.emit, value, spec.dtype), spec, message)

    def as_value(self, lowered: Any, type: Attribute) -> SSAValue:
        """Of the type that stands for `type`."""
        wanted = lowered_type(type)
        if isinstance(lowered, Tensor):
            return lowered.as_type(wanted)
        dtype = dtype_of(type) or ""
        return ssa(self.emit, convert(lowered, dtype), dtype)

    def passed_on(self, values: Sequence[SSAValue]) -> list[SSAValue]:
        return [self.as_value(self[value], value.type) for value in values]

    def placeholder(self, type: Attribute) -> Any:
        """For a result that no run computes."""
        lowered_type(type)
        if (spec := spec_of(type)) is None:
            return (scalar_class(type) or int)(0)
        assert spec.shape is not None and spec.dtype is not None
        known = (size and self.names.value_of(size) for size in spec.shape)
        shape = tuple([1 if size is None else size for size in known])
        return filled(self.emit, shape, spec.dtype, 0)

    def constant(self, attribute: Any) -> Tensor:
        """The bytes of a resource stay where they are."""
        emit, spec, type = self.emit, spec_of(attribute.type), lowered_type(attribute.type)
        assert spec is not None and spec.shape is not None and spec.dtype is not None
        shape, dtype, dense = spec.shape, spec.dtype, dense_of(attribute)
        if len(dense) == 0:
            return empty(emit, shape, dtype)
        if len(dense) == 1:
            return filled(emit, shape, dtype, array_of_dense(dense).item())
        _, *others = attribute.parameters
        is_resource = isinstance(attribute, builtin.DenseResourceAttr)
        retyped = attribute.new(
            [attribute.resource_handle, type] if is_resource else [type, *others]
        )
        (value,) = emit.add(arith.ConstantOp, (), [type], value=retyped)
        is_few = dtype in INTEGERS and len(dense) <= _FEW_ELEMENTS
        elements = tuple(array_of_dense(dense).ravel().tolist()) if is_few else None
        return Tensor(emit, value, shape, dtype, elements=elements)

    def numbers_of(self, tensor: Tensor, type: Attribute) -> Any:
        """As `shapecalc.from_tensor` gives them."""
        is_list = isinstance(type, ListType)
        element = type.element if isinstance(type, ListType) else type
        if not is_list:
            message = f"a tensor of shape {[*tensor.shape]} is not one number"
            require(self.emit, equal(tensor.size, 1), message)
        if isinstance(count := tensor.size if is_list else 1, Scalar):
            raise CannotLower("only a run tells the length of a list")
        if tensor.dtype == "uint64" and element == INT:
            require_none(tensor, lambda x: x >= 2**63, "a number is past the range of int64")
        dtype = INDEX if element == INT else dtype_of(element) or ""
        if tensor.filler is not None and (
            tensor.dtype == "int64" or not is_computed(tensor.filler)
        ):
            numbers = (tensor.filler,) * count
        elif (numbers := tensor.elements) is None:
            vector = flattened(as_dtype(tensor, dtype_of(element) or ""))
            numbers = [vector[at] for at in range(count)]
        converted = tuple([as_region_number(convert(number, dtype)) for number in numbers])
        return converted if is_list else converted[0]
