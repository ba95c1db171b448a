"""Packages for NumPy and PyTorch, beside the usual ways to bind the same kernel."""

import random
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from itertools import product
from math import prod
from pathlib import Path
from statistics import median
from time import thread_time
from typing import Any

import numpy as np
import torch

from tools.benchmarks.harness import Row, program, run_command

_EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "mindspore"
_PEERS = Path(__file__).with_name("native_peer")
_SHAPES = [(rows, columns) for rows in range(1, 5) for columns in range(1, 9)]
_SLOPE = 0.25
_BATCH, _ROUNDS, _LINKS = 320, 100, 20

_LOAD_PEER = """
import os, sys
from torch.utils.cpp_extension import load
os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)  # For ninja.
load("peer_tensors", [sys.argv[1]], extra_cflags=["-O3"], build_directory=sys.argv[2])
"""

Calls = Sequence[tuple[Any, ...]]
Timed = Callable[[Calls], object]


def measure(scratch: Path) -> Iterator[Row]:
    sys.path.insert(0, str(scratch))
    yield from _numpy(scratch)
    yield from _torch(scratch)


def _build_command(backend: str, package: Path) -> list[str | Path]:
    sources = [_EXAMPLE / "rules.py", "--kernels", _EXAMPLE / "kernels.cc"]
    return [program("opdialect"), "build", *sources, "--backend", backend, "-o", package]


def _numpy(scratch: Path) -> Iterator[Row]:
    run_command(_build_command("numpy", scratch / "gates_numpy"), repeats=1)
    # PyTorch ships pybind11's headers.
    includes = [sysconfig.get_path("include"), Path(torch.__file__).with_name("include")]
    compiler = ["g++", "-std=c++17", "-O3", "-DNDEBUG", "-shared", "-fPIC", "-fvisibility=hidden"]
    files = [_PEERS / "arrays.cc", "-o", scratch / "peer_arrays.so"]
    subprocess.run([*compiler, *(f"-I{each}" for each in includes), *files], check=True)
    ours, peer = (import_module(name).leaky_gate for name in ("gates_numpy", "peer_arrays"))
    for noun, batches, target in (("32 shapes", _repeating, 2), ("new shapes", _fresh, None)):
        times = _times([partial(_each, ours), partial(_each, peer)], batches(np.asarray))
        yield Row(f"NumPy, {noun}", *times, "pybind11", speedup=target)


def _torch(scratch: Path) -> Iterator[Row]:
    run_command(_build_command("torch", scratch / "gates_torch"), repeats=1)
    builds = [_build_command("torch", scratch / f"new{number}") for number in range(3)]
    built = min(run_command(command, repeats=1).seconds for command in builds)
    (folder := scratch / "peer").mkdir()
    loaded = run_command([sys.executable, "-c", _LOAD_PEER, _PEERS / "tensors.cc", folder], 1)
    shutil.copy(folder / "peer_tensors.so", scratch)
    name = "Building one operator for PyTorch, runtime cached"
    yield Row(name, built, loaded.seconds, "cpp_extension", speedup=6)

    ours = import_module("gates_torch").leaky_gate
    custom_op = _custom_op(import_module("peer_tensors").leaky_gate)
    in_cpp = torch.ops.peer.leaky_gate.default
    peers = {"custom_op": (custom_op, 10), "TORCH_LIBRARY": (in_cpp, 4), "torch.mul": (None, 1.5)}
    timed = [partial(_each, ours), partial(_each, custom_op), partial(_each, in_cpp), _products]
    for noun, batches in (("32 shapes", _repeating), ("new shapes", _fresh)):
        own, *others = _times(timed, batches(torch.from_numpy))
        for (peer, (_, target)), seconds in zip(peers.items(), others, strict=True):
            speedup = target if batches is _repeating else None
            yield Row(f"PyTorch, forward, {noun}", own, seconds, peer, speedup=speedup)
    for noun, batches, target in (("32 shapes", _repeating, 5), ("new shapes", _fresh, None)):
        short = ([*calls[:32]] for calls in batches(torch.from_numpy))
        times = _times([partial(_chains, ours), partial(_chains, custom_op)], short)
        name = f"PyTorch, forward and backward, each of a chain of {_LINKS}, {noun}"
        yield Row(name, *(each / _LINKS for each in times), "custom_op", speedup=target)


def _custom_op(kernel: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    @torch.library.custom_op("peer_python::leaky_gate", mutates_args=())
    def leaky_gate(x: torch.Tensor, gate: torch.Tensor, slope: float) -> torch.Tensor:
        return kernel(x, gate, slope)

    def save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.save_for_backward(inputs[1])
        ctx.slope = inputs[2]

    def backward(ctx: Any, dout: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return leaky_gate(dout, *ctx.saved_tensors, ctx.slope), None, None

    leaky_gate.register_autograd(backward, setup_context=save)
    return leaky_gate


def _each(function: Callable[..., Any], calls: Calls) -> Any:
    for x, gate in calls:
        result = function(x, gate, _SLOPE)
    return result


def _products(calls: Calls) -> None:
    multiply = torch.mul
    for x, gate in calls:
        multiply(x, gate)


def _chains(function: Callable[..., Any], calls: Calls) -> torch.Tensor:
    for x, gate in calls:
        value = start = x.detach().requires_grad_()
        for _ in range(_LINKS):
            value = function(value, gate, _SLOPE)
        value.backward(gate)
    return start.grad


def _operands(shapes: Sequence[tuple[int, ...]], tensor: Callable[[np.ndarray], Any]) -> Calls:
    numbers = np.random.default_rng(0).standard_normal
    return [(tensor(numbers(each, "float32")), tensor(numbers(each, "float32"))) for each in shapes]


def _repeating(tensor: Callable[[np.ndarray], Any]) -> Iterator[Calls]:
    calls = [*_operands(_SHAPES, tensor)] * (_BATCH // len(_SHAPES))
    for _ in range(_ROUNDS):
        yield random.sample(calls, len(calls))


def _fresh(tensor: Callable[[np.ndarray], Any]) -> Iterator[Calls]:
    """No shape comes twice. Small shapes are few, so these have a rank of up to 5."""
    sizes = (product(range(1, 65), repeat=2), product(range(1, 33), repeat=3))
    sizes += (product(range(1, 17), repeat=4), product(range(1, 9), repeat=5))
    shapes = [shape for each in sizes for shape in each if prod(shape) <= 64]
    random.Random(0).shuffle(shapes)
    for start in range(0, len(shapes) - _BATCH, _BATCH):
        yield _operands(shapes[start : start + _BATCH], tensor)


def _times(functions: Sequence[Timed], batches: Iterator[Calls]) -> list[float]:
    """The median seconds for one call. The functions take turns, so that all meet the same load."""
    times: list[list[float]] = [[] for _ in functions]
    for calls in batches:
        results = []
        for at in random.sample(range(len(functions)), len(functions)):
            start = thread_time()
            results.append(functions[at](calls))
            times[at].append((thread_time() - start) / len(calls))
        first, *others = (each for each in results if each is not None)
        assert all((first == other).all() for other in others)
    return [*map(median, times)]
