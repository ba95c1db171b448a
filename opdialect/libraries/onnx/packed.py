"""Weights in the block formats of GGUF.

A decoder takes a matrix of bytes, as int32, with one block in each row. It gives a row of float32
for each. The formats that need a large codebook have no decoder.
"""

import math

from opdialect.api import DType, require
from opdialect.libraries.ms.bodies import as_dtype, flat
from opdialect.libraries.ms.rules import require_shape
from opdialect.libraries.onnx.base import Ints, Value, body, ms
from opdialect.model.dtypes import FLOATS

ELEMENTS_AND_BYTES = {
    "gguf:q4_0": (32, 18),
    "gguf:q4_1": (32, 20),
    "gguf:q5_0": (32, 22),
    "gguf:q5_1": (32, 24),
    "gguf:q8_0": (32, 34),
    "gguf:q8_1": (32, 36),
    "gguf:q2_k": (256, 84),
    "gguf:q3_k": (256, 110),
    "gguf:q4_k": (256, 144),
    "gguf:q5_k": (256, 176),
    "gguf:q6_k": (256, 210),
    "gguf:q8_k": (256, 292),
    "gguf:iq4_nl": (32, 18),
    "gguf:iq4_xs": (256, 136),
    "gguf:tq1_0": (256, 54),
    "gguf:tq2_0": (256, 66),
    "gguf:mxfp4": (32, 17),
    "gguf:nvfp4": (64, 36),
    "gguf:q1_0": (128, 18),
    "gguf:q2_0": (64, 18),
}
_FORMATS = tuple(ELEMENTS_AND_BYTES)
_NONLINEAR_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_DOUBLED_FLOAT4 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)


@body("DequantizePacked", differentiable=False)
def dequantize_packed(x: Value, format: str, shape: Ints, output_dtype: DType) -> Value:
    require(format in _FORMATS, f"the format {format!r} is not supported")
    require(output_dtype in FLOATS, f"'output_dtype' must be floating, got {output_dtype}")
    elements, width = ELEMENTS_AND_BYTES[format]
    require(
        len(shape) > 0 and min(shape) >= 0 and shape[-1] % elements == 0,
        f"'shape' {shape} must have no negative size, and end in a multiple of {elements}",
    )
    count = math.prod(shape) // elements
    require_shape(x, (count * width,), "x")
    blocks = ms.cast(ms.reshape(x, (count, width)), "int32")
    return as_dtype(ms.reshape(_decoded(blocks, format), shape), output_dtype)


def _decoded(blocks: Value, format: str) -> Value:
    if format == "gguf:q1_0":
        return _half(blocks, 0) * (_fields(blocks[:, 2:], 1, 1) * 2 - 1)
    if format == "gguf:q2_0":
        return _half(blocks, 0) * (_fields(blocks[:, 2:], 2, 1) - 1)
    if format == "gguf:q4_0":
        return _half(blocks, 0) * (_fields(blocks[:, 2:], 4, 16) - 8)
    if format == "gguf:q4_1":
        return _half(blocks, 0) * _fields(blocks[:, 4:], 4, 16) + _half(blocks, 2)
    if format == "gguf:q5_0":
        return _half(blocks, 0) * (_five_bit_codes(blocks[:, 2:]) - 16)
    if format == "gguf:q5_1":
        return _half(blocks, 0) * _five_bit_codes(blocks[:, 4:]) + _half(blocks, 2)
    if format in ("gguf:q8_0", "gguf:q8_1"):
        return _half(blocks, 0) * _signed(blocks[:, -32:])
    if format == "gguf:iq4_nl":
        return _half(blocks, 0) * _looked_up(_NONLINEAR_LEVELS, _fields(blocks[:, 2:], 4, 16))
    if format == "gguf:mxfp4":
        scale = ms.cast(ms.exp2(ms.cast(blocks[:, :1] - 128, "float64")), "float32")
        return scale * _looked_up(_DOUBLED_FLOAT4, _fields(blocks[:, 1:], 4, 16))
    if format == "gguf:nvfp4":
        scales = ms.repeat_interleave_int(_unsigned_float8(blocks[:, :4]) * 0.5, 16, 1)
        return scales * _looked_up(_DOUBLED_FLOAT4, _fields(blocks[:, 4:], 4, 8))
    return _decoded_long(blocks, format)


def _decoded_long(blocks: Value, format: str) -> Value:
    """Blocks of 256 elements. In most, each part has a small scale that the block's multiplies."""
    if format == "gguf:q2_k":
        scales, minimums = _half(blocks, 80) * (blocks[:, :16] % 16), blocks[:, :16] // 16
        codes = _fields(blocks[:, 16:80], 2, 32)
        return _by_part(scales) * codes - _by_part(_half(blocks, 82) * minimums)
    if format == "gguf:q3_k":
        scales = _fields(blocks[:, 96:104], 4, 8) + 16 * _fields(blocks[:, 104:108], 2, 4) - 32
        codes = _fields(blocks[:, 32:96], 2, 32) + 4 * _fields(blocks[:, :32], 1, 32) - 4
        return _by_part(_half(blocks, 108) * scales) * codes
    if format in ("gguf:q4_k", "gguf:q5_k"):
        codes = _fields(blocks[:, -128:], 4, 32)
        if format == "gguf:q5_k":
            codes = codes + 16 * _fields(blocks[:, 16:48], 1, 32)
        scales = _half(blocks, 0) * _six_bit_codes(blocks[:, 4:8], blocks[:, 12:16] % 16)
        minimums = _half(blocks, 2) * _six_bit_codes(blocks[:, 8:12], blocks[:, 12:16] // 16)
        return _by_part(scales) * codes - _by_part(minimums)
    if format == "gguf:q6_k":
        codes = _fields(blocks[:, :128], 4, 64) + 16 * _fields(blocks[:, 128:192], 2, 32) - 32
        return _by_part(_half(blocks, 208) * _signed(blocks[:, 192:208])) * codes
    if format == "gguf:q8_k":
        scale = ms.bitcast(ms.cast(_little_endian(blocks[:, :4]), "uint32"), "float32")
        return scale * _signed(blocks[:, 4:260])
    if format == "gguf:iq4_xs":
        scales = _fields(blocks[:, 4:8], 4, 1) + 16 * _fields(blocks[:, 2:4], 2, 1) - 32
        levels = _looked_up(_NONLINEAR_LEVELS, _fields(blocks[:, 8:], 4, 16))
        return _by_part(_half(blocks, 0) * scales) * levels
    if format == "gguf:tq1_0":
        runs = (_trits(blocks[:, :32], 5), _trits(blocks[:, 32:48], 5), _trits(blocks[:, 48:52], 4))
        return _half(blocks, 52) * (ms.concat(runs, 1) - 1)
    return _half(blocks, 64) * (_fields(blocks[:, :64], 2, 32) - 1)  # tq2_0


def _fields(data: Value, bits: int, run: int) -> Value:
    """A run of bytes gives the lowest field of each, then the next of each, and so on."""
    count, width = data.shape
    divisors = ms.tuple_to_tensor([2**shift for shift in range(0, 8, bits)], "int32")
    runs = ms.reshape(data, (count, width // run, 1, run))
    fields = runs // ms.expand_dims(divisors, 1) % 2**bits
    return ms.reshape(fields, (count, width * 8 // bits))


def _trits(data: Value, digits: int) -> Value:
    """The first ternary digits of each byte, which is read as a fraction of 256."""
    return ms.concat([data * 3**place % 256 * 3 // 256 for place in range(digits)], 1)


def _five_bit_codes(data: Value) -> Value:
    """The highest bits of all 32 come first."""
    return _fields(data[:, 4:], 4, 16) + 16 * _fields(data[:, :4], 1, 1)


def _six_bit_codes(data: Value, low_bits: Value) -> Value:
    """Four bytes hold four whole codes, and the highest two bits of four more."""
    return ms.concat((data % 64, low_bits + data // 64 * 16), 1)


def _little_endian(data: Value) -> Value:
    weights = ms.tuple_to_tensor([256**place for place in range(data.shape[1])], "int64")
    return ms.sum_ext(data * weights, (1,), True)


def _half(blocks: Value, start: int) -> Value:
    bits = ms.cast(_little_endian(blocks[:, start : start + 2]), "uint16")
    return ms.cast(ms.bitcast(bits, "float16"), "float32")


def _unsigned_float8(data: Value) -> Value:
    """Four bits of exponent and three of fraction. The code of NaN counts as 0."""
    exponent, fraction = data // 8 % 16, data % 8
    whole = ms.select(exponent == 0, fraction, fraction + 8)
    return ms.select(data == 127, 0, whole * ms.exp2(ms.maximum(exponent, 1) - 10))


def _signed(data: Value) -> Value:
    return ms.cast(data, "int8")


def _looked_up(levels: Ints, codes: Value) -> Value:
    table = ms.tuple_to_tensor(levels, "float32")
    return ms.reshape(ms.index_select(table, 0, flat(codes)), codes.shape)


def _by_part(values: Value) -> Value:
    return ms.repeat_interleave_int(values, 256 // values.shape[1], 1)
