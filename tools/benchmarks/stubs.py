"""What a stub's checks cost: beside PyTorch on 4x4 tensors, and beside bare NumPy on large ones."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from timeit import Timer
from typing import Any

import numpy as np
import torch

import opdialect
from tools.benchmarks.harness import Row

SMALL = {
    "add": ("ops.add(a, b)", "torch.add(a, b)"),
    "add, broadcast": ("ops.add(a, row)", "torch.add(a, row)"),
    "add_ext": ("ops.add_ext(a, b)", "torch.add(a, b)"),
    "mul": ("ops.mul(a, b)", "torch.mul(a, b)"),
    "mul by a scalar": ("ops.mul(a, 2.0)", "torch.mul(a, 2.0)"),
    "exp": ("ops.exp(a)", "torch.exp(a)"),
    "relu": ("ops.relu(a)", "torch.relu(a)"),
    "less": ("ops.less(a, b)", "torch.lt(a, b)"),
    "equal": ("ops.equal(a, b)", "torch.eq(a, b)"),
    "matmul_ext": ("ops.matmul_ext(a, b)", "torch.matmul(a, b)"),
    "sum_ext": ("ops.sum_ext(a)", "torch.sum(a)"),
    "sum_ext over a dimension": ("ops.sum_ext(a, 1)", "torch.sum(a, 1)"),
    "mean_ext over a dimension": ("ops.mean_ext(a, (0,))", "torch.mean(a, (0,))"),
    "reshape": ("ops.reshape(a, (2, 8))", "torch.reshape(a, (2, 8))"),
    "transpose": ("ops.transpose(a, (1, 0))", "torch.permute(a, (1, 0))"),
    "concat": ("ops.concat((a, b), 1)", "torch.cat((a, b), 1)"),
}
OVERLOADED = {
    "max(x)": ("functional.max(a)", "ops.max(a)"),
    "max(x, dim)": ("functional.max(a, 1)", "ops.max_dim(a, 1)"),
    "max(x, y)": ("functional.max(a, b)", "ops.maximum(a, b)"),
    "clamp(x, max=number)": ("functional.clamp(a, max=0.5)", "ops.clamp_scalar(a, max=0.5)"),
}
LARGE = {
    "add": ("ops.add(a, b)", "np.add(a, b)"),
    "exp": ("ops.exp(a)", "np.exp(a)"),
    "less": ("ops.less(a, b)", "np.less(a, b)"),
    "matmul_ext": ("ops.matmul_ext(a, b)", "np.matmul(a, b)"),
    "sum_ext": ("ops.sum_ext(a, 1)", "np.sum(a, 1)"),
    "concat": ("ops.concat((a, b), 1)", "np.concatenate((a, b), 1)"),
}


def measure(scratch: Path) -> Iterator[Row]:
    torch.set_num_threads(1)
    modules = {"ops": opdialect.load("ms").stubs(), "np": np, "torch": torch}
    arrays = _arrays(4)
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    rows = [
        Row(f"{name}, 4x4", *_race(calls, modules | arrays, modules | tensors, 1000), "PyTorch")
        for name, calls in SMALL.items()
    ]
    yield from rows
    ours, peer = (geometric_mean(getattr(row, side) for row in rows) for side in ("ours", "peer"))
    yield Row("stubs on 4x4, geometric mean", ours, peer, "PyTorch", speedup=1.3)

    small = modules | arrays | {"functional": modules["ops"].functional}
    for name, calls in OVERLOADED.items():
        chosen, direct = _race(calls, small, small, 1000)
        yield Row(f"What choosing adds to {name}", chosen - direct, limit=0.3e-6)

    large = modules | _arrays(1024)
    for name, calls in LARGE.items():
        yield Row(f"{name}, 1024x1024", *_race(calls, large, large, 1), "NumPy", speedup=1 / 1.05)


def _arrays(size: int) -> dict[str, np.ndarray]:
    draw = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    return {"a": draw((size, size)), "b": draw((size, size)), "row": draw(size)}


def _race(
    calls: tuple[str, str], ours: dict[str, Any], peer: dict[str, Any], batch: int
) -> tuple[float, float]:
    """Times statements rather than closures, whose own call would blur a microsecond."""
    timers = Timer(calls[0], globals=ours), Timer(calls[1], globals=peer)
    laps = [[timer.timeit(batch) / batch for timer in timers] for _ in range(30)]
    our_best, peer_best = map(min, zip(*laps, strict=True))
    return our_best, peer_best
