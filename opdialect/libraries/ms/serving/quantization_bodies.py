"""Conversions of floats to int8. Half precision is scaled in float32 or wider."""

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import greatest, rounded_like
from opdialect.libraries.ms.gradients import in_float64, widened
from opdialect.libraries.ms.rules import statistic_dtype
from opdialect.libraries.ms.serving.bodies import INT8_GREATEST, as_int8, plus, times


def _whole(tensor: Value, rounding_mode: str) -> Value:
    if rounding_mode == "FLOOR":
        return op.floor(tensor)
    if rounding_mode == "CEIL":
        return op.ceil(tensor)
    return op.trunc(tensor) if rounding_mode == "TRUNC" else op.round(tensor)


@op.quant_v2.body
def _(x: Value, scale: Value, offset: Value, sqrt_mode: bool, rounding_mode: str) -> Value:
    scaled = times(widened(x), scale)
    if sqrt_mode:
        scaled = times(scaled, scale)
    return as_int8(_whole(plus(scaled, offset), rounding_mode))


@op.dynamic_quant_ext.body
def _(x: Value, smooth_scales: Value) -> tuple[Value, Value]:
    smoothed = times(in_float64(x), smooth_scales)
    scale = greatest(abs(smoothed), (-1,)) / INT8_GREATEST
    divisor = op.masked_fill(scale, op.equal(scale, 0), 1)
    scales = op.cast(op.reshape(scale, x.shape[:-1]), statistic_dtype(x.dtype))
    return as_int8(smoothed / divisor), scales


@op.add_rmsnorm_quant_v2.body
def _(
    x1: Value, x2: Value, gamma: Value, scale: Value, offset: Value, epsilon: float
) -> tuple[Value, Value, Value]:
    total = x1 + x2
    normal = op.rms_norm(widened(total), gamma, epsilon)[0]
    y = as_int8(plus(normal / rounded_like(scale, normal), offset))
    return y, op.zeros_like_ext(y), total
