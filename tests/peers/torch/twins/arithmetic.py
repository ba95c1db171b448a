"""Arithmetic on two operands."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tests.peers.torch.twins import Draw, Shape, Twin

_Maker = Callable[[Draw], tuple[Any, ...]]


def shapes(draw: Draw, in_place: bool = False) -> tuple[Shape, Shape]:
    """Two shapes that broadcast together; in place, to the first."""
    shape = draw.shape()
    return shape if in_place else draw.narrowed(shape), draw.narrowed(shape)


def pair(draw: Draw, low: float = -2.0, in_place: bool = False) -> tuple[Any, Any]:
    left, right = shapes(draw, in_place)
    return draw.floats(left, low), draw.floats(right, low)


def _update(draw: Draw) -> tuple[Any, Any]:
    return pair(draw, in_place=True)


def _positive_pair(draw: Draw) -> tuple[Any, Any]:
    return pair(draw, 0.2)


def _division(draw: Draw, in_place: bool = False, whole: bool = False) -> tuple[Any, Any]:
    """The divisor keeps away from zero."""
    left, right = shapes(draw, in_place)
    signs = draw.choice(1, -1)
    if whole and draw.flag():
        return draw.ints(left), draw.ints(right, *sorted((signs, 9 * signs)))
    return draw.floats(left, -6, 6), draw.floats(right, *sorted((0.5 * signs, 2 * signs)))


def _whole_division(draw: Draw) -> tuple[Any, Any]:
    return _division(draw, whole=True)


def _with_number(draw: Draw) -> tuple[Any, float]:
    return draw.floats(), draw.choice(0.75, -1.5, 2, -3)


def _followed_by(maker: _Maker, *options: Any) -> _Maker:
    return lambda draw: (*maker(draw), draw.choice(*options))


def _scaled(maker: _Maker, function: Callable[..., Any]) -> Twin:
    return Twin(_followed_by(maker, 1, -2, 0.25), lambda x, y, alpha: function(x, y, alpha=alpha))


def _rounded(maker: _Maker, function: Callable[..., Any]) -> Twin:
    return Twin(
        _followed_by(maker, "floor", "trunc", None),
        lambda x, y, mode: function(x, y, rounding_mode=mode),
    )


def _power(draw: Draw) -> tuple[Any, Any]:
    base, exponent = shapes(draw)
    if draw.flag():
        return draw.ints(base, -3, 3), draw.ints(exponent, -3, 3)
    return draw.floats(base, 0.2), draw.floats(exponent)


def _number_and_positive(draw: Draw) -> tuple[float, Any]:
    return draw.choice(1.5, 3, 0.25, 0), draw.floats(low=0.5)


def _polar(draw: Draw) -> tuple[Any, Any]:
    shape = draw.shape()
    return draw.floats(shape, 0.1), draw.floats(shape)


TWINS = {
    "add": Twin(pair, torch.add),
    "sub": Twin(pair, torch.sub),
    "mul": Twin(pair, torch.mul),
    "div": Twin(_whole_division, torch.div),
    "muls": Twin(_with_number, torch.mul),
    "divs": Twin(_with_number, torch.div),
    "add_ext": _scaled(pair, torch.add),
    "sub_ext": _scaled(pair, torch.sub),
    "divmod": _rounded(_whole_division, torch.div),
    "divmods": _rounded(_with_number, torch.div),
    "inplace_add_ext": _scaled(_update, Tensor.add_),
    "inplace_sub_ext": _scaled(_update, Tensor.sub_),
    "inplace_adds_ext": _scaled(_with_number, Tensor.add_),
    "inplace_sub_scalar": _scaled(_with_number, Tensor.sub_),
    "inplace_mul": Twin(_update, Tensor.mul_),
    "inplace_muls": Twin(_with_number, Tensor.mul_),
    "inplace_div": Twin(lambda draw: _division(draw, in_place=True), Tensor.div_),
    "inplace_divs": Twin(_with_number, Tensor.div_),
    "inplace_divmod": _rounded(lambda draw: _division(draw, in_place=True), Tensor.div_),
    "inplace_divmods": _rounded(_with_number, Tensor.div_),
    "fmod_tensor": Twin(_whole_division, torch.fmod),
    "fmod_scalar": Twin(_with_number, torch.fmod),
    "remainder_tensor_tensor": Twin(_whole_division, torch.remainder),
    "remainder_tensor_scalar": Twin(_with_number, torch.remainder),
    "remainder_scalar_tensor": Twin(_number_and_positive, torch.remainder, torch_gradient=False),
    "gcd": Twin(lambda draw: tuple(draw.ints(shape, -30, 30) for shape in shapes(draw)), torch.gcd),
    "pow": Twin(_power, torch.pow),
    "pow_tensor_scalar": Twin(
        lambda draw: (draw.floats(low=0.2), draw.choice(2, 0, 1, 3, -1, 0.5, -1.25)), torch.pow
    ),
    "pow_scalar_tensor": Twin(_number_and_positive, torch.pow),
    "maximum": Twin(pair, torch.maximum),
    "minimum": Twin(pair, torch.minimum),
    "atan2_ext": Twin(pair, torch.atan2),
    "logaddexp": Twin(pair, torch.logaddexp),
    "xlogy": Twin(_positive_pair, torch.xlogy),
    "xlogy_scalar_other": Twin(lambda draw: (draw.floats(), draw.number(0.2)), torch.xlogy),
    "xlogy_scalar_self": Twin(_number_and_positive, torch.xlogy),
    "polar": Twin(_polar, torch.polar),
}
