"""Computes a use ahead of time, through its stub, when all its operands are small constants."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import OpResult, SSAValue

from opdialect.dialects.constants import TensorConstant, dense_of
from opdialect.dialects.shapecalc import values
from opdialect.model.errors import OperatorError
from opdialect.model.limits import CANONICALIZED_ELEMENTS
from opdialect.model.nests import flatten, map_leaves
from opdialect.operators.analysis.claims import cast_claim
from opdialect.operators.analysis.size_names import shape_of
from opdialect.operators.attributes import value_of
from opdialect.operators.building import inferred_types
from opdialect.operators.operations import is_tensor, is_tensor_cast
from opdialect.operators.operator import OperatorUse, Schema
from opdialect.transforms.ahead_of_time import computed_arrays, element_count


def folded(use: OperatorUse, stub: Callable[..., Any]) -> Sequence[SSAValue] | None:
    """A new constant for each result, or None if the use has to stay."""
    schema = use.SCHEMA
    if not all(map(_is_constant, use.operands)) or not all(map(is_tensor, use.results)):
        return None
    arguments = map_leaves(_without_cast, schema.arguments_of(use))
    if _is_random(schema) or not _is_small(schema, arguments):
        return None
    try:
        arrays = computed_arrays(stub, map_leaves(_contents, arguments))
    except Exception:  # The run will report it, if it gets this far. A kernel may raise anything.
        return None
    if len(arrays) != len(use.results):
        return None
    from opdialect.operators.array_constants import dense_of_array

    return [arith.ConstantOp(dense_of_array(array)).result for array in arrays]


def _is_random(schema: Schema) -> bool:
    """Its seed fixes the draw on NumPy, but another host draws other numbers from it."""
    callees = () if schema.is_built_in else schema.callees
    return schema.definition.takes_seed or any(map(_is_random, callees))


def _is_small(schema: Schema, arguments: Sequence[Any]) -> bool:
    """The results are measured by the shape rule, since a kernel ignores the declared types."""
    given = [value for value in flatten(arguments) if isinstance(value, SSAValue)]
    shapes = [shape_of(value.type) for value in given if is_tensor(value)]
    if element_count(shapes) > CANONICALIZED_ELEMENTS:
        return False
    try:
        types = flatten(inferred_types(schema, arguments))
    except OperatorError:
        return False
    return element_count(map(shape_of, types)) <= CANONICALIZED_ELEMENTS


def _without_cast(value: Any) -> Any:
    """Folding leaves a cast where the program declares less than the constant's type."""
    is_cast = isinstance(value, OpResult) and is_tensor_cast(value.op)
    return value.op.operands[0] if is_cast and cast_claim(value.op).is_proven() else value


def _is_constant(value: SSAValue) -> bool:
    return isinstance(_without_cast(value).owner, arith.ConstantOp | values.ConstantOp)


def _contents(argument: Any) -> Any:
    """An argument as a stub takes it."""
    from opdialect.operators.array_constants import array_of_dense

    if not isinstance(argument, SSAValue):
        return argument
    match argument.owner:
        case values.ConstantOp() as constant:
            return constant.value
        case arith.ConstantOp(value=IntegerAttr() | FloatAttr() as number):
            return value_of(number)
        case arith.ConstantOp(value=tensor) if isinstance(tensor, TensorConstant):
            return array_of_dense(dense_of(tensor))
    raise OperatorError("this constant has no counterpart in NumPy")
