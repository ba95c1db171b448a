"""Binary cross entropy. GE's own takes only matrices, and only targets that are 0 or 1."""

from typing import Any

from opdialect.dialects.ge.conversions import constant, rank
from opdialect.dialects.ge.settings import data_type
from opdialect.model.spec import TensorSpec
from opdialect.transforms.lower_ge.calls import Call
from opdialect.transforms.lower_ge.decompositions.common import at_least_float32, decomposes
from opdialect.transforms.lower_ge.graph import Tensor, retyped


@decomposes("binary_cross_entropy")
def _cross_entropy(call: Call, x: Tensor, target: Tensor, weight: Any, reduction: str) -> Tensor:
    x = x.cast(dtype := at_least_float32(x.dtype))
    target = target.cast(dtype)

    def bounded(logarithm: Tensor) -> Tensor:
        return call.node("Maximum", x, x1=logarithm, x2=constant(-100.0, dtype))

    yes = bounded(call.node("Log", x, x=x))
    no = bounded(call.node("Log1p", x, x=call.node("Neg", x, x=x)))
    other_share = call.node("Sub", target, x1=target, x2=constant(1.0, dtype))
    terms = call.node("Mul", x, x1=no, x2=other_share), call.node("Mul", x, x1=yes, x2=target)
    losses = call.node("Sub", x, x1=terms[0], x2=terms[1])
    if weight is not None:
        losses = call.node("Mul", x, x1=losses, x2=weight.cast(dtype))
    if reduction != "none":
        ge_type = "ReduceMean" if reduction == "mean" else "ReduceSum"
        axes = tuple(range(rank(x)))
        losses = call.giving(dtype).node(ge_type, None, {"keep_dims": False}, x=losses, axes=axes)
    return losses.cast(call.result.dtype)


@decomposes("binary_cross_entropy_grad")
def _cross_entropy_gradient(
    call: Call, x: Tensor, target: Tensor, dout: Tensor, weight: Any, reduction: str
) -> Tensor:
    x = x.cast(dtype := at_least_float32(x.dtype))
    variance = call.node("Mul", x, x1=x, x2=call.node("Sub", x, x1=constant(1.0, dtype), x2=x))
    is_certain = call.node("Less", retyped(x, "bool"), x1=variance, x2=constant(2.0**-126, dtype))
    choices = {"condition": is_certain, "then": constant(1e-12, dtype), "else": variance}
    (variance,) = call.graph.node("SelectV2", choices, {}, {"result": x})
    error = call.node("Sub", x, x1=x, x2=target.cast(dtype))
    slopes = call.node("RealDiv", x, x1=error, x2=variance)
    for factor in filter(None, (weight, dout)):
        slopes = call.node("Mul", x, x1=slopes, x2=factor.cast(dtype))
    if reduction == "mean":
        as_int64 = {"dtype": data_type("int64").attribute_number}
        count = call.node("Size", TensorSpec((), "int64"), as_int64, x=x)
        slopes = call.node("RealDiv", x, x1=slopes, x2=count.cast(dtype))
    return slopes.cast(call.result.dtype)
