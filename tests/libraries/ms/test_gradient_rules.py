"""Gradients of reductions and indexed writes where random inputs never go: ties, zeros, repeats."""

import numpy as np
import pytest

import opdialect

ops = opdialect.load("ms").stubs()


def gradient(function, values):
    """Of the sum of the function's result."""
    (result,) = opdialect.grad(lambda x: ops.sum_ext(function(x)), (0,))(np.array(values, float))
    return result.tolist()


def test_ties_share_unless_a_position_is_named():
    assert gradient(ops.max, [3, 1, 3]) == [0.5, 0, 0.5]
    assert gradient(lambda x: ops.max_dim(x, 0)[0], [3, 1, 3]) == [1, 0, 0]
    assert gradient(lambda x: ops.unique2(x)[0], [3, 1, 3]) == [0.5, 1, 0.5]


@pytest.mark.parametrize(
    ("factors", "expected"), [([2, 3, 4], [12, 8, 6]), ([2, 0, 4], [0, 8, 0]), ([0, 0, 4], [0] * 3)]
)
def test_products_with_zeros(factors, expected):
    def scattered(src):
        return ops.scatter(np.ones(1), 0, np.zeros(3, int), src, "multiply")

    assert gradient(ops.prod_ext, factors) == expected
    assert gradient(scattered, factors) == expected


@pytest.mark.parametrize("order", [0.5, 1, 2, 3, np.inf])
def test_a_norm_is_flat_at_zero(order):
    assert gradient(lambda x: ops.norm(x, order), [0, 0]) == [0, 0]


def test_the_deviation_of_equal_elements_is_flat():
    assert gradient(ops.std, [2, 2]) == [0, 0]


def test_a_write_that_is_replaced_gets_nothing():
    index = np.array([1, 0, 1])
    assert gradient(lambda src: ops.scatter(np.ones(2), 0, index, src), [1] * 4) == [0, 1, 1, 0]
    assert gradient(
        lambda x: ops.inplace_index_put(ops.ones((2,), "float64"), [index], x), [1] * 3
    ) == [0, 1, 1]


def test_the_padding_row_gets_nothing_and_frequent_rows_are_scaled():
    def look_up(table):
        return ops.embedding(np.array([0, 0, 1]), table, padding_idx=-1, scale_grad_by_freq=True)

    assert gradient(look_up, [[1], [2]]) == [[1], [0]]


def test_an_embedding_table_may_be_used_again():
    def twice(table):
        return ops.add(ops.embedding(np.array([1]), table), ops.embedding(np.array([1]), table))

    assert gradient(twice, [[1], [2]]) == [[0], [2]]
