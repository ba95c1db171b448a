"""What accuracy costs: kernels and gradients that guard it, on a million float32 elements."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import opdialect
from tools.benchmarks.harness import Row, compare_calls

Function = Callable[[Any], Any]


def measure(scratch: Path) -> Iterator[Row]:
    torch.set_num_threads(1)
    ops, random = opdialect.load("ms").stubs(), np.random.default_rng(0)
    x, y = random.uniform(0.5, 2, (2, 1024, 1024)).astype(np.float32)
    row, index = y[0], random.integers(0, 1024, 1024)
    torch_x, torch_y, torch_row, torch_index = map(torch.from_numpy, (x, y, row, index))

    results: dict[str, tuple[Function, Function]] = {
        "sum_ext down columns": (lambda x: ops.sum_ext(x, 0), lambda x: x.sum(0)),
        "var": (lambda x: ops.var(x, 1), lambda x: x.var(1)),
        "norm": (lambda x: ops.norm(x, 2, 1), lambda x: x.norm(2, 1)),
        "pow by 0.3": (lambda x: ops.pow(x, 0.3), lambda x: x**0.3),
        "lerp by 0.3": (lambda x: ops.lerp(x, y, 0.3), lambda x: x.lerp(torch_y, 0.3)),
        "add_ext with alpha": (
            lambda x: ops.add_ext(x, y, 0.3),
            lambda x: x.add(torch_y, alpha=0.3),
        ),
        "truncating divmod": (
            lambda x: ops.divmod(x, y, "trunc"),
            lambda x: x.div(torch_y, rounding_mode="trunc"),
        ),
        "index_add_ext": (
            lambda x: ops.index_add_ext(x, index, y, 0),
            lambda x: x.index_add(0, torch_index, torch_y),
        ),
    }
    gradients: dict[str, tuple[Function, Function]] = {
        "layer_norm_ext": (
            lambda x: ops.layer_norm_ext(x, (1024,), row, row)[0],
            lambda x: functional.layer_norm(x, (1024,), torch_row, torch_row),
        ),
        "rms_norm": (
            lambda x: ops.rms_norm(x, row)[0],
            lambda x: functional.rms_norm(x, (1024,), torch_row),
        ),
        "softmax": (ops.softmax, lambda x: x.softmax(-1)),
        "x**2": (lambda x: x**2, lambda x: x**2),
        "exp": (ops.exp, torch.exp),
        "tanh": (ops.tanh, torch.tanh),
    }

    def our_gradient(function: Function) -> Function:
        return opdialect.grad(lambda x: ops.sum_ext(ops.mul(function(x), y)))

    def peer_gradient(function: Function) -> Function:
        return lambda x: torch.autograd.grad((function(x) * torch_y).sum(), x)

    for name, (ours, peer) in results.items():
        yield compare_calls(name, partial(ours, x), partial(peer, torch_x), "PyTorch")
    leaf = torch_x.clone().requires_grad_()
    for name, (ours, peer) in gradients.items():
        calls = partial(our_gradient(ours), x), partial(peer_gradient(peer), leaf)
        yield compare_calls(f"gradient of {name}", *calls, "PyTorch")
