"""Functions of one tensor, and changes of dtype."""

from collections.abc import Callable
from typing import Any

import torch

from tests.peers.torch.twins import Twin


def _on(function: Callable[..., Any], low: float = -2.0, high: float = 2.0) -> Twin:
    return Twin(lambda draw: (draw.floats(low=low, high=high),), function)


_ANYWHERE = "abs neg sign ceil floor trunc frac square exp exp2 expm1 sin cos sinc sinh cosh tanh"
_POSITIVE = "sqrt rsqrt reciprocal log log2 log10 log1p"

TWINS = {
    **{name: _on(getattr(torch, name)) for name in (*_ANYWHERE.split(), "erf", "erfc", "clone")},
    **{name: _on(getattr(torch, name), 0.1, 3) for name in _POSITIVE.split()},
    "tan": _on(torch.tan, -1.4, 1.4),
    "asin_ext": _on(torch.asin, -0.9, 0.9),
    "acos_ext": _on(torch.acos, -0.9, 0.9),
    "atan_ext": _on(torch.atan),
    "asinh_ext": _on(torch.asinh),
    "acosh_ext": _on(torch.acosh, 1.1, 4),
    "atanh": _on(torch.atanh, -0.9, 0.9),
    "erfinv": _on(torch.erfinv, -0.9, 0.9),
    "inplace_erfinv": _on(torch.Tensor.erfinv_, -0.9, 0.9),
    "inplace_exp": _on(torch.Tensor.exp_),
    "inplace_floor": _on(torch.Tensor.floor_),
    "inplace_tanh": _on(torch.Tensor.tanh_),
    "round": Twin(
        lambda draw: (draw.floats(low=-30, high=30), draw.choice(0, 1, 2, -1)),
        lambda input, decimals: torch.round(input, decimals=decimals),
    ),
    "cast": Twin(
        lambda draw: (draw.floats(), draw.choice("float64", "int32", "bool", "complex128")),
        lambda input, dtype: input.to(getattr(torch, dtype)),
    ),
    "bitcast": Twin(
        lambda draw: (draw.bools(), draw.choice("int8", "uint8")),
        lambda input, dtype: input.view(getattr(torch, dtype)),
    ),
    "type_as": Twin(
        lambda draw: (draw.floats(), draw.choice(draw.ints, draw.floats, draw.bools)()),
        torch.Tensor.type_as,
    ),
}
