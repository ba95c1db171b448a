"""Chooses the dtypes in which a node computes, where those of the program will not do.

The node's inputs are cast up without loss, and its outputs are cast back.
"""

from collections.abc import Mapping

from opdialect.dialects.ge.settings import Setting
from opdialect.model.dtypes import INTEGERS
from opdialect.model.scalars import holds

HALVES = ("float16", "bfloat16")

_WIDER = {
    # Not int8, in which a sum of 256 trues would be false.
    "bool": ("int32", "int64"),
    "int8": ("int16", "int32", "int64"),
    "int16": ("int32", "int64"),
    "int32": ("int64",),
    "uint8": ("int16", "int32", "int64"),
    "uint16": ("int32", "int64"),
    "uint32": ("int64",),
    **dict.fromkeys(HALVES, ("float32",)),
}

_MAY_OVERFLOW = {
    *("Add", "Sub", "Mul", "Div", "FloorDiv", "Neg", "Square", "Pow", "Round", "CustGcd"),
    *("MatMulV2", "BatchMatMul", "BatchMatMulV2", "Conv2D", "Cross"),
}
"""Their integer results wrap around, and GE does not say that a `Cast` back would wrap too."""

_SUBTRACTING_COMPARISONS = {"Less", "LessEqual", "Greater", "GreaterEqual"}
"""They may be wrong for two int32 values whose difference is no int32."""

_WITH_FLOAT_OPERAND = {
    *("Elu", "EluGradV2", "LeakyRelu", "IsClose", "SmoothL1LossV2", "SmoothL1LossGradV2"),
    *("HardShrink", "HardShrinkGrad", "SoftShrink", "SoftShrinkGrad"),
}
"""Their `Float` attributes meet the elements, so a kernel may round them to the elements' dtype."""


def computing_dtype(
    ge_type: str, attributes: Mapping[str, Setting], dtype: str, allowed: tuple[str, ...]
) -> str:
    """For a port that takes the `allowed` dtypes. It is `dtype` itself if nothing is better."""
    if dtype in allowed and not _is_unsafe(ge_type, attributes, dtype):
        return dtype
    if dtype in INTEGERS and ge_type in _MAY_OVERFLOW:
        return dtype
    return next((wider for wider in _WIDER.get(dtype, ()) if wider in allowed), dtype)


def _is_unsafe(ge_type: str, attributes: Mapping[str, Setting], dtype: str) -> bool:
    if dtype in HALVES and ge_type in _WITH_FLOAT_OPERAND:
        numbers = (each.value for each in attributes.values() if each.type == "Float")
        return not all(holds(dtype, number) for number in numbers)
    return dtype == "int32" and ge_type in _SUBTRACTING_COMPARISONS
