"""A forward and backward step on small tensors, beside PyTorch's eager autograd."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

import opdialect
from tools.benchmarks.harness import Row, compare_calls

ops = opdialect.load("ms").stubs()


def _network(x: Any, w1: Any, b1: Any, w2: Any) -> Any:
    hidden = ops.tanh(ops.add(ops.matmul_ext(x, w1), b1))
    out = ops.matmul_ext(hidden, w2)
    return ops.sum_ext(ops.mul(out, out))


def _torch_network(x: Any, w1: Any, b1: Any, w2: Any) -> Any:
    out = torch.matmul(torch.tanh(torch.add(torch.matmul(x, w1), b1)), w2)
    return torch.sum(torch.mul(out, out))


def _chain(functions: Any, total: Callable[..., Any]) -> Callable[..., Any]:
    def run(x: Any, scale: Any, shift: Any) -> Any:
        for _ in range(20):
            x = functions.relu(functions.add(functions.mul(x, scale), shift))
        return total(x)

    return run


def _row(name: str, ours: Any, theirs: Any, *shapes: tuple[int, ...]) -> Row:
    random = np.random.default_rng(0)
    first, *weights = (random.normal(size=shape).astype(np.float32) for shape in shapes)
    step = opdialect.grad(ours, range(1, len(shapes)))
    tensor, *leaves = (torch.tensor(a, requires_grad=a is not first) for a in (first, *weights))

    def torch_step() -> Any:
        return torch.autograd.grad(theirs(tensor, *leaves), leaves)

    for found, expected in zip(step(first, *weights), torch_step(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5)
    return compare_calls(name, lambda: step(first, *weights), torch_step, "PyTorch", speedup=1)


def measure(scratch: Path) -> Iterator[Row]:
    name = "forward and backward, two-layer network, 4x4"
    yield _row(name, _network, _torch_network, (4, 4), (4, 4), (4,), (4, 4))
    name = "forward and backward, 60 elementwise operators, 4x4"
    yield _row(name, _chain(ops, ops.sum_ext), _chain(torch, torch.sum), (4, 4), (4, 4), (4, 4))
