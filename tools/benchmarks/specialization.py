"""A compiled program of small operators, beside bare NumPy calls and PyTorch eager."""

import runpy
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from timeit import Timer
from typing import Any

import numpy as np
import torch
from xdsl.dialects.builtin import ModuleOp

import opdialect
from opdialect import TensorSpec
from tools.benchmarks.harness import Row

ops = opdialect.load("ms").stubs()

_EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
_UNSPECIALIZED = "lower-pyboost{callees=true},prune-stubs,memoize-stubs"
_STEPS, _WIDTH = 4, 8
_ZERO, _HALF = np.array(0, "float32"), np.array(0.5, "float32")


def recurrent(x: Any, state: Any, weight: Any, bias: Any) -> Any:
    """A few steps of a gated cell, with eight operators in each."""
    for _ in range(_STEPS):
        gate = ops.tanh(ops.add(ops.matmul_ext(state, weight), bias))
        change = ops.relu(ops.sub(ops.mul(gate, x), state))
        state = ops.add(state, ops.mul(change, 0.5))
    return state


def _on_numpy(x: Any, state: Any, weight: Any, bias: Any) -> Any:
    """The very calls that the kernels make. `@` and Python's numbers would be slower."""
    for _ in range(_STEPS):
        gate = np.tanh(np.add(state.dot(weight), bias))
        change = np.maximum(_ZERO, np.subtract(np.multiply(gate, x), state))
        state = np.add(state, np.multiply(change, _HALF))
    return state


def _on_torch(x: Any, state: Any, weight: Any, bias: Any) -> Any:
    for _ in range(_STEPS):
        gate = torch.tanh(torch.add(torch.matmul(state, weight), bias))
        change = torch.relu(torch.sub(torch.mul(gate, x), state))
        state = torch.add(state, torch.mul(change, 0.5))
    return state


def measure(scratch: Path) -> Iterator[Row]:
    torch.set_num_threads(1)
    yield from _small_operators()
    yield from _llama_block()


def _small_operators() -> Iterator[Row]:
    draw = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    arrays = [*map(draw, [(4, _WIDTH), (4, _WIDTH), (_WIDTH, _WIDTH), _WIDTH])]
    tensors = [*map(torch.from_numpy, arrays)]
    for sizes, rows in (("static", 4), ("named", "n")):
        batch = TensorSpec((rows, _WIDTH), "float32")
        module = opdialect.trace(recurrent, batch, batch, *arrays[2:])
        ours = partial(opdialect.Program(module)["recurrent"], *arrays)
        assert np.array_equal(ours(), _on_numpy(*arrays))
        name = f"A program of {8 * _STEPS} small operators, {sizes} sizes"
        for peer, peer_name, speedup in (
            (partial(_on_numpy, *arrays), "NumPy, no checks", 0.9),
            (partial(_on_torch, *tensors), "PyTorch eager", 2),
            (partial(_unspecialized(module)["recurrent"], *arrays), "not specialised", None),
        ):
            yield Row(name, *_race([ours, peer], 200), peer_name, speedup=speedup)


def _llama_block() -> Iterator[Row]:
    """One token, as in decoding, where the tensors are smallest."""
    example = runpy.run_path(str(_EXAMPLES / "llama_block.py"))
    weights = example["random_weights"]()
    x = np.random.default_rng(0).standard_normal((1, 1, example["WIDTH"]), dtype=np.float32)
    arrays = [x, *example["rotary_tables"](1), *opdialect.flatten(weights)]
    for sizes, shape in (("static", (1, 1)), ("named", ("batch", "sequence"))):
        module = example["trace"](weights, *shape)
        programs = opdialect.Program(module), _unspecialized(module)
        calls = [partial(program["llama_block"], *arrays) for program in programs]
        yield Row(
            f"A Llama block on one token, {sizes} sizes", *_race(calls, 20), "not specialised"
        )
        builds = [partial(build, module) for build in (opdialect.Program, _unspecialized)]
        yield Row("Making its `Program`", *_race(builds, 1, 5), "not specialised")


def _unspecialized(module: ModuleOp) -> opdialect.Program:
    """`Program` runs no pass on a module whose stubs have their guards."""
    module = module.clone()
    opdialect.run_passes(module, _UNSPECIALIZED)
    return opdialect.Program(module)


def _race(calls: Sequence[Callable[[], object]], batch: int, laps: int = 30) -> tuple[float, float]:
    """The best processor time of each, in turns."""
    timers = [Timer(call, timer=time.process_time) for call in calls]
    times = [[timer.timeit(batch) / batch for timer in timers] for _ in range(laps)]
    our_best, peer_best = map(min, zip(*times, strict=True))
    return our_best, peer_best
