"""Comparisons, tests of single elements, and logic on truth values and bits."""

from typing import Annotated, Any, TypeAlias

from opdialect.api import Constraint, Number, Tensor, TensorOrNumber, broadcast, promote, require
from opdialect.libraries.ms.base import CONSTANT, INTERNAL, InitBool, Ordered, Tensors, define, ms
from opdialect.libraries.ms.creation.limits import require_in_range
from opdialect.libraries.ms.pointwise.signatures import COMMUTATIVE, PAIR, OrderedOrNumber
from opdialect.libraries.ms.rules import require_dtype
from opdialect.model.dtypes import FLOATS, INTEGERS

Bits: TypeAlias = Annotated[Tensor, Constraint(dtypes=("bool", *INTEGERS))]
_FloatTensors: TypeAlias = Annotated[Tensors, Constraint(dtypes=FLOATS)]
_Truth: TypeAlias = Annotated[Tensor, Constraint(casts=("bool",))]
_OrderedOrBool: TypeAlias = Annotated[Ordered, Constraint(casts=("number", "bool"))]
_Tolerance: TypeAlias = Annotated[
    float, Constraint(minimum=0, casts=("bool", "int"), prim_init=True)
]

_COMPARISON: dict[str, Any] = PAIR | CONSTANT
_LOGIC: dict[str, Any] = INTERNAL | CONSTANT
_CONNECTIVE: dict[str, Any] = {"dtype_groups": [("x", "y")], "commutative": ("x", "y"), **_LOGIC}


def _compared(input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    return Tensor(broadcast(input.shape, other.shape), "bool")


def _above(input: OrderedOrNumber, other: OrderedOrNumber) -> _Truth:
    return _compared(input, other)


def _below(input: _OrderedOrBool, other: _OrderedOrBool) -> Tensor:
    return _compared(input, other)


define("equal", _compared, "Where input == other.", **_COMPARISON, **COMMUTATIVE)
define("not_equal", _compared, "Where input != other.", **_COMPARISON, **COMMUTATIVE)
define("greater", _above, "Where input > other.", **_COMPARISON)
define("greater_equal", _above, "Where input >= other.", **_COMPARISON)
define("less", _below, "Where input < other.", **_COMPARISON)
define("less_equal", _below, "Where input <= other.", **_COMPARISON)


@ms.operator(has_class=False, **_LOGIC)
def ne_scalar(input: Tensor, other: Number) -> Tensor:
    """Where input != other."""
    return Tensor(input.shape, "bool")


@ms.operator(**_LOGIC)
def equal_ext(input: Tensor, other: Tensor) -> Tensor:
    """Whether two tensors have the same shape and elements, as a tensor of one element."""
    return Tensor((1,), "bool")


@ms.operator(class_name="IsClose", **_LOGIC)
def isclose(
    input: Tensor,
    other: Tensor,
    rtol: _Tolerance = 1e-05,
    atol: _Tolerance = 1e-08,
    equal_nan: InitBool = False,
) -> Tensor:
    """Where |input - other| <= atol + rtol * |other|."""
    require_dtype(other, input.dtype, "other")
    return _compared(input, other)


def _tested(input: Tensor) -> Tensor:
    return Tensor(input.shape, "bool")


define("isfinite", _tested, "Where neither infinite nor NaN.", class_name="IsFinite", **CONSTANT)
define("isinf", _tested, "Where infinite, of either sign.", class_name="IsInf", **CONSTANT)


@ms.operator(results="out", has_class=False, **_LOGIC)
def all_finite(tensors: _FloatTensors) -> Tensor:
    """Whether any element is infinite or NaN. Despite its name, it reports an overflow."""
    return Tensor((), "bool")


@ms.operator(class_name="IsNegInf", function_name="isneginf_ext", **CONSTANT)
def isneginf(input: Ordered) -> Tensor:
    """Where minus infinity."""
    return _tested(input)


def _connective(x: _Truth, y: _Truth) -> Tensor:
    return _compared(x, y)


define("logical_not", _tested, "Where zero.", **_LOGIC)
define("logical_and", _connective, "Where both are nonzero.", **_CONNECTIVE)
define("logical_or", _connective, "Where either is nonzero.", **_CONNECTIVE)


@ms.operator(**PAIR, **COMMUTATIVE, **_LOGIC)
def logical_xor(input: _Truth, other: _Truth) -> Tensor:
    """Where exactly one is nonzero."""
    return _compared(input, other)


@ms.operator(**_LOGIC)
def bitwise_not(input: Bits) -> Tensor:
    """Each bit inverted."""
    return input


def _bitwise(input: Bits, other: Bits) -> Tensor:
    return Tensor(broadcast(input.shape, other.shape), input.dtype)


def _bitwise_with_number(input: Bits, other: Number) -> Tensor:
    require(not isinstance(other, float), f"'other' must be an int or a bool, got {other}")
    return Tensor(input.shape, promote(input.dtype, other))


def _setting_bits(input: Bits, other: Number) -> Tensor:
    """Unlike `and`, these would set bits that the dtype does not have."""
    result = _bitwise_with_number(input, other)
    require_in_range(int(other), "other", result.dtype)
    return result


for _name in ("and", "or", "xor"):
    _doc = f"The bitwise {_name} of a tensor and"
    define(f"bitwise_{_name}_tensor", _bitwise, f"{_doc} another.", **PAIR, **COMMUTATIVE, **_LOGIC)
    _rule = _bitwise_with_number if _name == "and" else _setting_bits
    define(f"bitwise_{_name}_scalar", _rule, f"{_doc} a number.", **_LOGIC)
