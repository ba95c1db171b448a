"""A batch norm in steps over uneven parts, against PyTorch's of the whole batch."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from opdialect import OperatorError
from tests.peers.torch.comparison import ops

EPS, MOMENTUM = 1e-3, 0.25


@pytest.mark.parametrize("cuts", [[], [1, 5], [3, 3]], ids=["one", "uneven", "with an empty one"])
def test_the_steps_give_the_batch_norm_of_the_whole(cuts):
    random = np.random.default_rng(0)
    x, dy = random.normal(3, 2, (2, 7, 3, 4))
    weight, bias, *running = random.uniform(0.5, 2, (4, 3))

    leaves = [torch.tensor(each, requires_grad=True) for each in (x, weight, bias)]
    moved = [torch.tensor(each) for each in running]
    y = torch.nn.functional.batch_norm(leaves[0], *moved, *leaves[1:], True, MOMENTUM, EPS)
    expected = [y.detach(), *moved, *torch.autograd.grad(y, leaves, torch.tensor(dy))]

    parts = [*zip(np.split(dy, cuts), np.split(x, cuts), strict=True)]
    counts = np.array([part[:, 0].size for _, part in parts])
    means, invstds = np.stack([ops.batch_norm_stats(part, EPS) for _, part in parts], 1)
    means[counts == 0], invstds[counts == 0] = np.nan, 0
    saved = ops.batch_norm_gather_stats_with_counts(
        x, means, invstds, *running, MOMENTUM, EPS, counts
    )
    sums = [ops.batch_norm_reduce_grad(*part, *saved, weight, True, True, True) for part in parts]
    *for_input, dweight, dbias = np.sum(sums, 0)
    dx = [ops.batch_norm_elemt_grad(*part, *saved, weight, *for_input, counts) for part in parts]
    output = ops.batch_norm_elemt(x, weight, bias, *saved)

    found = [output, *running, np.concatenate(dx), dweight, dbias]
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs.numpy(), atol=1e-10)


def test_a_negative_count_is_refused():
    ones, vector, counts = np.ones((2, 2)), np.ones(2), np.array([-1.0, 3.0])
    with pytest.raises(OperatorError, match="out of bounds"):
        ops.batch_norm_gather_stats_with_counts(ones, ones, ones, counts=counts)
    with pytest.raises(OperatorError, match="out of bounds"):
        ops.batch_norm_elemt_grad(ones, ones, *[vector] * 5, counts)
