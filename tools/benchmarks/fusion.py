"""`--fuse` beside the same pattern in xDSL's PDL interpreter, and how its time grows."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from xdsl.transforms.apply_pdl import ApplyPDLPass

import opdialect
from opdialect import FloatTensor, Tensor
from opdialect.transforms.fuse import FusePass
from tools.benchmarks.harness import Row
from tools.benchmarks.rewriting import OPERATIONS, growth_rows, layered, processor_time

ms = opdialect.load("ms").operators
my = opdialect.Dialect("fused")


@my.composite
def rms_norm(x: FloatTensor, scale: Tensor, eps: float = 1e-6) -> Tensor:
    return x * ms.rsqrt(ms.mean_ext(ms.mul(x, x), (-1,), True) + eps) * scale


_PDL = """
pdl.pattern : benefit(1) {
  %x = pdl.operand
  %scale = pdl.operand
  %type = pdl.type
  %column = pdl.type
  %number = pdl.type
  %eps = pdl.attribute
  %last = pdl.attribute = array<i64: -1>
  %true = pdl.attribute = true
  %0 = pdl.operation "ms.mul"(%x, %x : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  %squares = pdl.result 0 of %0
  %1 = pdl.operation "ms.mean_ext"(%squares : !pdl.value) {"dim" = %last, "keepdim" = %true}
    -> (%column : !pdl.type)
  %mean = pdl.result 0 of %1
  %2 = pdl.operation "arith.constant" {"value" = %eps} -> (%number : !pdl.type)
  %constant = pdl.result 0 of %2
  %3 = pdl.operation "ms.add"(%mean, %constant : !pdl.value, !pdl.value) -> (%column : !pdl.type)
  %sum = pdl.result 0 of %3
  %4 = pdl.operation "ms.rsqrt"(%sum : !pdl.value) -> (%column : !pdl.type)
  %factor = pdl.result 0 of %4
  %5 = pdl.operation "ms.mul"(%x, %factor : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  %normed = pdl.result 0 of %5
  %root = pdl.operation "ms.mul"(%normed, %scale : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  pdl.rewrite %root {
    %call = pdl.operation "fused.rms_norm"(%x, %scale : !pdl.value, !pdl.value) {"eps" = %eps}
      -> (%type : !pdl.type)
    pdl.replace %root with %call
  }
}
"""
_HEAD = """!t = tensor<8x8xf32>
!c = tensor<8x1xf32>
func.func @main(%x0: !t, %y: !t) -> !t {
"""
_LAYER = """  %a{at} = "ms.mul"(%x{at}, %x{at}) : (!t, !t) -> !t
  %b{at} = "ms.mean_ext"(%a{at}) {{dim = array<i64: -1>, keepdim = true}} : (!t) -> !c
  %eps{at} = arith.constant 1.0e-6 : f64
  %c{at} = "ms.add"(%b{at}, %eps{at}) : (!c, f64) -> !c
  %d{at} = "ms.rsqrt"(%c{at}) : (!c) -> !c
  %e{at} = "ms.mul"(%x{at}, %d{at}) : (!t, !c) -> !t
  %f{at} = "ms.mul"(%e{at}, %y) : (!t, !t) -> !t
  %gate{at} = "ms.matmul_ext"(%f{at}, %y) : (!t, !t) -> !t
  %up{at} = "ms.matmul_ext"(%f{at}, %y) : (!t, !t) -> !t
  %g{at} = "ms.silu"(%gate{at}) : (!t) -> !t
  %h{at} = "ms.mul"(%g{at}, %up{at}) : (!t, !t) -> !t
  %down{at} = "ms.matmul_ext"(%h{at}, %y) : (!t, !t) -> !t
  %x{next} = "ms.add"(%x{at}, %down{at}) : (!t, !t) -> !t
"""
"""The gated MLP of a Llama block, with its norm."""


def measure(scratch: Path) -> Iterator[Row]:
    (pattern := scratch / "pattern.mlir").write_text(_PDL, "utf-8")
    context = opdialect.new_context()
    context.load_dialect(my.dialect)

    def time_of(fusion: FusePass | ApplyPDLPass, operations: int) -> float:
        module = opdialect.parse(layered(_HEAD, _LAYER, operations), context)
        seconds = processor_time(lambda: fusion.apply(context, module))
        counts = Counter(op.name for op in module.walk())
        if counts["ms.rsqrt"] or counts["fused.rms_norm"] != counts["ms.silu"]:
            raise RuntimeError(f"{fusion.name} has not fused every norm")
        return seconds

    ours, peer = FusePass(), ApplyPDLPass(str(pattern))
    runs = [(time_of(ours, OPERATIONS // 10), time_of(peer, OPERATIONS // 10)) for _ in range(3)]
    our_best, peer_best = map(min, zip(*runs, strict=True))
    name = f"--fuse of an RMS norm in {OPERATIONS // 10:,} operations"
    yield Row(name, our_best, peer_best, "xDSL's apply-pdl", speedup=2)
    yield from growth_rows("fuse", lambda operations: time_of(ours, operations))
