"""The rules of Ascend's fused operators, against the wheel's inference. A CPU cannot run them.

Four are missing. The wheel has no class for `add_rmsnorm_quant_v2`, its two `gmm` gradients have no
inference, and it keeps `kv_cache_scatter_update` in the graph for its write.
"""

from inspect import signature

import mindspore
import numpy as np
import pytest
from mindspore.ops.auto_generate import gen_ops_prim

import opdialect
from opdialect.model.nests import flatten, map_leaves

ms = opdialect.load("ms")


def half(*shape):
    return np.zeros(shape, "float16")


def single(*shape):
    return np.zeros(shape, "float32")


def int8(*shape):
    return np.zeros(shape, "int8")


def int32(*shape):
    return np.zeros(shape, "int32")


X, STACK, ENDS = (half(6, 4),), (half(3, 4, 5),), np.array([1, 1, 6])
BY_ROWS, BY_INNER = {"split_item": 3, "group_type": 0}, {"split_item": 3, "group_type": 2}
HEADS = {"num_heads": 4, "num_key_value_heads": 2}
PROMPT = half(2, 5, 64), half(2, 7, 32), half(2, 7, 32)
STEP = half(2, 1, 64), (half(2, 16, 32),), (half(2, 16, 32),)
PAGES = {"block_table": int32(2, 3), "actual_seq_lengths": np.array([9, 40]), "block_size": 16}

CALLS = [
    ("quant_v2", (half(2, 3), half(3), half(3)), {}),
    ("dynamic_quant_ext", (half(2, 3, 4), half(4)), {}),
    ("quant_batch_matmul", (int8(2, 1, 3, 4), int8(5, 4, 6), single(6)), {}),
    (
        "quant_batch_matmul",
        (int8(4, 3), int8(6, 4), single(1)),
        {"transpose_x1": True, "transpose_x2": True, "dtype": "int8"},
    ),
    ("weight_quant_batch_matmul", (half(3, 4), int8(6, 4), half(6)), {"transpose_weight": True}),
    ("weight_quant_batch_matmul", (half(3, 4), int8(4, 6), half(6), None, single(6)), {}),
    ("moe_gating_top_k_softmax", (half(2, 3, 8), None, 2), {}),
    ("moe_init_routing", (half(5, 4), int32(5, 2), int32(5, 2), 3), {}),
    ("moe_init_routing", (half(5, 4), int32(5, 2), int32(5, 2), 9), {}),
    ("moe_compute_expert_tokens", (int32(7), 3), {}),
    (
        "moe_finalize_routing",
        (half(6, 4), half(3, 4), None, half(5, 4), half(3, 2), int32(6), int32(3, 2)),
        {},
    ),
    ("grouped_matmul", ((half(2, 3, 4), half(1, 2)), (half(4, 5), half(2, 6))), {}),
    ("grouped_matmul", (X, STACK), {"group_list": ENDS, **BY_ROWS}),
    ("grouped_matmul", ((half(4, 6),), (half(6, 5),)), {"group_list": ENDS, **BY_INNER}),
    ("grouped_matmul_v2", (X, STACK), {"group_list": (1, 1, 6), **BY_ROWS}),
    ("grouped_matmul_v4", (X, STACK), {"group_list": ENDS, **BY_ROWS}),
    (
        "grouped_matmul_v4",
        ((int8(6, 4),), (int8(3, 4, 5),)),
        {"scale": (single(3, 5),), "group_list": ENDS, **BY_ROWS},
    ),
    ("ffn_ext", (half(2, 3, 4), half(4, 8), half(8, 4)), {}),
    ("prompt_flash_attention", PROMPT, HEADS),
    ("prompt_flash_attention", PROMPT, {"quant_scale2": single(1), **HEADS}),
    ("prompt_flash_attention", [half(2, 1, 5, 16)] * 3, {"input_layout": "BNSD"}),
    ("incre_flash_attention", STEP, HEADS),
    ("incre_flash_attention", STEP, {"quant_scale2": single(1), **HEADS}),
    ("incre_flash_attention", STEP, {**PAGES, **HEADS}),
    (
        "incre_flash_attention",
        (half(2, 4, 1, 16), (half(2, 2, 7, 16),), (half(2, 2, 7, 16),)),
        {"input_layout": "BNSD", **HEADS},
    ),
]


def for_the_wheel(value):
    if isinstance(value, np.ndarray):
        return mindspore.Tensor(value)
    return mindspore.int8 if value == "int8" else value


def wheels_types(name, values, keywords):
    """Only the types leave the graph, so the call is gone before anything looks for a kernel."""
    names = [argument.name for argument in ms[name].arguments]
    given = dict(zip(names, values, strict=False)) | keywords
    given = {key: map_leaves(for_the_wheel, value) for key, value in given.items()}
    cls = getattr(gen_ops_prim, ms[name].definition.class_name)
    primitive = cls(**{key: given.pop(key) for key in signature(cls).parameters if key in given})
    call = signature(primitive.__call__).bind(**given)
    call.apply_defaults()

    @mindspore.jit
    def types(*inputs):
        results = primitive(*inputs)
        results = results if isinstance(results, (tuple, list)) else (results,)
        return [(result.shape, result.dtype) for result in results]

    return [(shape, str(dtype).lower()) for shape, dtype in types(*call.args)]


@pytest.mark.parametrize(("name", "values", "keywords"), CALLS, ids=[call[0] for call in CALLS])
def test_the_rule_gives_the_wheels_types(name, values, keywords):
    ours = [(spec.shape, str(spec.dtype)) for spec in flatten(ms[name].infer(*values, **keywords))]
    assert ours == wheels_types(name, values, keywords)
