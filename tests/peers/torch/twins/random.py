"""Random operators, whose twins agree only in shape and dtype, and the optimiser step."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from opdialect.libraries.ms.creation.limits import mask_bytes
from tests.peers.torch.twins import Draw, Twin
from tests.peers.torch.twins.arithmetic import pair


def _seeded(call: Callable[[Draw], tuple[Any, ...]], function: Callable[..., Any]) -> Twin:
    """Adds the seed and the offset to the call, and keeps them from PyTorch."""
    return Twin(
        lambda draw: (*call(draw), draw.ints((), 0, 99), draw.ints((), 0, 99)),
        lambda *arguments: function(*arguments[:-2]),
        same_values=False,
    )


def _tensor_and(*options: Any) -> Callable[[Draw], tuple[Any, ...]]:
    return lambda draw: (draw.floats(low=0, high=1), *options)


def _weights(draw: Draw) -> tuple[Any, ...]:
    weights = draw.floats(draw.shape(1, 2), 0.1)
    return weights, draw.choice(1, weights.shape[-1]), draw.flag()


def _masked(draw: Draw) -> tuple[Any, ...]:
    input = draw.floats()
    return input, draw.ints((mask_bytes(input.size),), 0, 255).astype(np.uint8), draw.number(0, 0.9)


def _apply_mask(input: Tensor, mask: Tensor, p: float) -> Tensor:
    bits = (mask[:, None] >> torch.arange(8, dtype=torch.uint8)) & 1
    return input * bits.flatten()[: input.numel()].reshape(input.shape) / (1 - p)


def _adamw_call(draw: Draw) -> tuple[Any, ...]:
    shape = draw.shape()
    state = [draw.floats(shape, low) for low in (-2, -2, 0.1, 0.1, -2)]
    return *state, draw.ints((1,), 0, 5), 0.01, 0.9, 0.99, 0.1, 1e-8, draw.flag(), draw.flag()


def _adamw(*arguments: Any) -> tuple[Tensor, ...]:
    var, m, v, max_v, gradient, step, lr, beta1, beta2, decay, eps, amsgrad, maximize = arguments
    torch._fused_adamw_(
        *([var], [gradient], [m], [v], [max_v] * amsgrad, [step.float()[0] + 1]),
        lr=lr,
        beta1=beta1,
        beta2=beta2,
        weight_decay=decay,
        eps=eps,
        amsgrad=amsgrad,
        maximize=maximize,
    )
    return var, m, v


TWINS = {
    "random_seed": Twin(lambda draw: (), lambda: torch.randint(2**62, ()), same_values=False),
    "rand_ext": _seeded(lambda draw: (draw.shape(),), torch.rand),
    "randn": _seeded(lambda draw: (draw.shape(),), torch.randn),
    "randint": _seeded(lambda draw: (-3, 9, draw.shape()), torch.randint),
    "rand_like_ext": _seeded(_tensor_and(), torch.rand_like),
    "randn_like": _seeded(_tensor_and(), torch.randn_like),
    "randint_like": _seeded(_tensor_and(-3, 9), torch.randint_like),
    "randperm_ext": _seeded(lambda draw: (draw.size(2**18, high=16),), torch.randperm),
    "uniform_ext": _seeded(_tensor_and(-1, 2), lambda x, a, b: torch.empty_like(x).uniform_(a, b)),
    "inplace_uniform": _seeded(_tensor_and(-1, 2), Tensor.uniform_),
    "inplace_normal": _seeded(_tensor_and(-1, 2), Tensor.normal_),
    "inplace_random": _seeded(_tensor_and(-3, 9), Tensor.random_),
    "normal_float_float": _seeded(lambda draw: (0.5, 2.0, draw.shape()), torch.normal),
    "normal_float_tensor": _seeded(lambda draw: (0.5, draw.floats(low=0)), torch.normal),
    "normal_tensor_float": _seeded(_tensor_and(2.0), torch.normal),
    "normal_tensor_tensor": _seeded(lambda draw: pair(draw, 0), torch.normal),
    "bernoulli_ext": _seeded(_tensor_and(), torch.bernoulli),
    "multinomial_ext": _seeded(_weights, torch.multinomial),
    "dropout_ext": _seeded(_tensor_and(0.25), lambda x, p: (torch.dropout(x, p, True), None)),
    "dropout_gen_mask_ext": Twin(
        lambda draw: (draw.shape(), 0.25, draw.integer(0, 99), draw.integer(0, 99), "float32")
    ),
    "generator": Twin(lambda draw: (0, tuple(draw.ints((1,)) for _ in range(3)))),
    "dropout_do_mask_ext": Twin(_masked, _apply_mask),
    "dropout_grad_ext": Twin(_masked, _apply_mask),
    "adamw": Twin(_adamw_call, _adamw),
}
