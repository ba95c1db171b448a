"""Times calls inside MindSpore's Python, and prints the fields of each `Row` as JSON.

It runs in the folder that holds the packages `stubs` and `gates`.
"""

import json
import random
import sys
from collections.abc import Callable
from itertools import repeat
from pathlib import Path
from statistics import median
from time import perf_counter

import mindspore
import numpy as np
from mindspore import mint, ops
from mindspore.graph.api import _pynative_executor

BATCH, ROUNDS = 500, 120


Call = tuple[object, ...]


def timed(function: Callable[..., object], calls: list[Call]) -> tuple[float, float]:
    """Seconds for one call: to issue it, and with its share of the final wait."""
    _pynative_executor.sync()
    start = perf_counter()
    for arguments in calls:
        function(*arguments)
    issued = perf_counter()
    _pynative_executor.sync()
    return (issued - start) / BATCH, (perf_counter() - start) / BATCH


def medians(functions: list[Callable[..., object]], call: Callable[[], Call]) -> list[list[float]]:
    arguments = call()
    results = [np.asarray(function(*arguments).asnumpy()) for function in functions]
    assert np.array_equal(*results)
    times: list[list[tuple[float, float]]] = [[] for _ in functions]
    for _ in range(ROUNDS):
        calls = [call() for _ in range(BATCH)]
        for at in random.sample(range(len(functions)), len(functions)):
            times[at].append(timed(functions[at], calls))
    return [[*map(median, zip(*each, strict=True))] for each in times]


def report(name: str, ours: float, peer: float, peer_name: str, speedup: float | None) -> None:
    print(json.dumps(locals()), flush=True)


def compare_stubs(x: mindspore.Tensor) -> None:
    import stubs

    for name, stub, own, arguments in (
        ("add", stubs.add_ext, mint.add, (x, x)),
        ("mul by a number", stubs.mul, mint.mul, (x, 0.5)),
        ("max(x, y), overloaded", stubs.functional.max, mint.max, (x, x)),
        ("div by a number, overloaded", stubs.functional.div, mint.div, (x, 0.5)),
        ("relu", stubs.relu, mint.nn.functional.relu, (x,)),
        ("reshape", stubs.reshape, mint.reshape, (x, (2, 8))),
        ("concat", stubs.concat, mint.cat, ((x, x), 1)),
    ):
        ours, peer = medians([stub, own], repeat(arguments).__next__)
        report(f"Stub of {name}, 4x4, to issue", ours[0], peer[0], "mint", 2)
        report(f"Stub of {name}, 4x4, with the wait", ours[1], peer[1], "mint", 1)


def compare_kernels(x: mindspore.Tensor) -> None:
    import gates

    source = str(Path(__file__).with_name("stock.cc"))
    stock = ops.CustomOpBuilder("stock", source, backend="CPU", build_dir="stock_build").load()
    mindspore.runtime.launch_blocking()
    shapes = [
        mindspore.Tensor(np.ones((rows, columns), "float32"))
        for rows in range(1, 9)
        for columns in range(1, 5)
    ]
    for name, call, target in (
        ("4x4", lambda: (x, x, 0.5), 5),
        ("32 small shapes", lambda: (*[random.choice(shapes)] * 2, 0.5), None),
        ("4x4, a slope that never repeats", lambda: (x, x, random.random()), None),
    ):
        ours, peer = medians([gates.leaky_gate, stock.leaky_gate], call)
        report(
            f"New operator, {name}, under launch_blocking",
            ours[1],
            peer[1],
            "PyboostRunner",
            target,
        )


sys.path.insert(0, ".")
square = mindspore.Tensor(np.arange(16, dtype="float32").reshape(4, 4) - 8)
{"queued": compare_stubs, "blocking": compare_kernels}[sys.argv[1]](square)
