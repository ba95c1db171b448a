"""Makes compiled kernels follow IEEE 754 in two ways for which IREE has no option.

Before each kernel, its runtime tells the CPU to take subnormal numbers for zero. So each kernel
begins by undoing that. The runtime restores the caller's mode afterwards.

Its compiler may compute `a*b + c` again for each reader, and fuse the two operations in only some
copies. Two floors of one value could then differ by 1. So only a written `math.fma` is fused, and
the sums of products and convolutions.
"""

import platform
import re

STAGE = "executable-targets"
"""After this stage of `iree-compile`, each kernel is a function of the `llvm` dialect."""

_KERNEL_HEADER = re.compile(r"^ *llvm\.func @.*\) -> i32 \{$", re.MULTILINE)

# Each gives the control register its default value. `~{memory}` keeps every load after that, and so
# all arithmetic. `llvm.reset.fpenv` would be portable, but on x86 it leaves the x87 stack full, and
# the caller's next `fmod` gives NaN.
_X86 = """
%one = llvm.mlir.constant(1 : i32) : i32
%mode = llvm.mlir.constant(0x1F80 : i32) : i32
%slot = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
llvm.store %mode, %slot : i32, !llvm.ptr
llvm.inline_asm has_side_effects "ldmxcsr ($0)", "r,~{memory}" %slot : (!llvm.ptr) -> ()"""
_ARM = """
llvm.inline_asm has_side_effects "msr fpcr, xzr", "~{memory}" : () -> ()"""

_BY_MACHINE = {"x86_64": _X86, "AMD64": _X86, "aarch64": _ARM, "arm64": _ARM}
PROLOGUE = _BY_MACHINE.get(platform.machine(), "")
"""On other CPUs the runtime leaves the mode alone."""


def with_ieee_arithmetic(kernels: str) -> str:
    """`kernels` is a program as `iree-compile` prints it after `STAGE`."""
    unfused = kernels.replace("fastmath<contract>", "fastmath<none>")
    return _KERNEL_HEADER.sub(lambda header: header[0] + PROLOGUE, unfused)
