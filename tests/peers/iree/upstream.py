"""What mlir-opt says of a lowered module."""

import os
import subprocess

from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseResourceAttr

import opdialect

DIALECTS = {"builtin", "func", "linalg", "tensor", "arith", "math", "scf", "cf"}


def mlir_opt(text, *flags):
    command = [os.environ["MLIR_OPT"], *flags]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def lowered_text(module, pipeline="lower-linalg"):
    """Of a copy, and without the bytes of its resources."""
    module = module.clone()
    opdialect.run_passes(module, pipeline)
    assert {op.dialect_name() for op in module.walk()} <= DIALECTS
    for op in module.walk():
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, DenseResourceAttr):
            op.properties["value"] = DenseResourceAttr.from_params("__elided__", op.value.type)
    return opdialect.emit(module, "mlir")
