"""Activation functions."""

import math
from typing import Literal

from opdialect.api import DType, Number, require
from opdialect.libraries.aten.base import Floating, Real, Value, ms, overload
from opdialect.libraries.aten.promotion import as_tensor, or_own
from opdialect.libraries.aten.views import scalar_if, with_a_dimension
from opdialect.libraries.ms.bodies import along, as_dtype, rounded_like
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import require_dtype
from opdialect.model.dtypes import FLOATS


@overload("relu", in_place=True)
def relu(self: Real) -> Value:
    """`max(self, 0)`"""
    return ms.relu(self)


@overload("relu6", in_place=True)
def relu6(self: Real) -> Value:
    """Each element, kept between 0 and 6."""
    return ms.hardtanh(self, 0, 6)


@overload("hardtanh", in_place=True)
def hardtanh(self: Real, min_val: Number = -1, max_val: Number = 1) -> Value:
    """Each element, kept between two bounds."""
    if self.dtype in FLOATS:
        return ms.hardtanh(self, min_val, max_val)
    return ms.clamp_scalar(self, int(min_val), int(max_val))


@overload("leaky_relu", in_place=True)
def leaky_relu(self: Floating, negative_slope: Number = 0.01) -> Value:
    """Scales the negative elements."""
    return ms.leaky_relu_ext(self, negative_slope)


@overload("elu", in_place=True)
def elu(self: Floating, alpha: Number = 1, scale: Number = 1, input_scale: Number = 1) -> Value:
    """`scale * self` above zero, and `scale * alpha * expm1(input_scale * self)` elsewhere."""
    if scale == 1 and input_scale == 1:
        return ms.elu_ext(self, float(alpha))
    x = widened(self)
    below = ms.expm1(ms.clamp_scalar(x, None, 0) * input_scale) * alpha
    return rounded_like(ms.select(x > 0, x, below) * scale, self)


@overload("gelu", in_place=True)
def gelu(self: Floating, approximate: Literal["none", "tanh"] = "none") -> Value:
    """`self` times the normal distribution function of it, exactly or by way of tanh."""
    if approximate == "tanh":
        return ms.gelu(self)
    x = widened(self)
    return rounded_like(x * 0.5 * (ms.erf(x * math.sqrt(0.5)) + 1), self)


@overload("silu", in_place=True)
def silu(self: Floating) -> Value:
    """`self * sigmoid(self)`"""
    return ms.silu(self)


@overload("mish", in_place=True)
def mish(self: Floating) -> Value:
    """`self * tanh(softplus(self))`"""
    return ms.mish_ext(self)


@overload("hardsigmoid", in_place=True)
def hardsigmoid(self: Floating) -> Value:
    """`relu6(self + 3) / 6`"""
    return ms.hsigmoid(self)


@overload("hardswish", in_place=True)
def hardswish(self: Floating) -> Value:
    """`self * hardsigmoid(self)`"""
    return ms.hswish(self)


@overload("softplus")
def softplus(self: Floating, beta: Number = 1, threshold: Number = 20) -> Value:
    """`log1p(exp(beta * self)) / beta`, which is taken as `self` past the threshold."""
    return ms.softplus_ext(self, beta, threshold)


@overload("log_sigmoid")
def log_sigmoid(self: Floating) -> Value:
    """`log(sigmoid(self))`"""
    return ms.logsigmoid(self)[0]


@overload("glu")
def glu(self: Floating, dim: int = -1) -> Value:
    """The first half along `dim`, times the sigmoid of the second."""
    return ms.glu(self, dim)


@overload("softmax.int")
def softmax(self: Value, dim: int, dtype: DType | None = None) -> Value:
    """Exponentials that add up to 1 along `dim`, after a cast to `dtype`."""
    logits = with_a_dimension(as_dtype(self, or_own(dtype, self)))
    return scalar_if(self, ms.softmax(logits, (dim,)))


@overload("log_softmax.int")
def log_softmax(self: Value, dim: int, dtype: DType | None = None) -> Value:
    """The logarithm of `softmax`."""
    return ms.log_softmax(as_dtype(self, or_own(dtype, self)), dim)


def _half_as_float(self: Value, half_to_float: bool) -> Value:
    require(self.dtype == "float16" or not half_to_float, "'half_to_float' needs float16")
    return ms.cast(self, "float32") if half_to_float else self


@overload("_softmax")
def core_softmax(self: Floating, dim: int, half_to_float: bool) -> Value:
    """Exponentials that add up to 1 along `dim`."""
    return softmax(_half_as_float(self, half_to_float), dim)


@overload("_log_softmax")
def core_log_softmax(self: Floating, dim: int, half_to_float: bool) -> Value:
    """The logarithm of `_softmax`."""
    return ms.log_softmax(_half_as_float(self, half_to_float), dim)


@overload("_safe_softmax")
def safe_softmax(self: Value, dim: int, dtype: DType | None = None) -> Value:
    """As `softmax`, but zeros where all elements along `dim` are minus infinity."""
    logits = as_dtype(self, or_own(dtype, self))
    is_masked = ms.reduce_all(logits == -math.inf, (dim,), True)
    weights = softmax(ms.masked_fill(logits, is_masked, 0), dim)
    return ms.masked_fill(weights, is_masked, 0)


@overload("selu", in_place=True)
def selu(self: Floating) -> Value:
    """`elu` with the constants that keep a mean of 0 and a variance of 1."""
    return ms.selu_ext(self)


@overload("celu", in_place=True)
def celu(self: Floating, alpha: Number = 1.0) -> Value:
    """`self` above zero, and `alpha * expm1(self / alpha)` elsewhere."""
    require(alpha != 0, "'alpha' must not be 0")
    return elu(self, alpha, 1, 1 / alpha)


@overload("prelu")
def prelu(self: Floating, weight: Floating) -> Value:
    """Scales the negative elements by one weight, or by one for each channel."""
    channels = self.shape[1] if self.ndim > 1 else 1
    require(
        weight.ndim <= 1 and weight.size in (1, channels),
        f"'weight' must have 1 or {channels} elements, got shape {weight.shape}",
    )
    return leaky_by(self, along(weight, 1, self.ndim) if self.ndim > 1 else ms.reshape(weight, ()))


@overload("_prelu_kernel")
def leaky_by(self: Floating, weight: Floating) -> Value:
    """As `prelu`, with weights that broadcast."""
    require_dtype(weight, self.dtype, "weight")
    return ms.select(self > 0, self, self * weight)


@overload("threshold", in_place=True)
def thresholded(self: Real, threshold: Number, value: Number) -> Value:
    """`value` in the place of each element that does not exceed the threshold."""
    return ms.select(self <= as_tensor(threshold, self.dtype), as_tensor(value, self.dtype), self)


@overload("hardshrink")
def hardshrink(self: Floating, lambd: Number = 0.5) -> Value:
    """Zeros in the place of the elements whose magnitude is at most `lambd`."""
    return ms.masked_fill(self, abs(self) <= lambd, 0)


@overload("softshrink")
def softshrink(self: Floating, lambd: Number = 0.5) -> Value:
    """Moves each element towards zero by `lambd`, but not past it."""
    return ms.softshrink(self, float(lambd))


@overload("log_sigmoid_forward", results=("output", "buffer"))
def log_sigmoid_with_buffer(self: Floating) -> tuple[Value, Value]:
    """`log_sigmoid`, and `exp(-abs(self))`, which PyTorch keeps for the backward pass."""
    return log_sigmoid(self), ms.exp(-abs(self))
