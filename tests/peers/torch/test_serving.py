"""What the fused operators do at their edges. Their twins cover the ordinary values."""

import numpy as np
import pytest

import opdialect
from opdialect import OperatorError

ms = opdialect.load("ms")
ops = ms.stubs()

ONE, ONES, INT8S = np.ones(1), np.ones((2, 2)), np.ones((2, 2), "int8")
TOKENS = np.ones((1, 2, 2))
BY_ROWS = {"split_item": 3, "group_type": 0}


def test_quantisation_saturates_and_rounds_halves_to_even():
    x = np.array([0.5, 1.5, -2.5, 300, -np.inf, np.nan])
    assert ops.quant_v2(x, ONE, 0 * ONE).tolist() == [0, 2, -2, 127, -128, 0]


def test_a_row_of_zeros_has_the_scale_zero():
    y, scale = ops.dynamic_quant_ext(np.array([[0, 0], [-254, 100]], "float16"))
    assert (y.tolist(), scale.tolist()) == ([[0, 0], [-127, 50]], [0, 2])


def test_a_packed_scale_may_be_negative():
    scale = np.array([0.25, -3], "float32").view("uint32").astype("uint64")
    assert ops.quant_batch_matmul(INT8S, INT8S, scale).tolist() == [[0.5, -6]] * 2


def test_groups_of_int8_are_scaled_by_column_and_by_row():
    x, weight = np.array([[100], [-2], [3]], "int8"), np.array([[[100, 1]], [[2, 4]]], "int8")
    (y,) = ops.grouped_matmul_v4(
        [x],
        [weight],
        bias=[np.array([[0, 28], [6, 0]], "int32")],
        scale=[np.array([[0.125, 1], [2, 0.5]], "float32")],
        offset=[np.zeros(0, "float32")],
        pre_token_scale=[np.array([1, 10, -1], "float32")],
        group_list=np.array([1, 3]),
        **BY_ROWS,
    )
    assert (y.dtype, y.tolist()) == ("float16", [[1250, 128], [40, -40], [-24, -6]])


@pytest.mark.parametrize("ends", [[1, 1], [1, 3], [3, 2], [-1, 2]])
def test_groups_must_cover_the_rows(ends):
    with pytest.raises(OperatorError, match=r"must be [13], got 2|must not be negative"):
        ops.grouped_matmul_v4([ONES], [np.ones((2, 2, 2))], group_list=np.array(ends), **BY_ROWS)


@pytest.mark.parametrize("start", [-1, 3])
def test_an_update_must_lie_inside_the_cache(start):
    with pytest.raises(OperatorError, match="out of bounds"):
        ops.kv_cache_scatter_update(np.zeros((1, 4)), np.array([start]), np.ones((1, 2)), 1)


@pytest.mark.parametrize("expert", [-1, 3])
def test_tokens_are_counted_only_for_experts_that_exist(expert):
    finished = 2
    assert ops.moe_compute_expert_tokens(np.int32([0, 1, finished]), 2).tolist() == [1, 2]
    with pytest.raises(OperatorError, match="out of bounds"):
        ops.moe_compute_expert_tokens(np.int32([expert]), 2)


def test_experts_must_be_sorted():
    with pytest.raises(OperatorError, match="out of bounds"):
        ops.moe_compute_expert_tokens(np.int32([1, 0, 1, 0]), 2)


def test_each_copy_needs_a_number_of_its_own():
    experts = np.int32([[1], [0]])
    assert ops.moe_init_routing(ONES, np.int32([[0], [1]]), experts, 2)[1].tolist() == [1, 0]
    with pytest.raises(OperatorError, match="out of bounds"):
        ops.moe_init_routing(ONES, np.int32([[0], [0]]), experts, 2)


def test_the_unused_part_of_a_cache_may_hold_anything():
    cache = [np.array([[[2.0], [np.nan], [np.inf]]])]
    assert ops.incre_flash_attention(np.ones((1, 1, 1)), cache, cache, None, [1]).item() == 2
    with pytest.raises(OperatorError, match="out of bounds"):
        ops.incre_flash_attention(np.ones((1, 1, 1)), cache, cache, None, [4])


@pytest.mark.parametrize(
    ("name", "arguments", "options", "culprit"),
    [
        ("quant_batch_matmul", (INT8S, INT8S, np.array([1])), {"dtype": "int8"}, "scale"),
        (
            "weight_quant_batch_matmul",
            (ONES, INT8S, ONES),
            {"transpose_weight": True, "antiquant_group_size": 1},
            "antiquant_group_size",
        ),
        ("grouped_matmul_v4", ([ONES], [ONES]), {"act_type": 1}, "act_type"),
        ("grouped_matmul_v4", ([ONES], [ONES]), {"offset": [ONE]}, "offset"),
        ("ffn_ext", (ONES, ONES, ONES), {"deqScale1": ONE}, "deqScale1"),
        ("prompt_flash_attention", (TOKENS,) * 3, {"deq_scale1": ONE}, "deq_scale1"),
        ("prompt_flash_attention", (*[TOKENS] * 3, INT8S), {"sparse_mode": 2}, "attn_mask"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(name, arguments, options, culprit):
    with pytest.raises(OperatorError, match=f"'{culprit}'"):
        ms[name].infer(*arguments, **options)
