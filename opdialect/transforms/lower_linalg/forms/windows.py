"""Convolution and pooling: a padded image, and a named operation over its windows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from xdsl.dialects import builtin
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute

from opdialect.dialects.linalg import Conv3DOp
from opdialect.transforms.lower_linalg.conversions import convert, working_dtype
from opdialect.transforms.lower_linalg.forms.layout import flipped
from opdialect.transforms.lower_linalg.forms.products import named
from opdialect.transforms.lower_linalg.forms.reductions import NO_POSITION, reaches
from opdialect.transforms.lower_linalg.reshaping import framed, reshaped, transposed
from opdialect.transforms.lower_linalg.scalars import (
    Int,
    Number,
    Scalar,
    all_of,
    equal,
    maximum,
    minimum,
    select,
)
from opdialect.transforms.lower_linalg.tensors import (
    Access,
    Shape,
    Subscript,
    Tensor,
    as_dtype,
    empty,
    filled,
    generic,
    pointwise,
    tabulate,
    turn,
    whole,
)
from opdialect.transforms.lower_linalg.uses import Use, lowers

Ints = Sequence[int]


class _Windows(NamedTuple):
    """Each field has one entry for each dimension of an image."""

    counts: Shape
    kernel: Shape
    strides: Ints
    dilations: Ints

    def covered(self, images: Tensor, before: Sequence[Int], filler: Number) -> Tensor:
        """Just what the windows cover of the padded images."""
        sizes = [
            maximum((count - 1) * stride + (kernel - 1) * gap + 1, 0)
            for count, kernel, stride, gap in zip(*self, strict=True)
        ]
        return framed(images, (0, 0, *before), (*images.shape[:2], *sizes), filler)

    def subscripts(self, first_window: int, first_tap: int) -> list[Subscript]:
        """Of an image, in loops over the windows and over the taps of each."""
        steps = enumerate(zip(self.strides, self.dilations, strict=True))
        return [((first_window + at, stride), (first_tap + at, gap)) for at, (stride, gap) in steps]

    @property
    def properties(self) -> dict[str, Attribute]:
        type = builtin.TensorType(builtin.i64, [len(self.strides)])
        dense = builtin.DenseIntOrFPElementsAttr.from_list
        return {"strides": dense(type, self.strides), "dilations": dense(type, self.dilations)}


def _spread(values: Sequence[Any], rank: int) -> tuple[Any, ...]:
    return tuple(values) * (rank // len(values))


@lowers("convolution", computed=("padding",))
def _convolution(
    use: Use,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Sequence[Int],
    dilation: Ints,
    transposed: bool,
    groups: int,
) -> Tensor:
    rank, dtype = input.rank - 2, working_dtype(use.dtype)
    stride, before, dilation = (_spread(each, rank) for each in (stride, padding, dilation))
    images, filters = as_dtype(input, dtype), as_dtype(weight, dtype)
    if transposed:
        images, filters = _spaced_out(images, stride), _adjoint(filters, groups)
        reach = zip(filters.shape[2:], dilation, before, strict=True)
        stride, before = (1,) * rank, [(size - 1) * gap - margin for size, gap, margin in reach]
    windows = _Windows(use.shape[2:], filters.shape[2:], stride, dilation)
    found = _convolved(windows.covered(images, before, 0), filters, windows, groups)
    found = reshaped(found, use.shape)
    if bias is None:
        return as_dtype(found, use.dtype)
    terms = [found, reshaped(bias, (use.shape[1], *(1,) * rank))]
    return pointwise(use.emit, use.shape, use.dtype, terms, lambda x, b: x + convert(b, dtype))


def _spaced_out(images: Tensor, strides: Ints) -> Tensor:
    """With zeros between the elements, so that they lie `strides` apart."""

    def element(sample: Scalar, channel: Scalar, *position: Scalar) -> Number:
        steps = [*zip(position, strides, strict=True)]
        given = images[(sample, channel, *(at // stride for at, stride in steps))]
        return select(all_of(equal(at % stride, 0) for at, stride in steps), given, 0)

    sizes = [maximum((n - 1) * s + 1, 0) for n, s in zip(images.shape[2:], strides, strict=True)]
    shape = (*images.shape[:2], *sizes)
    return images if shape == images.shape else tabulate(images.emit, shape, images.dtype, element)


def _adjoint(filters: Tensor, groups: int) -> Tensor:
    """The filters with which a plain convolution gives the transposed one."""
    channels, features, *kernel = filters.shape
    grouped = reshaped(filters, (groups, channels // groups, features, *kernel))
    swapped = transposed(grouped, [0, 2, 1, *range(3, grouped.rank)])
    plain = reshaped(swapped, (groups * features, channels // groups, *kernel))
    return flipped(plain, range(2, plain.rank))


def _convolved(images: Tensor, filters: Tensor, windows: _Windows, groups: int) -> Tensor:
    """The result has the elements of the convolution, but perhaps another shape."""
    emit, dtype, rank = images.emit, images.dtype, images.rank - 2
    samples, (features, channels) = images.shape[0], filters.shape[:2]
    if rank == 1:
        images, filters = (reshaped(x, (*x.shape[:2], 1, x.shape[2])) for x in (images, filters))
        return _convolved(images, filters, _Windows(*((1, *each) for each in windows)), groups)
    if groups == 1:
        images = images.with_shape((samples, channels, *images.shape[2:]))
        zeros = filled(emit, (samples, features, *windows.counts), dtype, 0)
        cls = linalg.Conv2DNchwFchwOp if rank == 2 else Conv3DOp
        return named(cls, [images, filters], zeros, **windows.properties)
    images = reshaped(images, (samples, groups, channels, *images.shape[2:]))
    filters = reshaped(filters, (groups, features // groups, *filters.shape[1:]))
    zeros = filled(emit, (samples, *filters.shape[:2], *windows.counts), dtype, 0)
    if rank == 2:
        return named(linalg.Conv2DNgchwGfchwOp, [images, filters], zeros, **windows.properties)
    # Upstream has no name for groups in three dimensions.
    channel, taps = zeros.rank, range(zeros.rank + 1, zeros.rank + 1 + rank)
    inputs = [
        Access(images, (0, 1, channel, *windows.subscripts(3, taps.start))),
        Access(filters, (1, 2, channel, *taps)),
    ]
    return generic(taps.stop, inputs, whole(zeros), lambda x, weight, so_far: so_far + x * weight)


@lowers("max_pool_with_indices", computed=("pads",))
def _max_pool(
    use: Use, x: Tensor, kernel_size: Ints, strides: Ints | None, pads: Ints, dilation: Ints
) -> Sequence[Tensor]:
    emit, dtype = use.emit, working_dtype(use.dtype)
    kernel, stride, before, gaps = (
        _spread(each, 2) for each in (kernel_size, strides or kernel_size, pads, dilation)
    )
    windows = _Windows(use.shape[2:], kernel, stride, gaps)
    images, taps = (
        windows.covered(as_dtype(x, dtype), before, -math.inf),
        empty(emit, kernel, dtype),
    )
    lowest = filled(emit, use.shape, dtype, -math.inf)
    maxima = named(linalg.PoolingNchwMaxOp, [images, taps], lowest, **windows.properties)

    def earlier(element: Scalar, _: Scalar, extreme: Scalar, so_far: Scalar) -> Number:
        row, column = (
            turn(emit, 2 + at) * stride[at] + turn(emit, 4 + at) * gaps[at] - before[at]
            for at in range(2)
        )
        is_inside = (row >= 0) & (row < x.shape[2]) & (column >= 0) & (column < x.shape[3])
        place = convert(row * x.shape[3] + column, "int64")
        return minimum(select(is_inside & reaches(element, extreme), place, NO_POSITION), so_far)

    inputs = [
        Access(images, (0, 1, *windows.subscripts(2, 4))),
        Access(taps, (4, 5)),
        whole(maxima),
    ]
    places = generic(6, inputs, whole(filled(emit, use.shape, "int64", NO_POSITION)), earlier)
    return as_dtype(maxima, use.dtype), as_dtype(places, use.results[1].dtype)
