"""Every library operator on small and large float32 tensors, beside PyTorch, and the ten worst.

BENCHMARK_OPERATORS, a list with commas, narrows the run to those operators or families.
"""

import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

import opdialect
from tests.peers.torch.twins import Draw, families, map_arrays, to_torch
from tools.benchmarks.harness import Row

SIDES = {"small": 4, "large": 512}

_BATCH_SECONDS = 0.002
_REPEATS = 5


def measure(scratch: Path) -> Iterator[Row]:
    torch.set_num_threads(1)
    for size, side in SIDES.items():
        compared = []
        for row in _rows(size, side):
            yield row
            if row.peer is not None:
                compared.append(row)
        ours, peer = (
            math.exp(np.log([getattr(row, column) for row in compared]).mean())
            for column in ("ours", "peer")
        )
        yield Row(f"Geometric mean of {len(compared)} operators, {size}", ours, peer, "PyTorch")
        for rank, row in enumerate(sorted(compared, key=lambda row: row.ratio or 0)[:10], 1):
            yield replace(row, name=f"Worst {rank}: {row.name}")


def _rows(size: str, side: int) -> Iterator[Row]:
    ms = opdialect.load("ms")
    chosen = {*os.environ.get("BENCHMARK_OPERATORS", "").split(",")} - {""}
    for family, table in families().items():
        for name, twin in table.items():
            if chosen and chosen.isdisjoint((family, name)):
                continue
            arguments = twin.call(Draw(0, side))
            writes = ms[name].definition.writes_arguments
            ours = _seconds(getattr(ms.stubs(), name), arguments, _copies, writes)
            peer = twin.torch and _seconds(twin.torch, arguments, to_torch, writes)
            yield Row(f"{name}, {size}", ours, peer, "PyTorch")


def _copies(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return map_arrays(np.ndarray.copy, arguments)


def _seconds(
    function: Callable[..., Any], arguments: tuple[Any, ...], copy: Callable[..., Any], writes: bool
) -> float:
    """The best time of one call.

    An operator that writes gets fresh arguments each time: its own results would soon overflow.
    """
    clock = time.process_time if os.environ.get("BENCHMARK_CLOCK") == "cpu" else time.perf_counter

    def timed(count: int) -> float:
        calls = [copy(arguments) for _ in range(count)] if writes else [copy(arguments)] * count
        start = clock()
        for call in calls:
            function(*call)
        return (clock() - start) / count

    timed(1)
    batch = max(1, min(int(_BATCH_SECONDS / max(timed(2), 1e-6)), 16 if writes else 2000))
    return min(timed(batch) for _ in range(_REPEATS))
