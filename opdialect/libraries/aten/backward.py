"""The gradients that core ATen has as operators. They give those not asked for as well."""

from opdialect.libraries.aten.base import Floating, IntOrInts, Ints, Value, ms, overload
from opdialect.libraries.aten.convolution import batched, unbatched
from opdialect.libraries.ms.base import CONSTANT
from opdialect.libraries.ms.gradients import widened


@overload("_adaptive_avg_pool2d_backward", **CONSTANT)
def adaptive_avg_pool2d_backward(grad_output: Floating, self: Floating) -> Value:
    """The gradient of `adaptive_avg_pool2d`."""
    return ms.adaptive_avg_pool2d_grad_ext(grad_output, self)


@overload("avg_pool2d_backward", **CONSTANT)
def avg_pool2d_backward(
    grad_output: Floating,
    self: Floating,
    kernel_size: IntOrInts,
    stride: IntOrInts,
    padding: IntOrInts,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Value:
    """The gradient of `avg_pool2d`."""
    images = batched(grad_output, 2), batched(self, 2)
    windows = kernel_size, stride or kernel_size, padding, ceil_mode
    return unbatched(
        ms.avg_pool2d_grad(*images, *windows, count_include_pad, divisor_override), self
    )


@overload("max_pool2d_with_indices_backward", **CONSTANT)
def max_pool2d_backward(
    grad_output: Floating,
    self: Floating,
    kernel_size: IntOrInts,
    stride: IntOrInts,
    padding: IntOrInts,
    dilation: IntOrInts,
    ceil_mode: bool,
    indices: Value,
) -> Value:
    """The gradient of `max_pool2d`."""
    images = batched(self, 2), batched(grad_output, 2), batched(indices, 2)
    windows = kernel_size, stride or kernel_size, padding, dilation, ceil_mode
    return unbatched(ms.max_pool_grad_with_indices(*images, *windows), self)


@overload("convolution_backward", **CONSTANT)
def convolution_backward(
    grad_output: Floating,
    input: Floating,
    weight: Floating,
    bias_sizes: Ints | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    output_mask: tuple[bool, ...],
) -> tuple[Value, Value, Value]:
    """The gradients of `convolution` by its input, its weight and its bias."""
    bias = ms.zeros((grad_output.shape[1],), grad_output.dtype)
    options = stride, padding, dilation, transposed, output_padding, groups
    return ms.convolution_grad(grad_output, input, weight, bias, *options, (1, 1, 1))


@overload("embedding_dense_backward", **CONSTANT)
def embedding_backward(
    grad_output: Floating,
    indices: Value,
    num_weights: int,
    padding_idx: int,
    scale_grad_by_freq: bool,
) -> Value:
    """The gradient of `embedding`."""
    padding = None if padding_idx < 0 else padding_idx
    return ms.embedding_dense_backward(
        grad_output, indices, num_weights, padding, scale_grad_by_freq
    )


@overload("native_layer_norm_backward", **CONSTANT)
def layer_norm_backward(
    grad_out: Floating,
    input: Floating,
    normalized_shape: Ints,
    mean: Floating,
    rstd: Floating,
    weight: Floating | None,
    bias: Floating | None,
    output_mask: tuple[bool, ...],
) -> tuple[Value, Value, Value]:
    """The gradients of `native_layer_norm` by its input, its weight and its bias."""
    gamma = ms.ones(normalized_shape, input.dtype) if weight is None else weight
    statistics = widened(mean), widened(rstd)
    return ms.layer_norm_grad_ext(grad_out, input, normalized_shape, *statistics, gamma, gamma)


@overload("native_group_norm_backward", **CONSTANT)
def group_norm_backward(
    grad_out: Floating,
    input: Floating,
    mean: Floating,
    rstd: Floating,
    weight: Floating | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    output_mask: tuple[bool, ...],
) -> tuple[Value, Value, Value]:
    """The gradients of `native_group_norm` by its input, its weight and its bias."""
    gamma = ms.ones((C,), input.dtype) if weight is None else weight
    return ms.group_norm_grad(grad_out, input, widened(mean), widened(rstd), gamma, group)
