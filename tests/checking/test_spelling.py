"""Printed arrays are the arrays, bit for bit."""

import numpy as np
import pytest

from opdialect.checking.contents import CONTIGUOUS, STRIDED
from opdialect.checking.spelling import value_text
from opdialect.checking.uniform import Uniform
from opdialect.model.dtypes import COMPLEXES, DTYPES, FLOATS


def assert_reads_back(array, layout=CONTIGUOUS):
    again = eval(value_text(array, layout.template), {"np": np})
    assert (again.shape, again.dtype) == (array.shape, array.dtype)
    assert again.tobytes() == array.tobytes()
    assert not array.ndim or again.strides == layout.arrange(array).strides


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_shape_and_layout(dtype):
    for shape in [(), (0,), (2, 0, 3), (1,), (3, 4)]:
        drawn = np.asarray(np.random.default_rng(0).uniform(0, 99, shape)).astype(dtype)
        for array in (
            drawn,
            Uniform(0, 9).array(shape, dtype, 4),
            Uniform(1, 1).array(shape, dtype, 0),
        ):
            for layout in (CONTIGUOUS, *STRIDED):
                assert_reads_back(array, layout)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES)
def test_special_floats(dtype):
    assert_reads_back(np.array([np.nan, np.inf, -np.inf, 1e-7, 0.1]).astype(dtype))
    assert_reads_back(np.array([-0.0]).astype(dtype))


def test_numpy_print_options_change_nothing():
    with np.printoptions(legacy="1.13", precision=2):
        assert_reads_back(np.array([1 / 3, 2 / 3], "float32"))
