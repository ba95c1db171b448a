"""The layers of a transformer as composites, for `--fuse` to find."""

import math

import opdialect
from opdialect import FloatTensor, Tensor

ms = opdialect.load("ms").operators
fused = opdialect.Dialect("fused")


@fused.composite
def layer_norm(x: FloatTensor, scale: Tensor, shift: Tensor, eps: float = 1e-5) -> Tensor:
    centred = x - x.mean(-1, keepdims=True)
    variance = (centred * centred).mean(-1, keepdims=True)
    return centred / ms.sqrt(variance + eps) * scale + shift


@fused.composite
def rms_norm(x: FloatTensor, scale: Tensor, eps: float = 1e-6) -> Tensor:
    return x * ms.rsqrt(ms.square(x).mean(-1, keepdims=True) + eps) * scale


@fused.composite
def gelu(x: FloatTensor) -> Tensor:
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    return 0.5 * x * (1 + ms.tanh(inner))


@fused.composite
def swiglu(gate: FloatTensor, up: FloatTensor) -> Tensor:
    return ms.silu(gate) * up


@fused.composite
def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Tensor:
    scores = query @ key.swapaxes(-1, -2) * query.shape[-1] ** -0.5
    if mask is not None:
        scores = scores + mask
    return ms.softmax(scores, -1) @ value
