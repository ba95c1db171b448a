"""`--canonicalize`, `--cse` and `--dce`: how their time grows with the program."""

import gc
import time
from collections.abc import Iterator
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


def measure(scratch: Path) -> Iterator[Row]:
    for name in ("canonicalize", "cse", "dce"):
        small, large = (_pass_time(size, name) for size in (OPERATIONS // 10, OPERATIONS))
        yield Row(f"--{name} for each of {OPERATIONS:,} operations", large / OPERATIONS)
        growth = f"--{name}, time from {OPERATIONS // 10:,} to {OPERATIONS:,} operations"
        yield Row(growth, large / small, unit="x", limit=11)


def _program(operations: int) -> str:
    """Of each ten operations, five simplify, one repeats an earlier one and one is unused."""
    layers = operations // _LAYER.count("\n")
    body = "".join(_LAYER.format(at=at, next=at + 1) for at in range(layers))
    return f"{_HEAD}{body}  return %x{layers} : !t\n}}"


def _pass_time(operations: int, name: str) -> float:
    """Processor time, once warm, and with the collector off as in `opdialect-opt`."""
    opdialect.run_passes(opdialect.parse(_program(1000)), name)
    module = opdialect.parse(_program(operations))
    gc.disable()
    try:
        start = time.process_time()
        opdialect.run_passes(module, name)
        return time.process_time() - start
    finally:
        gc.enable()
