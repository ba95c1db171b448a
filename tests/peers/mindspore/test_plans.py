"""Calls that repeat follow a remembered plan, which must never stand for a different call."""

from concurrent.futures import ThreadPoolExecutor

import mindspore
import numpy as np
import pytest
from mindspore import nn
from numpy.testing import assert_array_equal

from opdialect import OperatorError

X = np.arange(4, dtype="float32").reshape(2, 2) - 1


@pytest.fixture
def repeat(sync):
    """Calls often enough, on idle queues, to make a plan and then follow it."""

    def run(function, *arguments):
        for _ in range(3):
            sync()
            results = function(*arguments)
        return results

    return run


def test_each_call_reads_its_own_tensors_and_keeps_its_result(custom, tensor):
    results = [custom.axpy(tensor(X + n), tensor(X * n), 2.0) for n in range(5)]
    for n, result in enumerate(results):
        assert_array_equal(result.asnumpy(), X + n + 2 * n * X)


def test_calls_that_differ_in_one_thing(custom, tensor, repeat):
    x = tensor(X)
    for y, alpha, expected in 2 * [
        (x, 2.0, 3 * X),
        (x, 3.0, 4 * X),
        (x, 3, 4 * X),
        (x.T, 2.0, X + 2 * X.T),
        (tensor([X, -X])[1], 2.0, -X),
        (tensor([[5]]), 2.0, X + 10),
        (tensor(X, "float16"), 2.0, 3 * X),
        (tensor(X, "float64"), 2.0, 3 * X.astype("float64")),
        (mindspore.Parameter(tensor(-X)), 2.0, -X),
        (1, 2.0, X + 2),
        (2, 2.0, X + 4),
    ]:
        assert_array_equal(repeat(custom.axpy, x, y, alpha).asnumpy(), expected, strict=True)


def test_lists_optionals_and_texts(custom, tensor, repeat):
    x = tensor(X)
    for count in (1, 2, 11, 12, 13):
        stacked = repeat(custom.stack, [tensor(X + n) for n in range(count)])
        rows = [row.asnumpy() for row in repeat(custom.rows, stacked)]
        assert_array_equal(rows, [X + n for n in range(count)])
    for bias, factor in ((None, 2), (x, 3)):
        shifted, square = repeat(custom.affine, x, bias)
        assert_array_equal([shifted.asnumpy(), square.asnumpy()], [factor * X, X * X])
    for shape, dtype in (((2, 3), "float32"), ((2, 3), "float64"), ((3, 2), "float64")):
        filled = repeat(custom.full, shape, 7, dtype).asnumpy()
        assert_array_equal(filled, np.full(shape, 7, dtype), strict=True)


def test_a_size_that_depends_on_the_data(custom, tensor, repeat):
    assert [repeat(custom.positives, tensor(X + n)).shape for n in range(3)] == [(2,), (3,), (4,)]


def test_errors_follow_good_calls(custom, tensor, repeat):
    x = tensor(X)
    repeat(custom.axpy, x, x, 1.0)
    repeat(custom.full, (2,), 1, "float32")
    with pytest.raises(OperatorError, match="'y' must fit"):
        custom.axpy(x, tensor(X.ravel()), 1.0)
    with pytest.raises(OperatorError, match="'shape'"):
        custom.full((2.0,), 1, "float32")


def test_gradients_and_mixed_precision_take_every_step(custom, tensor, repeat):
    class Net(nn.Cell):
        def construct(self, x):
            return custom.axpy(x, x, 2.0)

    x = tensor(X)
    assert repeat(Net(), x).dtype == mindspore.float32
    assert_array_equal(repeat(mindspore.grad(Net()), x).asnumpy(), np.full_like(X, 3))
    assert repeat(Net().to_float(mindspore.float16), x).dtype == mindspore.float16


def test_threads_share_plans(custom, tensor):
    def wrong_results(n):
        x = tensor(X + n)
        results = [custom.axpy(x, x, float(at % 700)) for at in range(2800)]
        expected = ((X + n) * (1 + at % 700) for at in range(2800))
        return sum(
            not np.array_equal(found.asnumpy(), wanted)
            for found, wanted in zip(results, expected, strict=True)
        )

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(wrong_results, range(4))) == 0
