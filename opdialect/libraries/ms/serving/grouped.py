"""Grouped matrix products, as the experts of a mixture need them, and their gradients."""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, Tensor, require
from opdialect.libraries.ms.base import CONSTANT, InitInt, Size, Tensors, ms
from opdialect.libraries.ms.layers.linalg import require_inner
from opdialect.libraries.ms.rules import like, require_dtype, require_type
from opdialect.libraries.ms.serving.rules import (
    per_column,
    require_bias,
    require_offset,
    require_weight,
)
from opdialect.model.dtypes import FLOATS

# The values of `group_type`.
UNGROUPED = -1
BY_ROWS = 0
BY_INNER = 2

# The values of `split_item`.
SEPARATE = 0
JOINED = 3

# The values of `group_list_type`.
ENDS = 0
COUNTS = 1

FloatList: TypeAlias = Annotated[Tensors, Constraint(dtypes=FLOATS)]
Matrices: TypeAlias = Annotated[FloatList, Constraint(ranks=(2,))]
Stacks: TypeAlias = Annotated[FloatList, Constraint(ranks=(3,))]
Inputs: TypeAlias = Annotated[FloatList, Constraint(ranks=(2, 3, 4, 5, 6))]
InputsOrInt8: TypeAlias = Annotated[Inputs, Constraint(dtypes=(*FLOATS, "int8"))]
Weights: TypeAlias = Annotated[Tensors, Constraint(dtypes=(*FLOATS, "int8"), ranks=(2, 3))]
GroupList: TypeAlias = Annotated[Tensor, Constraint(dtypes=("int64",), ranks=(1,))]
ListType: TypeAlias = Annotated[int, Constraint(minimum=ENDS, maximum=COUNTS)]
Results: TypeAlias = tuple[Tensor, ...]

SCALED_DTYPES = {"float32": "float16", "bfloat16": "bfloat16"}
"""The dtype of a product of int8s, for each dtype of its scale."""


def is_given(tensors: Tensors | None) -> bool:
    """MindSpore's callers also write a list of one empty vector for None."""
    return tensors is not None and not (len(tensors) == 1 and tensors[0].shape == (0,))


def member(tensors: Tensors | None, at: int) -> Tensor | None:
    if tensors is not None and is_given(tensors):
        return tensors[at]
    return None


def require_unused(tensors: Tensors | None, name: str) -> None:
    require(not is_given(tensors), f"'{name}' is not supported")


def require_count(tensors: Tensors | None, count: int, name: str) -> None:
    if tensors is not None and is_given(tensors):
        require(len(tensors) == count, f"'{name}' must have {count} tensors, got {len(tensors)}")


def require_grouping(x: Tensors, has_groups: bool, split_item: int, group_type: int) -> None:
    require(
        group_type in (UNGROUPED, BY_ROWS, BY_INNER),
        f"'group_type' must be -1, 0 or 2, got {group_type}",
    )
    wanted = SEPARATE if group_type == UNGROUPED else JOINED
    require(split_item == wanted, f"'group_type' {group_type} needs a 'split_item' of {wanted}")
    if group_type == UNGROUPED:
        require(not has_groups, "'group_list' does not go with a 'group_type' of -1")
        require(len(x) > 0, "'x' must not be an empty list")
    else:
        require(has_groups, f"'group_type' {group_type} needs 'group_list'")
        require(len(x) == 1, f"with 'group_list', 'x' must be one tensor, got {len(x)}")


def product_shape(x: Tensor, weight: Tensor, groups: int, group_type: int) -> tuple[int, ...]:
    rank = 3 if group_type == BY_ROWS else 2
    require(weight.ndim == rank, f"'weight' must have rank {rank}, got {weight.ndim}")
    require_inner(x, x.shape[-1], Tensor(weight.shape, x.dtype), weight.shape[-2], "weight")
    shape = (*x.shape[:-1], weight.shape[-1])
    if group_type == UNGROUPED:
        return shape
    require(x.ndim == 2, f"with 'group_list', 'x' must have rank 2, got {x.ndim}")
    require(groups > 0, "'group_list' must not be empty")
    if group_type == BY_INNER:
        return (groups, *shape)
    require(weight.shape[0] == groups, f"'weight' must hold {groups} matrices: {weight.shape}")
    return shape


def require_ends(ends: tuple[int, ...], total: int) -> None:
    require(ends[-1] == total, f"'group_list' must end at {total}, got {ends}")
    require(list(ends) == sorted(ends), f"'group_list' must not fall, got {ends}")


def scaled_dtype(
    x: Tensor, weight: Tensor, bias: Tensor | None, scale: Tensor | None, per_token: Tensor | None
) -> str:
    """That of a product of int8s."""
    assert scale is not None, "an int8 'x' needs 'scale'"
    require_dtype(weight, "int8", "weight")
    require(scale.dtype in SCALED_DTYPES, f"a 'scale' of {scale.dtype} is not supported")
    require_type(scale, per_column(weight), scale.dtype, "scale")
    require_type(bias, per_column(weight), "int32", "bias")
    if per_token is not None:
        require(x.ndim == 2, f"with 'pre_token_scale', 'x' must have rank 2, got {x.ndim}")
        require_type(per_token, x.shape[:1], "float32", "pre_token_scale")
    return SCALED_DTYPES[scale.dtype]


@ms.operator(results="out")
def grouped_matmul_v4(
    x: InputsOrInt8,
    weight: Weights,
    bias: Tensors | None = None,
    scale: Tensors | None = None,
    offset: Tensors | None = None,
    antiquant_scale: FloatList | None = None,
    antiquant_offset: FloatList | None = None,
    pre_token_scale: FloatList | None = None,
    group_list: GroupList | None = None,
    activation_input: Tensors | None = None,
    activation_quant_scale: Tensors | None = None,
    activation_quant_offset: Tensors | None = None,
    split_item: int = 0,
    group_type: int = -1,
    group_list_type: ListType = 0,
    act_type: int = 0,
) -> Results:
    """`grouped_matmul`, which here also takes the sizes of the groups, and an int8 `x`.

    With `group_list_type` 1, `group_list` has the size of each group, and not its end.

    An int8 `x` gives `(x @ weight + bias) * scale`, times `pre_token_scale` for each row. The
    result is float16 for a float32 `scale`, and bfloat16 for a bfloat16 one.
    """
    require_unused(offset, "offset")
    require_unused(activation_input, "activation_input")
    require_unused(activation_quant_scale, "activation_quant_scale")
    require_unused(activation_quant_offset, "activation_quant_offset")
    require(act_type == 0, "an 'act_type' other than 0 is not supported")
    require_grouping(x, group_list is not None, split_item, group_type)
    require(len(weight) == len(x), f"'weight' must have {len(x)} tensors, got {len(weight)}")
    for tensors, name in (
        (bias, "bias"),
        (scale, "scale"),
        (antiquant_scale, "antiquant_scale"),
        (antiquant_offset, "antiquant_offset"),
        (pre_token_scale, "pre_token_scale"),
    ):
        require_count(tensors, len(x), name)
        if group_type == BY_INNER:
            require(not is_given(tensors), f"'{name}' does not go with a 'group_type' of 2")
    groups = 0 if group_list is None else group_list.shape[0]
    results: list[Tensor] = []
    for at in range(len(x)):
        require_dtype(x[at], x[0].dtype, "x")
        shape, dtype = product_shape(x[at], weight[at], groups, group_type), x[at].dtype
        weight_scale = member(antiquant_scale, at)
        if dtype == "int8":
            require(weight_scale is None, "'antiquant_scale' does not go with an int8 'x'")
            scales = member(scale, at), member(pre_token_scale, at)
            dtype = scaled_dtype(x[at], weight[at], member(bias, at), scales[0], scales[1])
        else:
            require(not is_given(scale), "'scale' needs an int8 'x'")
            require(not is_given(pre_token_scale), "'pre_token_scale' needs an int8 'x'")
            require_weight(weight[at], weight_scale, dtype, "weight", "antiquant_scale")
            require_bias(member(bias, at), per_column(weight[at]), dtype, "bias")
        require_offset(member(antiquant_offset, at), weight_scale, "antiquant_offset")
        results.append(Tensor(shape, dtype))
    return tuple(results)


@ms.operator(results="y")
def grouped_matmul(
    x: Inputs,
    weight: Weights,
    bias: FloatList | None = None,
    scale: Tensors | None = None,
    offset: Tensors | None = None,
    antiquant_scale: FloatList | None = None,
    antiquant_offset: FloatList | None = None,
    group_list: GroupList | None = None,
    split_item: InitInt = 0,
    group_type: InitInt = -1,
) -> Results:
    """`x @ weight + bias` for each group. `group_list` tells where each group ends.

    With `group_type` -1 and `split_item` 0, each member of the lists is a group. Otherwise
    `split_item` is 3, and each list has one tensor. With `group_type` 0, the groups are runs of
    the rows of `x`, and `weight` and `bias` are stacked. With 2, the groups are runs of the inner
    dimension, and their products are stacked.

    An int8 `weight` stands for `(weight + antiquant_offset) * antiquant_scale`.
    """
    require_unused(scale, "scale")
    return grouped_matmul_v4(
        x,
        weight,
        bias,
        offset=offset,
        antiquant_scale=antiquant_scale,
        antiquant_offset=antiquant_offset,
        group_list=group_list,
        split_item=split_item,
        group_type=group_type,
    )


@ms.operator(results="y")
def grouped_matmul_v2(
    x: Inputs,
    weight: Weights,
    bias: FloatList | None = None,
    scale: Tensors | None = None,
    offset: Tensors | None = None,
    antiquant_scale: FloatList | None = None,
    antiquant_offset: FloatList | None = None,
    group_list: Size | None = None,
    split_item: int = 0,
    group_type: int = -1,
) -> Results:
    """`grouped_matmul`, with the ends of the groups as a list of ints."""
    ends = None if group_list is None else Tensor((len(group_list),), "int64")
    results = grouped_matmul(
        x,
        weight,
        bias,
        scale,
        offset,
        antiquant_scale,
        antiquant_offset,
        ends,
        split_item,
        group_type,
    )
    if group_list is not None:
        require_ends(group_list, x[0].shape[0 if group_type == BY_ROWS else 1])
    return results


def gradient_types(grad: Tensors, x: Tensors, weight: Tensors, groups: int) -> Results:
    for tensors, name in ((grad, "grad"), (x, "x"), (weight, "weight")):
        require(len(tensors) == 1, f"'{name}' must be one tensor, got {len(tensors)}")
    require_type(grad[0], product_shape(x[0], weight[0], groups, BY_ROWS), x[0].dtype, "grad")
    require_dtype(weight[0], x[0].dtype, "weight")
    return like(x[0]), like(weight[0])


@ms.operator(**CONSTANT)
def gmm_backward(
    grad: Matrices, x: Matrices, weight: Stacks, group_list: Size | None = None
) -> Results:
    """The gradients of `x` and `weight`, for `grouped_matmul_v2` with a `group_type` of 0."""
    assert group_list is not None, "'group_list' must be given"
    results = gradient_types(grad, x, weight, len(group_list))
    require_ends(group_list, x[0].shape[0])
    return results


@ms.operator(**CONSTANT)
def gmm_v2_backward(
    grad: Matrices,
    x: Matrices,
    weight: Stacks,
    group_list: GroupList | None = None,
    group_list_type: ListType = 0,
) -> Results:
    """The gradients of `x` and `weight`, for `grouped_matmul_v4` with a `group_type` of 0."""
    assert group_list is not None, "'group_list' must be given"
    return gradient_types(grad, x, weight, group_list.shape[0])
