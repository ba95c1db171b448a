"""What the comparisons with PyTorch leave out of the network layers: edges, effects and errors."""

import ml_dtypes  # noqa: F401  Makes "bfloat16" a name that NumPy knows.
import numpy as np
import pytest

import opdialect
from opdialect import OperatorError, TensorSpec

ms = opdialect.load("ms")
ops = ms.stubs()


def floats(*shape, dtype="float64"):
    return np.random.default_rng(len(shape) + sum(shape)).standard_normal(shape).astype(dtype)


IMAGE, FILTERS, TOKENS = floats(1, 2, 4, 4), floats(2, 2, 3, 3), floats(1, 3, 8)
PAIR, MATRIX = floats(2), floats(2, 2)


@pytest.mark.parametrize(
    ("name", "arguments", "keywords", "message"),
    [
        ("mm_ext", (floats(3, 1), floats(3, 3)), {}, "cannot be multiplied by 'mat2'"),
        ("mv", (MATRIX, PAIR.astype("float32")), {}, "'vec' must have dtype float64"),
        ("addmm", (floats(3), MATRIX, MATRIX), {}, "'input' must broadcast"),
        ("matrix_inverse_ext", (np.ones((2, 2)),), {}, "singular"),
        ("conv2d_ext", (IMAGE, FILTERS), {"groups": 2}, "must have 4 channels"),
        ("conv2d_ext", (IMAGE, FILTERS), {"dilation": 2}, "spans 5 does not fit"),
        ("conv2d_ext", (IMAGE, FILTERS), {"stride": (1, 1, 1)}, "'stride' must have 1 or 2"),
        ("conv2d_padding", (IMAGE, FILTERS), {"stride": 2, "padding": "same"}, "must be 1"),
        ("conv_transpose2d", (IMAGE, FILTERS), {"output_padding": 1}, "'output_padding'"),
        ("convolution_grad", (IMAGE, IMAGE, FILTERS), {}, "'dout' must have shape"),
        ("avg_pool2d", (IMAGE, 2, 2, 2), {}, "at most half"),
        ("max_unpool2d_ext", (IMAGE, np.full(IMAGE.shape, 64), 2), {}, "'indices' holds an index"),
        ("reflection_pad_2d", (IMAGE, (4, 0, 0, 0)), {}, "less than the size 4"),
        ("upsample_nearest2d", (IMAGE,), {}, "either 'output_size' or 'scales'"),
        ("batch_norm_ext", (IMAGE, PAIR, PAIR), {}, "'running_mean' is needed"),
        ("group_norm", (IMAGE, 3), {}, "must divide"),
        ("nllloss", (MATRIX, np.array([0, -1]), PAIR), {}, "the label -1"),
        ("binary_cross_entropy", (np.array([1.5]), np.ones(1)), {}, "probabilities"),
        ("flash_attention_score", (TOKENS,) * 3, {"head_num": 3}, "'head_num'"),
    ],
)
def test_refusals(name, arguments, keywords, message):
    with pytest.raises(OperatorError, match=message):
        getattr(ops, name)(*arguments, **keywords)


def test_a_named_batch_survives_a_layer():
    images, filters = TensorSpec(("n", 3, 32, 32), "float32"), TensorSpec((8, 3, 3, 3), "float32")
    (features,) = ms["conv2d_ext"].infer(images, filters, stride=2, padding=1)
    assert ms["max_pool_with_indices"].infer(features, 2)[0].shape == ("n", 8, 8, 8)


def test_a_beta_of_zero_does_not_read_the_input():
    result = ops.addmm(np.full((2, 2), np.nan), MATRIX, MATRIX, beta=0)
    np.testing.assert_allclose(result, MATRIX @ MATRIX)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_summed_in_float32(dtype):
    ones = ops.ones((4096,), dtype)
    assert float(ops.dot(ones, ones)) == 4096
    assert float(ops.avg_pool1d(ones[None], 4096)[0, 0]) == 1
    assert float(ops.mse_loss_ext(ones, ones - ones, "sum")) == 4096


def test_running_statistics_change_only_in_training():
    x, mean, variance = np.array([[1.0], [3.0]]), np.zeros(1), np.ones(1)
    ops.batch_norm_ext(x, np.ones(1), np.zeros(1), mean, variance)
    assert (mean[0], variance[0]) == (0, 1)
    ops.batch_norm_ext(x, np.ones(1), np.zeros(1), mean, variance, True, 0.5)
    assert (mean[0], variance[0]) == (1, 1.5)


def test_a_maximum_is_never_found_in_the_padding():
    maxima, indices = ops.max_pool_with_indices(np.full((1, 1, 2, 2), -np.inf), 2, 2, 1)
    assert (maxima == -np.inf).all()
    assert indices.ravel().tolist() == [0, 1, 2, 3]


def test_nan_wins_a_window():
    maxima, indices = ops.max_pool_with_indices(np.array([[[[1, 9], [np.nan, 2]]]]), 2)
    assert np.isnan(maxima.item())
    assert indices.item() == 2


def test_an_infinity_spreads_only_to_its_neighbours():
    resized = ops.upsample_linear1d(np.array([[[np.inf, 1, 2, 3]]]), (7,), None, True)
    assert resized.ravel().tolist() == [np.inf, np.inf, 1, 1.5, 2, 2.5, 3]


def test_an_empty_batch_can_be_resized_and_differentiated():
    gradient = opdialect.grad(lambda x: ops.sum_ext(ops.upsample_nearest1d(x, (5,))), (0,))
    assert gradient(np.zeros((0, 2, 3)))[0].shape == (0, 2, 3)


def test_packed_sequences_attend_only_to_themselves():
    query, key, value = floats(5, 2, 4), floats(7, 1, 4), floats(7, 1, 4) + 1
    options = {"head_num": 2, "sparse_mode": 3}
    ends = {"actual_seq_qlen": (2, 5), "actual_seq_kvlen": (4, 7)}
    packed = ops.flash_attention_score(query, key, value, input_layout="TND", **ends, **options)
    for queries, keys in (np.s_[:2, :4], np.s_[2:, 4:]):
        tokens = query[None, queries], key[None, keys], value[None, keys]
        alone = ops.flash_attention_score(*tokens, input_layout="BSND", **options)
        np.testing.assert_allclose(packed[3][queries], alone[3][0])
    rows = (tokens.reshape(len(tokens), -1) for tokens in (query, key, value))
    fused = ops.flash_attention_score(*rows, input_layout="TH", **ends, **options)
    for at in (0, 1, 3):
        np.testing.assert_allclose(fused[at], packed[at].reshape(5, -1))


def test_attention_dropout_and_its_gradient():
    zeros, value = np.zeros((1, 1, 8, 1)), np.arange(8.0).reshape(1, 1, 8, 1)
    bits = np.full((1, 1, 8, 1), 0b110, np.uint8)

    def total(value):
        options = {"head_num": 1, "keep_prob": 0.25, "input_layout": "BNSD"}
        return ops.sum_ext(ops.flash_attention_score(zeros, zeros, value, None, bits, **options)[3])

    result, (gradient,) = opdialect.value_and_grad(total, (0,))(value)
    assert result == 4 * (1 + 2)
    assert gradient.ravel().tolist() == [0, 4, 4, 0, 0, 0, 0, 0]
