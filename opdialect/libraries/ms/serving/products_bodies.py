"""Matrix products with int8 factors. They are taken in float64, where sums of int8s are exact."""

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import is_exact, positions, rounded_like
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.serving.bodies import as_int8, dequantized, plus, quantized, times


def _unpacked(scale: Value) -> Value:
    return op.bitcast(op.cast(scale, "int32"), "float32") if is_exact(scale) else scale


@op.quant_batch_matmul.body
def _(
    x1: Value,
    x2: Value,
    scale: Value,
    offset: Value,
    bias: Value,
    pertokenScaleOptional: Value,
    transpose_x1: bool,
    transpose_x2: bool,
    dtype: str,
) -> Value:
    y = op.batch_mat_mul(in_float64(x1), in_float64(x2), transpose_x1, transpose_x2)
    if bias is not None and is_exact(bias):
        y = plus(y, bias)
    y = times(y, _unpacked(scale))
    if pertokenScaleOptional is not None:
        y = times(y, op.expand_dims(pertokenScaleOptional, 1))
    if bias is not None and not is_exact(bias):
        y = plus(y, bias)
    y = plus(y, offset)
    return as_int8(y) if dtype == "int8" else op.cast(y, dtype)


def _for_each_row(by_group: Value, rows: int, group_size: int) -> Value:
    if by_group is None or group_size == 0:
        return by_group
    return op.index_select(by_group, 0, positions(rows) // group_size)


@op.weight_quant_batch_matmul.body
def _(
    x: Value,
    weight: Value,
    antiquant_scale: Value,
    antiquant_offset: Value,
    quant_scale: Value,
    quant_offset: Value,
    bias: Value,
    transpose_x: bool,
    transpose_weight: bool,
    antiquant_group_size: int,
) -> Value:
    if transpose_weight:
        weight = op.transpose_ext(weight, -1, -2)
    scale = _for_each_row(antiquant_scale, weight.shape[-2], antiquant_group_size)
    offset = _for_each_row(antiquant_offset, weight.shape[-2], antiquant_group_size)
    floats = dequantized(weight, scale, offset, "float64")
    y = plus(op.batch_mat_mul(in_float64(x), floats, transpose_x), bias)
    return rounded_like(y, x) if quant_scale is None else quantized(y, quant_scale, quant_offset)
