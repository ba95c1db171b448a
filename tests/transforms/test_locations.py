"""Whatever a pass makes of an operation still points at that operation's line."""

import pytest

import opdialect
from opdialect.diagnostics.locations import resolved

PROGRAM = """
!t = tensor<?x4xf32, #shapecalc.sizes<"n">>
func.func private @inner(%x: !t) -> !t {
  %0 = "ms.sigmoid"(%x) : (!t) -> !t
  %1 = "ms.mul"(%x, %0) : (!t, !t) -> !t
  return %1 : !t
}
func.func @f(%x: !t) -> tensor<*xf32> {
  %0 = func.call @inner(%x) : (!t) -> !t
  %1 = "ms.silu"(%0) : (!t) -> !t
  %2 = "ms.inplace_add_ext"(%1, %x) : (!t, !t) -> !t
  %a = arith.constant dense<2.0> : tensor<4xf32>
  %b = "ms.mul"(%a, %a) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %3 = "ms.mul"(%2, %b) : (!t, tensor<4xf32>) -> tensor<*xf32>
  %4 = "ms.sum_ext"(%3) : (tensor<*xf32>) -> tensor<*xf32>
  return %4 : tensor<*xf32>
}
"""
PIPELINES = [
    *("infer-shapes", "lower-pyboost", "lower-shape-calc", "canonicalize", "cse", "inline"),
    *("functionalize", "decompose{primitives=true}", "fuse{only=ms.silu}"),
    *("inline,differentiate{function=f}", "lower-ge{function=f}", "lower-linalg"),
]


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_locations_survive(pipeline):
    module = opdialect.parse(PROGRAM, name="p.mlir")
    opdialect.run_passes(module, pipeline)
    functions = [op for op in module.ops if op.name == "func.func"]
    places = [(op.name, resolved(op.location)) for each in functions for op in each.body.ops]
    assert [name for name, place in places if place is None or place.file != "p.mlir"] == []
    assert len({place.line for _, place in places}) > 4
