"""Matrix products."""

from typing import Any

from opdialect.dialects.ge.conversions import rank
from opdialect.model.dtypes import promote_all
from opdialect.model.scalars import INTEGER_RANGES
from opdialect.transforms.lower_ge.calls import Call
from opdialect.transforms.lower_ge.decompositions.common import (
    at_least_float32,
    decomposes,
    reshaped,
    scaled,
)
from opdialect.transforms.lower_ge.graph import Tensor, resized


@decomposes("matmul_ext")
def _matmul(call: Call, x: Tensor, other: Tensor) -> Tensor:
    return _product(call, x, other, transposed=False)


@decomposes("dense")
def _dense(call: Call, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = _product(call, x, weight, transposed=rank(weight) > 1)
    return product if bias is None else call.node("Add", x1=product, x2=bias.cast(product.dtype))


@decomposes("addmm")
def _addmm(call: Call, x: Tensor, left: Tensor, right: Tensor, beta: float, alpha: float) -> Tensor:
    dtype = call.result.dtype
    if (beta, alpha) != (1, 1):
        dtype = at_least_float32(dtype)
    if dtype in INTEGER_RANGES:
        beta, alpha = int(beta), int(alpha)
    product = _product(call.giving(dtype), left.cast(dtype), right.cast(dtype), transposed=False)
    total = scaled(call, product, alpha)
    # A beta of zero leaves x out, so that its NaNs do not reach the result.
    if beta:
        term = scaled(call, x.cast(dtype), beta)
        dtype = dtype and promote_all(filter(None, (term.dtype, total.dtype)))
        total = call.giving(dtype).node("Add", x1=term.cast(dtype), x2=total.cast(dtype))
    return total.cast(call.result.dtype)


@decomposes("batch_mat_mul")
def _batch_product(call: Call, x: Tensor, y: Tensor, *_transposed: bool) -> Any:
    x, y = _of_one_rank(call, x, y)
    return call.adapted(x=x, y=y)


def _of_one_rank(call: Call, *tensors: Tensor) -> list[Tensor]:
    """With leading axes of size 1, since GE's batched products take operands of one rank."""
    longest, raised = max(map(rank, tensors)), []
    for x in tensors:
        while rank(x) < longest:
            x = call.node("ExpandDims", resized(x, (1, *(x.shape or ()))), x=x, axis=0)
        raised.append(x)
    return raised


def _product(call: Call, left: Tensor, right: Tensor, transposed: bool) -> Tensor:
    """GE multiplies only matrices, so a vector gains an axis and the product loses it."""
    shape: list[Any] = [*(call.result.shape or ())]
    ranks = rank(left), rank(right)
    if ranks[1] == 1:
        right, shape = reshaped(call, right, (*(right.shape or ()), 1)), [*shape, 1]
    if ranks[0] == 1:
        left, shape = reshaped(call, left, (1, *(left.shape or ()))), [*shape[:-1], 1, shape[-1]]
    ge_type, flag = ("MatMulV2", "transpose_x2") if max(ranks) < 3 else ("BatchMatMulV2", "adj_x2")
    like = resized(call.result, shape) if 1 in ranks else call.result
    left, right = _of_one_rank(call, left, right)
    product = call.node(ge_type, like, {flag: transposed}, x1=left, x2=right)
    return reshaped(call, product, call.result.shape or ()) if 1 in ranks else product
