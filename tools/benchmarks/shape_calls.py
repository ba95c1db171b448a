"""Times one system's shape inference for single calls. Run as a script, it prints JSON.

Each system runs in a process of its own, since MindSpore needs another NumPy than PyTorch has.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from random import Random
from typing import Any

Shape = tuple[int, ...]
System = tuple[Callable[[Shape], Any], dict[str, str], dict[str, Any]]
"""How to make a tensor, a statement over `a` and `b` for each operator, and its globals."""

REPEATED, FRESH, LAPS = 200, 2_000, 9

OPERANDS: dict[str, Callable[[int, int, int], tuple[Shape, Shape]]] = {
    "add": lambda m, n, k: ((m, n, k), (n, k) if k % 2 else (m, n, k)),
    "matmul": lambda m, n, k: ((m, n), (n, k)),
    "concat": lambda m, n, k: ((m, n), (m, k)),
}


@contextmanager
def ours() -> Iterator[System]:
    import opdialect

    ms = opdialect.load("ms")
    calls = {
        "add": "add.infer(a, b)",
        "matmul": "matmul_ext.infer(a, b)",
        "concat": "concat.infer((a, b), 1)",
    }
    names = {name: ms[name] for name in ("add", "matmul_ext", "concat")}
    yield lambda shape: opdialect.TensorSpec(shape, "float32"), calls, names


@contextmanager
def mindspore() -> Iterator[System]:
    import mindspore as ms

    ms.set_device("CPU")
    ms.runtime.launch_blocking()
    calls = {
        "add": "mint.add(a, b)",
        "matmul": "mint.matmul(a, b)",
        "concat": "mint.cat((a, b), 1)",
    }
    with ms.DeviceCtx("meta"):
        probe = ms.mint.empty((2, 2), dtype=ms.float32)
        if not ms.mint.add(probe, probe).is_meta:
            raise RuntimeError("MindSpore did not use its meta device")
        yield lambda shape: ms.mint.empty(shape, dtype=ms.float32), calls, {"mint": ms.mint}


@contextmanager
def pytorch() -> Iterator[System]:
    import torch

    calls = {
        "add": "torch.add(a, b)",
        "matmul": "torch.matmul(a, b)",
        "concat": "torch.cat((a, b), 1)",
    }
    yield lambda shape: torch.empty(shape, device="meta"), calls, {"torch": torch}


def seconds(statement: str, names: dict[str, Any], laps: Sequence[Sequence[Any]]) -> float:
    """The best lap's processor time for each call. The loop is compiled, as a user's would be."""
    exec(f"def lap(pairs):\n    for a, b in pairs:\n        {statement}", names)
    best = float("inf")
    for pairs in laps:
        start = time.process_time()
        names["lap"](pairs)
        best = min(best, (time.process_time() - start) / len(pairs))
    return best


def main(system: str) -> None:
    draws = Random(0).sample(range(200**3), REPEATED + FRESH * LAPS)
    sizes = [(2 + n % 200, 2 + n // 200 % 200, 2 + n // 200**2) for n in draws]
    times = {}
    with {"ours": ours, "mindspore": mindspore, "pytorch": pytorch}[system]() as (
        tensor,
        calls,
        names,
    ):
        for operator, statement in calls.items():
            pairs = [tuple(map(tensor, OPERANDS[operator](*each))) for each in sizes]
            repeated = [pairs[:REPEATED] * (FRESH // REPEATED)] * LAPS
            fresh = [pairs[at : at + FRESH] for at in range(REPEATED, len(pairs), FRESH)]
            times[operator] = [seconds(statement, names, laps) for laps in (repeated, fresh)]
    print(json.dumps(times))


if __name__ == "__main__":
    main(sys.argv[1])
