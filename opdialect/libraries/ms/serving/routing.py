"""The steps that send tokens to the experts of a mixture, and collect the answers.

Each of `n` tokens goes to `k` experts. The copy of token `i` for its `j`th expert has the number
`j * n + i`.
"""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import CONSTANT, INTERNAL, IntOrTensor, Mask, Natural, Positive, ms
from opdialect.libraries.ms.rules import like, require_dtype, require_shape, require_type
from opdialect.libraries.ms.serving.rules import Floats2

Logits: TypeAlias = Annotated[FloatTensor, Constraint(ranks=(2, 3))]
Ints1: TypeAlias = Annotated[Tensor, Constraint(dtypes=("int32",), ranks=(1,))]
Ints2: TypeAlias = Annotated[Tensor, Constraint(dtypes=("int32",), ranks=(2,))]
Count: TypeAlias = Annotated[IntOrTensor, Constraint(minimum=0)]
Three: TypeAlias = tuple[Tensor, Tensor, Tensor]


@ms.operator(results=("y", "expert_idx", "row_idx"), **INTERNAL)
def moe_gating_top_k_softmax(x: Logits, finished: Mask | None = None, k: Natural = 1) -> Three:
    """The `k` greatest of each token's softmax over the experts, those experts, and copy numbers.

    Of equal experts the first are taken. A `finished` token gets the number of experts in place of
    each expert. The copy of token `i` of `n` for its `j`th expert has the number `j * n + i`.
    """
    require(k <= x.shape[-1], f"'k' must be at most {x.shape[-1]}, got {k}")
    require_shape(finished, x.shape[:-1], "finished")
    shape = (*x.shape[:-1], k)
    return Tensor(shape, x.dtype), Tensor(shape, "int32"), Tensor(shape, "int32")


@ms.operator(results=("expanded_x", "expanded_row_idx", "expanded_expert_idx"))
def moe_init_routing(x: Floats2, row_idx: Ints2, expert_idx: Ints2, active_num: Count) -> Three:
    """The copies of the tokens sorted by expert, the place of each copy there, and the experts.

    `row_idx` and `expert_idx` are results of `moe_gating_top_k_softmax`. The first result is cut
    off after as many copies as `active_num` tokens have.
    """
    tokens, k = x.shape[0], expert_idx.shape[1]
    require_shape(expert_idx, (tokens, k), "expert_idx")
    require_shape(row_idx, (tokens, k), "row_idx")
    copies = Tensor((tokens * k,), "int32")
    return Tensor((min(tokens, active_num) * k, x.shape[1]), x.dtype), copies, copies


@ms.operator(results="expert_tokens", **CONSTANT)
def moe_compute_expert_tokens(sorted_experts: Ints1, num_expert: Positive) -> Tensor:
    """Where each expert's run ends in `sorted_experts`."""
    return Tensor((num_expert,), sorted_experts.dtype)


@ms.operator(results="y")
def moe_finalize_routing(
    expanded_x: Floats2,
    x1: Floats2,
    x2: Floats2 | None = None,
    bias: Floats2 | None = None,
    scales: Floats2 | None = None,
    expanded_row_idx: Ints1 | None = None,
    expanded_expert_idx: Ints2 | None = None,
) -> Tensor:
    """`x1 + x2`, plus the answers of each token's experts, weighted by `scales`.

    An answer is the row of `expanded_x` that `expanded_row_idx` gives for the token's copy, plus
    the row of `bias` that `expanded_expert_idx` gives. Only `x2` may be left out.
    """
    assert bias is not None, "'bias' must be given"
    assert scales is not None, "'scales' must be given"
    require(expanded_row_idx is not None, "'expanded_row_idx' must be given")
    require(expanded_expert_idx is not None, "'expanded_expert_idx' must be given")
    (tokens, width), k = x1.shape, scales.shape[1]
    require_shape(scales, (tokens, k), "scales")
    require_shape(expanded_expert_idx, (tokens, k), "expanded_expert_idx")
    require_shape(expanded_row_idx, (tokens * k,), "expanded_row_idx")
    require_type(expanded_x, (tokens * k, width), x1.dtype, "expanded_x")
    require_type(x2, x1.shape, x1.dtype, "x2")
    require_type(bias, (bias.shape[0], width), x1.dtype, "bias")
    require_dtype(scales, x1.dtype, "scales")
    return like(x1)
