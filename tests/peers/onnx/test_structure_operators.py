"""Operators that move, window or sample elements, against onnxruntime.

ONNX's node cases are of the newest opset and of fixed sizes. These add old versions, other dtypes,
empty tensors and named sizes, which must come out as formulas.
"""

from itertools import product

import numpy as np
import onnx
import pytest

import opdialect
from opdialect import DiagnosticError, OperatorError
from tests.peers.onnx.comparison import (
    assert_close,
    open_sizes,
    run_here,
    run_in_onnxruntime,
    written_back,
)
from tests.peers.onnx.nodes import SIZES, fed, floats, ints, node

IMAGE, LINE = fed("n", 4, "h", "w"), fed("n", 4, "w")
MATRIX, EMPTY = fed("h", "w"), fed(2, 0, 3)
LENGTHS = np.int32([7, 3])
REGIONS = np.float32([[0, 1, 8, 6], [-4, -3, 3, 12], [2.2, 2.6, 2.4, 2.9], [0, 0, 20, 14]])


def weights(*shape):
    return np.random.default_rng(1).uniform(-1, 1, shape).astype("float32")


def recurrent(op_type, opset, sides, *rest, **attributes):
    width = {"RNN": 4, "GRU": 12, "LSTM": 16}[op_type]
    given = (
        fed("h", "n", 3),
        weights(sides, width, 3),
        fed(sides, width, 4),
        fed(sides, 2 * width),
    )
    outputs = 3 if op_type == "LSTM" else 2
    return node(op_type, opset, *given, *rest, outputs=outputs, hidden_size=4, **attributes)


LAYOUT = [
    node("Expand", 11, fed("n", 1, 3), [2, 1, 4, 1]),
    node("Expand", 13, ints(1, 3, dtype="bool"), [0, 1]),
    node("Squeeze", 11, fed("n", 1, "w", 1), axes=[-1, 1]),
    node("Squeeze", 13, fed(1, 0, 1)),
    node("Flatten", 11, IMAGE, axis=-1),
    node("Flatten", 13, EMPTY, axis=3),
    node("Size", 11, IMAGE),
    node("Tile", 11, ints("n", "w", dtype="int8"), [3, 0]),
    node("Trilu", 14, ints("n", "h", "w"), -2, upper=0),
    node("DepthToSpace", 11, IMAGE, blocksize=2, mode="CRD"),
    node("SpaceToDepth", 11, fed("n", "c", 6, "w"), blocksize=2),
    node("Pad", 11, ints("h", "w", dtype="int32"), [1, -2, -1, 3], np.int32(5)),
    node("Pad", 13, EMPTY, [0, 1, 0, 0, 1, 2], np.float32(2)),
    node("Pad", 13, MATRIX, [3, -2, -1, 4], mode="reflect"),
    node("Pad", 18, MATRIX, [12, -3], None, [-1], mode="edge"),
    node("Pad", 19, MATRIX, [2, 4, 3, 1], mode="wrap"),
    node("CenterCropPad", 18, MATRIX, [10, 3]),
    node("Range", 11, np.int32(7), np.int32(-3), np.int32(-4)),
    node("Range", 11, 5.0, 1.0, 0.5),
    node("Range", 11, *floats(0.5, 3, 0.75)),
    node("EyeLike", 11, MATRIX, k=-2, dtype=onnx.TensorProto.INT32),
]
INDEXING = [
    node("GatherElements", 11, MATRIX, ints("c", "w", dtype="int32"), axis=-2),
    node("GatherND", 11, IMAGE, ints("c", 2, low=-2, high=2)),
    node("GatherND", 13, IMAGE, ints("n", 4, "c", 1), batch_dims=2),
    node("GatherND", 13, MATRIX, ints(0, 1)),
    node("ScatterND", 11, MATRIX, [[-1], [2]], fed(2, "w")),
    node("ScatterND", 13, MATRIX, ints(0, 2), fed(0)),
    *[
        node("ScatterND", 18, MATRIX, ints("t", 2), fed("t"), reduction=reduction)
        for reduction in ("add", "mul", "max", "min")
    ],
    node("ScatterElements", 11, MATRIX, [[-1, 2]], fed(1, 2), axis=-1),
    node("ScatterElements", 18, ints("c", "w"), ints("h", "w"), ints("h", "w"), reduction="min"),
    node("TopK", 11, ints("h", "w"), [4], outputs=2, axis=-2, largest=0),
    node("OneHot", 11, ints("h", "w", low=-6, high=6), 4, floats(2, 3), axis=-2),
    node("ReverseSequence", 11, fed("n", "h", 2), [7, 3], batch_axis=0, time_axis=1),
    node("NonZero", 11, ints("h", "w"), has_formulas=False),
    node("NonZero", 13, EMPTY, has_formulas=False),
    node("Compress", 11, MATRIX, ints(5, dtype="bool"), axis=-1, has_formulas=False),
    node("Unique", 11, ints("h", "w"), outputs=4, sorted=0, has_formulas=False),
    node("Unique", 11, ints(2, "t", low=1), outputs=4, sorted=0, axis=-1, has_formulas=False),
]
WINDOWS = [
    node("Conv", 11, LINE, fed(6, 2, 3), fed(6), group=2, pads=[4, 0], dilations=[2]),
    node("Conv", 11, IMAGE, fed(2, 4, 2, 4), auto_pad="SAME_LOWER", strides=[2, 3]),
    node("Conv", 22, fed(0, 1, 3, 4, 5), fed(2, 1, 2, 2, 2), auto_pad="VALID"),
    node("ConvTranspose", 11, LINE, fed(4, 1, 3), fed(4), group=4, strides=[2], pads=[1, 0]),
    node("ConvTranspose", 11, LINE, fed(4, 2, 3), strides=[3], output_padding=[2], dilations=[2]),
    node("ConvTranspose", 11, IMAGE, fed(4, 2, 3, 4), strides=[2, 2], auto_pad="SAME_LOWER"),
    node("ConvTranspose", 11, LINE, fed(4, 2, 1), strides=[3], auto_pad="SAME_UPPER"),
    node("ConvTranspose", 11, fed("n", 4, 5), fed(4, 2, 4), strides=[2], output_shape=[9]),
    node(
        "Col2Im",
        18,
        fed("n", 8, 12),
        [5, 4],
        [2, 2],
        pads=[1, 0, 2, 1],
        strides=[2, 1],
        dilations=[2, 1],
    ),
    node(
        "DeformConv",
        19,
        fed("n", 4, 5, 6),
        fed(2, 2, 2, 2),
        fed("n", 16, 3, 5, low=-3, high=3),
        fed(2),
        fed("n", 8, 3, 5),
        group=2,
        offset_group=2,
        strides=[2, 1],
        pads=[1, 0, 0, 0],
    ),
    node("MaxPool", 11, IMAGE, kernel_shape=[3, 2], strides=[2, 4], ceil_mode=1, pads=[1, 0, 0, 1]),
    node(
        "MaxPool",
        12,
        ints("n", 2, "h", "w", dtype="int8"),
        outputs=2,
        kernel_shape=[2, 3],
        pads=[1, 1, 1, 1],
    ),
    node("MaxPool", 12, IMAGE, outputs=2, kernel_shape=[2, 2], dilations=[2, 3], storage_order=1),
    node("AveragePool", 11, LINE, kernel_shape=[4], strides=[3], auto_pad="SAME_UPPER"),
    node(
        "AveragePool",
        19,
        IMAGE,
        kernel_shape=[3, 4],
        strides=[3, 3],
        pads=[1, 1, 0, 1],
        ceil_mode=1,
        count_include_pad=1,
    ),
    node("LpPool", 11, IMAGE, kernel_shape=[2, 3], p=3, pads=[1, 0, 0, 2]),
    node("MaxUnpool", 11, fed(1, 1, 3), [[[1, 2, 5]]], kernel_shape=[2], strides=[2]),
    node("GlobalAveragePool", 11, fed("n", "c", "h", dtype="float16")),
    node("GlobalMaxPool", 11, IMAGE),
    node("GlobalLpPool", 11, IMAGE, p=3),
]
SAMPLING = [
    *[
        node(
            "Resize",
            13,
            IMAGE,
            None,
            floats(1, 1, 2, 0.75),
            mode=mode,
            coordinate_transformation_mode=how,
        )
        for mode, how in product(
            ("nearest", "linear", "cubic"), ("half_pixel", "align_corners", "asymmetric")
        )
    ],
    node(
        "Resize",
        11,
        IMAGE,
        floats(),
        floats(),
        [2, 4, 1, 15],
        mode="linear",
        coordinate_transformation_mode="pytorch_half_pixel",
    ),
    node(
        "Resize",
        11,
        MATRIX,
        floats(),
        floats(3, 0.5),
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        nearest_mode="floor",
    ),
    node("Resize", 13, ints("w", "w", dtype="int32"), None, floats(0.7, 0.6), has_formulas=False),
    node(
        "Resize",
        18,
        IMAGE,
        None,
        None,
        [3, 4],
        axes=[2, 3],
        mode="linear",
        antialias=1,
        exclude_outside=1,
    ),
    node(
        "Resize",
        13,
        MATRIX,
        floats(0.1, -0.2, 1.3, 0.8),
        None,
        [4, 5],
        mode="linear",
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=9.0,
    ),
    node("Upsample", 9, IMAGE, floats(1, 1, 2, 3)),
    *[
        node(
            "GridSample",
            16,
            IMAGE,
            fed("n", "c", 5, 2, low=-3, high=3),
            mode=mode,
            padding_mode=padding,
            align_corners=align,
        )
        for mode, padding, align in product(
            ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection"), (0, 1)
        )
    ],
    node("AffineGrid", 20, fed(2, 3, 4), [2, 1, 3, 2, 4]),
    node("RoiAlign", 11, IMAGE, REGIONS, [0, 1, 1, 0], output_height=2, output_width=3),
    node(
        "RoiAlign",
        16,
        IMAGE,
        REGIONS,
        [0, 1, 1, 0],
        mode="max",
        sampling_ratio=2,
        spatial_scale=0.5,
    ),
    node("RoiAlign", 16, IMAGE, fed(0, 4), ints(0)),
    node("MaxRoiPool", 11, IMAGE, np.insert(REGIONS, 0, [0, 1, 1, 0], 1), pooled_shape=[2, 3]),
    node(
        "NonMaxSuppression",
        11,
        fed("n", "t", 4),
        fed("n", "c", "t"),
        [2**62],
        floats(0.2),
        floats(-0.3),
        has_formulas=False,
    ),
    node(
        "NonMaxSuppression",
        11,
        fed("n", "t", 4, low=0),
        fed("n", "c", "t"),
        [3],
        center_point_box=1,
        has_formulas=False,
    ),
    node("NonMaxSuppression", 11, fed(1, 0, 4), fed(1, 2, 0), [3], has_formulas=False),
]
SEQUENCES = [
    recurrent("RNN", 11, 2, LENGTHS, fed(2, "n", 4), direction="bidirectional"),
    recurrent(
        "RNN", 14, 1, activations=["ScaledTanh"], activation_alpha=[2.0], activation_beta=[0.5]
    ),
    recurrent("GRU", 11, 1, LENGTHS, direction="reverse", linear_before_reset=1),
    recurrent(
        "GRU",
        14,
        1,
        clip=0.5,
        activations=["HardSigmoid", "LeakyRelu"],
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
    ),
    recurrent(
        "LSTM",
        11,
        2,
        LENGTHS,
        fed(2, "n", 4),
        fed(2, "n", 4),
        fed(2, 12),
        direction="bidirectional",
    ),
    recurrent(
        "LSTM", 14, 1, clip=0.4, input_forget=1, activations=["Sigmoid", "Softsign", "Softplus"]
    ),
    node("DFT", 17, fed("n", "h", "w", 1), 9, onesided=1),
    node("DFT", 20, fed("n", "h", "w", 2), 6, -2, inverse=1),
    node("STFT", 17, fed("n", "t", 1), 5, fed(12)),
    node("STFT", 17, fed(1, "t", 2), 3, None, 8, onesided=0),
    node("BlackmanWindow", 17, 9, periodic=0, output_datatype=onnx.TensorProto.DOUBLE),
    node("MelWeightMatrix", 17, 20, 400, 16000, *floats(20, 7600)),
    node(
        "TfIdfVectorizer",
        11,
        ints("n", "t"),
        mode="TFIDF",
        min_gram_length=1,
        max_gram_length=2,
        max_skip_count=2,
        ngram_counts=[0, 2],
        ngram_indexes=[0, 1, 2, 3],
        pool_int64s=[1, 2, 0, 1, 2, 2],
        weights=[1.0, 2.0, 3.0, 4.0],
    ),
]


@pytest.mark.parametrize("case", [*LAYOUT, *INDEXING, *WINDOWS, *SAMPLING, *SEQUENCES], ids=str)
def test_values_and_sizes(case, tmp_path):
    model, module, inputs = case.built(tmp_path)
    assert_close(run_here(module, inputs), run_in_onnxruntime(model, inputs), 1e-3)
    opdialect.run_passes(module, "infer-shapes")
    inferred = written_back(module)
    lacking = open_sizes(inferred, inputs)
    if case.has_formulas:
        assert not lacking
        for result in inferred.graph.output:
            for dim in result.type.tensor_type.shape.dim:
                assert eval(dim.dim_param or "0", {}, SIZES) >= 0, "a size has a name of its own"


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("Squeeze", 13, fed(2, 3), [0]), "must name sizes of 1"),
        (node("Pad", 13, MATRIX, [1, 1]), "'pads' must have 4 values"),
        (node("Pad", 13, EMPTY, [0, 1, 0, 0, 0, 0], mode="edge"), "needs an element"),
        (node("Range", 11, 0, 4, 0), "'delta' must not be 0"),
        (node("GatherND", 13, MATRIX, [[7, 0]]), "7"),
        (node("Conv", 11, fed(1, 1, 2), fed(1, 1, 3)), "does not fit"),
        (node("Resize", 13, MATRIX, None, floats(1, 2), [3, 3]), "either 'scales' or 'sizes'"),
        (recurrent("RNN", 14, 1, activations=["Swish"]), "no activation"),
    ],
    ids=str,
)
def test_a_mistake_is_refused(case, message, tmp_path):
    with pytest.raises((DiagnosticError, OperatorError), match=message):
        _, module, inputs = case.built(tmp_path)
        run_here(module, inputs)


@pytest.mark.parametrize(
    ("case", "mean", "deviation"),
    [
        (node("RandomNormal", 11, shape=[9000], mean=3.0, scale=2.0), 3, 2),
        (node("RandomNormalLike", 11, ints(9000), dtype=onnx.TensorProto.DOUBLE), 0, 1),
        (node("RandomUniform", 11, shape=[9000], low=2.0, high=5.0, seed=1.0), 3.5, 0.87),
        (node("RandomUniformLike", 11, fed(9000, dtype="float16")), 0.5, 0.29),
        (node("Bernoulli", 15, fed(9000, low=0.2, high=0.2)), 0.2, 0.4),
        (node("Multinomial", 11, np.log(floats([1, 9])), sample_size=9000), 0.9, 0.3),
    ],
    ids=str,
)
def test_only_a_seed_repeats_a_draw(case, mean, deviation, tmp_path):
    _, module, inputs = case.built(tmp_path)
    (first,), (second,) = run_here(module, inputs), run_here(module, inputs)
    assert np.array_equal(first, second) == ("seed" in case.attributes)
    # Nine standard errors of the mean, so chance does not fail it.
    found = first.astype("float64")
    assert (found.mean(), found.std()) == pytest.approx((mean, deviation), abs=deviation / 10)
