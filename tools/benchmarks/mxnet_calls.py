"""Times generated bindings against `mx.nd`, in one process. MXNET_PYTHON runs it.

The argument is the generated module. It prints, as JSON, both times for each call.
"""

import json
import runpy
import sys
import time
from collections.abc import Callable

import mxnet as mx
import numpy as np

from opdialect.runtime import mxnet

CALLS = {
    "relu": "relu(x)",
    "broadcast_add": "broadcast_add(x, x)",
    "sum over an axis": "sum(x, axis=1, keepdims=True)",
    "FullyConnected": "FullyConnected(x, x, num_hidden=2, no_bias=True)",
    "concat": ("concat([x, x], dim=0)", "concat(x, x, dim=0)"),
}
BATCH, ROUNDS = 1000, 15


def batch_seconds(call: Callable[[], object]) -> float:
    """The engine's work is waited for, so that neither side is timed with the other's backlog."""
    start = time.perf_counter()
    for _ in range(BATCH):
        call()
    mxnet.wait()
    return (time.perf_counter() - start) / BATCH


def main(module: str) -> None:
    values = np.ones((2, 2), np.float32)
    sides = (
        runpy.run_path(module) | {"x": mxnet.array(values)},
        vars(mx.nd) | {"x": mx.nd.array(values)},
    )
    times = {}
    for name, text in CALLS.items():
        texts = (text, text) if isinstance(text, str) else text
        calls = [eval(f"lambda: {call}", side) for call, side in zip(texts, sides, strict=True)]
        rounds = [[*map(batch_seconds, calls)] for _ in range(ROUNDS)]
        times[name] = np.median(rounds, axis=0).tolist()
    print(json.dumps(times))


if __name__ == "__main__":
    main(sys.argv[1])
