"""A lowered graph computes what the stubs compute."""

import numpy as np
import pytest
from xdsl.dialects import func

import opdialect
from opdialect import TensorSpec
from opdialect.transforms.lower_ge.decompositions import DECOMPOSITIONS
from tests.transforms.lower_ge.interpreter import run

ops = opdialect.load("ms").stubs()


def floats(*shape):
    return np.random.default_rng(shape).uniform(0.5, 2, shape).astype(np.float32)


def lowered(function, *arguments):
    """The graph of `function`, after a trip through its text."""
    context = opdialect.new_context()
    module = opdialect.parse(str(opdialect.trace(function, *arguments)), context)
    opdialect.run_passes(module, "lower-ge", context)
    module = opdialect.parse(opdialect.emit(module, "mlir", context))
    return next(op for op in module.ops if isinstance(op, func.FuncOp))


def assert_same(graph, function, *arguments):
    expected = opdialect.flatten(function(*arguments))
    for ours, theirs in zip(run(graph, *opdialect.flatten(arguments)), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=2e-4, strict=True)


X, IMAGE, INTS = floats(2, 3, 4), floats(2, 4, 7, 6), np.int32([[2, 0], [1, 1]])
LARGE = floats(1, 2, 70, 70)
CHANCES = np.clip(X - 0.75, 0, 1)
STATISTICS = [floats(4) + shift for shift in range(4)]

# An operator, its tensors, and its other arguments.
CALLS = [
    ("add_ext", [X, floats(4)], {"alpha": 3}),
    ("sub_ext", [INTS, floats(2)], {"alpha": 0.5}),
    ("nan_to_num", [np.float32([np.nan, np.inf, -np.inf, 1])], {"nan": 2.0}),
    ("swiglu", [X], {}),
    ("expand_as", [floats(4), X], {}),
    ("matmul_ext", [X, floats(4, 5)], {}),
    ("matmul_ext", [floats(3), X], {}),
    ("matmul_ext", [floats(4), floats(4)], {}),
    ("dense", [X, floats(5, 4), floats(5)], {}),
    ("addmm", [floats(5), floats(2, 3), floats(3, 5)], {"beta": 2, "alpha": 0.5}),
    (
        "conv2d_ext",
        [IMAGE, floats(6, 2, 3, 2), floats(6)],
        {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 2), "groups": 2},
    ),
    ("conv2d_ext", [IMAGE[0], floats(3, 4, 2, 2)], {"padding": 1}),
    ("convolution", [IMAGE, floats(3, 4, 2, 2)], {"stride": 2}),
    ("max_pool_with_indices", [IMAGE], {"kernel_size": (3, 2), "pads": (1, 0)}),
    ("max_pool_with_mask", [IMAGE], {"kernel_size": 2, "strides": 2, "ceil_mode": True}),
    ("avg_pool2d", [IMAGE], {"kernel_size": 3, "stride": 2, "padding": 1}),
    (
        "avg_pool2d",
        [IMAGE],
        {"kernel_size": 3, "stride": 2, "padding": 1, "count_include_pad": False},
    ),
    ("batch_norm_ext", [IMAGE, *STATISTICS], {}),
    ("batch_norm_ext", [floats(3, 4), *STATISTICS], {"epsilon": 0.5}),
    ("embedding", [INTS, floats(3, 5)], {"padding_idx": 0}),
    ("embedding_dense_backward", [floats(2, 2, 5), INTS], {"num_weights": 3, "padding_idx": -1}),
    ("index_select", [X], {"dim": 1, "index": np.array(-1)}),
    ("embedding", [-INTS, floats(3, 5)], {}),
    ("squeeze", [floats(1, 3, 1)], {"axis": (1, -1)}),
    ("squeeze", [floats(1, 3, 1)], {"axis": 1}),
    ("squeeze", [floats(1, 3, 1)], {}),
    ("transpose_ext", [X], {"dim0": -1, "dim1": 0}),
    ("t_ext", [floats(2, 3)], {}),
    ("tile", [X], {"dims": (2,)}),
    ("tile", [floats(3)], {"dims": (2, 2)}),
    ("broadcast_to", [floats(3, 1)], {"shape": (2, -1, 4)}),
    ("slice_ext", [X], {"dim": -1, "start": -3, "end": 99, "step": 2}),
    ("narrow", [X], {"dim": 1, "start": -2, "length": 2}),
    ("select_ext", [X], {"dim": 1, "index": -1}),
    ("chunk", [X], {"chunks": 2, "dim": 1}),
    ("split_tensor", [X], {"split_size": 3, "dim": -1}),
    ("split_with_size", [X], {"split_size": (1, 3), "dim": 2}),
    ("unstack_ext", [X], {"dim": 1}),
    ("repeat_interleave_int", [X], {"repeats": 2, "dim": 1}),
    ("repeat_interleave_int", [X], {"repeats": 3}),
    ("div", [INTS, INTS + 1], {}),
    ("sin", [INTS], {}),
    ("mul", [INTS], {"other": 0.1}),
    ("less", [INTS, floats(2)], {}),
    ("select", [X > 1, floats(4), floats(3, 1)], {}),
    ("sum_ext", [INTS], {}),
    ("mean_ext", [X], {"dim": (0, -1), "keepdim": True, "dtype": "float64"}),
    ("reduce_max", [X], {}),
    ("stop_gradient", [X], {}),
    ("muls", [INTS], {"other": 0.5}),
    ("divs", [INTS], {"other": 3}),
    ("pow_tensor_scalar", [X], {"exponent": 0.3}),
    ("lerp", [X, floats(3, 1)], {"weight": 0.1}),
    ("lerp", [X, floats(4)], {"weight": 0.5}),
    ("leaky_relu_ext", [X.astype(float) - 1], {}),
    ("elu_ext", [X.astype(float) - 1], {"alpha": 0.3}),
    *((name, [x], {}) for name in ("ceil", "floor", "trunc") for x in (X, INTS)),
    *((name, [x], {}) for name in ("isfinite", "isinf") for x in (X, INTS)),
    *(
        (name, [CHANCES, X / 2, *dout, floats(4)], {"reduction": reduction})
        for reduction, shape in (("mean", ()), ("sum", ()), ("none", X.shape))
        for name, dout in (
            ("binary_cross_entropy", []),
            ("binary_cross_entropy_grad", [np.full(shape, 3, np.float32)]),
        )
    ),
    ("batch_mat_mul", [floats(5, 2, 3, 4), floats(2, 6, 4)], {"transpose_b": True}),
    ("concat", [[X]], {}),
    ("concat", [[X > 1, X < 1]], {"axis": 1}),
    ("split_with_size", [X], {"split_size": (1, 0, 3), "dim": 2}),
    ("adaptive_avg_pool2d_ext", [LARGE], {"output_size": 2}),
    ("adaptive_avg_pool2d_ext", [LARGE], {"output_size": (-1, 5)}),
    ("avg_pool2d", [LARGE], {"kernel_size": 70, "stride": 70}),
    ("avg_pool2d", [LARGE], {"kernel_size": (16, 20), "stride": (9, 7), "padding": (3, 5)}),
    (
        "avg_pool2d",
        [LARGE[0]],
        {
            "kernel_size": 17,
            "stride": 9,
            "padding": 2,
            "ceil_mode": True,
            "count_include_pad": False,
        },
    ),
    ("max_pool_with_indices", [LARGE], {"kernel_size": 70}),
    ("max_pool_with_indices", [LARGE], {"kernel_size": (30, 9), "strides": 5, "pads": (1, 4)}),
    ("mul", [X.astype(np.complex64)], {"other": 2}),
]
FIRST_RESULT_ONLY = ("max_pool_with_indices", "max_pool_with_mask", "batch_norm_ext")


@pytest.mark.parametrize(("name", "tensors", "others"), CALLS, ids=[call[0] for call in CALLS])
def test_an_operator(name, tensors, others):
    def call(tensors):
        results = getattr(ops, name)(*tensors, **others)
        return results[0] if name in FIRST_RESULT_ONLY else results

    with np.errstate(divide="ignore"):
        assert_same(lowered(call, tensors), call, tensors)


def test_every_decomposition_is_run():
    assert DECOMPOSITIONS.keys() <= {name for name, _, _ in CALLS}


@pytest.mark.parametrize("shape", [(2, 3), ("n", 3), (None, 3)])
def test_writes_and_composites(shape):
    def program(x):
        y = ops.exp2(x)
        ops.inplace_relu(ops.inplace_sub_ext(y, x[0] * 3))
        y[1] = x[0]
        return y

    assert_same(lowered(program, TensorSpec(shape, "float32")), program, floats(2, 3))


def test_unknown_sizes_are_computed_by_the_graph():
    def program(x):
        rows, columns = x.shape
        ones = ops.ones((rows * columns // 2 + 1, columns % 4), "float32")
        return ops.reshape(x, (columns, 1, rows)) * rows, ones

    graph = lowered(program, TensorSpec(("rows", "columns"), "float32"))
    assert_same(graph, program, floats(3, 5))
    assert_same(graph, program, floats(2, 7))
