"""Reductions and sorts on ties, NaN, half precision and long rows."""

import ml_dtypes  # noqa: F401  Makes "bfloat16" a name that NumPy knows.
import numpy as np
import pytest

import opdialect

ops = opdialect.load("ms").stubs()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_adds_up_in_float32(dtype):
    ones = np.ones((4096, 2), dtype)
    assert ops.sum_ext(ones, 0).tolist() == [4096, 4096]
    assert ops.mean_ext(ones, 0).tolist() == [1, 1]
    assert ops.cumsum_ext(ones, 0)[-1].tolist() == [4096, 4096]


def test_logsumexp_neither_overflows_nor_makes_nan():
    rows = np.array([[1000.0, 1000.0], [np.inf, 0.0], [-np.inf, 0.0]])
    np.testing.assert_allclose(ops.logsumexp(rows, 1), [1000 + np.log(2), np.inf, 0])


@pytest.mark.parametrize("length", [5, 200])
@pytest.mark.parametrize("descending", [False, True])
def test_sorting_is_stable(length, descending):
    columns = np.random.default_rng(0).standard_normal((length, 3))
    columns[:, 1] = columns[:, 1].round()
    expected = np.argsort(-columns if descending else columns, 0, "stable")
    values, order = ops.sort_ext(columns, 0, descending)
    np.testing.assert_array_equal(order, expected)
    np.testing.assert_array_equal(ops.topk_ext(columns, 3, 0, descending)[0], values[:3])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_nan_is_the_greatest_and_spreads(dtype):
    row = np.array([2, np.nan, 1, 3], dtype)
    with np.errstate(invalid="ignore"):
        assert ops.argsort(row).tolist() == [2, 0, 3, 1]
        assert ops.topk_ext(row, 2)[1].tolist() == [1, 3]
        assert ops.cummin_ext(row, 0)[1].tolist() == [0, 1, 1, 1]
        assert ops.median_dim(row)[1] == 1
        assert np.isnan(ops.median_ext(row))


@pytest.mark.parametrize("count", [2, 40])
@pytest.mark.parametrize("side", ["left", "right"])
def test_each_row_is_searched_as_numpy_would(count, side):
    rows, values = np.random.default_rng(0).integers(0, 5, (2, count, 6)).astype("float32")
    rows[0, :2] = values[:, 0] = np.nan
    rows.sort()
    expected = [row.searchsorted(wanted, side) for row, wanted in zip(rows, values, strict=True)]
    np.testing.assert_array_equal(ops.searchsorted(rows, values, right=side == "right"), expected)


@pytest.mark.parametrize("shared_columns", [0, 10])
def test_long_slices_are_ordered_by_all_their_elements(shared_columns):
    rows = np.random.default_rng(0).integers(0, 9, (6, 12))
    rows[:, :shared_columns] = 0
    np.testing.assert_array_equal(ops.unique_dim(rows, True, True, 0)[0], np.unique(rows, axis=0))
