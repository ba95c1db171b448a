"""Convolution, pooling and batch norm."""

import math
from dataclasses import replace
from typing import Any

from opdialect.dialects.ge.conversions import rank, static_shape
from opdialect.model.errors import OperatorError
from opdialect.operators.ge_limits import LARGEST_STRIDE, LARGEST_WINDOW
from opdialect.transforms.lower_ge.calls import Call
from opdialect.transforms.lower_ge.decompositions.common import (
    Ints,
    at_least_float32,
    decomposes,
    known_size,
    require_only,
    reshaped,
)
from opdialect.transforms.lower_ge.graph import Tensor, resized


def _pair(values: Ints) -> Ints:
    return values * 2 if len(values) == 1 else values


def _per_axis(values: Ints) -> Ints:
    return (1, 1, *_pair(values))


def _per_side(padding: Ints) -> Ints:
    height, width = _pair(padding)
    return height, height, width, width


def _windowed(call: Call, ge_type: str, attributes: dict[str, Any], x: Tensor, **rest: Any) -> Any:
    """GE's window operators want a batch axis, which MindSpore's can do without."""
    attributes = attributes | {"data_format": "NCHW"}
    if rank(x) == 4:
        return call.node(ge_type, None, attributes, x=x, **rest)
    if rank(x) != 3:
        raise OperatorError(f"GE's {ge_type} works on two spatial axes")
    shape = call.result.shape or ()
    batch = reshaped(call, x, (1, *(x.shape or ())))
    result = call.node(ge_type, resized(call.result, (1, *shape)), attributes, x=batch, **rest)
    return reshaped(call, result, shape)


@decomposes("conv2d_ext")
def _conv2d(
    call: Call,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    if rank(weight) != 4:
        raise OperatorError("GE's Conv2D works on two spatial axes")
    attributes = {
        "strides": _per_axis(stride),
        "pads": _per_side(padding),
        "dilations": _per_axis(dilation),
        "groups": groups,
    }
    # GE adds the bias of a bfloat16 convolution in float32.
    bias = bias.cast("float32") if bias and bias.dtype == "bfloat16" else bias
    return _windowed(call, "Conv2D", attributes, x, filter=weight, bias=bias)


@decomposes("convolution")
def _convolution(call: Call, *arguments: Any) -> Tensor:
    x, weight, bias, stride, padding, dilation, transposed, output_padding, groups = arguments
    require_only("transposed", transposed, False)
    require_only("output_padding", output_padding, (0,) * len(output_padding))
    return _conv2d(call, x, weight, bias, stride, padding, dilation, groups)


def _pooling(
    call: Call, x: Tensor, window: Ints, stride: Ints | None, padding: Ints, ceil_mode: bool
) -> dict[str, Any]:
    stride = stride or window
    if ceil_mode:
        for axis, size, step, pad in zip(
            (-2, -1), *map(_pair, (window, stride, padding)), strict=True
        ):
            # MindSpore drops a last window that starts in the padding. GE's headers do not say.
            count = math.ceil((known_size(x, axis) + 2 * pad - size) / step) + 1
            if count != known_size(call.result, axis):
                raise OperatorError("GE cannot express 'ceil_mode' where it drops a last window")
    return {
        "ksize": _per_axis(window),
        "strides": _per_axis(stride),
        "padding_mode": "CALCULATED",
        "pads": _per_side(padding),
        "ceil_mode": ceil_mode,
    }


@decomposes("max_pool_with_indices", "max_pool_with_mask")
def _max_pool(
    call: Call,
    x: Tensor,
    window: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    _index_dtype: str,
) -> Tensor:
    require_only("dilation", _pair(dilation), (1, 1))
    return _pooled(call, "MaxPoolV3", _pooling(call, x, window, stride, padding, ceil_mode), x)


@decomposes("avg_pool2d")
def _avg_pool(
    call: Call,
    x: Tensor,
    window: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    if divisor is not None and not 1 <= divisor <= 255:
        raise OperatorError(f"GE cannot express 'divisor_override' = {divisor}, only 1 to 255")
    attributes = _pooling(call, x, window, stride, padding, ceil_mode)
    attributes |= {"exclusive": not count_include_pad, "divisor_override": divisor or 0}
    return _pooled(call, "AvgPoolV2", attributes, x)


def _pooled(call: Call, ge_type: str, attributes: dict[str, Any], x: Tensor) -> Tensor:
    """A window that is too large for GE is a reduction, or else a column and then a row."""
    window, strides, pads = attributes["ksize"], attributes["strides"], attributes["pads"]
    fits = math.prod(window) <= LARGEST_WINDOW and max(strides) <= LARGEST_STRIDE
    if fits or attributes.get("divisor_override") or rank(x) < 3:
        return _windowed(call, ge_type, attributes, x)
    assert x.shape
    sizes, result = x.shape, call.result
    if window[2:] == sizes[-2:] and not any(pads):
        reduction = "ReduceMean" if ge_type == "AvgPoolV2" else "ReduceMax"
        return call.node(reduction, None, {"keep_dims": True}, x=x, axes=(-2, -1))
    x = x.cast(at_least_float32(x.dtype))
    columns = Tensor(call.graph, resized(x, (*(result.shape or ())[:-1], sizes[-1])))
    down = {"ksize": (*window[:3], 1), "strides": (*strides[:3], 1), "pads": (*pads[:2], 0, 0)}
    across = {
        "ksize": (1, 1, 1, window[3]),
        "strides": (1, 1, 1, strides[3]),
        "pads": (0, 0, *pads[2:]),
    }
    columns = _windowed(replace(call, results=[columns]), ge_type, attributes | down, x)
    return _windowed(call.giving(x.dtype), ge_type, attributes | across, columns).cast(result.dtype)


@decomposes("adaptive_avg_pool2d_ext")
def _adaptive_avg_pool(call: Call, _x: Tensor, _output_size: Any) -> Any:
    """GE wants both sizes, and does not read -1 as the size that is already there."""
    return call.adapted(output_size=(known_size(call.result, -2), known_size(call.result, -1)))


@decomposes("batch_norm_ext")
def _batch_norm(call: Call, x: Tensor, *arguments: Any) -> Tensor:
    *statistics, training, _momentum, epsilon = arguments
    require_only("training", training, False)
    if None in statistics:
        raise OperatorError("GE's BNInfer needs a weight, a bias and both running statistics")
    names = ("scale", "offset", "mean", "variance")
    inputs = {name: each.cast("float32") for name, each in zip(names, statistics, strict=True)}
    if rank(x) == 4:
        return call.node("BNInfer", None, {"epsilon": epsilon}, x=x, **inputs)
    batch, channels, *rest = shape = static_shape(x)
    image = reshaped(call, x, (batch, channels, math.prod(rest), 1))
    normal = call.node("BNInfer", image, {"epsilon": epsilon}, x=image, **inputs)
    return reshaped(call, normal, shape)
