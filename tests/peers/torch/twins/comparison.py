"""Comparisons and logic."""

from typing import Any

import numpy as np
import torch

from tests.peers.torch.twins import Draw, Shape, Twin
from tests.peers.torch.twins.arithmetic import shapes

_VALUES = (0.0, 1.0, 1.05, -2.0, np.inf, -np.inf, np.nan)


def unusual(draw: Draw, shape: Shape | None = None) -> Any:
    """Few values, so that ties occur, with the infinities and NaN among them."""
    return np.asarray(np.array(_VALUES, draw.dtype)[draw.ints(shape, 0, len(_VALUES) - 1)])


def _pair(draw: Draw) -> tuple[Any, ...]:
    return tuple(unusual(draw, shape) for shape in shapes(draw))


def _truths(draw: Draw) -> tuple[Any, ...]:
    return tuple(draw.choice(draw.bools, draw.ints)(shape) for shape in shapes(draw))


def _bits(draw: Draw) -> tuple[Any, ...]:
    return tuple(draw.choice(draw.ints, draw.bools)(shape) for shape in shapes(draw))


def _perhaps_equal(draw: Draw) -> tuple[Any, Any]:
    input = draw.floats()
    return input, draw.choice(input.copy(), draw.floats(input.shape), draw.floats())


def _some_unusual(draw: Draw) -> tuple[Any, ...]:
    return ([draw.choice(draw.floats(), draw.floats(), unusual(draw)) for _ in range(3)],)


def _overflows(tensors: Any) -> Any:
    return ~torch.stack([tensor.isfinite().all() for tensor in tensors]).all()


_ORDERS = ("not_equal", "greater", "greater_equal", "less", "less_equal")
_TESTS = ("isfinite", "isinf", "isneginf", "logical_not")
_CONNECTIVES = ("and", "or", "xor")

TWINS = {
    "equal": Twin(_pair, torch.eq),
    "equal_ext": Twin(_perhaps_equal, lambda x, y: torch.tensor([torch.equal(x, y)])),
    "ne_scalar": Twin(lambda draw: (unusual(draw), draw.choice(1, -2.0, np.inf, True)), torch.ne),
    "all_finite": Twin(_some_unusual, _overflows),
    "isclose": Twin(
        lambda draw: (*_pair(draw), draw.choice(1e-5, 0.1), draw.choice(1e-8, 1.0), draw.flag()),
        torch.isclose,
    ),
    "bitwise_not": Twin(lambda draw: _bits(draw)[:1], torch.bitwise_not),
    **{name: Twin(_pair, getattr(torch, name)) for name in _ORDERS},
    **{name: Twin(lambda draw: (unusual(draw),), getattr(torch, name)) for name in _TESTS},
}
for _name in _CONNECTIVES:
    _bitwise = getattr(torch, f"bitwise_{_name}")
    TWINS[f"logical_{_name}"] = Twin(_truths, getattr(torch, f"logical_{_name}"))
    TWINS[f"bitwise_{_name}_tensor"] = Twin(_bits, _bitwise)
    TWINS[f"bitwise_{_name}_scalar"] = Twin(
        lambda draw: (_bits(draw)[0], draw.choice(6, -3, True)), _bitwise
    )
