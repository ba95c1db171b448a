"""Elementwise operators."""

from typing import Any

from opdialect.dialects.ge.conversions import constant, rank
from opdialect.model.dtypes import COMPLEXES
from opdialect.model.errors import OperatorError
from opdialect.model.scalars import FLOAT_FORMATS, INTEGER_RANGES, holds, rounded, use_of
from opdialect.model.spec import TensorSpec
from opdialect.transforms.lower_ge.calls import Call
from opdialect.transforms.lower_ge.decompositions.common import decomposes, scaled
from opdialect.transforms.lower_ge.graph import Tensor, resized, retyped
from opdialect.transforms.lower_ge.numbers import as_operand, result_dtype


def _sum_dtype(dtype: str | None) -> str | None:
    """For a sum of scaled terms, which may overflow or cancel before they are added."""
    if dtype in FLOAT_FORMATS:
        return "complex128" if dtype in COMPLEXES else "float64"
    return dtype


@decomposes("add_ext", "sub_ext")
def _add(call: Call, x: Tensor, other: Tensor, alpha: float) -> Tensor:
    ge_type = "Add" if call.definition.name == "add_ext" else "Sub"
    dtype = call.result.dtype if alpha in (1, -1) else _sum_dtype(call.result.dtype)
    if dtype in INTEGER_RANGES:
        alpha = bool(alpha) if dtype == "bool" else int(alpha)
    terms = {"x1": x.cast(dtype), "x2": scaled(call, other.cast(dtype), alpha)}
    return call.giving(dtype).node(ge_type, **terms).cast(call.result.dtype)


@decomposes("muls", "divs", "pow_tensor_scalar")
def _with_number(call: Call, x: Tensor, number: Any) -> Any:
    name = call.definition.arguments[1].name
    if x.dtype is None:
        raise OperatorError("a tensor's dtype is not known")
    operand = as_operand(call.graph, use_of(call.definition.op_name, name), name, number, x.dtype)
    wide = call.giving(result_dtype(name, operand.dtype, call.result.dtype))
    return wide.adapted(**{name: operand})[0].cast(call.result.dtype)


@decomposes("lerp")
def _lerp(call: Call, start: Tensor, end: Tensor, weight: Tensor) -> Any:
    """GE's Lerp has no float64, which a weight such as 0.1 needs."""
    if call.result.dtype != "float64":
        return call.adapted()
    span = call.node("Sub", _broadcast_pair(start, end), x1=end, x2=start)
    return call.node("Add", x1=start, x2=call.node("Mul", x1=span, x2=weight.cast("float64")))


def _broadcast_pair(x: Tensor, other: Tensor) -> TensorSpec:
    """The type of an elementwise result."""
    length = max(rank(x), rank(other))
    shapes = [(1,) * (length - rank(each)) + (each.shape or ()) for each in (x, other)]
    pairs = zip(*shapes, strict=True)
    return resized(
        x,
        [
            size if another in (1, size) else another if size == 1 else None
            for size, another in pairs
        ],
    )


@decomposes("leaky_relu_ext", "elu_ext")
def _rectifier(call: Call, x: Tensor, factor: Any) -> Any:
    """A `Float` attribute is a float32, which is too coarse for float64."""
    if x.dtype != "float64" or isinstance(factor, Tensor) or holds("float32", factor):
        return call.adapted()
    below = call.node("Expm1", x=x) if call.definition.name == "elu_ext" else x
    is_positive = call.node("Greater", retyped(x, "bool"), x1=x, x2=constant(0.0, "float64"))
    return call.node("Select", condition=is_positive, x1=x, x2=scaled(call, below, factor))


@decomposes("ceil", "floor", "trunc")
def _to_whole_number(call: Call, x: Tensor) -> Any:
    return x if x.dtype in INTEGER_RANGES else call.adapted()


@decomposes("isfinite", "isinf")
def _classify(call: Call, x: Tensor) -> Any:
    return call.adapted(input=x.cast("float32") if x.dtype in INTEGER_RANGES else x)


@decomposes("nan_to_num")
def _nan_to_num(call: Call, x: Tensor, nan: Any, posinf: Any, neginf: Any) -> Any:
    if (dtype := x.dtype) not in ("float16", "bfloat16", "float32"):
        raise OperatorError(f"GE's NanToNum does not take {dtype}")

    def stored(number: Any, default: float) -> Any:
        if isinstance(number, Tensor):
            return number
        return default if number is None else rounded(number, dtype)

    largest = FLOAT_FORMATS[dtype].largest
    return call.adapted(
        nan=stored(nan, 0.0), posinf=stored(posinf, largest), neginf=stored(neginf, -largest)
    )


@decomposes("swiglu")
def _swiglu(call: Call, x: Tensor, dim: int) -> Tensor:
    halves = [call.result, call.result]
    gate, up = call.node("Split", halves, {"num_split": 2}, split_dim=constant(dim, "int32"), x=x)
    return call.node("Mul", x1=call.node("Swish", x=gate), x2=up)
