from pathlib import Path

import numpy as np

import opdialect
from opdialect import Tensor, require

library = opdialect.load(Path(__file__).with_name("yaml"))
leaky_gate = library["leaky_gate"]


@leaky_gate.rule
def _(x, gate):
    require(gate.shape == x.shape, f"'gate' must have the shape {x.shape}, got {gate.shape}")
    require(x.dtype in ("float32", "float64"), f"'x' must be float32 or float64, got {x.dtype}")
    return Tensor(x.shape, x.dtype)


@leaky_gate.gradient
def _(gate, slope, dout):
    return leaky_gate(dout, gate, slope), None


@leaky_gate.kernel
def _(x, gate, slope):
    return np.where(gate > 0, x, x * slope).astype(x.dtype)
