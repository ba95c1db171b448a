"""A fused operator for inference becomes GE's own, and not the nodes of its body."""

import pytest

import opdialect
from opdialect import TensorSpec

ms = opdialect.load("ms").operators


def of(dtype):
    return lambda *shape: TensorSpec(shape, dtype)


half, single, int8, int32 = map(of, ("float16", "float32", "int8", "int32"))

CALLS = {
    "AscendQuantV2": (ms.quant_v2, [half(2, 4), half(4), half(4)]),
    "DynamicQuant": (ms.dynamic_quant_ext, [half(2, 4)]),
    "GroupedMatmul": (ms.grouped_matmul, [[half(2, 4), half(3, 4)], [half(4, 5), half(4, 6)]]),
    "IncreFlashAttention": (
        ms.incre_flash_attention,
        [half(1, 1, 4), [half(1, 3, 4)], [half(1, 3, 4)]],
    ),
    "MoeComputeExpertTokens": (ms.moe_compute_expert_tokens, [int32(4), 2]),
    "MoeFinalizeRouting": (
        ms.moe_finalize_routing,
        [half(4, 3), half(2, 3), None, half(5, 3), half(2, 2), int32(4), int32(2, 2)],
    ),
    "MoeGatingTopKSoftmax": (ms.moe_gating_top_k_softmax, [half(2, 4), None, 2]),
    "MoeInitRouting": (ms.moe_init_routing, [half(2, 3), int32(2, 2), int32(2, 2), 2]),
    "PromptFlashAttention": (ms.prompt_flash_attention, [half(1, 2, 4)] * 3),
    "QuantBatchMatmulV3": (ms.quant_batch_matmul, [int8(2, 3), int8(3, 4), single(4)]),
    "WeightQuantBatchMatmulV2": (ms.weight_quant_batch_matmul, [half(2, 3), int8(3, 4), half(4)]),
}


@pytest.mark.parametrize("ge_type", CALLS)
def test_it_is_one_node(ge_type):
    operator, specs = CALLS[ge_type]
    module = opdialect.trace(lambda *arguments: operator(*arguments), *specs, name="main")
    opdialect.run_passes(module, "lower-ge")
    assert str(module).count(f'"{ge_type}"') == 1
    assert ge_type.encode() in opdialect.emit(module, "air")
