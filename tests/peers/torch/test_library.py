"""Every library operator on random calls, against PyTorch and finite differences."""

from dataclasses import replace

import numpy as np
import pytest

from tests.peers.torch.comparison import compare_gradients, compare_values, ms
from tests.peers.torch.twins import Draw, all_twins, families

CALLS = 12

ROWS = [
    pytest.param(name, twin, id=f"{family}[{name}]")
    for family, table in families().items()
    for name, twin in table.items()
]


def test_every_operator_that_runs_has_a_row():
    assert sorted(all_twins()) == sorted(name for name in ms if not ms[name].schema.why_no_kernel)


@pytest.mark.parametrize(("name", "twin"), ROWS)
def test_values(name, twin):
    for seed in range(CALLS):
        compare_values(name, twin, twin.call(Draw(seed)))


@pytest.mark.parametrize(("name", "twin"), ROWS)
def test_many_float32_elements(name, twin):
    """Kernels take other paths on large tensors, and the benchmark should time right ones."""
    compare_values(name, replace(twin, tolerance=2e-3), twin.call(Draw(0, side=64)))


@pytest.mark.parametrize(
    ("name", "twin"), [row for row in ROWS if ms[row.values[0]].definition.differentiable]
)
def test_gradients(name, twin):
    for seed in range(CALLS):
        compare_gradients(name, twin, twin.call(Draw(seed)), np.random.default_rng(seed))
