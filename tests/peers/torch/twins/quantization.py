"""Conversions to int8, and products with int8 factors, from their documented formulas."""

from typing import Any

import torch
from torch.nn import functional

from tests.peers.torch.twins import Draw, Shape, Twin

ROUNDINGS = {"ROUND": torch.round, "FLOOR": torch.floor, "CEIL": torch.ceil, "TRUNC": torch.trunc}


def int8s(draw: Draw, shape: Shape) -> Any:
    return draw.ints(shape, -128, 127).astype("int8")


def to_int8(tensor: Any) -> Any:
    return tensor.round().clamp(-128, 127).to(torch.int8)


def given_or(tensor: Any, neutral: float) -> Any:
    return neutral if tensor is None else tensor


def quant_call(draw: Draw) -> tuple[Any, ...]:
    shape = draw.shape(1)
    channels = draw.choice(shape[-1:], (1,), (*[1] * (len(shape) - 1), shape[-1]))
    scale, offset = draw.floats(channels, 1, 20), draw.floats(channels, -9, 9)
    return draw.floats(shape, -9, 9), scale, offset, draw.flag(), draw.choice(*ROUNDINGS)


def quant(x: Any, scale: Any, offset: Any, sqrt_mode: bool, rounding: str) -> Any:
    return to_int8(ROUNDINGS[rounding]((x * scale * scale if sqrt_mode else x * scale) + offset))


def dynamic_call(draw: Draw) -> tuple[Any, ...]:
    shape = draw.shape(1)
    return draw.floats(shape), draw.choice(draw.floats(shape[-1:]), None)


def dynamic_quant(x: Any, smooth: Any) -> Any:
    x = x.double() * given_or(smooth, 1)
    scale = x.abs().amax(-1) / 127
    return to_int8(x / scale[..., None]), scale


def norm_call(draw: Draw) -> tuple[Any, ...]:
    shape = draw.shape(1)
    width = shape[-1:]
    scale, offset = draw.floats(width, 0.01, 0.1), draw.ints(width).astype("int32")
    return draw.floats(shape), draw.floats(shape), draw.floats(width), scale, offset, 1e-2


def norm_quant(x1: Any, x2: Any, gamma: Any, scale: Any, offset: Any, epsilon: float) -> Any:
    y = to_int8(functional.rms_norm(x1 + x2, gamma.shape, gamma, epsilon) / scale + offset)
    return y, torch.zeros_like(y), x1 + x2


def factor_shapes(draw: Draw, flips: tuple[bool, bool]) -> tuple[Shape, Shape, Shape]:
    """Those of the two factors as they are given, and of their product."""
    m, k, n = draw.size(128), draw.size(128, 1, 7), draw.size(128)
    batch = draw.choice((), (2,), (3, 2))
    left, right = (k, m) if flips[0] else (m, k), (n, k) if flips[1] else (k, n)
    return (*batch, *left), (*draw.narrowed(batch), *right), (*batch, m, n)


def product_call(draw: Draw) -> tuple[Any, ...]:
    flips, dtype = (draw.flag(), draw.flag()), draw.choice("float16", "int8")
    left, right, shape = factor_shapes(draw, flips)
    columns = shape[-1:]
    scale = draw.floats(draw.choice(columns, (1,)), 0.001, 0.01).astype("float32")
    if dtype != "int8" and draw.flag():
        scale = scale.view("uint32").astype("int64") | 1 << 46
    whole, per_token = draw.ints(columns, -999, 999).astype("int32"), draw.floats(shape[-2:-1])
    extras = draw.choice(
        (None, whole, None),
        (draw.floats(columns, -9, 9), whole, None),
        (None, whole, per_token),
        (None, draw.floats(columns, -9, 9), per_token),
    )
    return int8s(draw, left), int8s(draw, right), scale, *extras, *flips, dtype


def quant_product(x1: Any, x2: Any, scale: Any, offset: Any, bias: Any, *others: Any) -> Any:
    per_token, flip1, flip2, dtype = others
    sums = (x1.mT if flip1 else x1).long() @ (x2.mT if flip2 else x2).long()
    if scale.dtype == torch.int64:
        scale = scale.view(torch.float32)[::2]
    factor = scale.double() * (1 if per_token is None else per_token[:, None])
    y = sums * factor + bias if bias.is_floating_point() else (sums + bias) * factor
    y = y + given_or(offset, 0)
    return to_int8(y) if dtype == "int8" else y.half()


def weight_call(draw: Draw) -> tuple[Any, ...]:
    group_size = draw.choice(0, 0, 2, 3)
    flips = draw.flag(), not group_size and draw.flag()
    left, right, shape = factor_shapes(draw, flips)
    columns = shape[-1:]
    scales = draw.choice(columns, (1, *columns), (1,))
    if group_size:
        scales = (len(range(0, right[-2], group_size)), *columns)
    antiquant = draw.floats(scales, 0.01, 0.1), draw.choice(draw.floats(scales), None)
    quant = draw.choice((None, None), (None, None), (draw.floats(columns), draw.floats(columns)))
    bias = draw.choice(draw.floats(columns), None)
    return draw.floats(left), int8s(draw, right), *antiquant, *quant, bias, *flips, group_size


def weight_product(x: Any, weight: Any, scale: Any, offset: Any, *others: Any) -> Any:
    quant_scale, quant_offset, bias, flip_x, flip_weight, group_size = others
    weight, offset = weight.mT if flip_weight else weight, given_or(offset, 0 * scale)
    if group_size:
        runs = zip(weight.split(group_size, -2), scale, offset, strict=True)
        floats = torch.cat([(rows + shift) * factor for rows, factor, shift in runs], -2)
    else:
        floats = (weight + offset) * scale
    y = (x.mT if flip_x else x) @ floats + given_or(bias, 0)
    return y if quant_scale is None else to_int8(y * quant_scale + quant_offset)


TWINS = {
    "quant_v2": Twin(quant_call, quant),
    "dynamic_quant_ext": Twin(dynamic_call, dynamic_quant),
    "add_rmsnorm_quant_v2": Twin(norm_call, norm_quant),
    "quant_batch_matmul": Twin(product_call, quant_product, tolerance=1e-3),
    "weight_quant_batch_matmul": Twin(weight_call, weight_product),
}
