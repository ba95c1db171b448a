"""Computes a use ahead of time, through its stub, when all its operands are small constants."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute, OpResult, SSAValue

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


def folded(use: OperatorUse, stub: Callable[..., Any]) -> Sequence[SSAValue] | None:
    """A new constant for each result, or None if the use has to stay."""
    constants = {operand: _constant_behind(operand) for operand in use.operands}
    if None in constants.values() or _is_random(use.SCHEMA) or not all(map(is_tensor, use.results)):
        return None
    tensors = [
        each.results[0].type for each in constants.values() if each and is_tensor(each.results[0])
    ]
    if (
        _elements(tensors) > CANONICALIZED_ELEMENTS
        or _result_elements(use) > CANONICALIZED_ELEMENTS
    ):
        return None

    import numpy

    from opdialect.operators.array_constants import dense_of_array

    def known(argument: Any) -> Any:
        return _contents(constants[argument]) if isinstance(argument, SSAValue) else argument

    try:
        with numpy.errstate(all="ignore"):
            arrays = flatten(stub(*map_leaves(known, use.SCHEMA.arguments_of(use))))
    except Exception:  # The run will report it, if it gets this far. A kernel may raise anything.
        return None
    if len(arrays) != len(use.results):
        return None
    return [arith.ConstantOp(dense_of_array(numpy.asarray(array))).result for array in arrays]


def _is_random(schema: Schema) -> bool:
    """Its seed fixes the draw on NumPy, but another host draws other numbers from it."""
    callees = () if schema.is_built_in else schema.callees
    return schema.definition.takes_seed or any(map(_is_random, callees))


def _constant_behind(value: SSAValue) -> arith.ConstantOp | values.ConstantOp | None:
    op = value.owner
    # Folding leaves a cast where the program declares less than the constant's type.
    if (
        isinstance(value, OpResult)
        and is_tensor_cast(value.op)
        and cast_claim(value.op).is_proven()
    ):
        op = value.op.operands[0].owner
    return op if isinstance(op, arith.ConstantOp | values.ConstantOp) else None


def _contents(constant: arith.ConstantOp | values.ConstantOp | None) -> Any:
    from opdialect.operators.array_constants import array_of_dense

    match constant:
        case values.ConstantOp():
            return constant.value
        case arith.ConstantOp(value=IntegerAttr() | FloatAttr() as number):
            return value_of(number)
        case arith.ConstantOp(value=tensor) if isinstance(tensor, TensorConstant):
            return array_of_dense(dense_of(tensor))
    raise OperatorError("this constant has no counterpart in NumPy")


def _result_elements(use: OperatorUse) -> float:
    """By the shape rule, since a kernel takes no notice of what the program declares."""
    try:
        return _elements(flatten(inferred_types(use.SCHEMA, use.SCHEMA.arguments_of(use))))
    except OperatorError:
        return math.inf


def _elements(types: Iterable[Attribute]) -> float:
    """Infinite if only a run tells a size."""
    total = 0
    for shape in map(shape_of, types):
        sizes = [size for size in shape or () if isinstance(size, int)]
        if shape is None or len(sizes) < len(shape):
            return math.inf
        total += math.prod(sizes)
    return total
