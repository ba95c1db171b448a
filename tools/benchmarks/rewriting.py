"""The passes that rewrite programs: how their time grows with the program."""

import gc
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import opdialect
from tools.benchmarks.harness import Row

OPERATIONS = 100_000

_HEAD = """!t = tensor<4x4xf32>
func.func @main(%x0: !t, %y: !t) -> !t {
  %one = arith.constant 1.0 : f64
  %ones = arith.constant dense<1.0> : !t
  %buffer = "ms.clone"(%y) : (!t) -> !t
  %written = "ms.inplace_add_ext"(%buffer, %y) : (!t, !t) -> !t
"""
_LAYER = """  %a{at} = "ms.transpose"(%x{at}) {{input_perm = array<i64: 1, 0>}} : (!t) -> !t
  %b{at} = "ms.transpose"(%a{at}) {{input_perm = array<i64: 1, 0>}} : (!t) -> !t
  %c{at} = "ms.reshape"(%b{at}) {{shape = array<i64: 4, 4>}} : (!t) -> !t
  %d{at} = "ms.mul"(%c{at}, %one) : (!t, f64) -> !t
  %constant{at} = "ms.muls"(%ones) {{other = {at}}} : (!t) -> !t
  %repeated{at} = "ms.sin"(%y) : (!t) -> !t
  %unused{at} = "ms.cos"(%d{at}) : (!t) -> !t
  %e{at} = "ms.add"(%d{at}, %constant{at}) : (!t, !t) -> !t
  %f{at} = "ms.add"(%e{at}, %repeated{at}) : (!t, !t) -> !t
  %x{next} = "ms.relu"(%f{at}) : (!t) -> !t
"""
"""Of these ten operations, five simplify, one repeats an earlier one and one is unused."""

_WRITES = """  %a{at} = "ms.add"(%x{at}, %y) : (!t, !t) -> !t
  %b{at} = "ms.transpose"(%a{at}) {{input_perm = array<i64: 1, 0>}} : (!t) -> !t
  %c{at} = "ms.select_ext"(%b{at}) {{dim = 0, index = 1}} : (!t) -> tensor<4xf32>
  %d{at} = "ms.inplace_relu"(%c{at}) : (tensor<4xf32>) -> tensor<4xf32>
  %e{at} = "ms.inplace_add_ext"(%buffer, %a{at}) : (!t, !t) -> !t
  %x{next} = "ms.mul"(%a{at}, %buffer) : (!t, !t) -> !t
"""
_CALLS = """  %a{at} = func.call @callee(%x{at}) : (!t) -> !t
  %x{next} = "ms.add"(%a{at}, %y) : (!t, !t) -> !t
"""
_CALLEE = """
func.func private @callee(%x: !t) -> !t {
  %0 = "ms.sin"(%x) : (!t) -> !t
  %1 = "ms.relu"(%0) : (!t) -> !t
  return %1 : !t
}"""
_LAYERS = {
    "canonicalize": _LAYER,
    "cse": _LAYER,
    "dce": _LAYER,
    "inline": _CALLS,
    "functionalize": _WRITES,
}


def measure(scratch: Path) -> Iterator[Row]:
    for name in _LAYERS:
        yield from growth_rows(name, partial(_pass_time, name))


def growth_rows(name: str, time_of: Callable[[int], float]) -> Iterator[Row]:
    """`time_of` runs the pass on a program of so many operations."""
    _, small, large = map(time_of, (1000, OPERATIONS // 10, OPERATIONS))
    yield Row(f"--{name} for each of {OPERATIONS:,} operations", large / OPERATIONS)
    growth = f"--{name}, time from {OPERATIONS // 10:,} to {OPERATIONS:,} operations"
    yield Row(growth, large / small, unit="x", limit=11)


def layered(head: str, layer: str, operations: int) -> str:
    """A function in which each copy of `layer` computes `%x{next}` from `%x{at}`."""
    layers = operations // layer.count("\n")
    body = "".join(layer.format(at=at, next=at + 1) for at in range(layers))
    return f"{head}{body}  return %x{layers} : !t\n}}"


def processor_time(call: Callable[[], object]) -> float:
    """With the collector off, as in `opdialect-opt`."""
    gc.disable()
    try:
        start = time.process_time()
        call()
        return time.process_time() - start
    finally:
        gc.enable()


def _pass_time(name: str, operations: int) -> float:
    module = opdialect.parse(layered(_HEAD, _LAYERS[name], operations) + _CALLEE)
    return processor_time(lambda: opdialect.run_passes(module, name))
