"""Convolutions, and the unfolding of images."""

from functools import partial
from typing import Any

import torch
from torch.nn import functional

from tests.peers.torch.twins import Draw, Shape, Twin, to_torch
from tests.peers.torch.twins.images import each, extents, images, with_dout


def geometry(draw: Draw, rank: int) -> tuple[Shape, Shape, Shape, Shape, Shape]:
    """The sizes of an image, then a kernel, stride, padding and dilation that fit it."""
    kernel, stride, padding, dilation = (
        each(rank, partial(draw.choice, *options))
        for options in ((3, 1, 2), (1, 2, 3), (1, 0, 2), (1, 1, 2))
    )
    sizes = zip(extents(draw, rank), kernel, dilation, strict=True)
    return tuple(max(n, d * (k - 1) + 1) for n, k, d in sizes), kernel, stride, padding, dilation


def layer(
    draw: Draw, rank: int, batched: bool = False, transposed: bool = False
) -> tuple[Any, ...]:
    """The arguments of `convolution`."""
    sizes, kernel, stride, padding, dilation = geometry(draw, rank)
    groups, inputs, outputs = draw.choice(1, 2, 3), draw.size(16, 1, 2), draw.size(16, 1, 2)
    batch = (draw.size(4, 1, 2),) if batched or not draw.flag() else ()
    filters = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    extra = tuple(draw.integer(0, step - 1) if transposed else 0 for step in stride)
    if transposed:
        padding = tuple(min(margin, size - 1) for margin, size in zip(padding, kernel, strict=True))
    input, weight = draw.floats((*batch, groups * inputs, *sizes)), draw.floats(filters + kernel)
    bias = draw.choice(draw.floats((groups * outputs,)), None)
    return input, weight, bias, stride, padding, dilation, transposed, extra, groups


def named(draw: Draw, call: tuple[Any, ...]) -> tuple[Any, ...]:
    stride, padding = draw.choice(((1,) * len(call[3]), "same"), (call[3], "valid"))
    return *call[:3], stride, padding, *call[5:]


def plain(call: tuple[Any, ...]) -> tuple[Any, ...]:
    return *call[:6], call[8]


def general(draw: Draw) -> tuple[Any, ...]:
    return layer(draw, draw.choice(2, 1, 3), True, draw.flag())


def transposed_layer(draw: Draw) -> tuple[Any, ...]:
    call = layer(draw, 2, transposed=True)
    return *call[:5], call[7], call[8], call[5]


def backward(dout: Any, input: Any, weight: Any, _: Any, *options: Any) -> Any:
    sizes, wanted = [dout.shape[1]], [True] * 3
    return torch.ops.aten.convolution_backward(dout, input, weight, sizes, *options, wanted)


def by_name(*call: Any) -> Any:
    return functional.conv2d(*plain(call))


def backward_by_name(dout: Any, input: Any, weight: Any, _: Any, *options: Any) -> Any:
    tensors = [x.requires_grad_() for x in (input, weight, weight.new_zeros(len(weight)))]
    with torch.enable_grad():
        return torch.autograd.grad(by_name(*tensors, *options), tensors, dout)


def unfolding(draw: Draw) -> tuple[Any, ...]:
    sizes, kernel, stride, padding, dilation = geometry(draw, 2)
    return images(draw, sizes), kernel, dilation, padding, stride


def folding(draw: Draw) -> tuple[Any, ...]:
    image, *window = call = unfolding(draw)
    return draw.floats(tuple(functional.unfold(*to_torch(call)).shape)), image.shape[-2:], *window


_general = Twin(general, torch.convolution)
_by_name = Twin(lambda draw: named(draw, layer(draw, 2, True)), by_name)

TWINS = {
    "conv2d_ext": Twin(lambda draw: plain(layer(draw, 2)), functional.conv2d),
    "conv3d_ext": Twin(lambda draw: plain(layer(draw, 3)), functional.conv3d),
    "conv2d_padding": Twin(lambda draw: plain(named(draw, layer(draw, 2))), functional.conv2d),
    "conv3d_padding": Twin(lambda draw: plain(named(draw, layer(draw, 3))), functional.conv3d),
    "conv_transpose2d": Twin(transposed_layer, functional.conv_transpose2d),
    "convolution": _general,
    "convolution_grad": Twin(with_dout(_general, lambda *call: call), backward),
    "convolution_str": _by_name,
    "convolution_str_grad": Twin(with_dout(_by_name, lambda *call: call), backward_by_name),
    "im2col_ext": Twin(unfolding, functional.unfold),
    "col2im_grad": Twin(unfolding, functional.unfold),
    "col2im_ext": Twin(folding, functional.fold),
}
