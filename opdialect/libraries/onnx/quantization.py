"""Linear quantization, and products of quantized tensors.

Products are computed in float64. That is exact for 8-bit factors, and far faster than in integers.
"""

from opdialect.api import DType, require
from opdialect.libraries.ms.bodies import along, as_dtype, is_exact, positions, rounded_like
from opdialect.libraries.ms.creation.limits import HIGHEST_WHOLE, LOWEST_WHOLE
from opdialect.libraries.ms.gradients import in_float64, widened
from opdialect.libraries.ms.rules import (
    existing_axis,
    require_broadcasts_to,
    require_dtype,
    require_shape,
    with_size,
)
from opdialect.libraries.onnx.arithmetic import scalar
from opdialect.libraries.onnx.base import Ints, Value, body, ms
from opdialect.libraries.onnx.convolution import conv
from opdialect.libraries.onnx.reductions import reduce_max, reduce_min
from opdialect.libraries.onnx.windows import AutoPad

_QUANTIZED = ("int8", "uint8", "int16", "uint16")


def _spread(parameter: Value, x: Value, axis: int, block_size: int, name: str) -> Value:
    """A scale or a zero point, for the tensor, an axis or blocks, so that it broadcasts to `x`."""
    require(block_size >= 0, f"'block_size' must not be negative, got {block_size}")
    if parameter.ndim <= 1 and parameter.size == 1:
        return ms.reshape(parameter, ())
    at = existing_axis(axis, x.ndim, "axis")
    if block_size == 0:
        require_shape(parameter, (x.shape[at],), name)
        return along(parameter, at, x.ndim)
    blocks = (x.shape[at] + block_size - 1) // block_size
    require_shape(parameter, with_size(x.shape, at, blocks), name)
    return ms.index_select(parameter, at, positions(x.shape[at]) // block_size)


def _quantized(steps: Value, zero_point: Value | None, dtype: str) -> Value:
    """The nearest whole number of steps from the zero point that the dtype holds."""
    require(dtype in _QUANTIZED, f"it cannot quantize to {dtype}")
    whole = ms.round(widened(steps))
    if zero_point is not None:
        whole = whole + rounded_like(zero_point, whole)
    lowest, highest = LOWEST_WHOLE[dtype], HIGHEST_WHOLE[dtype]
    # NaN is not above the lowest value, so it becomes that.
    return ms.cast(ms.select(whole > lowest, ms.minimum(whole, highest), lowest), dtype)


@body("QuantizeLinear", differentiable=False)
def quantize_linear(
    x: Value,
    y_scale: Value,
    y_zero_point: Value | None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
    precision: DType | None = None,
    saturate: int = 1,
) -> Value:
    """`saturate` concerns only floats of 8 bits, which have no dtype here."""
    dtype = output_dtype or ("uint8" if y_zero_point is None else y_zero_point.dtype)
    require_dtype(y_zero_point, dtype, "y_zero_point")
    working = precision or ("float64" if is_exact(y_scale) else y_scale.dtype)
    scale = _spread(as_dtype(y_scale, working), x, axis, block_size, "y_scale")
    if y_zero_point is not None:
        y_zero_point = _spread(y_zero_point, x, axis, block_size, "y_zero_point")
    return _quantized(as_dtype(x, working) / scale, y_zero_point, dtype)


@body("DequantizeLinear")
def dequantize_linear(
    x: Value,
    x_scale: Value,
    x_zero_point: Value | None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
) -> Value:
    steps = ms.cast(x, "float32")
    if x_zero_point is not None:
        steps = steps - _spread(
            rounded_like(x_zero_point, steps), x, axis, block_size, "x_zero_point"
        )
    scale = _spread(widened(x_scale), x, axis, block_size, "x_scale")
    return as_dtype(steps * scale, output_dtype or x_scale.dtype)


@body("DynamicQuantizeLinear", differentiable=False)
def dynamic_quantize_linear(x: Value) -> tuple[Value, Value, Value]:
    lowest = ms.clamp_scalar(reduce_min(x, None, 0), None, 0)
    span = ms.clamp_scalar(reduce_max(x, None, 0), 0, None) - lowest
    scale = ms.select(span == 0, 1, span / 255)
    zero_point = _quantized(-lowest / scale, None, "uint8")
    return _quantized(x / scale, zero_point, "uint8"), scale, zero_point


def _centered(x: Value, zero_point: Value | None, axis: int, name: str) -> Value:
    if zero_point is None:
        return in_float64(x)
    return in_float64(x) - _for_matrix(in_float64(zero_point), x, axis, name)


def _for_matrix(parameter: Value, x: Value, axis: int, name: str) -> Value:
    """One that is not a scalar or a vector along `axis` already has the rank of `x`."""
    if parameter.ndim <= 1:
        return _spread(parameter, x, axis, 0, name)
    require_broadcasts_to(parameter, x.shape, name)
    return parameter


def _accumulated(total: Value) -> Value:
    """By way of int64, so that an overflow wraps round."""
    return ms.cast(ms.cast(total, "int64"), "int32")


@body("MatMulInteger", differentiable=False)
def matmul_integer(
    A: Value, B: Value, a_zero_point: Value | None, b_zero_point: Value | None
) -> Value:
    rows = _centered(A, a_zero_point, -2, "a_zero_point")
    columns = _centered(B, b_zero_point, -1, "b_zero_point")
    return _accumulated(ms.matmul_ext(rows, columns))


@body("QLinearMatMul", differentiable=False)
def qlinear_matmul(
    a: Value,
    a_scale: Value,
    a_zero_point: Value,
    b: Value,
    b_scale: Value,
    b_zero_point: Value,
    y_scale: Value,
    y_zero_point: Value,
) -> Value:
    total = matmul_integer(a, b, a_zero_point, b_zero_point)
    by_row = _for_matrix(widened(a_scale), a, -2, "a_scale")
    by_column = _for_matrix(widened(b_scale), b, -1, "b_scale")
    return _requantized(total, by_row * by_column, y_scale, y_zero_point)


def _requantized(total: Value, scale: Value, y_scale: Value, y_zero_point: Value) -> Value:
    ratio = scale / widened(scalar(y_scale, "y_scale"))
    zero_point = scalar(y_zero_point, "y_zero_point")
    return _quantized(ms.cast(total, "float32") * ratio, zero_point, zero_point.dtype)


@body("ConvInteger", differentiable=False)
def conv_integer(
    x: Value,
    w: Value,
    x_zero_point: Value | None,
    w_zero_point: Value | None,
    auto_pad: AutoPad,
    dilations: Ints | None,
    group: int,
    kernel_shape: Ints | None,
    pads: Ints | None,
    strides: Ints | None,
) -> Value:
    image = _centered(x, x_zero_point, 1, "x_zero_point")
    filters = _centered(w, w_zero_point, 0, "w_zero_point")
    return _accumulated(
        conv(image, filters, None, auto_pad, dilations, group, kernel_shape, pads, strides)
    )


@body("QLinearConv", differentiable=False)
def qlinear_conv(
    x: Value,
    x_scale: Value,
    x_zero_point: Value,
    w: Value,
    w_scale: Value,
    w_zero_point: Value,
    y_scale: Value,
    y_zero_point: Value,
    B: Value | None,
    auto_pad: AutoPad,
    dilations: Ints | None,
    group: int,
    kernel_shape: Ints | None,
    pads: Ints | None,
    strides: Ints | None,
) -> Value:
    total = conv_integer(
        x, w, x_zero_point, w_zero_point, auto_pad, dilations, group, kernel_shape, pads, strides
    )
    if B is not None:
        total = total + _spread(B, total, 1, 0, "B")
    scale = scalar(x_scale, "x_scale") * _spread(w_scale, total, 1, 0, "w_scale")
    return _requantized(total, scale, y_scale, y_zero_point)
