"""What the bodies of the fused operators share."""

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import as_dtype, is_nan, zero_where

INT8_LEAST, INT8_GREATEST = -128, 127


def plus(tensor: Value, term: Value) -> Value:
    """The sum in the dtype of `tensor`. An absent term counts as zero."""
    return tensor if term is None else tensor + as_dtype(term, tensor.dtype)


def times(tensor: Value, factor: Value) -> Value:
    """The product in the dtype of `tensor`. An absent factor counts as one."""
    return tensor if factor is None else tensor * as_dtype(factor, tensor.dtype)


def as_int8(tensor: Value) -> Value:
    """The nearest int8, with halves going to the even one. NaN gives 0."""
    limited = op.clamp_scalar(op.round(tensor), INT8_LEAST, INT8_GREATEST)
    return op.cast(zero_where(is_nan(limited), limited), "int8")


def quantized(tensor: Value, scale: Value, offset: Value) -> Value:
    return as_int8(plus(times(tensor, scale), offset))


def dequantized(tensor: Value, scale: Value, offset: Value, dtype: str) -> Value:
    """Ascend's "antiquant". Unlike a zero point, its offset is added."""
    return times(plus(as_dtype(tensor, dtype), offset), scale)


def dequantized_columns(weight: Value, scale: Value, offset: Value, dtype: str) -> Value:
    """For a matrix or a stack of them, with a scale and an offset for each column."""
    scale = None if scale is None else op.expand_dims(scale, -2)
    offset = None if offset is None else op.expand_dims(offset, -2)
    return dequantized(weight, scale, offset, dtype)


def unwrapped(index: Value, size: int) -> Value:
    """Puts negative indices out of range, so that they are refused and do not count backwards."""
    wide = as_dtype(index, "int64")
    return op.select(wide < 0, wide - size, wide)
