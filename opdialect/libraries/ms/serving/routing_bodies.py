"""The steps that send tokens to the experts of a mixture, and collect the answers."""

import math

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import flat, looked_up, positions, refused_if_any, rounded_like
from opdialect.libraries.ms.gradients import in_float64, widened
from opdialect.libraries.ms.serving.bodies import plus, times, unwrapped


def _by_token(copies: Value, tokens: int, k: int) -> Value:
    """A vector in the order of the copy numbers, as a row of `k` for each token."""
    return op.transpose_ext(op.reshape(copies, (k, tokens)), 0, 1)


def _rows_at(table: Value, index: Value) -> Value:
    rows = op.index_select(table, 0, flat(unwrapped(index, table.shape[0])))
    return op.reshape(rows, (*index.shape, table.shape[1]))


@op.moe_gating_top_k_softmax.body
def _(x: Value, finished: Value, k: int) -> tuple[Value, Value, Value]:
    # The logits have the order of the weights, and no ties that only rounding makes.
    experts = op.topk_ext(x, k)[1]
    weights = op.gather_d(op.softmax(widened(x)), -1, experts)
    if finished is not None:
        experts = op.select(op.expand_dims(finished, -1), x.shape[-1], experts)
    tokens = math.prod(x.shape[:-1])
    copies = op.reshape(_by_token(positions(tokens * k), tokens, k), experts.shape)
    return rounded_like(weights, x), op.cast(experts, "int32"), op.cast(copies, "int32")


@op.moe_init_routing.body
def _(x: Value, row_idx: Value, expert_idx: Value, active_num: int) -> tuple[Value, Value, Value]:
    tokens, k = expert_idx.shape
    experts, order = op.sort_ext(flat(expert_idx), stable=True)
    copies = unwrapped(looked_up(flat(row_idx), order), tokens * k)
    places = positions(tokens * k)
    if tokens * k > 0:
        places = op.scatter(op.zeros_like_ext(places), 0, copies, places)
        # A number that is there twice keeps only its last place.
        is_repeated = op.not_equal(looked_up(places, copies), positions(tokens * k))
        copies, places = refused_if_any(is_repeated, copies), refused_if_any(is_repeated, places)
    active = op.narrow(copies, 0, 0, min(tokens, active_num) * k)
    return op.index_select(x, 0, active % max(tokens, 1)), op.cast(places, "int32"), experts


@op.moe_compute_expert_tokens.body
def _(sorted_experts: Value, num_expert: int) -> Value:
    # The look-up refuses a number that is neither an expert nor the mark of a finished token.
    experts = looked_up(positions(num_expert + 1), unwrapped(sorted_experts, num_expert + 1))
    experts = refused_if_any(op.not_equal(experts, op.sort_ext(experts)[0]), experts)
    is_up_to = experts <= op.expand_dims(positions(num_expert), 1)
    return op.sum_ext(is_up_to, (1,), False, "int32")


@op.moe_finalize_routing.body
def _(
    expanded_x: Value,
    x1: Value,
    x2: Value,
    bias: Value,
    scales: Value,
    expanded_row_idx: Value,
    expanded_expert_idx: Value,
) -> Value:
    tokens, k = scales.shape
    answers = _rows_at(in_float64(expanded_x), _by_token(expanded_row_idx, tokens, k))
    answers = answers + _rows_at(in_float64(bias), expanded_expert_idx)
    mixed = op.sum_ext(times(answers, op.expand_dims(scales, 2)), (1,))
    return rounded_like(plus(plus(mixed, x1), x2), x1)
