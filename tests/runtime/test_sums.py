"""The shared sums, against exact ones."""

import math

import ml_dtypes
import numpy as np
import pytest

from opdialect.runtime.numpy.dtypes import numpy_dtype
from opdialect.runtime.numpy.sums import wide_sum, wide_sums_at

FLOATS = ["float16", "bfloat16", "float32", "float64"]


def accurate_sum(terms, axis, keepdims=False):
    return wide_sum(terms, axis, keepdims).astype(terms.dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, "complex64", "complex128"])
@pytest.mark.parametrize("axis", [None, 0, -1, (), (1,), (0, 2), (-1, 0, 1)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_sums_cover_each_term_once(dtype, axis, keepdims):
    counts = np.random.default_rng(0).integers(-2, 3, (37, 3, 70))
    terms = counts.astype(numpy_dtype(dtype))
    for view in (np.s_[:], np.s_[::-1, :, ::2], np.s_[:0], np.s_[:2, :2, :2]):
        total = accurate_sum(terms[view], axis, keepdims)
        expected = counts[view].sum(axis, keepdims=keepdims).astype(terms.dtype)
        np.testing.assert_array_equal(total, expected, strict=True)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("order", "CF")
def test_long_sums_do_not_drift(dtype, order):
    terms = np.full((300_007, 2), 0.1, numpy_dtype(dtype), order)
    exact = math.fsum(terms[:, 0].astype("float64"))
    for total in (accurate_sum(terms, 0), accurate_sum(terms.T, 1)):
        error = abs(total.astype("float64") / exact - 1).max()
        assert error <= 4 * float(ml_dtypes.finfo(terms.dtype).eps)


def test_terms_at_one_place_all_count():
    terms = np.ones(3000, numpy_dtype("bfloat16"))
    assert wide_sums_at(np.full(3000, 1), terms, 3).tolist() == [0, 3000, 0]


@pytest.mark.parametrize("axis", [None, 0, 1, (0, 1)])
@pytest.mark.parametrize("order", "CF")
def test_float32_blocks_cover_each_term_once(axis, order):
    counts = np.random.default_rng(0).integers(-2, 3, (301, 777))
    terms = counts.astype("float32", order)
    for view in (np.s_[:], np.s_[::-1, ::2], np.s_[:256, :512]):
        np.testing.assert_array_equal(wide_sum(terms[view], axis), counts[view].sum(axis))
