"""Overloads that no sample of `op_db` reaches, caught from PyTorch's own layers."""

import numpy as np
import pytest
import torch
from torch import nn

from opdialect import TensorSpec
from tests.peers.torch.aten.agreement import ATEN, check
from tests.peers.torch.aten.op_db import Recorder, answered


def check_calls(overload, function, *arguments, **keywords):
    with torch.inference_mode():
        with Recorder() as recorder:
            function(*arguments, **keywords)
        (given,) = [given for name, given in recorder.calls if name == overload]
        check(answered(overload, given, False))


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "options", [{}, {"num_layers": 2, "bidirectional": True, "batch_first": True, "bias": False}]
)
@pytest.mark.parametrize(
    ("overload", "layer", "own"),
    [
        ("lstm.input", nn.LSTM, {}),
        ("lstm.input", nn.LSTM, {"proj_size": 2}),
        ("gru.input", nn.GRU, {}),
        ("rnn_tanh.input", nn.RNN, {}),
        ("rnn_relu.input", nn.RNN, {"nonlinearity": "relu"}),
    ],
)
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_recurrent_layers(overload, layer, own, options):
    check_calls(overload, layer(3, 4, **own, **options), torch.randn(5, 2, 3))


@pytest.mark.parametrize(
    ("overload", "cell"),
    [("lstm_cell", nn.LSTMCell), ("gru_cell", nn.GRUCell), ("rnn_tanh_cell", nn.RNNCell)],
)
def test_recurrent_cells(overload, cell):
    check_calls(f"{overload}.default", cell(3, 4), torch.randn(2, 3))


MASKS = [
    (None, None),
    (torch.ones(5, 5, dtype=torch.bool).triu(1), 0),
    (torch.arange(5) >= torch.tensor([[3], [5]]), 1),
]


@pytest.mark.parametrize(("mask", "mask_type"), MASKS)
@pytest.mark.parametrize("flag", [False, True])
def test_fused_attention_layers(mask, mask_type, flag):
    x = torch.randn(2, 5, 8)
    projections = [torch.randn(shape) / 3 for shape in ((24, 8), 24, (8, 8), 8)]
    attention = x, x, x, 8, 2, *projections, mask, True, flag, mask_type
    check_calls(
        "_native_multi_head_attention.default", torch._native_multi_head_attention, *attention
    )
    weights = [torch.randn(shape) / 3 for shape in (8, 8, 8, 8, (6, 8), 6, (8, 6), 8)]
    layer = x, 8, 2, *projections, flag, flag, 1e-5, *weights, mask, mask_type
    check_calls(
        "_transformer_encoder_layer_fwd.default", torch._transformer_encoder_layer_fwd, *layer
    )


@pytest.mark.parametrize("length", [0, 1, 6])
@pytest.mark.parametrize("name", ["hann_window", "hamming_window"])
def test_windows(name, length):
    check_calls(f"{name}.default", getattr(torch, name), length)
    check_calls(f"{name}.periodic", getattr(torch, name), length, False)


def test_grouped_products():
    ends = torch.tensor([2, 2, 7], dtype=torch.int32)
    check_calls(
        "_grouped_mm.default", torch._grouped_mm, torch.randn(7, 4), torch.randn(3, 4, 8), ends
    )


def test_dropout_keeps_its_share_and_the_mean():
    ones = np.ones(20_000, np.float32)
    (output, is_kept), (other, _) = (ATEN["native_dropout"](ones, 0.25, True) for _ in range(2))
    assert is_kept.mean() == pytest.approx(0.75, abs=0.02)
    np.testing.assert_allclose(output, is_kept / 0.75, 1e-6)
    assert not np.array_equal(output, other)


@pytest.mark.parametrize(
    ("overload", "arguments", "shape"),
    [
        ("upsample_nearest2d.vec", (None, (2.0, 0.5)), ("b", 4, "2*h", "w//2")),
        ("upsample_bilinear2d.vec", (None, False, (2.0, 2.0)), ("b", 4, "2*h", "2*w")),
        ("pixel_shuffle", (2,), ("b", 1, "2*h", "2*w")),
        ("cumprod", (2,), ("b", 4, "h", "w")),
        ("var.dim", ((1,),), ("b", "h", "w")),
        ("adaptive_max_pool2d", ((2, 3),), ("b", 4, 2, 3)),
        ("fft_rfft", (), ("b", 4, "h", "w//2+1")),
        ("unfold", (2, 3, 1), ("b", 4, "h-2", "w", 3)),
    ],
)
def test_named_sizes_stay_formulas(overload, arguments, shape):
    images = TensorSpec(("b", 4, "h", "w"), "float32")
    assert ATEN[overload].infer(images, *arguments)[0].shape == TensorSpec(shape, "float32").shape
