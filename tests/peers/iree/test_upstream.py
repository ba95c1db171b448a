"""Lowered programs through upstream's own passes, and `mlir-runner`."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np

import opdialect
from opdialect import TensorSpec
from tests.peers.iree.upstream import lowered_text, mlir_opt

ms = opdialect.load("ms").operators

TO_LLVM = """
    --convert-tensor-to-linalg
    --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops"
    --convert-linalg-to-loops --expand-strided-metadata --lower-affine --convert-scf-to-cf
    --convert-to-llvm --reconcile-unrealized-casts
"""
MAIN = """
func.func private @printF32(f32)
func.func private @printNewline()
func.func @main() {
  %0 = arith.constant dense<[[1.0, -2.0, 0.5], [0.0, 3.0, 1.0]]> : tensor<2x3xf32>
  %1 = arith.constant dense<BIAS> : tensor<COUNTxf32>
  %x = tensor.cast %0 : tensor<2x3xf32> to tensor<?x3xf32>
  %bias = tensor.cast %1 : tensor<COUNTxf32> to tensor<?xf32>
  %y = func.call @layer(%x, %bias) : (tensor<?x3xf32>, tensor<?xf32>) -> tensor<?xf32>
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %count = tensor.dim %y, %zero : tensor<?xf32>
  scf.for %at = %zero to %count step %one {
    %element = tensor.extract %y[%at] : tensor<?xf32>
    func.call @printF32(%element) : (f32) -> ()
    func.call @printNewline() : () -> ()
  }
  return
}
"""
X = np.float32([[1, -2, 0.5], [0, 3, 1]])
WEIGHTS = np.arange(12, dtype="float32").reshape(3, 4) / 8


def layer(x, bias):
    y = ms.softmax(ms.sin(x @ WEIGHTS + bias))
    return ms.cumsum_ext(ms.sort_ext(y, -1, False, False)[0].reshape(-1), 0)


def run(bias):
    module = opdialect.trace(layer, TensorSpec(("n", 3), "float32"), TensorSpec(("k",), "float32"))
    main = MAIN.replace("BIAS", str(bias)).replace("COUNT", str(len(bias)))
    text = re.sub(r"}\s*$", main + "}", lowered_text(module))
    tools = Path(os.environ["MLIR_OPT"]).parent
    libraries = f"--shared-libs={min(tools.parent.glob('lib/libmlir_c_runner_utils.so*'))}"
    command = [tools / "mlir-runner", "--entry-point-result=void", libraries]
    llvm = mlir_opt(text, *shlex.split(TO_LLVM))
    return subprocess.run(command, input=llvm, capture_output=True, text=True, timeout=60)


def test_mlir_runner_gives_what_the_stubs_give():
    for bias in ([1.0], [1.0, 0.0, -1.0, 2.0]):
        done = run(bias)
        assert done.returncode == 0, done.stderr
        found = np.float32(done.stdout.split())
        np.testing.assert_allclose(found, layer(X, np.float32(bias)), 1e-5)


def test_mlir_runner_stops_at_a_failed_check():
    assert run([1.0, 2.0]).returncode != 0


def test_mlir_opt_takes_external_functions():
    module = opdialect.trace(layer, TensorSpec(("n", 3), "float32"), TensorSpec((4,), "float32"))
    assert "@ms_softmax" in mlir_opt(lowered_text(module, "lower-linalg{external=softmax}"))
