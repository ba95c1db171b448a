"""A composite's call beside the same calls made by hand, and how `--decompose` scales."""

import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import opdialect
from opdialect import FloatTensor, Tensor, TensorSpec
from tools.benchmarks.harness import Row, compare_calls

ms = opdialect.load("ms").operators
ops = opdialect.load("ms").stubs()
my = opdialect.Dialect("measured")


@my.composite
def add_rms_norm(
    x: FloatTensor, residual: FloatTensor, gamma: FloatTensor, eps: float = 1e-6
) -> Tensor:
    y = x + residual
    return y * ms.rsqrt(ms.mean_ext(y * y, (-1,), True) + eps) * gamma


def _by_hand(x: Any, residual: Any, gamma: Any, eps: float = 1e-6) -> Any:
    y = ops.add(x, residual)
    scale = ops.rsqrt(ops.add(ops.mean_ext(ops.mul(y, y), (-1,), True), eps))
    return ops.mul(ops.mul(y, scale), gamma)


def _calls(function: Callable[..., Any], shapes: list[tuple[int, int]]) -> Callable[[], Any]:
    random = np.random.default_rng(0)
    arrays = [random.normal(size=shape).astype(np.float32) for shape in shapes]
    arguments = itertools.cycle([(x, x.copy(), x[0].copy()) for x in arrays])
    return lambda: function(*next(arguments))


def _gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    return opdialect.grad(lambda *arguments: ops.sum_ext(function(*arguments)), (0, 2))


def _decomposing(uses: int) -> float:
    def chain(x: Any, gamma: Any) -> Any:
        for _ in range(uses):
            x = add_rms_norm(x, x, gamma)
        return x

    module = opdialect.trace(chain, TensorSpec(("n", 8), "float32"), TensorSpec((8,), "float32"))
    start = time.process_time()
    opdialect.run_passes(module, "decompose")
    return time.process_time() - start


def measure(scratch: Path) -> Iterator[Row]:
    stub = my.stubs().add_rms_norm
    distinct = [(rows, columns) for rows in range(1, 71) for columns in range(1, 71)]
    for name, ours, by_hand, shapes in (
        ("4x4", stub, _by_hand, [(4, 4)]),
        ("4,900 small shapes", stub, _by_hand, distinct),
        ("512x768", stub, _by_hand, [(512, 768)]),
        ("4x4, with its gradient", _gradient(stub), _gradient(_by_hand), [(4, 4)]),
    ):
        calls = (_calls(each, shapes) for each in (ours, by_hand))
        yield compare_calls(f"A composite of 7 calls, {name}", *calls, "by hand", 1 / 1.1, 15)
    _decomposing(10)
    small, large = _decomposing(1_250), _decomposing(12_500)
    yield Row("--decompose to 100,000 operations", large)
    yield Row(
        "--decompose, time from 10,000 to 100,000 operations", large / small, unit="x", limit=11
    )
