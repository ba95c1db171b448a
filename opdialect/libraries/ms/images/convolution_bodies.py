"""All convolutions and their gradients, from `convolution`."""

from collections.abc import Sequence

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.images.convolution_shapes import is_same
from opdialect.libraries.ms.images.geometry import covered_size, spread, window_span


def _batched(tensor: Value, weight: Value) -> Value:
    return tensor if tensor.ndim == weight.ndim else op.expand_dims(tensor, 0)


def _unbatched(batch: Value, model: Value) -> Value:
    return batch if batch.ndim == model.ndim else op.reshape(batch, batch.shape[1:])


def _spans(weight: Value, dilation: Ints) -> list[int]:
    gaps = spread(dilation, weight.ndim - 2, "dilation")
    return [window_span(weight.shape[2 + at], gap) for at, gap in enumerate(gaps)]


def _margins(padding: str, weight: Value, dilation: Ints) -> list[int]:
    """How much a named padding puts in front of each dimension."""
    return [(span - 1) // 2 if is_same(padding) else 0 for span in _spans(weight, dilation)]


def _framed(images: Value, before: Sequence[int], sizes: Sequence[int]) -> Value:
    """Padded by `before` in front, and padded or cropped to `sizes` behind."""
    amounts = [
        amount
        for at in reversed(range(len(sizes)))
        for amount in (before[at], sizes[at] - images.shape[2 + at] - before[at])
    ]
    return op.constant_pad_nd(images, amounts)


@op.conv2d_ext.body
@op.conv3d_ext.body
def _(
    input: Value,
    weight: Value,
    bias: Value,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Value:
    options = stride, padding, dilation, False, (0,), groups
    return _unbatched(op.convolution(_batched(input, weight), weight, bias, *options), input)


@op.conv2d_padding.body
@op.conv3d_padding.body
def _(
    input: Value,
    weight: Value,
    bias: Value,
    stride: Ints,
    padding: str,
    dilation: Ints,
    groups: int,
) -> Value:
    options = stride, padding, dilation, False, (0,), groups
    return _unbatched(op.convolution_str(_batched(input, weight), weight, bias, *options), input)


@op.conv_transpose2d.body
def _(
    input: Value,
    weight: Value,
    bias: Value,
    stride: Ints,
    padding: Ints,
    output_padding: Ints,
    groups: int,
    dilation: Ints,
) -> Value:
    options = stride, padding, dilation, True, output_padding, groups
    return _unbatched(op.convolution(_batched(input, weight), weight, bias, *options), input)


@op.convolution_str.body
def _(
    input: Value,
    weight: Value,
    bias: Value,
    stride: Ints,
    padding: str,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Value:
    if is_same(padding):
        sizes = [input.shape[2 + at] + span - 1 for at, span in enumerate(_spans(weight, dilation))]
        input = _framed(input, _margins(padding, weight, dilation), sizes)
    options = stride, (0,), dilation, transposed, output_padding, groups
    return op.convolution(input, weight, bias, *options)


def _covered(images: Value, features: Value, weight: Value, steps: Value) -> Value:
    """Just what the windows cover of `images`, with their padding. `features` has one for each."""
    stride, before, dilation = steps
    strides = spread(stride, weight.ndim - 2, "stride")
    sizes = [
        covered_size(features.shape[2 + at], span, strides[at], 0)
        for at, span in enumerate(_spans(weight, dilation))
    ]
    return _framed(images, before, sizes)


def _filter_gradient(covered: Value, features: Value, steps: Value, groups: int) -> Value:
    """A convolution that sums over the samples as its channels, with `features` as its filters."""
    stride, _, dilation = steps
    samples, channels, *sizes = covered.shape
    grouped = op.reshape(covered, (samples, groups, channels // groups, *sizes))
    images = op.reshape(
        op.transpose_ext(grouped, 0, 2), (channels // groups, groups * samples, *sizes)
    )
    filters = op.transpose_ext(features, 0, 1)
    sums = op.convolution(images, filters, None, dilation, (0,), stride, False, (0,), groups)
    return op.transpose_ext(sums, 0, 1)


def _input_gradient(
    dy: Value, x: Value, weight: Value, steps: Value, transposed: bool, groups: int
) -> Value:
    stride, before, dilation = steps
    options = stride, (0,), dilation, not transposed, (0,), groups
    if transposed:
        return op.convolution(_covered(dy, x, weight, steps), weight, None, *options)
    padded = op.convolution(dy, weight, None, *options)
    return _framed(padded, [-amount for amount in before], x.shape[2:])


def _gradients(tensors: Value, steps: Value, transposed: bool, groups: int, mask: Ints) -> Value:
    """`steps` holds the stride, the padding in front of each dimension, and the dilation."""
    dout, input, weight = tensors
    dy, x = _batched(dout, weight), _batched(input, weight)
    wants_dx, wants_dweight, wants_dbias = mask or (1, 1, 1)
    if wants_dx:
        dx = _unbatched(_input_gradient(dy, x, weight, steps, transposed, groups), input)
    else:
        dx = op.zeros_like_ext(input)
    if wants_dweight:
        images, features = (dy, x) if transposed else (x, dy)
        covered = _covered(images, features, weight, steps)
        dweight = _filter_gradient(covered, features, steps, groups)
    else:
        dweight = op.zeros_like_ext(weight)
    if wants_dbias:
        return dx, dweight, op.sum_ext(dy, (0, *range(2, dy.ndim)))
    return dx, dweight, op.new_zeros(dy, (dy.shape[1],))


@op.convolution_grad.body
def _(
    dout: Value,
    input: Value,
    weight: Value,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    groups: int,
    output_mask: Ints,
) -> Value:
    steps = stride, spread(padding, weight.ndim - 2, "padding"), dilation
    return _gradients((dout, input, weight), steps, transposed, groups, output_mask)


@op.convolution_str_grad.body
def _(
    dout: Value,
    input: Value,
    weight: Value,
    stride: Ints,
    padding: str,
    dilation: Ints,
    transposed: bool,
    groups: int,
    output_mask: Ints,
) -> Value:
    steps = stride, _margins(padding, weight, dilation), dilation
    return _gradients((dout, input, weight), steps, transposed, groups, output_mask)
