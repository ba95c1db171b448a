"""Activation functions and their backward operators."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from tests.peers.torch.twins import Draw, Twin, backward_of

aten = torch.ops.aten

_Options = tuple[Any, ...]

_SELU = (1.6732632423543772, 1.0507009873554805)
_SLOPES = (0.01, 0.25, 2, 0, -0.5)
_ALPHAS = (1.0, 0.5, 2.0)
_BANDS = (0.5, 1.75, 0.0)
_LIMITS = ((-1, -2.5), (1, 0.5))
_SOFTPLUS = ((1, 2, 0.5, -1), (20, 2))


def _alike(count: int, function: Callable[..., Any], *options: _Options, **keys: Any) -> Twin:
    """`count` tensors of one shape, then one choice from each of `options`."""

    def call(draw: Draw) -> tuple[Any, ...]:
        shape = draw.shape()
        tensors = (draw.floats(shape, -4, 4) for _ in range(count))
        return *tensors, *(draw.choice(*choices) for choices in options)

    return Twin(call, function, **keys)


def _sloped(draw: Draw) -> tuple[Any, Any]:
    input = draw.floats(draw.shape(0, 4))
    return input, draw.floats((draw.choice(*input.shape[1:2], 1),))


def _sloped_backward(draw: Draw) -> tuple[Any, ...]:
    input, weight = _sloped(draw)
    return draw.floats(input.shape), input, weight


def _along(draw: Draw, count: int = 1) -> tuple[Any, ...]:
    shape = draw.shape(1)
    return *(draw.floats(shape) for _ in range(count)), draw.axis(len(shape))


def _perhaps_along(draw: Draw) -> tuple[Any, ...]:
    input = draw.floats(draw.shape(0, 4))
    return input, draw.choice(draw.axis(input.ndim), None)


def _gated(draw: Draw) -> tuple[Any, ...]:
    """A result's gradient, the input and the axis."""
    dout, axis = _along(draw)
    shape = list(dout.shape)
    shape[axis] *= 2
    return dout, draw.floats(tuple(shape)), axis


def _swiglu(input: Any, dim: int) -> Any:
    gate, value = input.chunk(2, dim)
    return functional.silu(gate) * value


TWINS = {
    "relu": _alike(1, torch.relu),
    "inplace_relu": _alike(1, torch.relu_),
    "relu_grad": _alike(2, lambda dy, x: aten.threshold_backward(dy, x, 0)),
    "leaky_relu_ext": _alike(1, functional.leaky_relu, _SLOPES),
    "leaky_relu_grad_ext": _alike(2, aten.leaky_relu_backward, _SLOPES[:3], (False, True)),
    "prelu": Twin(_sloped, torch.prelu),
    "prelu_grad": Twin(_sloped_backward, lambda *given: backward_of(torch.prelu, *given)),
    "elu_ext": _alike(1, functional.elu, _ALPHAS),
    "elu_grad_ext": _alike(2, lambda dy, x, a: aten.elu_backward(dy, a, 1, 1, False, x), _ALPHAS),
    "selu_ext": _alike(1, torch.selu),
    "selu_grad": _alike(2, lambda dy, out: aten.elu_backward(dy, *_SELU, 1, True, out)),
    "gelu": _alike(1, lambda x: functional.gelu(x, approximate="tanh")),
    "gelu_grad": _alike(3, lambda dy, x, _: aten.gelu_backward(dy, x, approximate="tanh")),
    "sigmoid": _alike(1, torch.sigmoid),
    "sigmoid_grad": _alike(2, lambda y, dy: aten.sigmoid_backward(dy, y)),
    "tanh_grad": _alike(2, lambda y, dy: aten.tanh_backward(dy, y)),
    "logsigmoid": _alike(1, lambda x: (functional.logsigmoid(x), None)),
    "logsigmoid_grad": _alike(3, lambda dy, x, _: backward_of(functional.logsigmoid, dy, x)),
    "silu": _alike(1, functional.silu),
    "silu_grad": _alike(2, aten.silu_backward),
    "mish_ext": _alike(1, functional.mish),
    "mish_grad_ext": _alike(2, aten.mish_backward),
    "softplus_ext": _alike(1, functional.softplus, *_SOFTPLUS),
    "softplus_grad_ext": _alike(2, aten.softplus_backward, *_SOFTPLUS),
    "hardtanh": _alike(1, functional.hardtanh, *_LIMITS),
    "inplace_hardtanh": _alike(1, functional.hardtanh_, *_LIMITS),
    "hardtanh_grad": _alike(2, aten.hardtanh_backward, *_LIMITS),
    "hsigmoid": _alike(1, functional.hardsigmoid),
    "hsigmoid_grad": _alike(2, aten.hardsigmoid_backward),
    "hswish": _alike(1, functional.hardswish),
    "hswish_grad": _alike(2, aten.hardswish_backward),
    "hshrink": _alike(1, functional.hardshrink, _BANDS),
    "hshrink_grad": _alike(2, aten.hardshrink_backward, _BANDS),
    "softshrink": _alike(1, functional.softshrink, _BANDS),
    "softshrink_grad": _alike(2, aten.softshrink_backward, _BANDS),
    "softmax": Twin(_along, torch.softmax),
    "log_softmax": Twin(_along, torch.log_softmax),
    "log_softmax_ext": Twin(_perhaps_along, functional.log_softmax),
    "softmax_backward": Twin(
        lambda draw: _along(draw, 2),
        lambda dy, out, dim: torch._softmax_backward_data(dy, out, dim, out.dtype),
    ),
    "log_softmax_grad": Twin(
        lambda draw: _along(draw, 2),
        lambda out, dy, dim: torch._log_softmax_backward_data(dy, out, dim, out.dtype),
    ),
    "glu": Twin(lambda draw: _gated(draw)[1:], functional.glu),
    "glu_grad": Twin(_gated, aten.glu_backward),
    "swiglu": Twin(lambda draw: _gated(draw)[1:], _swiglu),
    "swiglu_grad": Twin(
        _gated, lambda dy, x, dim: backward_of(lambda leaf: _swiglu(leaf, dim), dy, x)
    ),
}
