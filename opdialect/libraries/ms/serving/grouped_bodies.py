"""Grouped matrix products and their gradients. All are cases of `grouped_matmul_v4`."""

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import as_dtype, rounded_like
from opdialect.libraries.ms.rules import statistic_dtype
from opdialect.libraries.ms.serving.bodies import dequantized_columns, times
from opdialect.libraries.ms.serving.grouped import (
    BY_INNER,
    BY_ROWS,
    COUNTS,
    JOINED,
    SCALED_DTYPES,
    member,
)
from opdialect.libraries.ms.serving.tiles import affine, for_each_row, products_over_rows


def _counts(group_list: Value, group_list_type: int) -> Value:
    if group_list is None or group_list_type == COUNTS:
        return group_list
    return group_list - op.constant_pad_nd(group_list, (1, -1), 0)


def _scaled(sums: Value, scale: Value, per_token: Value, counts: Value) -> Value:
    y = times(sums, for_each_row(scale, counts, sums.shape[0]))
    if per_token is not None:
        y = times(y, op.expand_dims(per_token, 1))
    return op.cast(y, SCALED_DTYPES[scale.dtype])


@op.grouped_matmul_v4.body
def _(
    x: Value,
    weight: Value,
    bias: Value,
    scale: Value,
    antiquant_scale: Value,
    antiquant_offset: Value,
    pre_token_scale: Value,
    group_list: Value,
    group_type: int,
    group_list_type: int,
) -> Value:
    counts, is_int8 = _counts(group_list, group_list_type), x[0].dtype == "int8"
    # Sums of int8s are exact in float64.
    working = "float64" if is_int8 else statistic_dtype(x[0].dtype)
    if group_type == BY_INNER:
        left, right = op.transpose_ext(as_dtype(x[0], working), 0, 1), as_dtype(weight[0], working)
        return [rounded_like(products_over_rows(left, right, counts), x[0])]
    results: list[Value] = []
    for at in range(len(x)):
        weight_scale, weight_offset = member(antiquant_scale, at), member(antiquant_offset, at)
        floats = dequantized_columns(weight[at], weight_scale, weight_offset, working)
        y = affine(as_dtype(x[at], working), floats, member(bias, at), counts)
        if is_int8:
            results.append(_scaled(y, scale[at], member(pre_token_scale, at), counts))
        else:
            results.append(rounded_like(y, x[at]))
    return results


@op.grouped_matmul.body
def _(
    x: Value,
    weight: Value,
    bias: Value,
    antiquant_scale: Value,
    antiquant_offset: Value,
    group_list: Value,
    split_item: int,
    group_type: int,
) -> Value:
    return op.grouped_matmul_v4(
        x,
        weight,
        bias,
        antiquant_scale=antiquant_scale,
        antiquant_offset=antiquant_offset,
        group_list=group_list,
        split_item=split_item,
        group_type=group_type,
    )


@op.grouped_matmul_v2.body
def _(
    x: Value,
    weight: Value,
    bias: Value,
    antiquant_scale: Value,
    antiquant_offset: Value,
    group_list: Ints | None,
    split_item: int,
    group_type: int,
) -> Value:
    ends = None if group_list is None else op.tuple_to_tensor(group_list, "int64")
    return op.grouped_matmul(
        x, weight, bias, None, None, antiquant_scale, antiquant_offset, ends, split_item, group_type
    )


def _grouped(left: Value, right: Value, groups: Value, list_type: int, group_type: int) -> Value:
    return op.grouped_matmul_v4(
        [left],
        [right],
        group_list=groups,
        split_item=JOINED,
        group_type=group_type,
        group_list_type=list_type,
    )[0]


@op.gmm_v2_backward.body
def _(grad: Value, x: Value, weight: Value, group_list: Value, group_list_type: int) -> Value:
    dx = _grouped(grad[0], op.transpose_ext(weight[0], 1, 2), group_list, group_list_type, BY_ROWS)
    dweight = _grouped(op.transpose_ext(x[0], 0, 1), grad[0], group_list, group_list_type, BY_INNER)
    return [dx, dweight]


@op.gmm_backward.body
def _(grad: Value, x: Value, weight: Value, group_list: Ints | None) -> Value:
    return op.gmm_v2_backward(grad, x, weight, op.tuple_to_tensor(group_list, "int64"))
