"""Half floats, threads, a workspace and strides, with the kernels that the other hosts run."""

from pathlib import Path

import mindspore
import numpy as np
import pytest

KIT = Path(__file__).parents[1] / "native/sources/kit"
X = np.arange(6, dtype="float32").reshape(2, 3) - 2


@pytest.fixture(scope="module")
def kit(build):
    return build("kit", f"{KIT}.py", "--kernels", f"{KIT}.cc")


@pytest.mark.parametrize("dtype", [mindspore.float16, mindspore.bfloat16])
def test_half_floats(kit, tensor, dtype):
    result = kit.leaky(kit.convert(tensor(X), dtype))
    assert result.dtype == dtype
    assert kit.convert(result, "float32").asnumpy()[0].tolist() == [-0.5, -0.25, 0]


def test_parallel_for_and_workspace(kit, tensor, mode):
    def function(x):
        return kit.reverse(x), kit.threads_of(1001, 10)[1]

    backwards, visits = mode(function)(tensor(X[0]))
    assert backwards.asnumpy().tolist() == [0, -1, -2] and visits.asnumpy().tolist() == [1] * 1001


def test_a_refusal_in_a_parallel_loop(kit, drain):
    with pytest.raises(ValueError, match="the loop was told to fail"):
        kit.threads_of(1001, 10, 1000)[0].asnumpy()
    drain()


def test_views_reach_kernels_as_contiguous_copies(kit, tensor):
    x = tensor(X)
    view = mindspore.mint.transpose(x, 0, 1)
    copy, facts = kit.layout(view)
    assert copy.asnumpy().tolist() == X.T.tolist() and facts.asnumpy().tolist()[:2] == [2, 1]
    assert kit.flat(view).asnumpy().tolist() == X.T.ravel().tolist()
    kit.add_(view, tensor(X.T.copy()))
    assert x.asnumpy().tolist() == (2 * X).tolist()
