"""Gathers and scatters, on both sides of the size at which their kernels change method."""

import numpy as np
import pytest

import opdialect
from opdialect import OperatorError, TensorSpec

ms = opdialect.load("ms")
ops = ms.stubs()


@pytest.fixture(params=[(3, 4, 2), (9, 8, 7)], ids=["few", "many"])
def shape(request):
    return request.param


@pytest.fixture(params=[0, 1, -1])
def dim(request):
    return request.param


def drawn(shape, dim):
    random = np.random.default_rng(0)
    smaller = tuple(size - 1 for size in shape)
    index = random.integers(-shape[dim], shape[dim], smaller, np.int32)
    return random.standard_normal(shape), index, random.standard_normal(shape)


def moves(index, dim):
    """Each place in the index, in row-major order, with the place that it names."""
    for place, position in np.ndenumerate(index):
        named = list(place)
        named[dim] = position
        yield place, tuple(named)


def test_gather(shape, dim):
    input, index, _ = drawn(shape, dim)
    gathered = ops.gather_d(input, dim, index)
    assert all(gathered[place] == input[named] for place, named in moves(index, dim))


@pytest.mark.parametrize("reduce", ["none", "add", "multiply"])
def test_scatter_goes_in_row_major_order_whatever_the_layout(shape, dim, reduce):
    input, index, src = drawn(shape, dim)
    index, src, expected = np.flip(index), np.flip(src), input.copy()
    for place, named in moves(index, dim):
        old, new = expected[named], src[place]
        expected[named] = {"none": new, "add": old + new, "multiply": old * new}[reduce]
    np.testing.assert_allclose(ops.scatter(input, dim, index, src, reduce), expected)


@pytest.mark.parametrize("order", "CF")
def test_index_add_writes_the_callers_array(shape, dim, order):
    input, _, source = drawn(shape, dim)
    input, index = input.copy(order), np.arange(shape[dim]) % 2 - 1
    expected = input.copy()
    np.add.at(expected.swapaxes(0, dim), index, 2 * source.swapaxes(0, dim))
    assert ops.inplace_index_add(input, dim, index, source, 2) is input
    np.testing.assert_allclose(input, expected)


def test_a_bad_index_is_refused_before_anything_is_written(shape, dim):
    input, index, src = drawn(shape, dim)
    index[-1, -1, -1], before = shape[dim], input.copy()
    for scatter in (ops.inplace_scatter_add, ops.inplace_scatter_src):
        with pytest.raises(OperatorError, match="bad 'index'"):
            scatter(input, dim, index, src)
    with pytest.raises(OperatorError, match="gather_d: bad 'index'"):
        ops.gather_d(input, dim, index)
    np.testing.assert_array_equal(input, before)


def test_an_index_is_checked_where_there_is_nothing_to_move():
    empty, index = np.zeros((0, 1)), np.array([4])
    with pytest.raises(OperatorError, match="bad 'index'"):
        ops.index_select(empty, 1, index)
    with pytest.raises(OperatorError, match="bad 'index'"):
        ops.index_fill_scalar(empty, 1, index, 0)


def test_a_scatter_may_read_the_array_that_it_writes():
    input = np.arange(5.0)
    ops.inplace_scatter_src(input, 0, np.arange(5)[::-1], input)
    assert input.tolist() == [4, 3, 2, 1, 0]


def test_a_mask_leaves_one_size_open():
    mask = TensorSpec((2, 3), "bool")
    (result,) = ms["index"].infer(TensorSpec((2, 3, "n"), "float32"), [mask])
    assert result.shape == (None, "n")


@pytest.mark.parametrize("accumulate", [False, True])
def test_values_must_fit_what_a_mask_selects(accumulate):
    with pytest.raises(OperatorError, match="bad 'values'"):
        ops.inplace_index_put(np.zeros(3), [np.array([True, False, True])], np.ones(3), accumulate)


def test_max_norm_shortens_only_the_rows_that_are_used():
    weight = np.array([[3.0, 4.0], [0.3, 0.4], [6.0, 8.0]])
    rows = ops.embedding(np.array([0, 1, 0]), weight, max_norm=1.0)
    np.testing.assert_allclose(weight, [[0.6, 0.8], [0.3, 0.4], [6, 8]], 1e-6)
    np.testing.assert_array_equal(rows, weight[[0, 1, 0]])


def test_uint8_indices_are_a_mask():
    input, mask = np.array([5.0, 6.0, 7.0]), np.array([1, 0, 1], np.uint8)
    assert ops.index(input, [mask]).tolist() == [5, 7]
    assert ops.inplace_index_put(input, [mask], np.array(1.0), True).tolist() == [6, 6, 8]


def test_a_large_embedding_gradient_adds_repeated_rows():
    grad, rows = np.ones((512, 128), np.float16), np.arange(512) % 4 - 1
    table = ops.embedding_dense_backward(grad, rows, 5)
    assert table.dtype == np.float16
    assert table[:, 0].tolist() == [128, 128, 128, 0, 128]
    with pytest.raises(OperatorError, match="bad 'indices'"):
        ops.embedding_dense_backward(grad, rows, 2)
