"""Bit shifts, in arithmetic."""

from opdialect.libraries.common.base import Value, ms
from opdialect.model.dtypes import ELEMENT_BYTES, SIGNED


def shifted(x: Value, count: Value, direction: str) -> Value:
    """A product with a power of two that wraps round, or a quotient that is rounded down."""
    bits = 8 * ELEMENT_BYTES[x.dtype]
    is_in_range = (count >= 0) & (bits > count)
    if direction == "LEFT":
        return ms.select(is_in_range, x * 2 ** ms.select(is_in_range, count, 0), 0)
    if x.dtype in SIGNED:
        # The highest power does not fit, but the last bit is the sign, so no result needs it.
        fits = (count >= 0) & (bits - 1 > count)
        sign_bits = -ms.cast(x < 0, x.dtype)
        return ms.select(fits, x // 2 ** ms.select(fits, count, 0), sign_bits)
    return ms.select(is_in_range, x // 2 ** ms.select(is_in_range, count, 0), 0)
