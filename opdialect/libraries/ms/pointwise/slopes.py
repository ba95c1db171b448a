"""What the gradient rules of the pointwise families share, to stay finite and accurate."""

from typing import Any

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.precision import is_half, widened


def wide_result(operator: Any, input: Value, out: Value) -> Value:
    """The result `out` of `operator(input)`, computed anew in float32 if it is half precision."""
    return operator(widened(input)) if is_half(out) else out


def where_needed(dout: Value, factor: Value) -> Value:
    """`factor`, but 1 where the cotangent is zero, so that an infinity there gives no NaN."""
    return op.masked_fill(factor, op.equal(dout, 0), 1.0)
