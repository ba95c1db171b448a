"""Operators that compute with elements, against onnxruntime.

ONNX's node cases are of the newest opset and of easy values. These add old versions, other dtypes,
NaN, empty batches and named sizes, which must come out as formulas.
"""

from dataclasses import replace
from math import inf, nan

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import opdialect
from opdialect import DiagnosticError, OperatorError
from opdialect.libraries.onnx.packed import ELEMENTS_AND_BYTES
from tests.peers.onnx.comparison import assert_close, run_here, run_in_onnxruntime, written_back
from tests.peers.onnx.nodes import SIZES, Fed, among, fed, ints, node

operators = opdialect.load("onnx")
f32, u8 = np.float32, np.uint8

MATRIX, ROW, STACK = fed("n", "w"), fed("w"), fed("n", 4, "w")
EDGES = among((-inf, -100, -2.5, -0.5, 0, 1e-3, 0.5, 1.5, 30, 100, inf, nan), "n", "t")
INTS, HALVES = ints("n", "w", dtype="int32"), fed("n", "w", dtype="float16")
BYTES = ints("n", "w", low=0, high=256, dtype="uint8")
DIVISORS = among((-3, 2), "w", dtype="int32")
FOUR, POSITIVE = fed(4), among((0.25, 0.5, 2), 4)
HEADS = (fed("n", 4, "c", 8), fed("n", 2, "h", 8), fed("n", 2, "h", 6))
PACKED_HEADS = (fed("n", "c", 8), fed("n", "c", 4), fed("n", "c", 4))
PAST = fed("n", 1, "h", 4)
ANGLES = (fed(9, 2), fed(9, 2), ints("n", "c", low=0, high=9))
ACTIVATIONS = "Elu HardSigmoid LeakyRelu Relu Selu Sigmoid Softplus Softsign ThresholdedRelu"
ALONG_AN_AXIS = ("Softmax", "LogSoftmax", "Hardmax")


def flags(*dims):
    return among((False, True), *dims, dtype="bool")


def codes(*dims, dtype="uint8"):
    return ints(*dims, low=0, high=6, dtype=dtype)


CASES = [
    node("Div", 11, INTS, DIVISORS),
    node("Pow", 15, INTS, among((0, 2, 3), "w")),
    node("Pow", 15, HALVES, 3),
    node("Mod", 11, INTS, DIVISORS),
    node("Mod", 13, EDGES, fed("t"), fmod=1),
    node("Max", 13, EDGES, fed("t"), fed("n", 1)),
    node("Min", 12, codes("n", "w", dtype="uint64"), codes("w", dtype="uint64")),
    node("Mean", 11, MATRIX, ROW, fed("n", 1)),
    node("Clip", 11, MATRIX, None, f32(0.5)),
    node("Clip", 13, INTS, np.int32(2), np.int32(1)),
    node("Round", 11, EDGES),
    node("CastLike", 15, fed("n", low=-9, high=9), INTS),
    node("IsInf", 11, EDGES, detect_positive=0),
    node("Where", 11, flags("n", 1), INTS, np.int32(7)),
    node("BitShift", 11, BYTES, codes("w"), direction="LEFT"),
    node(
        "BitShift", 11, np.uint64(2**64 - 1), among((63,), "n", dtype="uint64"), direction="RIGHT"
    ),
    node("Celu", 12, EDGES, alpha=2.0),
    node("Gelu", 20, HALVES),
    node("Shrink", 11, INTS, bias=1.5, lambd=1.5),
    node("PRelu", 11, MATRIX, ROW),
    *[node(name, opset, STACK, axis=-2) for name in ALONG_AN_AXIS for opset in (11, 13)],
    node("Dropout", 12, MATRIX, f32(0), True, outputs=2),
    *[node(f"Reduce{kind}", 11, INTS, axes=[-2]) for kind in ("Sum", "Prod", "L2", "SumSquare")],
    *[node(f"Reduce{kind}", 18, STACK, [0, -1], keepdims=0) for kind in ("Min", "LogSumExp")],
    node("ReduceMean", 13, INTS, axes=[1]),
    node("ReduceMax", 18, INTS),
    node("ReduceL1", 18, MATRIX, noop_with_empty_axes=1),
    node("ArgMax", 11, INTS, axis=-1),
    node("ArgMin", 13, INTS, axis=1, keepdims=0, select_last_index=1),
    node("CumSum", 11, INTS, np.int32(-2), exclusive=1, reverse=1),
    node(
        "Gemm", 11, fed("w", "n"), fed("h", "w"), fed("h"), transA=1, transB=1, alpha=0.5, beta=2.0
    ),
    node("LayerNormalization", 17, STACK, ROW, fed(4, 1), axis=1, outputs=3),
    node("LayerNormalization", 17, HALVES, fed("w", dtype="float16")),
    node("RMSNormalization", 23, STACK, ROW),
    node("BatchNormalization", 11, STACK, FOUR, FOUR, FOUR, POSITIVE),
    node("MeanVarianceNormalization", 13, STACK, axes=[1, 2]),
    node("LRN", 11, fed("n", "h", 2, 2), size=3, alpha=0.5),
    node("NegativeLogLikelihoodLoss", 13, STACK, ints("n", "w", low=0), POSITIVE, reduction="none"),
    node("MatMulInteger", 11, BYTES, codes("w", 4), u8(100), codes(4)),
]

# These are not tried on an empty batch, which onnxruntime refuses for many of them.
FILLED_CASES = [
    *[node(name, 11, EDGES) for name in ACTIVATIONS.split()],
    node("ReduceMin", 20, flags("n", "w"), [0]),
    node("CumProd", 26, INTS, 1, exclusive=1),
    node("Det", 11, fed("n", 4, 4)),
    node("Det", 11, among((0, 0, 1), "t", "c", "c")),
    node("Einsum", 12, HEADS[1], fed("n", 2, "w", 8), equation="bhqd,bhkd->bhqk"),
    node("Einsum", 12, STACK, fed(1, "w", 2), fed(2), equation="...ij, ...jK, K -> ...i"),
    node("Einsum", 12, ints("h", "n", "h"), equation="iji->ji"),
    node("InstanceNormalization", 11, STACK, FOUR, FOUR),
    node("GroupNormalization", 21, STACK, FOUR, FOUR, num_groups=2),
    node("BatchNormalization", 15, STACK, FOUR, FOUR, FOUR, POSITIVE, training_mode=1, outputs=3),
    node("LpNormalization", 11, among((0, 0, -2), "t", 2), p=1),
    node("SoftmaxCrossEntropyLoss", 13, fed("t", 3), ints("t", low=-1), ignore_index=-1, outputs=2),
    node("Attention", 23, *HEADS, flags("c", "h"), softcap=2.0),
    node(
        "Attention",
        23,
        *PACKED_HEADS,
        None,
        PAST,
        PAST,
        q_num_heads=2,
        kv_num_heads=1,
        is_causal=1,
        outputs=4,
    ),
    node("Attention", 24, *HEADS, None, None, None, ints("n", low=2, high=7), is_causal=1),
    node("RotaryEmbedding", 23, fed("n", "c", 12), *ANGLES, num_heads=2, rotary_embedding_dim=4),
    node("RotaryEmbedding", 23, fed("n", 2, "c", 4), *ANGLES, interleaved=1),
    node("QuantizeLinear", 11, EDGES, f32(1), np.int8(3)),
    node(
        "QuantizeLinear", 21, fed("n", 7), among((0.001, 0.2), "n", 4), block_size=2, output_dtype=3
    ),
    node("DequantizeLinear", 13, codes(4, "n"), POSITIVE, codes(4), axis=-2),
    node("DynamicQuantizeLinear", 11, MATRIX, outputs=3),
    node(
        "QLinearMatMul",
        11,
        BYTES,
        f32(0.1),
        u8(99),
        codes("w", 4),
        POSITIVE,
        codes(4),
        f32(0.7),
        u8(128),
    ),
    node(
        "QLinearConv",
        11,
        codes("n", 2, "h", 5),
        f32(0.5),
        u8(2),
        codes(4, 2, 3, 3),
        POSITIVE,
        u8([1] * 4),
        f32(0.3),
        u8(9),
        ints(4, dtype="int32"),
    ),
]


@pytest.mark.parametrize("case", CASES + FILLED_CASES, ids=str)
def test_values_and_shapes_agree(case, tmp_path):
    model, module, inputs = case.built(tmp_path)
    expected = run_in_onnxruntime(model, inputs)
    assert_close(run_here(module, inputs), expected, 2e-3 if inputs[0].dtype == "float16" else 1e-5)
    opdialect.run_passes(module, "infer-shapes")
    for result, array in zip(written_back(module).graph.output, expected, strict=True):
        dims = result.type.tensor_type.shape.dim
        assert (
            tuple(eval(dim.dim_param or str(dim.dim_value), {}, SIZES) for dim in dims)
            == array.shape
        )


def emptied(input):
    if not isinstance(input, Fed):
        return input
    return replace(input, dims=tuple(0 if dim == "n" else dim for dim in input.dims))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_an_empty_batch_agrees(case, tmp_path):
    model, module, inputs = replace(case, inputs=tuple(map(emptied, case.inputs))).built(tmp_path)
    assert_close(run_here(module, inputs), run_in_onnxruntime(model, inputs))


@pytest.mark.parametrize("format", ELEMENTS_AND_BYTES)
def test_packed_weights_agree_with_the_reference(format):
    elements, width = ELEMENTS_AND_BYTES[format]
    data = np.random.default_rng(0).integers(0, 256, 40 * width, "uint8")
    attributes = {"format": format, "shape": (20, 2 * elements)}
    reference = ReferenceEvaluator(
        onnx.helper.make_node("DequantizePacked", ["x"], ["y"], **attributes)
    )
    with np.errstate(all="ignore"):
        (expected,) = reference.run(None, {"x": data})
        found = operators["DequantizePacked"](data, **attributes)
    np.testing.assert_array_equal(found, expected)


def test_dropout_in_training_keeps_a_share_and_scales_it():
    y, mask = operators["Dropout"](np.ones(9000, f32), np.array(0.75, f32), True, seed=1)
    assert mask.mean() == pytest.approx(0.25, abs=0.02)
    assert np.array_equal(y, mask * f32(4))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: operators["Det"](x),
        lambda x: operators["CumProd"](x, -1),
        lambda x: operators["Einsum"]([x, x], "abii,abij->j"),
        lambda x: operators["Attention"](x, x, x, np.tri(3, k=-1, dtype=bool))[0],
    ],
    ids=["Det", "CumProd", "Einsum", "Attention with a row that sees nothing"],
)
def test_gradients_agree_with_differences(function):
    x, step = np.random.default_rng(0).normal(size=(2, 1, 2, 3, 3))
    (slope,) = opdialect.grad(lambda x: function(x).sum())(x)
    rise = function(x + step * 1e-6).sum() - function(x - step * 1e-6).sum()
    assert (slope * step).sum() == pytest.approx(rise / 2e-6, rel=1e-6)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("Einsum", 12, MATRIX, equation="ij->k"), "one that no input has"),
        (node("Einsum", 12, MATRIX, equation="ijk"), "does not fit the shape"),
        (node("Gemm", 13, STACK, fed("w", 2)), "'A' must have rank 2"),
        (node("BitCast", 26, MATRIX, to=onnx.TensorProto.INT64), "as wide as float32"),
        (node("Attention", 23, *PACKED_HEADS), "'q_num_heads' must be given"),
        (node("BatchNormalization", 11, STACK, *[FOUR] * 4, outputs=5), "needs opset 14"),
        (
            node("DequantizePacked", 29, codes(66), format="gguf:iq2_xxs", shape=[256]),
            "not supported",
        ),
    ],
    ids=str,
)
def test_a_mistake_is_refused(case, message, tmp_path):
    with pytest.raises((DiagnosticError, OperatorError), match=message):
        _, module, inputs = case.built(tmp_path)
        run_here(module, inputs)
