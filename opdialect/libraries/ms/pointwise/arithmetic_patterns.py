"""Arithmetic with a neutral element.

For floats that of a sum is -0.0, since -0.0 + 0.0 is 0.0. Complex numbers have none, since an
infinite part times the 0 in 1+0j is NaN.
"""

import math

from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import SSAValue

from opdialect.dialects.constants import is_splat
from opdialect.libraries.ms.base import op
from opdialect.libraries.ms.patterns import Replacement, Use, dtype_of
from opdialect.model.dtypes import FLOATS, INTEGERS
from opdialect.operators.analysis.size_names import shape_of
from opdialect.operators.attributes import number_of


def _number_beside(tensor: SSAValue, other: object) -> object:
    """The one number in `other`, if that is constant and leaves the shape of `tensor` as it is."""
    if not isinstance(other, SSAValue):
        return other
    if not isinstance(constant := other.owner, arith.ConstantOp):
        return None
    if not isinstance(dense := constant.value, DenseIntOrFPElementsAttr):
        return number_of(dense)
    shape, own = shape_of(tensor.type) or (), dense.get_shape()
    aligned = zip(reversed(own), reversed(shape), strict=False)
    fits = len(own) <= len(shape) and all(size in (1, wanted) for size, wanted in aligned)
    return next(iter(dense.iter_values())) if fits and is_splat(dense) else None


def _is_neutral(use: Use, tensor: object, other: object, neutral: float) -> bool:
    if not isinstance(tensor, SSAValue) or (dtype := dtype_of(tensor)) != dtype_of(use.results[0]):
        return False
    number = _number_beside(tensor, other)
    if not isinstance(number, int | float) or number != neutral:
        return False
    has_its_sign = math.copysign(1, number) == math.copysign(1, neutral)
    return dtype in INTEGERS or (dtype in FLOATS and has_its_sign)


def _without(use: Use, neutral: float, on_either_side: bool) -> Replacement:
    left, right, *scale = use.SCHEMA.arguments_of(use)
    if scale not in ([], [1]):
        return None
    if _is_neutral(use, left, right, neutral):
        return left
    return right if on_either_side and _is_neutral(use, right, left, neutral) else None


@op.mul.pattern
@op.muls.pattern
def times_one(use: Use) -> Replacement:
    return _without(use, 1.0, on_either_side=True)


@op.div.pattern
@op.divs.pattern
def divided_by_one(use: Use) -> Replacement:
    return _without(use, 1.0, on_either_side=False)


@op.add.pattern
@op.add_ext.pattern
def plus_zero(use: Use) -> Replacement:
    return _without(use, -0.0, on_either_side=True)


@op.sub.pattern
@op.sub_ext.pattern
def minus_zero(use: Use) -> Replacement:
    return _without(use, 0.0, on_either_side=False)
